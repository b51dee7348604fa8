"""A forest's margins, from the tables that `lowering/forest_tables.py` describes."""

import halide as hl

from ..lowering.forest_tables import BLOCK_WORDS, NAN_KEY, WORD_BITS, forest_tables
from ..lowering.memory import View
from .elementwise import MAGNITUDE_BITS, bits_of
from .expressions import Expressions


def define_forest(exprs: Expressions) -> None:
    kernel, node = exprs.kernel, exprs.group.anchor
    forest, source, margins = node.attrs["forest"], exprs.views[node.inputs[0]], exprs.views[node.name]
    tables = forest_tables(forest)
    features, cuts, pairs, rows, firsts, masks, leaves = map(kernel.table, vars(tables).values())
    (blocks, pair_count, _), width = tables.pairs.shape, tables.cuts.shape[1]
    kernel.depends_on("forest", id(forest))
    f, lane, block, margin = (hl.Var(name) for name in ("f", "lane", "block", "margin"))

    def place(index: hl.Expr, size: int) -> hl.Expr:
        return hl.unsafe_promise_clamped(hl.i32(index), 0, size - 1)

    # Compared as integers: Halide's float arithmetic assumes that there is no NaN or infinity.
    bits = bits_of(kernel.memory(source)[place(features[f], forest.feature_count)])
    size = bits & hl.i32(MAGNITUDE_BITS)
    key = hl.select(size > hl.i32(0x7F800000), hl.i32(NAN_KEY), bits < 0, -size, size)
    found, step = hl.i32(0), width // 2
    while step:
        found += hl.select(cuts[f * width + place(found, width - step) + step - 1] < key, step, 0)
        step //= 2
    bins, alive, sums = hl.Func("bins"), hl.Func("alive"), hl.Func("sums")
    bins[f] = found

    pair = hl.RDom([(0, pair_count)])
    at = (block * pair_count + pair.x) * 2
    row = rows[place(pairs[at + 1] + bins[place(pairs[at], len(tables.features))], tables.rows.size)]
    alive[lane, block] = ~hl.u32(0)
    alive[lane, block] = (
        alive[lane, block] & masks[place(firsts[block] + hl.i32(row), len(tables.masks)) * BLOCK_WORDS + lane]
    )

    r = hl.RDom([(0, blocks // forest.margin_count)])
    own = margin * (blocks // forest.margin_count) + r.x
    sums[lane, margin] = 0.0
    sums[lane, margin] += leaves[
        (own * BLOCK_WORDS + lane) * (WORD_BITS + 1)
        + place(hl.count_trailing_zeros(alive[lane, own]), WORD_BITS + 1)
    ]
    kernel.out[margin] = sum((sums[i, margin] for i in range(1, BLOCK_WORDS)), hl.Expr(sums[0, margin]))
    kernel.writes(View(margins.buffer, margins.offset, (1,)), (forest.margin_count,))

    # The schedule
    bins.compute_root().store_in(hl.MemoryType.Register).bound(f, 0, len(tables.features))
    sums.compute_at(kernel.out, margin).store_in(hl.MemoryType.Register).unroll(lane)
    sums.update().reorder(lane, r.x).unroll(lane)
    alive.compute_at(sums, r.x).store_in(hl.MemoryType.Register).vectorize(lane)
    alive.update().reorder(lane, pair.x).vectorize(lane)
    if pair_count <= 32:
        alive.update().unroll(pair.x)
