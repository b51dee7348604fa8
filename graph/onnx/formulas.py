"""ONNX operators that are formulas over ours. They stay float in an int8 graph."""

from math import pi, sqrt

from ..builder import Operand
from .approximations import arctangent, erf, sine
from .attention import attention
from .node import OnnxNode, Rule
from .normalizations import NORMALIZATIONS
from .rules import clip


def _hard_sigmoid(node: OnnxNode, slope: float, offset: float) -> str:
    return clip(node, node.add("Add", node.add("Mul", node.x, slope), offset), 0.0, 1.0)


def _leaky(node: OnnxNode, slope: Operand) -> str:
    return node.add("Add", node.add("Relu", node.x), node.add("Mul", node.add("Min", node.x, 0.0), slope))


def _elu(node: OnnxNode, depth: float, steepness: float = 1.0) -> str:
    negative = node.add("Min", node.x, 0.0)
    power = node.add("Exp", negative if steepness == 1 else node.add("Mul", negative, steepness))
    return node.add("Add", node.add("Relu", node.x), node.add("Mul", node.add("Sub", power, 1.0), depth))


def _celu(node: OnnxNode) -> str:
    depth = node.attrs.get("alpha", 1.0)
    return _elu(node, depth, 1 / depth)


def _swish(node: OnnxNode) -> str:
    return node.add("Mul", node.x, node.add("Sigmoid", node.add("Mul", node.x, node.attrs.get("alpha", 1.0))))


def _thresholded(node: OnnxNode) -> str:
    return node.add("Where", node.add("Greater", node.x, node.attrs.get("alpha", 1.0)), node.x, 0.0)


def _selu(node: OnnxNode) -> str:
    return node.add(
        "Mul", _elu(node, node.attrs.get("alpha", 1.67326319)), node.attrs.get("gamma", 1.05070102)
    )


def _softplus(node: OnnxNode) -> str:
    tail = node.add("Exp", node.add("Neg", node.add("Abs", node.x)))
    return node.add("Add", node.add("Relu", node.x), node.add("Log", node.add("Add", tail, 1.0)))


def _sign(node: OnnxNode, x: str) -> str:
    return node.add("Sub", node.add("Greater", x, 0.0), node.add("Greater", 0.0, x))


def _gelu(node: OnnxNode) -> str:
    x = node.x
    if node.attrs.get("approximate") == "tanh":
        gain = node.add("Add", node.add("Mul", node.add("Mul", x, x), 0.044715), 1.0)
        step = node.add("Tanh", node.add("Mul", node.add("Mul", x, sqrt(2 / pi)), gain))
    else:
        step = erf(node, node.add("Mul", x, sqrt(0.5)))
    return node.add("Mul", node.add("Mul", x, 0.5), node.add("Add", step, 1.0))


def _log_softmax(node: OnnxNode) -> str:
    axes = (node.attrs.get("axis", -1) % len(node.shape()),)
    shifted = node.add("Sub", node.x, node.add("ReduceMax", node.x, axes=axes))
    return node.add(
        "Sub", shifted, node.add("Log", node.add("ReduceSum", node.add("Exp", shifted), axes=axes))
    )


FORMULAS: dict[str, Rule] = {
    **NORMALIZATIONS,
    "Atan": arctangent,
    "Attention": attention,
    "Celu": _celu,
    "Cos": lambda node: sine(node, lead_turns=0.25),
    "Elu": lambda node: _elu(node, node.attrs.get("alpha", 1.0)),
    "Erf": lambda node: erf(node, node.x),
    "Gelu": _gelu,
    "HardSigmoid": lambda node: _hard_sigmoid(
        node, node.attrs.get("alpha", 0.2), node.attrs.get("beta", 0.5)
    ),
    "HardSwish": lambda node: node.add("Mul", node.x, _hard_sigmoid(node, 1 / 6, 0.5)),
    "LeakyRelu": lambda node: _leaky(node, node.attrs.get("alpha", 0.01)),
    "LogSoftmax": _log_softmax,
    "Mish": lambda node: node.add("Mul", node.x, node.add("Tanh", _softplus(node))),
    "PRelu": lambda node: _leaky(node, node.inputs[1]),
    "Selu": _selu,
    "Sign": lambda node: _sign(node, node.x),
    "Sin": sine,
    "Softplus": _softplus,
    "Softsign": lambda node: node.add("Div", node.x, node.add("Add", node.add("Abs", node.x), 1.0)),
    "Swish": _swish,
    "ThresholdedRelu": _thresholded,
}
