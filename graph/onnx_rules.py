"""How each ONNX operator (opset 13 and later) is said in our own few."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto

from .onnx_moves import MOVES
from .onnx_node import OnnxNode, Rule, Value
from .onnx_products import PRODUCTS
from .onnx_windows import WINDOWS
from .operators import COMPARISONS, OPERATORS


def _same(node: OnnxNode) -> str:
    return node.add(node.op, *node.inputs)


def _chained(op: str) -> Callable[[OnnxNode], Value]:
    return lambda node: reduce(lambda left, right: node.add(op, left, right), node.inputs)


def clip(node: OnnxNode, x: str, low: Any, high: Any) -> str:
    if low is not None:
        x = node.add("Relu", x) if not isinstance(low, str) and low == 0 else node.add("Max", x, low)
    return x if high is None else node.add("Min", x, high)


def _power(node: OnnxNode) -> str:
    exponent = node.constant(1)
    if exponent.size != 1 or exponent.ndim > len(node.shape()):
        raise node.refuse("several exponents")
    exponent = float(exponent.item())
    if exponent == 0.5:
        return node.add("Sqrt", node.x)
    if exponent.is_integer() and 1 <= abs(exponent) <= 8:
        product = reduce(lambda left, right: node.add("Mul", left, right), [node.x] * int(abs(exponent)))
        return product if exponent > 0 else node.add("Div", 1.0, product)
    if exponent.is_integer():
        raise node.refuse(f"exponent {exponent:g}")
    return node.add("Pow", node.x, exponent)


def _cast(node: OnnxNode) -> str:
    producer = node.builder.nodes.get(node.x)
    if node.attrs["to"] == TensorProto.BOOL and not (producer and producer.op in COMPARISONS):
        return node.add("Greater", node.add("Abs", node.x), 0.0)
    if node.attrs["to"] not in (TensorProto.FLOAT, TensorProto.BOOL):
        raise node.refuse(f"type {TensorProto.DataType.Name(node.attrs['to'])}")
    return node.x


def _reduce(node: OnnxNode, op: str, x: str, axes: list[int]) -> str:
    shape = node.shape()
    if not axes and node.attrs.get("noop_with_empty_axes"):
        return x
    axes = sorted({axis % len(shape) for axis in axes or range(len(shape))})
    reduced = node.add(op, x, axes=tuple(axes))
    if node.attrs.get("keepdims", 1):
        return reduced
    return node.reshape(reduced, [size for axis, size in enumerate(shape) if axis not in axes])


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


def _spatial(node: OnnxNode) -> list[int]:
    return list(range(2, len(node.shape())))


RULES: dict[str, Rule] = {
    **MOVES,
    **PRODUCTS,
    **WINDOWS,
    # Our element-wise operators are ONNX's own, unless a later row says otherwise.
    **{op: _same for op, operator in OPERATORS.items() if operator.kind == "elementwise" and op != "Convert"},
    **dict.fromkeys(("Constant", "Dropout", "Identity"), lambda node: node.inputs[0]),
    **dict.fromkeys(
        ("ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"),
        lambda node: _reduce(node, node.op, node.x, node.axes([])),
    ),
    "And": _chained("Mul"),
    "BatchNormalization": _batch_norm,
    "Cast": _cast,
    "Clip": lambda node: clip(node, node.x, *(*node.inputs, None, None)[1:3]),
    "GlobalAveragePool": lambda node: _reduce(node, "ReduceMean", node.x, _spatial(node)),
    "GlobalMaxPool": lambda node: _reduce(node, "ReduceMax", node.x, _spatial(node)),
    "Less": lambda node: node.add("Greater", *reversed(node.inputs)),
    "LessOrEqual": lambda node: node.add("GreaterOrEqual", *reversed(node.inputs)),
    "Max": _chained("Max"),
    "Min": _chained("Min"),
    "Not": lambda node: node.add("Sub", 1.0, node.x),
    "Or": _chained("Max"),
    "Pow": _power,
    "Reciprocal": lambda node: node.add("Div", 1.0, node.x),
    "ReduceL2": lambda node: node.add(
        "Sqrt", _reduce(node, "ReduceSum", node.add("Mul", node.x, node.x), node.axes([]))
    ),
    "Softmax": _softmax,
    "Sum": _chained("Add"),
}
