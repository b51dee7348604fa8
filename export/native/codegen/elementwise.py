"""The element-wise operators, as Halide expressions."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import e, log2

import halide as hl

from ....graph.operators import COMPARISONS
from .kernel import ROUNDER

Division = Callable[[hl.Expr, hl.Expr], hl.Expr]

_LEAST_RADICAND = 2.0**-126  # the inverse root of zero is infinite
_INFINITY, _MINUS_INFINITY, _NAN = 0x7F800000, -0x800000, 0x7FC00000  # as the bits of an int32
_EXPONENTS = (-104.0, 88.7)  # beyond them, exp is zero and infinity in float32
MAGNITUDE_BITS = 0x7FFFFFFF
_EXPONENT_BIAS, _FRACTION_BITS = 127, 23
# A minimax fit of 2**x within a half of zero, good to 1e-7
_POWER_OF_TWO = (0.0013264726, 0.009671513, 0.055507336, 0.24022242, 0.693147, 1.0)


def bounded_exp(x: hl.Expr) -> hl.Expr:
    """For x of at most 88, in half the steps of Halide's. Below -88 it is exactly zero."""
    power = hl.max(x * hl.f32(log2(e)), -_EXPONENT_BIAS)
    biased = bits_of(power + hl.f32(ROUNDER + _EXPONENT_BIAS))  # the low bits are a float's exponent
    whole = hl.f32(biased - bits_of(hl.f32(ROUNDER + _EXPONENT_BIAS)))
    return polynomial(_POWER_OF_TWO, power - whole) * float_of(biased << _FRACTION_BITS)


def _sigmoid(x: hl.Expr, divide: Division = operator.truediv) -> hl.Expr:
    return divide(hl.f32(1), 1 + bounded_exp(hl.min(-x, 80)))


def _tanh(x: hl.Expr, divide: Division = operator.truediv) -> hl.Expr:
    # Halide's own would need libm. Near zero the closed form cancels, so a series takes over.
    square = x * x
    series = x * (15 + square * (2 * square - 5)) / 15
    return hl.select(square < 1 / 128, series, 2 * _sigmoid(2 * x, divide) - 1)


def polynomial(terms: Sequence[float], x: hl.Expr) -> hl.Expr:
    """The highest power's coefficient comes first."""
    return reduce(lambda total, term: total * x + term, map(hl.f32, terms))


def _power(base: hl.Expr, exponent: hl.Expr) -> hl.Expr:
    return hl.select(base > 0, hl.exp(hl.log(base) * exponent), 0.0)


ELEMENTWISE: dict[str, Callable[..., hl.Expr]] = {
    "Abs": hl.abs,
    "Add": operator.add,
    "Div": operator.truediv,
    "Equal": lambda a, b: hl.f32(a == b),
    "Exp": hl.exp,
    "Floor": hl.floor,
    "Greater": lambda a, b: hl.f32(a > b),
    "GreaterOrEqual": lambda a, b: hl.f32(a >= b),
    "Log": hl.log,
    "Max": hl.max,
    "Min": hl.min,
    "Mul": operator.mul,
    "Neg": operator.neg,
    "Pow": _power,
    "Relu": lambda x: hl.max(x, 0),
    "Sigmoid": _sigmoid,
    "Sqrt": hl.sqrt,
    "Sub": operator.sub,
    "Tanh": _tanh,
    "Where": lambda mask, a, b: hl.select(mask != 0, a, b),
}


def _estimated_quotient(dividend: hl.Expr, divisor: hl.Expr) -> hl.Expr:
    inverse = hl.fast_inverse(divisor)  # to half of float32's digits
    quotient = dividend * inverse
    return quotient + inverse * (dividend - quotient * divisor)


def _estimated_root(x: hl.Expr) -> hl.Expr:
    inverse = hl.fast_inverse_sqrt(hl.max(x, hl.f32(_LEAST_RADICAND)))
    root = x * inverse
    return root + inverse * (x - root * root) / 2


# ARM's divider takes several times as long as its estimate and Newton's steps, which err by two last bits.
ESTIMATED: dict[str, Callable[..., hl.Expr]] = {
    "Div": _estimated_quotient,
    "Sigmoid": partial(_sigmoid, divide=_estimated_quotient),
    "Sqrt": _estimated_root,
    "Tanh": partial(_tanh, divide=_estimated_quotient),
}


def by_ieee_rules(op: str, operands: Sequence[hl.Expr]) -> hl.Expr:
    """For a node that may meet or make NaN or infinity, which Halide otherwise assumes away."""
    return hl.strict_float(_AT_THE_EDGES.get(op, ELEMENTWISE[op])(*operands))


# Halide's own log and exp choose their special results among floats, where LLVM is free to drop them.
def _ieee_log(x: hl.Expr) -> hl.Expr:
    bits = bits_of(x)
    special = hl.select(_size(x) == 0, _MINUS_INFINITY, bits == _INFINITY, _INFINITY, _NAN)
    return float_of(hl.select((bits > 0) & (bits < _INFINITY), bits_of(hl.log(x)), special))


def _ieee_exp(x: hl.Expr) -> hl.Expr:
    ordinary = bits_of(hl.exp(hl.clamp(x, *map(hl.f32, _EXPONENTS))))
    return float_of(hl.select(_size(x) > _INFINITY, _NAN, x > hl.f32(_EXPONENTS[1]), _INFINITY, ordinary))


def _comparison(op: str) -> Callable[[hl.Expr, hl.Expr], hl.Expr]:
    return lambda a, b: hl.select(hl.max(_size(a), _size(b)) > _INFINITY, 0.0, ELEMENTWISE[op](a, b))


def bits_of(x: hl.Expr) -> hl.Expr:
    return hl.reinterpret(hl.Int(32), x)


def _size(x: hl.Expr) -> hl.Expr:
    return bits_of(x) & MAGNITUDE_BITS


def float_of(bits: hl.Expr) -> hl.Expr:
    return hl.reinterpret(hl.Float(32), bits)


_AT_THE_EDGES: dict[str, Callable[..., hl.Expr]] = {
    **{op: _comparison(op) for op in COMPARISONS},
    "Abs": lambda x: float_of(_size(x)),
    "Exp": _ieee_exp,
    "Log": _ieee_log,
    "Pow": lambda base, exponent: _ieee_exp(_ieee_log(base) * exponent),
}
