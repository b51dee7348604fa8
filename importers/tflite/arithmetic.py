"""TFLite's element-wise operators and reductions, in ONNX's.

A complex value has a last axis of two, as it has for ONNX's DFT.
"""

from functools import reduce

import numpy as np

from ...graph.model import UnsupportedError
from .arrays import along, cast, elementwise, padded, picked, reduced, reshaped
from .operation import ACTIVATIONS, Operation, Rule
from .tracing import Value, apply, apply_for

_SAME = {
    "ABS": "Abs",
    "CEIL": "Ceil",
    "COS": "Cos",
    "ELU": "Elu",
    "EQUAL": "Equal",
    "EXP": "Exp",
    "FLOOR": "Floor",
    "GREATER": "Greater",
    "GREATER_EQUAL": "GreaterOrEqual",
    "HARD_SWISH": "HardSwish",
    "LESS": "Less",
    "LESS_EQUAL": "LessOrEqual",
    "LOG": "Log",
    "LOGICAL_AND": "And",
    "LOGICAL_NOT": "Not",
    "LOGICAL_OR": "Or",
    "LOGISTIC": "Sigmoid",
    "MAXIMUM": "Max",
    "MINIMUM": "Min",
    "NEG": "Neg",
    "POW": "Pow",
    "PRELU": "PRelu",
    "ROUND": "Round",
    "SELECT_V2": "Where",
    "SIGN": "Sign",
    "SIN": "Sin",
    "SQRT": "Sqrt",
    "FlexErf": "Erf",
    "FlexSelu": "Selu",
    "FlexSoftplus": "Softplus",
    "FlexBiasAdd": "Add",
}
_REDUCTIONS = {
    "MEAN": "ReduceMean",
    "REDUCE_MAX": "ReduceMax",
    "REDUCE_MIN": "ReduceMin",
    "REDUCE_PROD": "ReduceProd",
    "SUM": "ReduceSum",
}


def _reduction(op: Operation, kind: str, x: Value) -> Value:
    return reduced(kind, x, op.integers(1), op.option("keepDims"))


def _of_masks(kind: str) -> Rule:
    return lambda op: elementwise("Greater", _reduction(op, kind, cast(op.x, np.float32)), 0.0)


def _squared(x: Value) -> Value:
    return elementwise("Mul", x, x)


def _floor_div(op: Operation) -> Value:
    if op.x.dtype.kind == "f":
        return elementwise("Floor", elementwise("Div", *op.inputs))
    return elementwise("Div", elementwise("Sub", op.x, _floor_mod(op)), op.inputs[1])


def _floor_mod(op: Operation) -> Value:
    if op.x.dtype.kind == "f":
        return elementwise("Sub", op.x, elementwise("Mul", _floor_div(op), op.inputs[1]))
    return elementwise("Mod", *op.inputs)


def _select(op: Operation) -> Value:
    """Its mask may also choose whole rows."""
    mask, chosen, other = op.inputs
    return elementwise("Where", reshaped(mask, mask.shape + (1,) * (chosen.ndim - mask.ndim)), chosen, other)


def _softmax(op: Operation) -> Value:
    beta = op.option("beta", 1.0)
    return apply("Softmax", op.x if beta == 1 else elementwise("Mul", op.x, beta), axis=-1)


def _magnitude(op: Operation) -> Value:
    return elementwise("Sqrt", elementwise("Add", *(_squared(picked(op.x, -1, part)) for part in (0, 1))))


def _l2_normalization(op: Operation) -> Value:
    length = elementwise("Sqrt", reduced("ReduceSum", _squared(op.x), [-1], keep=True))
    return elementwise("Div", op.x, elementwise("Max", length, 1e-6))


def _arg(kind: str) -> Rule:
    return lambda op: cast(apply(kind, op.x, axis=op.integers(1)[0], keepdims=0), op.outputs[0].dtype)


def _top_k(op: Operation) -> list[Value]:
    values, indices = apply_for(2, "TopK", op.x, op.integers(1))
    return [values, cast(indices, op.outputs[1].dtype)]


def _cumsum(op: Operation) -> Value:
    flags = {name: int(op.option(name)) for name in ("exclusive", "reverse")}
    return apply("CumSum", op.x, op.integers(1)[0], **flags)


