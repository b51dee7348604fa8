"""How each ONNX operator (opset 13 and later) is translated into the graph's operators."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..operators import OPERATORS
from .indexing import INDEXING
from .moves import MOVES
from .node import OnnxNode, Rule, Value
from .products import PRODUCTS
from .reductions import REDUCTIONS
from .resize import grid_sample, resize
from .rounding import ROUNDING
from .windows import WINDOWS

_MOST_FACTORS = 8  # of a power that is written as a product


def _same(node: OnnxNode) -> str:
    return node.add(node.op, *node.inputs)


def _chained(op: str) -> Callable[[OnnxNode], Value]:
    return lambda node: reduce(lambda left, right: node.add(op, left, right), node.inputs)


def clip(node: OnnxNode, x: str, low: Any, high: Any) -> str:
    if low is not None:
        x = node.add("Relu", x) if not isinstance(low, str) and low == 0 else node.add("Max", x, low)
    return x if high is None else node.add("Min", x, high)


def _power(node: OnnxNode) -> str:
    base = node.inputs[0]
    if not isinstance(base, str) and (base > 0).all():
        return node.add("Exp", node.in_float().add("Mul", node.inputs[1], np.log(base)))
    exponents = node.constant(1)
    if 0 in node.integer_inputs and not (exponents.size == 1 and 1 <= exponents.item() <= _MOST_FACTORS):
        raise node.refuse("integers")
    if exponents.size != 1 or exponents.ndim > len(node.shape()):
        return _any_powers(node, exponents)
    exponent = float(exponents.item())
    if exponent == 0.5:
        return node.add("Sqrt", node.x)
    if exponent.is_integer() and 1 <= abs(exponent) <= _MOST_FACTORS:
        product = reduce(lambda left, right: node.add("Mul", left, right), [node.x] * int(abs(exponent)))
        return product if exponent > 0 else node.add("Div", 1.0, product)
    return _any_powers(node, exponents) if exponent.is_integer() else node.add("Pow", node.x, exponent)


def _any_powers(node: OnnxNode, exponents: NDArray[Any]) -> str:
    """Our Pow takes no negative base, and gives no 1 for a base of 0."""
    base = node.add("Where", exponents % 1 == 0, node.add("Abs", node.x), node.x)
    sizes = node.add("Pow", node.add("Where", exponents == 0, 1.0, base), exponents)
    is_negative = node.in_float().add("Mul", node.add("Greater", 0.0, node.x), exponents % 2 == 1)
    return node.add("Where", is_negative, node.add("Neg", sizes), sizes)


def _batch_norm(node: OnnxNode) -> str:
    if node.attrs.get("training_mode"):
        raise node.refuse("training mode")
    gain, offset, mean, variance = (node.constant(i).astype(np.float64) for i in range(1, 5))
    gain = gain / np.sqrt(variance + node.attrs.get("epsilon", 1e-5))
    shape = (-1, *(1,) * (len(node.shape()) - 2))
    return node.add(
        "Add", node.add("Mul", node.x, gain.reshape(shape)), (offset - mean * gain).reshape(shape)
    )


def _softmax(node: OnnxNode) -> str:
    return node.add("Softmax", node.x, axis=node.attrs.get("axis", -1) % len(node.shape()))


RULES: dict[str, Rule] = {
    # Our element-wise operators are ONNX's own, unless a later row says otherwise.
    **{op: _same for op, operator in OPERATORS.items() if operator.kind == "elementwise" and op != "Convert"},
    **INDEXING,
    **MOVES,
    **PRODUCTS,
    **REDUCTIONS,
    **ROUNDING,
    **WINDOWS,
    **dict.fromkeys(("Constant", "Dropout", "Identity"), lambda node: node.inputs[0]),
    "And": _chained("Mul"),
    "BatchNormalization": _batch_norm,
    "Clip": lambda node: clip(node, node.x, *(*node.inputs, None, None)[1:3]),
    "GridSample": grid_sample,
    "Less": lambda node: node.add("Greater", *reversed(node.inputs)),
    "LessOrEqual": lambda node: node.add("GreaterOrEqual", *reversed(node.inputs)),
    "Max": _chained("Max"),
    "Mean": lambda node: node.add("Mul", _chained("Add")(node), 1 / len(node.inputs)),
    "Min": _chained("Min"),
    "Not": lambda node: node.add("Sub", 1.0, node.x),
    "Or": _chained("Max"),
    "Pow": _power,
    "Reciprocal": lambda node: node.add("Div", 1.0, node.x),
    "Resize": resize,
    "Softmax": _softmax,
    "Sum": _chained("Add"),
    "Xor": lambda node: node.add("Abs", node.add("Sub", *node.inputs)),
}
