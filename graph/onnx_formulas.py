"""ONNX operators that are formulas over our element-wise ones. They stay float in an int8 graph."""

from collections.abc import Callable
from math import pi, sqrt

from .builder import Operand
from .onnx_rules import Call, clip

# Abramowitz and Stegun 7.1.26, good to 1.5e-7; highest power first.
_ERF_SLOPE, _ERF_TERMS = 0.3275911, (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)


def _hard_sigmoid(call: Call, slope: float, offset: float) -> str:
    return clip(call, call.add("Add", call.add("Mul", call.x, slope), offset), 0.0, 1.0)


def _leaky(call: Call, slope: Operand) -> str:
    return call.add("Add", call.add("Relu", call.x), call.add("Mul", call.add("Min", call.x, 0.0), slope))


def _elu(call: Call, depth: float) -> str:
    below = call.add("Sub", call.add("Exp", call.add("Min", call.x, 0.0)), 1.0)
    return call.add("Add", call.add("Relu", call.x), call.add("Mul", below, depth))


def _selu(call: Call) -> str:
    return call.add(
        "Mul", _elu(call, call.attrs.get("alpha", 1.67326319)), call.attrs.get("gamma", 1.05070102)
    )


def _softplus(call: Call) -> str:
    tail = call.add("Exp", call.add("Neg", call.add("Abs", call.x)))
    return call.add("Add", call.add("Relu", call.x), call.add("Log", call.add("Add", tail, 1.0)))


def _sign(call: Call, x: str) -> str:
    return call.add("Sub", call.add("Greater", x, 0.0), call.add("Greater", 0.0, x))


def _erf(call: Call, x: str) -> str:
    size = call.add("Min", call.add("Abs", x), 6.0)
    t = call.add("Div", 1.0, call.add("Add", call.add("Mul", size, _ERF_SLOPE), 1.0))
    series = call.add("Mul", t, _ERF_TERMS[0])
    for term in _ERF_TERMS[1:]:
        series = call.add("Mul", call.add("Add", series, term), t)
    tail = call.add("Mul", series, call.add("Exp", call.add("Neg", call.add("Mul", size, size))))
    return call.add("Mul", call.add("Sub", 1.0, tail), _sign(call, x))


def _gelu(call: Call) -> str:
    x = call.x
    if call.attrs.get("approximate") == "tanh":
        gain = call.add("Add", call.add("Mul", call.add("Mul", x, x), 0.044715), 1.0)
        step = call.add("Tanh", call.add("Mul", call.add("Mul", x, sqrt(2 / pi)), gain))
    else:
        step = _erf(call, call.add("Mul", x, sqrt(0.5)))
    return call.add("Mul", call.add("Mul", x, 0.5), call.add("Add", step, 1.0))


def _log_softmax(call: Call) -> str:
    axes = (call.attrs.get("axis", -1) % len(call.shape()),)
    shifted = call.add("Sub", call.x, call.add("ReduceMax", call.x, axes=axes))
    return call.add(
        "Sub", shifted, call.add("Log", call.add("ReduceSum", call.add("Exp", shifted), axes=axes))
    )


FORMULAS: dict[str, Callable[[Call], str]] = {
    "Elu": lambda call: _elu(call, call.attrs.get("alpha", 1.0)),
    "Erf": lambda call: _erf(call, call.x),
    "Gelu": _gelu,
    "HardSigmoid": lambda call: _hard_sigmoid(
        call, call.attrs.get("alpha", 0.2), call.attrs.get("beta", 0.5)
    ),
    "HardSwish": lambda call: call.add("Mul", call.x, _hard_sigmoid(call, 1 / 6, 0.5)),
    "LeakyRelu": lambda call: _leaky(call, call.attrs.get("alpha", 0.01)),
    "LogSoftmax": _log_softmax,
    "Mish": lambda call: call.add("Mul", call.x, call.add("Tanh", _softplus(call))),
    "PRelu": lambda call: _leaky(call, call.inputs[1]),
    "Selu": _selu,
    "Sign": lambda call: _sign(call, call.x),
    "Softplus": _softplus,
}
