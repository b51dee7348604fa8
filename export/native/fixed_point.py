"""Sums and products of int8 values in 16-bit lanes, twice as many as floats would give.

Operands and results are counted from their zero points. Five bits of fraction are kept on the way,
so a result is within 0.55 of a step of the exact one.
"""

from collections.abc import Callable, Sequence

import halide as hl
import numpy as np

from ...graph.model import Graph, Node
from .kernel import Kernel

_HEADROOM, _FRACTION = 7, 5  # bits: 255 << 7 still fits


def steps_from_zero(
    kernel: Kernel, graph: Graph, node: Node, operands: Callable[[], Sequence[hl.Expr]]
) -> hl.Expr | None:
    """The node's result before it saturates, or None if its scales are too far apart for 16 bits."""
    if node.op not in ("Add", "Sub", "Mul") or node.name not in graph.scales:
        return None
    first, second, own = (float(graph.scales[name].steps(0)) for name in (*node.inputs, node.name))
    if node.op == "Mul":
        gains = [first * second / own * 2 ** (15 + _FRACTION - 2 * _HEADROOM)]
    else:
        gains = [
            step / own * 2 ** (_FRACTION - _HEADROOM)
            for step in (first, second if node.op == "Add" else -second)
        ]
    kernel.depends_on(fits := bool(np.abs(gains).max() < 0.999))
    if not fits:
        return None
    a, b = (operand << _HEADROOM for operand in operands())
    factors = [
        kernel.whole_number((node.name, "factor", i), round(gain * 2**15)) for i, gain in enumerate(gains)
    ]

    def times(value: hl.Expr, fraction: hl.Expr) -> hl.Expr:
        # One instruction either way. Only ARM's saturates, and no operand here is large enough to need it.
        if kernel.unit.by_lane:
            return hl.rounding_mul_shift_right(value, fraction, 15)
        return hl.i16(hl.rounding_shift_right(hl.widening_mul(value, fraction), 15))

    if node.op == "Mul":
        # The second is usually a gate, whose part stays out of the inner loop.
        fine = times(a, times(b, factors[0]))
    else:
        fine = hl.saturating_add(times(a, factors[0]), times(b, factors[1]))
    return (
        hl.rounding_shift_right(fine, _FRACTION)
        if kernel.unit.by_lane
        else times(fine, hl.i16(2 ** (15 - _FRACTION)))
    )
