"""ONNX operators that are formulas over ours. They stay float in an int8 graph."""

from functools import reduce
from math import pi, sqrt

from ..builder import Operand
from .attention import attention
from .node import OnnxNode, Rule
from .normalizations import NORMALIZATIONS
from .rules import clip

# A minimax fit of erf(x) / x in powers of x squared, the highest first. In float32 it is within 5e-7.
_ERF_LIMIT = 3.875
_ERF_NUMERATOR = (2.0872187e-06, 0.00028534158, 0.0037055474, 0.052571785, 0.18876979, 1.1283791)
_ERF_DENOMINATOR = (3.8498136e-05, 0.0011512765, 0.0148483245, 0.1134684, 0.50062567, 1.0)


def _hard_sigmoid(node: OnnxNode, slope: float, offset: float) -> str:
    return clip(node, node.add("Add", node.add("Mul", node.x, slope), offset), 0.0, 1.0)


def _leaky(node: OnnxNode, slope: Operand) -> str:
    return node.add("Add", node.add("Relu", node.x), node.add("Mul", node.add("Min", node.x, 0.0), slope))


def _elu(node: OnnxNode, depth: float) -> str:
    below = node.add("Sub", node.add("Exp", node.add("Min", node.x, 0.0)), 1.0)
    return node.add("Add", node.add("Relu", node.x), node.add("Mul", below, depth))


def _selu(node: OnnxNode) -> str:
    return node.add(
        "Mul", _elu(node, node.attrs.get("alpha", 1.67326319)), node.attrs.get("gamma", 1.05070102)
    )


def _softplus(node: OnnxNode) -> str:
    tail = node.add("Exp", node.add("Neg", node.add("Abs", node.x)))
    return node.add("Add", node.add("Relu", node.x), node.add("Log", node.add("Add", tail, 1.0)))


def _sign(node: OnnxNode, x: str) -> str:
    return node.add("Sub", node.add("Greater", x, 0.0), node.add("Greater", 0.0, x))


def _erf(node: OnnxNode, x: str) -> str:
    x = clip(node, x, -_ERF_LIMIT, _ERF_LIMIT)
    square = node.add("Mul", x, x)

    def polynomial(first: Operand, *terms: float) -> Operand:
        return reduce(lambda total, term: node.add("Add", node.add("Mul", square, total), term), terms, first)

    return node.add("Div", node.add("Mul", x, polynomial(*_ERF_NUMERATOR)), polynomial(*_ERF_DENOMINATOR))


def _gelu(node: OnnxNode) -> str:
    x = node.x
    if node.attrs.get("approximate") == "tanh":
        gain = node.add("Add", node.add("Mul", node.add("Mul", x, x), 0.044715), 1.0)
        step = node.add("Tanh", node.add("Mul", node.add("Mul", x, sqrt(2 / pi)), gain))
    else:
        step = _erf(node, node.add("Mul", x, sqrt(0.5)))
    return node.add("Mul", node.add("Mul", x, 0.5), node.add("Add", step, 1.0))


def _log_softmax(node: OnnxNode) -> str:
    axes = (node.attrs.get("axis", -1) % len(node.shape()),)
    shifted = node.add("Sub", node.x, node.add("ReduceMax", node.x, axes=axes))
    return node.add(
        "Sub", shifted, node.add("Log", node.add("ReduceSum", node.add("Exp", shifted), axes=axes))
    )


FORMULAS: dict[str, Rule] = {
    **NORMALIZATIONS,
    "Attention": attention,
    "Elu": lambda node: _elu(node, node.attrs.get("alpha", 1.0)),
    "Erf": lambda node: _erf(node, node.x),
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
    "Softplus": _softplus,
}
