"""Casts, rounding and integer division. Integers are held as floats, which are exact up to 2**24."""

import numpy as np
from onnx import TensorProto, helper

from ..builder import Operand
from ..operators import COMPARISONS
from .node import OnnxNode, Rule

_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)


def _with_sign_of(node: OnnxNode, x: str, size: str) -> str:
    return node.add("Where", node.add("Greater", 0.0, x), node.add("Neg", size), size)


def _truncated(node: OnnxNode, x: str) -> str:
    return _with_sign_of(node, x, node.add("Floor", node.add("Abs", x)))


def _cast(node: OnnxNode) -> str:
    kind, producer = node.attrs["to"], node.builder.nodes.get(node.x)
    is_mask = 0 in node.bool_inputs or (producer and producer.op in COMPARISONS)
    if kind == TensorProto.BOOL:
        return node.x if is_mask else node.add("Greater", node.add("Abs", node.x), 0.0)
    if kind in _FLOATS:
        return node.x
    if helper.tensor_dtype_to_np_dtype(kind).kind not in "iu":
        raise node.refuse(f"type {TensorProto.DataType.Name(kind)}")
    return node.x if is_mask or 0 in node.integer_inputs else _truncated(node, node.x)


def _is_odd(node: OnnxNode, whole: str) -> str:
    return node.add("Sub", whole, node.add("Mul", node.add("Floor", node.add("Mul", whole, 0.5)), 2.0))


def rounded(node: OnnxNode, x: str) -> str:
    """A half goes to the even neighbour."""
    node = node.in_float()
    below = node.add("Floor", x)
    rest = node.add("Sub", x, below)
    step = node.add(
        "Where", node.add("Equal", rest, 0.5), _is_odd(node, below), node.add("Greater", rest, 0.5)
    )
    return node.add("Add", below, step)


def _quotient(node: OnnxNode) -> str:
    """Truncated. Half is added to an integer, as a compiler may multiply by a rounded reciprocal."""
    dividend, divisor = node.inputs
    if 0 not in node.integer_inputs:
        return _truncated(node, node.add("Div", dividend, divisor))
    nudged: Operand
    if isinstance(dividend, str):
        nudged = node.add("Add", dividend, node.add("Sub", 0.5, node.add("Greater", 0.0, dividend)))
    else:
        nudged = dividend + np.copysign(0.5, dividend)
    return _truncated(node, node.add("Div", nudged, divisor))


def _mod(node: OnnxNode) -> str:
    node, (dividend, divisor) = node.in_float(), node.inputs
    rest = node.add("Sub", dividend, node.add("Mul", _quotient(node), divisor))
    if node.attrs.get("fmod"):
        return rest
    has_other_sign = node.add("Greater", 0.0, node.add("Mul", rest, divisor))
    return node.add("Add", rest, node.add("Mul", has_other_sign, divisor))


def _is_nan(node: OnnxNode) -> str:
    size = node.add("Abs", node.x, ieee=True)
    return node.in_float().add("Sub", 1.0, node.add("GreaterOrEqual", size, 0.0, ieee=True))


def _is_inf(node: OnnxNode) -> str:
    largest, add = np.finfo(np.float32).max, node.in_float().add
    above, below = add("Greater", node.x, largest, ieee=True), add("Greater", -largest, node.x, ieee=True)
    wanted = [node.attrs.get(f"detect_{side}", 1) for side in ("positive", "negative")]
    return add("Add", add("Mul", above, wanted[0]), add("Mul", below, wanted[1]))


ROUNDING: dict[str, Rule] = {
    "Cast": _cast,
    "Ceil": lambda node: node.add("Neg", node.add("Floor", node.add("Neg", node.x))),
    "Div": lambda node: _quotient(node) if 0 in node.integer_inputs else node.add("Div", *node.inputs),
    "IsInf": _is_inf,
    "IsNaN": _is_nan,
    "Mod": _mod,
    "Round": lambda node: rounded(node, node.x),
}
