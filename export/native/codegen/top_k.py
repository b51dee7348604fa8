"""The k largest values along an axis, or their places: an insertion sort without branches.

for each vector of rows
    for each value of a row
        for each of the k ranks, from the last: keep what is there, take the value, or take the rank above
"""

import halide as hl

from .elementwise import MAGNITUDE_BITS, bits_of, float_of
from .expressions import Expressions
from .kernel import as_index
from .tiles import vector_width

_UNROLLED = 32  # ranks
_SIGN = -(2**31)


def define_top_k(exprs: Expressions) -> None:
    node, shape = exprs.group.anchor, exprs.graph.shapes[exprs.group.anchor.inputs[0]]
    axis, k, gives_indices = node.attrs["axis"], node.attrs["k"], node.attrs["gives"] == "indices"
    best, rank = hl.Func("best"), hl.Var("rank")
    rows = [hl.Var(f"k{i}") for i in range(len(shape) - 1)]
    r = hl.RDom([(0, k), (0, shape[axis])])
    index = list(as_index(rows))
    index.insert(axis, hl.Expr(r.y))
    key, own = _key(hl.f32(exprs.value(node.inputs[0], index))), k - 1 - r.x
    here, above = ((place, *rows) for place in (own, hl.max(own - 1, 0)))

    if gives_indices:  # of equal values, the earlier ranks higher
        best[(rank, *rows)] = (hl.i32(_SIGN), hl.i32(0))
        displaces, enters = (own > 0) & (key > best[above][0]), key > best[here][0]
        best[here] = tuple(
            hl.select(displaces, best[above][part], enters, new, best[here][part])
            for part, new in enumerate((key, hl.Expr(r.y)))
        )
    else:
        best[(rank, *rows)] = hl.i32(_SIGN)
        best[here] = hl.max(best[here], hl.select(own > 0, hl.min(key, best[above]), key))

    def result(at: list[hl.Expr]) -> hl.Expr:
        found = best[(at[axis], *reversed(at[:axis] + at[axis + 1 :]))]
        return hl.f32(found[1]) if gives_indices else _value(hl.Expr(found))

    exprs.define(node, lambda at: result(list(at)))
    loops, out, lane = exprs.define_output(), exprs.kernel.out, hl.Var("lane")

    # The schedule. Vectors lie along the innermost other axis.
    others = [other for other in range(len(shape)) if other != axis and shape[other] > 1]
    ranks, update = loops[len(shape) - 1 - axis], best.update()
    if others:
        block, row = (
            loops[len(shape) - 1 - others[-1]],
            rows[len(rows) - 1 - others[-1] + (others[-1] > axis)],
        )
        out.split(block, block, lane, vector_width(shape[others[-1]], exprs.isa.lanes))
        out.reorder(lane, ranks, *(loop for loop in loops if not loop.same_as(ranks))).vectorize(lane)
        best.compute_at(out, next(loop for loop in loops if not loop.same_as(ranks)))
        best.reorder_storage(row, rank).vectorize(row)
        update.reorder(row, r.x, r.y).vectorize(row)
    else:
        best.compute_root()
    best.store_in(hl.MemoryType.Stack).bound(rank, 0, k)
    if k <= _UNROLLED:
        update.unroll(r.x)


def _key(value: hl.Expr) -> hl.Expr:
    """An integer that sorts as the float does, infinities included. Both zeros have the same."""
    bits = bits_of(value)
    return hl.select(bits < 0, -(bits & MAGNITUDE_BITS), bits)


def _value(key: hl.Expr) -> hl.Expr:
    return float_of(hl.select(key < 0, -key | _SIGN, key))