def _real_fft(op: Operation) -> Value:
    """Over the last two axes, which are first cut or padded to the lengths asked for."""
    x = op.x
    for axis, length in zip((x.ndim - 2, x.ndim - 1), op.integers(1), strict=True):
        widths = np.zeros((x.ndim, 2))
        widths[axis, 1] = max(0, length - x.shape[axis])
        x = padded(along(x, axis, slice(length)), widths)
    rows = reshaped(x, (-1, *x.shape[-2:], 1))
    spectrum = apply("DFT", rows, None, 2, onesided=1)
    spectrum = apply("DFT", spectrum, None, 1) if x.shape[-2] > 1 else spectrum
    return reshaped(spectrum, (*x.shape[:-2], *spectrum.shape[1:]))


def _local_response(op: Operation) -> Value:
    options, depth = op.options, op.x.shape[-1]
    if depth > 4096:
        raise UnsupportedError("more than 4,096 channels")
    channels = np.arange(depth)
    near = (np.abs(channels[:, None] - channels) <= options.radius) * np.float32(options.alpha)
    power = elementwise("Add", apply("MatMul", _squared(op.x), near.astype(np.float32)), options.bias)
    return elementwise("Mul", op.x, elementwise("Pow", power, -options.beta))


def _angle(y: Value, x: Value) -> Value:
    """Zero at the origin."""
    is_upright = elementwise("Equal", x, 0.0)
    slope = elementwise("Div", y, elementwise("Where", is_upright, 1.0, x))
    half_turn = elementwise("Where", elementwise("Less", y, 0.0), -np.pi, np.pi)
    behind = elementwise("Where", elementwise("Less", x, 0.0), half_turn, 0.0)
    upright = elementwise("Mul", elementwise("Sign", y), np.pi / 2)
    return elementwise("Where", is_upright, upright, elementwise("Add", elementwise("Atan", slope), behind))


ARITHMETIC: dict[str, Rule] = {
    **dict.fromkeys(_SAME, lambda op: elementwise(_SAME[op.name], *op.inputs)),
    **dict.fromkeys(ACTIVATIONS, lambda op: ACTIVATIONS[op.name](op.x)),
    **dict.fromkeys(_REDUCTIONS, lambda op: _reduction(op, _REDUCTIONS[op.name], op.x)),
    **dict.fromkeys(
        ("ADD", "DIV", "MUL", "SUB"), lambda op: op.activated(elementwise(op.name.title(), *op.inputs))
    ),
    # Every value is a real number here, and is rounded as its tensor says.
    **dict.fromkeys(("DEQUANTIZE", "QUANTIZE"), lambda op: op.x),
    "ADD_N": lambda op: reduce(lambda total, x: elementwise("Add", total, x), op.inputs),
    "ARG_MAX": _arg("ArgMax"),
    "ARG_MIN": _arg("ArgMin"),
    "ATAN2": lambda op: _angle(*op.inputs),
    "CAST": lambda op: cast(op.x, op.outputs[0].real_dtype),
    "COMPLEX_ABS": _magnitude,
    "CUMSUM": _cumsum,
    "FLOOR_DIV": _floor_div,
    "FLOOR_MOD": _floor_mod,
    "GELU": lambda op: elementwise("Gelu", op.x, approximate="tanh" if op.option("approximate") else "none"),
    "IMAG": lambda op: picked(op.x, -1, 1),
    "L2_NORMALIZATION": _l2_normalization,
    "LEAKY_RELU": lambda op: elementwise("LeakyRelu", op.x, alpha=float(op.option("alpha"))),
    "LOCAL_RESPONSE_NORMALIZATION": _local_response,
    "LOG_SOFTMAX": lambda op: apply("LogSoftmax", op.x, axis=-1),
    "NOT_EQUAL": lambda op: elementwise("Not", elementwise("Equal", *op.inputs)),
    "REAL": lambda op: picked(op.x, -1, 0),
    "REDUCE_ALL": _of_masks("ReduceMin"),
    "REDUCE_ANY": _of_masks("ReduceMax"),
    "RFFT2D": _real_fft,
    "RSQRT": lambda op: elementwise("Reciprocal", elementwise("Sqrt", op.x)),
    "SELECT": _select,
    "SOFTMAX": _softmax,
    "SQUARE": lambda op: _squared(op.x),
    "SQUARED_DIFFERENCE": lambda op: _squared(elementwise("Sub", *op.inputs)),
    "TOPK_V2": _top_k,
}
