"""The arithmetic of `integer_reference.py`, as Halide expressions.

Inside a kernel an int8 value keeps the form that it was made in, which its type tells. An int16 is counted
from its zero point. Any other type ends in the byte as it is stored, `isa.byte_offset` above the value.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce

import halide as hl
import numpy as np
from numpy.typing import NDArray

from ....graph.model import Graph, Node
from .. import arithmetic
from ..arithmetic import FRACTION_BITS, HEADROOM_BITS, TABULATED
from ..lowering.layers import byte_type
from .elementwise import bits_of
from .kernel import ROUNDER, Kernel, halide_type

Epilogue = Callable[[hl.Expr, hl.Expr], hl.Expr]  # (a layer's sum, its channel) -> the layer's value


class Int8:
    def __init__(self, kernel: Kernel, graph: Graph) -> None:
        self.kernel, self.graph, self.isa = kernel, graph, kernel.isa
        self.byte = halide_type(byte_type(self.isa))
        self._tables: dict[str, hl.ImageParam] = {}

    def centred(self, name: str, value: hl.Expr) -> hl.Expr:
        return value if value.type() == hl.Int(16) else hl.i16(value) - self._zero(name)

    def stored(self, name: str, value: hl.Expr) -> hl.Expr:
        return value + self._zero(name) if value.type() == hl.Int(16) else value

    def dequantize(self, name: str, value: hl.Expr) -> hl.Expr:
        step = self.kernel.float32((name, "step"), float(self.graph.scales[name].steps(0)))
        return hl.f32(self.centred(name, value)) * step

    def quantize(self, node: Node, real: hl.Expr) -> hl.Expr:
        scale = self.graph.scales[node.name]
        (least, most), step = arithmetic.limits(self.graph, node), float(scale.steps(0))
        # The upper limit comes first, so that LLVM cannot move the rounder into a sum and round each term.
        real = hl.min(real, self.kernel.float32((node.name, "most"), (most - scale.zero) * step))
        rounded = real * self.kernel.float32((node.name, "gain"), 1 / step) + self._rounder(node)
        lowest = self.kernel.float32((node.name, "least"), ROUNDER + self.isa.byte_offset + least)
        return hl.max(bits_of(rounded), bits_of(lowest))

    def elementwise(self, node: Node, values: Sequence[hl.Expr]) -> hl.Expr:
        if node.op in TABULATED:
            return self._look_up(node, values[0])
        operands = [self.centred(name, value) for name, value in zip(node.inputs, values, strict=True)]
        factors = arithmetic.q15(self.graph, node)
        self.kernel.depends_on(bool(factors))
        if factors:
            return self._in_16_bits(node, operands, factors)
        terms = [hl.widening_mul(*operands)] if node.op == "Mul" else operands
        gains = enumerate(arithmetic.operand_gains(self.graph, node))
        return self._rescale_in_float(
            node, terms, [self.kernel.float32((node.name, "gain", i), gain) for i, gain in gains]
        )

    def mean(self, node: Node, total: hl.Expr, count: int) -> hl.Expr:
        """`total` is the sum of `count` stored bytes."""
        gain = self.kernel.float32((node.name, "gain"), arithmetic.operand_gains(self.graph, node)[0] / count)
        return self._rescale_in_float(node, [total - hl.i32(self._zero(node.inputs[0])) * count], [gain])

    def requantizer(self, node: Node) -> Epilogue:
        """For a Conv or Dense."""
        gains = arithmetic.layer_gains(self.graph, node)
        if self.isa.arithmetic == "float":
            table = self.kernel.table(gains.astype(np.float32))
            return lambda total, c: self._rescale_in_float(node, [total], [table[c]])
        wholes, fractions = arithmetic.q31(gains)
        fraction = self.kernel.table(fractions)
        whole = self.kernel.table(wholes) if wholes.any() else None  # as in a nearly dead layer
        # Mostly no input can take a result beyond 16 bits, and then narrowing it needs no saturation.
        fits = node.op != "MatMul" and (self._largest_sums(node) * gains).max() < 2**15 - 1
        self.kernel.depends_on(bool(fits))

        def requantize(total: hl.Expr, c: hl.Expr) -> hl.Expr:
            steps = hl.rounding_mul_shift_right(total, fraction[c], 31)
            if whole is not None:
                # The clamp only prevents overflow: what it changes saturates either way.
                steps = hl.saturating_add(steps, hl.clamp(total, -256, 256) * whole[c])
            return self._saturate(node, hl.i16(steps) if fits else hl.i16_sat(steps))

        return requantize

    def _largest_sums(self, layer: Node) -> NDArray[np.int64]:
        weights, bias = (np.abs(self.graph.integers(name).astype(np.int64)) for name in layer.inputs[1:])
        return np.asarray(255 * weights.reshape(len(bias), -1).sum(axis=1) + bias)

    def _rescale_in_float(self, node: Node, terms: Sequence[hl.Expr], gains: Sequence[hl.Expr]) -> hl.Expr:
        products = (hl.f32(term) * gain for term, gain in zip(terms, gains, strict=True))
        # Strict, or only the CPUs that can would fuse the multiplication and the addition.
        return self._saturate_rounded(
            node, hl.strict_float(reduce(operator.add, products) + self._rounder(node))
        )

    def _in_16_bits(self, node: Node, operands: Sequence[hl.Expr], fractions: Sequence[int]) -> hl.Expr:
        a, b = (operand << HEADROOM_BITS for operand in operands)
        factors = [self.kernel.int16((node.name, "factor", i), value) for i, value in enumerate(fractions)]

        def times(value: hl.Expr, fraction: hl.Expr) -> hl.Expr:
            # One instruction either way. Only ARM's saturates, which no operand here needs.
            if self.isa.by_lane:
                return hl.rounding_mul_shift_right(value, fraction, 15)
            return hl.i16(hl.rounding_shift_right(hl.widening_mul(value, fraction), 15))

        if node.op == "Mul":
            # The second is usually a gate, whose part stays out of the inner loop.
            fine = times(a, times(b, factors[0]))
        else:
            fine = hl.saturating_add(times(a, factors[0]), times(b, factors[1]))
        if not self.isa.by_lane:  # which has no rounding shift
            return self._clamp(node, times(fine, hl.i16(2 ** (15 - FRACTION_BITS))))
        if self._goes_on_in_16_bits(node):
            return self._clamp(node, hl.rounding_shift_right(fine, FRACTION_BITS))
        # One instruction shifts, rounds and narrows.
        fine = hl.saturating_add(fine, self._zero(node.name) << FRACTION_BITS)
        return self._narrow(node, hl.rounding_shift_right(fine, FRACTION_BITS))

    def _look_up(self, node: Node, value: hl.Expr) -> hl.Expr:
        if node.name not in self._tables:
            table = arithmetic.lookup_table(self.graph, node).astype(np.int16) + self.isa.byte_offset
            self._tables[node.name] = self.kernel.table(table.astype(byte_type(self.isa)))
        byte = hl.cast(self.byte, self.stored(node.inputs[0], value))
        return self._tables[node.name][hl.i32(byte) + (128 - self.isa.byte_offset)]

    def _saturate_rounded(self, node: Node, rounded: hl.Expr) -> hl.Expr:
        """From a float that is `ROUNDER` above the byte. Positive floats are in the order of their bits."""
        limits = self._limits(node, self.kernel.float32, ROUNDER + self.isa.byte_offset)
        bits, least, most = map(bits_of, (rounded, *limits))
        return hl.min(hl.max(bits, least), most)

    def _saturate(self, node: Node, steps: hl.Expr) -> hl.Expr:
        """From an int16 that is counted from the zero point."""
        if self._goes_on_in_16_bits(node):
            return self._clamp(node, steps)
        return self._narrow(node, hl.saturating_add(steps, self._zero(node.name)))

    def _goes_on_in_16_bits(self, node: Node) -> bool:
        is_inside = node.name != self.kernel.label
        goes_on = is_inside and all(
            other.op in ("Add", "Sub", "Mul") for other in self.graph.consumers[node.name]
        )
        self.kernel.depends_on(goes_on)
        return goes_on

    def _clamp(self, node: Node, steps: hl.Expr) -> hl.Expr:
        least, most = self._limits(node, self.kernel.int16, -self.graph.scales[node.name].zero)
        return hl.min(hl.max(steps, least), most)

    def _narrow(self, node: Node, stored: hl.Expr) -> hl.Expr:
        byte = hl.saturating_cast(self.byte, stored)
        # Mostly the scale ends just where the activation does, and saturating has done its work.
        self.kernel.depends_on(whole_range := arithmetic.limits(self.graph, node) == (-128, 127))
        if whole_range:
            return byte
        least, most = self._limits(node, self.kernel.int16, self.isa.byte_offset)
        return hl.min(hl.max(byte, hl.cast(self.byte, least)), hl.cast(self.byte, most))

    def _limits(self, node: Node, scalar: Callable[..., hl.Expr], offset: float) -> list[hl.Expr]:
        limits = enumerate(arithmetic.limits(self.graph, node))
        return [scalar((node.name, "limit", end), limit + offset) for end, limit in limits]

    def _zero(self, name: str) -> hl.Expr:
        return self.kernel.int16((name, "zero"), self.graph.scales[name].zero + self.isa.byte_offset)

    def _rounder(self, node: Node) -> hl.Expr:
        """Adding it rounds, and moves the result to its zero point."""
        zero = self.graph.scales[node.name].zero + self.isa.byte_offset
        return self.kernel.float32((node.name, "zero"), ROUNDER + zero)
