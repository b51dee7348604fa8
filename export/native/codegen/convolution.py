"""Convolutions and dense layers, with the depthwise layer before them and the max-pool after:

    sums(c, x, y) = bias(c) + sum over (row, run, k) of patch(k, run, row, x, y) * weight(c, k, run, row)
    out(c, x, y) = epilogue(sums(c, x, y))

`packing.py` says how the sum is cut up. The schedule gives these loops:

    for each tile of out
        compute the depthwise layer for the tile's pixels
        for row, run, chunk of the filter
            load the chunk's inputs
            for pair, way, pixel, vector of channels: unrolled, with the sums in registers
                one multiply-add, or one dot product over `member`
        finish and store the tile
"""

from typing import NamedTuple

import halide as hl

from ..lowering.layers import operand_type, reads_int8
from .accumulators import Accumulators
from .depthwise import Depthwise
from .expressions import Expressions
from .kernel import as_index, halide_type
from .packing import Packing, pack
from .weights import epilogue, multiplied, padded, stored_bias
from .winograd import define_winograd
from .winograd_plan import plan_winograd

_SHORT_SUM = 4  # steps that are written out rather than looped over
_FEW_PIXELS = 4


class _Stages(NamedTuple):
    patch: hl.Func
    accumulators: Accumulators
    r: hl.RDom
    out_loops: list[hl.Var]


def define_convolution(exprs: Expressions) -> None:
    if plan := plan_winograd(exprs.graph, exprs.group, exprs.isa):
        define_winograd(exprs, plan)
        return
    source = exprs.views[exprs.group.anchor.inputs[0]].buffer
    in_arena = source.data is None and source is not exprs.views[exprs.graph.input].buffer
    packing = pack(exprs.graph, exprs.group, exprs.isa, may_overread=in_arena)
    exprs.kernel.depends_on(packing.chunk)
    exprs.kernel.has_dot_products = packing.group > 1
    before, tiles = exprs.group.depthwise, _tiles_per_depthwise(exprs, packing)
    depthwise = Depthwise(exprs, before) if before else None
    stages = _algorithm(exprs, packing, depthwise)
    _schedule(exprs.kernel.out, stages, packing, depthwise, tiles)


def _algorithm(exprs: Expressions, packing: Packing, depthwise: Depthwise | None) -> _Stages:
    graph, node = exprs.graph, exprs.group.anchor
    accumulators = Accumulators(exprs.isa, len(graph.shapes[node.name]), packing.tile, packing.ways)
    sums, way, (c, *pixel) = accumulators.sums, accumulators.way, accumulators.loops

    # The inputs that a pixel's filter covers, a chunk at a time.
    patch, (k, chunk, run, row) = hl.Func("patch"), map(hl.Var, ("k", "chunk", "run", "row"))
    first = chunk * packing.chunk * packing.group
    if packing.steps > packing.length and not reads_int8(graph, node):
        first = hl.min(hl.likely(first), packing.length - packing.chunk)
    along = first + k
    patch[(k, chunk, run, row, *pixel)] = _input(exprs, packing, depthwise, along, run, row, pixel)
    weight = exprs.kernel.table(packing.weights)
    bias = exprs.kernel.table(padded(stored_bias(graph, node, exprs.isa), 0, packing.tile.lanes))

    r = hl.RDom([(0, extent) for extent in packing.extents])
    r_member, r_pair, r_chunk, r_run, r_row = (r[i] for i in range(5))

    def factors(step: hl.Expr) -> tuple[hl.Expr, hl.Expr]:
        """An input and its weight, for a step of the chunk that this way takes."""
        taken = r_chunk * packing.ways + way
        element = patch[(step * packing.group + r_member, taken, r_run, r_row, *pixel)]
        return hl.Expr(element), weight[
            packing.place(c, r_row, r_run, taken * packing.chunk + step, r_member)
        ]

    sums[(c, *pixel, way)] = hl.select(way == 0, bias[c], 0)
    sums[(c, *pixel, way)] += multiplied(*(factors(r_pair * packing.pairs + i) for i in range(packing.pairs)))

    # Rescaling never reverses an order, so a max-pool can come first.
    finish, pool = epilogue(exprs, node), exprs.group.pool_size
    exprs.define(exprs.group.pool or node, lambda at: finish(accumulators.total(at, pool), at[-1]))
    return _Stages(patch, accumulators, r, exprs.define_output())


def _input(
    exprs: Expressions,
    packing: Packing,
    depthwise: Depthwise | None,
    along: hl.Expr,
    run: hl.Var,
    row: hl.Var,
    pixel: list[hl.Var],
) -> hl.Expr:
    """The element that lies `along` a run, for the output at `pixel`."""
    node = exprs.group.anchor
    shape, outer = exprs.graph.shapes[node.inputs[0]], as_index(pixel)
    if depthwise:
        overshoots = packing.steps * packing.group > shape[3]
        return hl.Expr(depthwise.as_func()[(hl.min(along, shape[3] - 1) if overshoots else along, *pixel)])
    if node.op == "Dense":
        stored = exprs.kernel.load(exprs.views[node.inputs[0]], [*outer, along][-len(shape) :])
    else:
        (n, y, x), strides, dilations = outer, node.attrs["strides"], node.attrs["dilations"]
        y, x = y * strides[0] + row * dilations[0], x * strides[1] + run * dilations[1]
        stored = exprs.padded_input(node, [n, y, x, along])
    return hl.cast(halide_type(operand_type(exprs.graph, node, exprs.isa)), stored)


def _schedule(
    out: hl.Func, stages: _Stages, packing: Packing, depthwise: Depthwise | None, tiles: int
) -> None:
    patch, accumulators, r, out_loops = stages
    r_member, r_pair, r_chunk, *_ = steps = [r[i] for i in range(5)]
    update = accumulators.schedule(out, out_loops, steps, hl.TailStrategy.RoundUp).unroll(r_pair)
    if packing.group > 1:
        update.atomic().vectorize(r_member)  # becomes sdot, vpdpbusd, vpmaddwd or sadalp
    if packing.chunk > 1:
        k, way, _, _, x, y, *_ = patch.args()
        patch.compute_at(accumulators.sums, r_chunk).store_in(hl.MemoryType.Register)
        whole = 1 << (packing.chunk * packing.group - 1).bit_length()
        patch.vectorize(k, whole, hl.TailStrategy.RoundUp).unroll(way).unroll(x).unroll(y)
    if depthwise:
        x, computed = out_loops[1], depthwise.as_func()
        out.split(x, x, hl.Var("tile"), tiles)
        computed.compute_at(out, x).store_in(hl.MemoryType.Register)
        depthwise.schedule(computed, *computed.args()[:3])
    # Not after a depthwise stage, where LLVM would then pass values along in shuffles, not through memory.
    elif packing.steps <= _SHORT_SUM:
        update.unroll(r_chunk)


def _tiles_per_depthwise(exprs: Expressions, packing: Packing) -> int:
    """Where the tile has few pixels, the depthwise stage covers two, to share more of what it loads."""
    if not exprs.group.depthwise or packing.tile.pixels > _FEW_PIXELS:
        return 1
    _, _, width, _ = exprs.graph.shapes[exprs.group.anchor.name]
    return 2 if width % (2 * packing.tile.columns) == 0 else 1
