"""Functions for which the graph has no operator, as minimax polynomials. Each is within 5e-7 in float32."""

from collections.abc import Sequence
from functools import reduce
from math import pi

from ..builder import Operand
from .node import OnnxNode
from .rules import clip

# Each is a fit of f(x) / x in powers of x squared, the highest first.
_ERF_LIMIT = 3.875
_ERF_NUMERATOR = (2.0872187e-06, 0.00028534158, 0.0037055474, 0.052571785, 0.18876979, 1.1283791)
_ERF_DENOMINATOR = (3.8498136e-05, 0.0011512765, 0.0148483245, 0.1134684, 0.50062567, 1.0)
_SINE = (39.536713, -76.549783, 81.601004, -41.341655, 6.2831852)  # of up to a quarter turn, in turns
_ARCTANGENT = (  # of up to one
    *(-0.0040545502, 0.021862904, -0.055912262, 0.096421938),
    *(-0.13908629, 0.19946566, -0.33329861, 0.99999934),
)


def erf(node: OnnxNode, x: str) -> str:
    x = clip(node, x, -_ERF_LIMIT, _ERF_LIMIT)
    square = node.add("Mul", x, x)
    numerator = node.add("Mul", x, _polynomial(node, _ERF_NUMERATOR, square))
    return node.add("Div", numerator, _polynomial(node, _ERF_DENOMINATOR, square))


def sine(node: OnnxNode, lead_turns: float = 0.0) -> str:
    """Beyond a few turns, the error grows to that of the angle's own last bit."""
    turns = node.add("Mul", node.x, 1 / (2 * pi))
    whole = node.add("Floor", node.add("Add", turns, lead_turns + 0.25))
    rest = node.add("Add", node.add("Sub", turns, whole), lead_turns)  # from -1/4 to 3/4
    return _odd_polynomial(node, _SINE, node.add("Min", rest, node.add("Sub", 0.5, rest)))


def arctangent(node: OnnxNode) -> str:
    """Without Min or Max: they would swallow the NaN at the origin, which torch's atan2 looks for."""
    size = node.add("Abs", node.x)
    is_steep = node.add("Greater", size, 1.0)
    slope = node.add("Div", node.add("Where", is_steep, 1.0, size), node.add("Where", is_steep, size, 1.0))
    shallow = _odd_polynomial(node, _ARCTANGENT, slope)
    angle = node.add("Where", is_steep, node.add("Sub", pi / 2, shallow), shallow)
    return node.add("Where", node.add("Greater", 0.0, node.x), node.add("Neg", angle), angle)


def _odd_polynomial(node: OnnxNode, terms: Sequence[float], x: str) -> str:
    return node.add("Mul", x, _polynomial(node, terms, node.add("Mul", x, x)))


def _polynomial(node: OnnxNode, terms: Sequence[float], x: str) -> Operand:
    first: Operand = terms[0]
    return reduce(lambda total, term: node.add("Add", node.add("Mul", x, total), term), terms[1:], first)
