"""The k largest values along an axis, or their places: an insertion sort.

    for each value of a row
        for each of k slots, from the lowest: keep what is there, take the value, or take the slot above

Vectors lie across the rows, or along the slots where the rows are few.
"""

import halide as hl

from .elementwise import MAGNITUDE_BITS, bits_of, float_of
from .expressions import Expressions
from .kernel import Index, as_index
from .tiles import vector_width

_UNROLLED = 32  # slots, or vectors of them
# Vectors along the slots wait for memory, so they must hold this many times more than those across the rows.
_FEWEST_SLOTS_A_VECTOR = 8
_SIGN = -(2**31)


def define_top_k(exprs: Expressions) -> None:
    node, shape = exprs.group.anchor, exprs.graph.shapes[exprs.group.anchor.inputs[0]]
    axis, k, gives_indices = node.attrs["axis"], node.attrs["k"], node.attrs["gives"] == "indices"
    others = [other for other in range(len(shape)) if other != axis and shape[other] > 1]
    rows_a_vector = vector_width(shape[others[-1]], exprs.isa.lanes) if others else 1
    along_slots = min(k, exprs.isa.lanes * 4) >= _FEWEST_SLOTS_A_VECTOR * rows_a_vector
    slots = k + -k % exprs.isa.lanes * along_slots

    # The algorithm. Above the highest slot lies one that no value can beat.
    best, slot = hl.Func("best"), hl.Var("slot")
    rows = [hl.Var(f"k{i}") for i in range(len(shape) - 1)]
    r = hl.RDom([(0, slots), (0, shape[axis])])
    index = list(as_index(rows))
    index.insert(axis, hl.Expr(r.y))
    key = _key(hl.f32(exprs.value(node.inputs[0], index)))
    start, here, above = hl.select(slot < slots, _SIGN, MAGNITUDE_BITS), (r.x, *rows), (r.x + 1, *rows)
    best[(slot, *rows)] = (start, hl.i32(0)) if gives_indices else start
    if along_slots or not others:  # most values of a long row beat not even the lowest slot
        r.where(key > (best[(0, *rows)][0] if gives_indices else best[(0, *rows)]))
    if gives_indices:  # of equal values, the earlier ranks higher
        best[here] = tuple(
            hl.select(key > best[above][0], best[above][part], key > best[here][0], new, best[here][part])
            for part, new in enumerate((key, hl.Expr(r.y)))
        )
    else:
        best[here] = hl.max(best[here], hl.min(key, best[above]))

    def result(at: Index) -> hl.Expr:
        found = best[(slots - 1 - at[axis], *reversed([*at[:axis], *at[axis + 1 :]]))]
        return hl.f32(found[1]) if gives_indices else _value(hl.Expr(found))

    exprs.define(node, result)
    loops, out, lane = exprs.define_output(), exprs.kernel.out, hl.Var("lane")

    # The schedule
    ranks, update = loops.pop(len(shape) - 1 - axis), best.update()
    out.reorder(ranks, *loops)
    best.compute_at(out, loops[0]).store_in(hl.MemoryType.Stack)
    if along_slots:  # a vector reads the slots above before it writes its own
        update.allow_race_conditions().vectorize(r.x, exprs.isa.lanes)
    elif others:
        place = len(rows) - 1 - others[-1] + (others[-1] > axis)
        out.split(loops[place], loops[place], lane, rows_a_vector)
        out.reorder(lane, ranks, *loops).vectorize(lane)
        best.reorder_storage(rows[place], slot).vectorize(rows[place])
        update.reorder(rows[place], r.x, r.y).vectorize(rows[place])
    if slots <= _UNROLLED * (exprs.isa.lanes if along_slots else 1):
        update.unroll(r.x)


def _key(value: hl.Expr) -> hl.Expr:
    """An integer that sorts as the float does, infinities included. Both zeros have the same."""
    bits = bits_of(value)
    return hl.select(bits < 0, -(bits & MAGNITUDE_BITS), bits)


def _value(key: hl.Expr) -> hl.Expr:
    return float_of(hl.select(key < 0, -key | _SIGN, key))
