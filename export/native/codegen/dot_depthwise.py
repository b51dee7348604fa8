"""int8 depthwise convolution on CPUs with a dot product.

That instruction sums within a lane, so neighbouring pixels of each channel are first packed side by side.
A tile has a few outputs along the packed axis, which meet the same packs with shifted weights, and more along
the other axis, whose windows share packs too.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import halide as hl
import numpy as np
from numpy.typing import NDArray

from ....graph.model import Graph, Node
from ..lowering.layers import operand_type
from ..target import ISA
from .expressions import Expressions
from .kernel import halide_type
from .tiles import vector_width
from .weights import epilogue, multiplied, stored_bias, stored_weights, write_at

_MOST_PRODUCTS = 96  # of a tile, since they are written out
_FINISHING_COST, _TILE_COST = 5, 6  # in dot products


@dataclass(frozen=True)
class _Tiling:
    axis: int  # that is packed: 0 for rows, 1 for columns
    places: NDArray[np.intp]  # (packs, members): the pixels along that axis, from the tile's first
    taps: NDArray[np.intp]  # (outputs along that axis, packs, members): which tap meets each, or -1
    length: int  # outputs along the other axis

    def packs_of(self, output: int) -> range:
        used = np.flatnonzero((self.taps[output] >= 0).any(axis=1))
        return range(used[0], used[-1] + 1)


def define_dot_depthwise(exprs: Expressions) -> None:
    graph, isa, node, out = exprs.graph, exprs.isa, exprs.group.anchor, exprs.kernel.out
    exprs.kernel.has_dot_products = True
    tiling, (images, *sizes, channels) = _choose(graph, node, isa), graph.shapes[node.name]
    axis, other, (share, packs, group) = tiling.axis, 1 - tiling.axis, tiling.taps.shape
    strides = node.attrs["strides"]
    span, dilation = node.attrs["kernel"][other], node.attrs["dilations"][other]

    # The algorithm. A tile's `corner` is its first pixel along the packed axis, first channel and image.
    c, k, pack, line, output = map(hl.Var, ("c", "k", "pack", "line", "output"))
    corner = first, base, n = hl.Var("first"), hl.Var("base"), hl.Var("n")
    words, packed, sums = hl.Func("words"), hl.Func("packed"), hl.Func("sums")
    kind = halide_type(operand_type(graph, node, isa))

    def pixel(place: int) -> hl.Expr:
        at = _in_order(axis, first * strides[axis] + int(place), hl.Expr(line))
        return hl.cast(kind, exprs.padded_input(node, [hl.Expr(n), *at, base + c]))

    words[(c, pack, line, *corner)] = hl.mux(
        pack, [hl.concat_bits([*map(pixel, row)]) for row in tiling.places]
    )
    # By way of whole words, or Halide would interleave the pixels through memory.
    word = words[(k // group, pack, line, *corner)]
    packed[(k, pack, line, *corner)] = hl.extract_bits(kind, word, k % group * kind.bits())
    weight = exprs.kernel.table(_weights(graph, node, isa, tiling))
    sums[(c, output, line, *corner)] = exprs.kernel.table(stored_bias(graph, node, isa))[base + c]
    sums_over = [
        hl.RDom([(0, group), (used.start, len(used)), (0, span)])
        for used in map(tiling.packs_of, range(share))
    ]
    for number, r in enumerate(sums_over):
        element = hl.Expr(packed[(c * group + r.x, r.y, line * strides[other] + r.z * dilation, *corner)])
        place = (((number * span + r.z) * packs + r.y) * channels + base + c) * group + r.x
        sums[(c, number, line, *corner)] += multiplied((element, weight[place]))

    width = vector_width(channels, max(isa.lanes, 8))  # bytes come at least eight to a load
    counts = -(-sizes[other] // tiling.length), -(-channels // width), -(-sizes[axis] // share)
    tiles = hl.RDom([(0, extent) for extent in (width, share, tiling.length, *counts, images)])
    r_lane, r_output, r_line, r_along, r_vector, r_across, r_image = (tiles[i] for i in range(7))
    first_channel = hl.min(r_vector * width, channels - width)
    channel = first_channel + r_lane
    start = hl.min(r_across * share, sizes[axis] - share)
    along = hl.min(r_along * tiling.length, sizes[other] - tiling.length) + r_line
    value = epilogue(exprs, node)(
        hl.Expr(sums[r_lane, r_output, along, start, first_channel, r_image]), channel
    )
    exprs.define(node, lambda _: value)
    write_at(exprs, [hl.Expr(r_image), *_in_order(axis, start + r_output, along), channel])

    # The schedule. Each line packs all that it reads, and LLVM keeps what the line before has packed.
    out.update().allow_race_conditions().vectorize(r_lane).unroll(r_output).unroll(r_line)
    for func, lane in ((words, c), (packed, k)):
        func.compute_at(out, r_line).store_in(hl.MemoryType.Register)
        func.vectorize(lane).unroll(pack).unroll(line)
    sums.compute_at(out, r_line).store_in(hl.MemoryType.Register).vectorize(c).unroll(output)
    for number, r in enumerate(sums_over):
        update = sums.update(number).reorder(r.x, c, r.y, r.z)
        update.atomic().vectorize(r.x).vectorize(c).unroll(r.y).unroll(r.z)


def _in_order(axis: int, packed: hl.Expr, other: hl.Expr) -> list[hl.Expr]:
    return [other, packed] if axis else [packed, other]


def _weights(graph: Graph, node: Node, isa: ISA, tiling: _Tiling) -> NDArray[Any]:
    """(outputs along the packed axis, taps along the other, packs, channels, members)"""
    weights = np.moveaxis(stored_weights(graph, node, isa)[:, 0], 1 + tiling.axis, 2)
    with_a_zero = np.pad(weights, ((0, 0), (0, 0), (0, 1)))
    return np.asarray(with_a_zero[:, :, tiling.taps].transpose(2, 1, 3, 0, 4))


def _choose(graph: Graph, node: Node, isa: ISA) -> _Tiling:
    sizes, attrs = graph.shapes[node.name][1:3], node.attrs

    def products(tiling: _Tiling) -> int:
        packs = sum(len(tiling.packs_of(output)) for output in range(len(tiling.taps)))
        return int(packs * attrs["kernel"][1 - tiling.axis] * tiling.length)

    def cost(tiling: _Tiling) -> float:
        (share, packs, _), other = tiling.taps.shape, 1 - tiling.axis
        starts = np.arange(tiling.length) * attrs["strides"][other]
        lines = len(
            np.unique(np.add.outer(starts, np.arange(attrs["kernel"][other]) * attrs["dilations"][other]))
        )
        packing = lines * packs * (isa.group - 1)
        each = packing + products(tiling) + _FINISHING_COST * share * tiling.length + _TILE_COST
        return -(-sizes[tiling.axis] // share) * -(-sizes[other] // tiling.length) * each

    tilings = [
        _tiling(node, isa.group, axis, share, length)
        for axis in (0, 1)
        for share, length in product(range(1, min(sizes[axis], 8) + 1), range(1, min(sizes[1 - axis], 8) + 1))
    ]
    return min(
        [tiling for tiling in tilings if products(tiling) <= _MOST_PRODUCTS] or [min(tilings, key=products)],
        key=cost,
    )


def _tiling(node: Node, group: int, axis: int, share: int, length: int) -> _Tiling:
    taps, stride, dilation = (node.attrs[key][axis] for key in ("kernel", "strides", "dilations"))
    windows = np.add.outer(np.arange(share) * stride, np.arange(taps) * dilation)
    read = np.unique(windows)
    meets = np.full((share, len(read) + -len(read) % group), -1)
    np.put_along_axis(meets, np.searchsorted(read, windows), np.arange(taps), axis=1)
    places = np.pad(read, (0, -len(read) % group), mode="edge")
    return _Tiling(axis, places.reshape(-1, group), meets.reshape(share, -1, group), length)
