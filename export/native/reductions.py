"""Sums, means, maxima and minima over any axes, with the element-wise nodes before them folded in."""

import operator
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


def define_reduction(values: Values, node: Node) -> None:
    kernel, source = values.kernel, node.inputs[0]
    shape, int8 = values.graph.shapes[source], source in values.graph.scales
    axes = [axis for axis in reversed(node.attrs["axes"]) if shape[axis] > 1] or [node.attrs["axes"][0]]
    kept = [axis for axis in reversed(range(len(shape))) if axis not in axes and shape[axis] > 1]
    combine = {"ReduceMax": hl.max, "ReduceMin": hl.min}.get(node.op, operator.add)
    count, length = prod(shape[axis] for axis in axes), shape[axes[0]]

    def term(at: Index, place: list[Any]) -> hl.Expr:
        index = list(at)
        for axis, coordinate in zip(axes, place, strict=True):
            index[axis] = hl.i32(coordinate)
        return (
            hl.i32(values.stored(source, index, byte_type(kernel.unit)))
            if int8
            else hl.f32(values.own(source, index))
        )

    def finished(total: hl.Expr) -> hl.Expr:
        if node.op != "ReduceMean":
            return total
        return values.from_real(node, values.to_real(source, total, count))

    # Vectors lie along the innermost axis: a kept one, or else the reduced one itself.
    along_kept = bool(kept) and (kept[0] > axes[0] or length <= _UNROLLED)
    width = vector_width(shape[kept[0]], kernel.unit.lanes * _CHAINS) if along_kept else 1
    partial, total, way = hl.Func("partial"), hl.Func("total"), hl.Var("way")
    loops = [hl.Var(f"k{i}") for i in range(len(shape))]
    if count <= _UNROLLED:
        places = list(np.ndindex(*(shape[axis] for axis in axes)))
        values.given[node.name] = lambda at: finished(
            reduce(combine, (term(at, list(place)) for place in places))
        )
    else:
        most = (
            max(1, _CHAINS * kernel.unit.lanes // max(width, kernel.unit.lanes))
            if along_kept
            else _CHAINS * kernel.unit.lanes
        )
        ways = vector_width(length, most)
        start = {"ReduceMax": -3.4028234e38, "ReduceMin": 3.4028234e38}.get(node.op, 0.0)
        partial[(way, *loops)] = total[tuple(loops)] = (
            hl.i32(int(np.clip(start, -256, 256))) if int8 else hl.f32(start)
        )
        outer = [(0, shape[axis]) for axis in axes[1:]]
        r = hl.RDom([(0, length // ways), *outer])
        place = [r[0] * ways + way, *(r[i] for i in range(1, len(axes)))]
        partial[(way, *loops)] = combine(partial[(way, *loops)], term(as_index(loops), place))
        across = hl.RDom([(0, ways)])
        total[tuple(loops)] = combine(total[tuple(loops)], partial[(across.x, *loops)])
        if length % ways:
            rest = hl.RDom([(length - length % ways, length % ways), *outer])
            total[tuple(loops)] = combine(
                total[tuple(loops)], term(as_index(loops), [rest[i] for i in range(len(axes))])
            )
        values.given[node.name] = lambda at: finished(hl.Expr(total[tuple(reversed(at))]))

    outer_loops, _ = define_output(values, node)
    vector_axis = len(shape) - 1 - kept[0] if along_kept else 0
    block, lane = outer_loops[vector_axis], hl.Var("lane")
    kernel.out.split(block, block, lane, width).vectorize(lane)
    if count <= _UNROLLED:
        return
    for func in (partial, total):
        func.compute_at(kernel.out, block).store_in(hl.MemoryType.Register)
    steps = [r[i] for i in range(len(axes))]
    if along_kept:
        channel = loops[vector_axis]
        partial.reorder_storage(channel, way).vectorize(channel).unroll(way)
        partial.update().reorder(channel, way, *steps).vectorize(channel).unroll(way)
        total.vectorize(channel).update().vectorize(channel).unroll(across.x)
        if length % ways:
            total.update(1).vectorize(channel)
    else:
        partial.vectorize(way).update().reorder(way, *steps).vectorize(way)
        total.update().atomic().vectorize(across.x)
        if length % ways:
            total.update(1).unscheduled()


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
