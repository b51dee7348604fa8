"""Sums, means, maxima and minima over any axes, with the element-wise nodes before them folded in."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from math import prod
from typing import Any

import halide as hl
import numpy as np

from ...graph.model import Node
from .kernel import Index, Kernel
from .maps import as_index, define_output, vector_width
from .memory import Buffer, View, byte_type
from .values import Values

_CHAINS = 4  # independent accumulators, to hide the latency of each step
_UNROLLED = 4  # reductions this short are written out


class Reduction:
    def __init__(self, values: Values, node: Node) -> None:
        self.values, self.node, self.source = values, node, node.inputs[0]
        self.shape, self.int8 = values.graph.shapes[self.source], self.source in values.graph.scales
        self.combine = {"ReduceMax": hl.max, "ReduceMin": hl.min}.get(node.op, operator.add)
        # Innermost first, as Halide counts.
        long = [axis for axis in reversed(range(len(self.shape))) if self.shape[axis] > 1]
        self.axes = [axis for axis in long if axis in node.attrs["axes"]] or [node.attrs["axes"][0]]
        self.sizes = [self.shape[axis] for axis in self.axes]
        kept = [axis for axis in long if axis not in self.axes]
        # Vectors lie along the innermost axis: a kept one, or else the reduced one itself.
        self.along = kept[0] if kept and (kept[0] > self.axes[0] or self.sizes[0] <= _UNROLLED) else None
        self.most = values.kernel.unit.lanes * _CHAINS
        self.width = 1 if self.along is None else vector_width(self.shape[self.along], self.most)

    def write(self) -> None:
        stages = self._written_out() if prod(self.sizes) <= _UNROLLED else self._accumulated()
        loops, _ = define_output(self.values, self.node)
        block, lane = loops[0 if self.along is None else len(self.shape) - 1 - self.along], hl.Var("lane")
        self.values.kernel.out.split(block, block, lane, self.width).vectorize(lane)
        for stage in stages:
            stage.compute_at(self.values.kernel.out, block).store_in(hl.MemoryType.Register)

    def _term(self, at: Index, place: Sequence[Any]) -> hl.Expr:
        index, values = list(at), self.values
        for axis, coordinate in zip(self.axes, place, strict=True):
            index[axis] = hl.i32(coordinate)
        if self.int8:
            return hl.i32(values.stored(self.source, index, byte_type(values.kernel.unit)))
        return hl.f32(values.own(self.source, index))

    def _give(self, total: Callable[[Index], hl.Expr]) -> None:
        def mean(at: Index) -> hl.Expr:
            return self.values.from_real(
                self.node, self.values.to_real(self.source, total(at), prod(self.sizes))
            )

        self.values.given[self.node.name] = mean if self.node.op == "ReduceMean" else total

    def _written_out(self) -> list[hl.Func]:
        self._give(
            lambda at: reduce(self.combine, (self._term(at, place) for place in np.ndindex(*self.sizes)))
        )
        return []

    def _accumulated(self) -> list[hl.Func]:
        """Several interleaved totals, then the total of those. That is faster, and rounds less."""
        (length, *outer), lanes = self.sizes, self.values.kernel.unit.lanes
        ways = vector_width(length, self.most if self.along is None else self.most // max(self.width, lanes))
        partial, total, way = hl.Func("partial"), hl.Func("total"), hl.Var("way")
        loops = tuple(hl.Var(f"k{i}") for i in range(len(self.shape)))
        start = {"ReduceMax": -3.4028234e38, "ReduceMin": 3.4028234e38}.get(self.node.op, 0.0)
        nothing = hl.i32(int(np.clip(start, -256, 256))) if self.int8 else hl.f32(start)
        partial[(way, *loops)] = total[loops] = nothing
        # Whole vectors; then, if a row leaves a rest, one that overlaps, less what has been counted.
        passes = [(0, length // ways, 0), *[(length - ways, 1, -length % ways)] * bool(length % ways)]
        for number, (first, count, counted) in enumerate(passes):
            r = hl.RDom([(0, count), *((0, size) for size in outer)])
            steps = [r[i] for i in range(len(self.axes))]
            term = self._term(as_index(list(loops)), [first + steps[0] * ways + way, *steps[1:]])
            partial[(way, *loops)] = self.combine(
                partial[(way, *loops)], hl.select(way >= counted, term, nothing) if counted else term
            )
            self._vectorise(partial.update(number), loops, way, steps)
        across = hl.RDom([(0, ways)])
        total[loops] = self.combine(total[loops], partial[(across.x, *loops)])
        self._give(lambda at: hl.Expr(total[tuple(reversed(at))]))

        self._vectorise(partial, loops, way, [])
        if self.along is None:
            total.update().atomic().vectorize(across.x)
        else:
            channel = loops[len(self.shape) - 1 - self.along]
            partial.reorder_storage(channel, way)
            total.vectorize(channel).update().vectorize(channel).unroll(across.x)
        return [partial, total]

    def _vectorise(self, stage: Any, loops: Sequence[hl.Var], way: hl.Var, steps: list[hl.RVar]) -> None:
        if self.along is None:
            stage.reorder(way, *loops, *steps).vectorize(way)
        else:
            channel = loops[len(self.shape) - 1 - self.along]
            stage.reorder(channel, way, *steps).vectorize(channel).unroll(way)


def define_input_check(kernel: Kernel, sample: Buffer) -> Kernel:
    """The largest magnitude, compared as bits: Halide's float arithmetic assumes that there is no NaN."""
    bits = np.dtype(np.uint32)
    kernel.depends_on("input check", sample.size)
    width, lane = vector_width(sample.size, kernel.unit.lanes * _CHAINS), hl.Var("lane")
    r, across, largest = hl.RDom([(0, -(-sample.size // width))]), hl.RDom([(0, width)]), hl.Func("largest")
    element = kernel.memory(View(sample, 0, ()))[hl.min(r.x * width, sample.size - width) + lane]
    largest[lane] = hl.u32(0)
    largest[lane] = hl.max(largest[lane], hl.reinterpret(hl.UInt(32), element) & hl.u32(0x7FFFFFFF))
    kernel.out[lane] = hl.u32(0)
    kernel.out[0] = hl.max(kernel.out[0], largest[across.x])
    largest.compute_root().store_in(hl.MemoryType.Register).vectorize(lane).update().reorder(
        lane, r.x
    ).vectorize(lane)
    kernel.out.update().atomic().vectorize(across.x)
    kernel.writes(View(Buffer(bits, 1), 0, (1,)), (1,))
    return kernel
