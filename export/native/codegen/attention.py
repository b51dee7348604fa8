"""Attention, for a few queries at a time. `lowering/attention.py` gives the operands' shapes.

scores(q, k) = gain * sum over d of queries(q, d) * keys(d, k) + biases(q, k)
powers(q, k) = exp(scores(q, k) - the largest over k)
out(q, w) = sum over k of powers(q, k) * values(w, k), over the sum of those powers
"""

import operator
from collections.abc import Callable
from functools import reduce

import halide as hl
import numpy as np

from ..lowering.attention import QUERIES_AT_ONCE
from .elementwise import bounded_exp
from .expressions import Expressions
from .kernel import as_index

_CHAINS = 4  # independent accumulators, to hide the latency of each step
_MOST_ROWS = 16  # of a tile


def define_attention(exprs: Expressions) -> None:
    node, out, lanes = exprs.group.anchor, exprs.kernel.out, exprs.isa.lanes
    keys, queries, values, *biases = node.inputs
    (count, depth), shape = exprs.graph.shapes[keys][-2:], exprs.graph.shapes[node.name]
    q, row, lane, within = map(hl.Var, ("q", "row", "lane", "within"))
    outer = [hl.Var(f"outer{i}") for i in range(len(shape) - 2)]

    def operand(name: str, *last: hl.Expr | hl.Var | hl.RVar) -> hl.Expr:
        return hl.f32(exprs.value(name, [*as_index(outer), *map(hl.Expr, last)]))

    # The algorithm
    products, scores, powers, weighted = map(hl.Func, ("products", "scores", "powers", "weighted"))
    at, d, k = (q, row, *outer), hl.RDom([(0, depth)]).x, hl.RDom([(0, count)]).x
    products[at] = weighted[at] = 0.0
    products[at] += operand(queries, d, q) * operand(keys, row, d)
    scores[at] = sum((operand(bias, row, q) for bias in biases), products[at] * hl.f32(node.attrs["gain"]))
    peak, *of_peak = _over_keys(scores, count, hl.max, float(np.finfo(np.float32).min))
    powers[at] = bounded_exp(scores[at] - peak[(q, *outer)])
    total, *of_total = _over_keys(powers, count, operator.add, 0.0)
    (share := hl.Func("share"))[(q, *outer)] = 1 / total[(q, *outer)]
    weighted[at] += powers[(q, k, *outer)] * operand(values, k, row)
    exprs.define(node, lambda i: weighted[tuple(reversed(i))] * share[(i[-1], *reversed(i[:-2]))])
    block, column, *_ = exprs.define_output()

    # The schedule. Without `Register`, Halide would put more than 16 KB on the heap.
    vectors = QUERIES_AT_ONCE // lanes
    most = min(_MOST_ROWS, (exprs.isa.registers - vectors - 2) // (vectors + exprs.isa.by_lane))
    out.tile(block, column, lane, within, QUERIES_AT_ONCE, _even_share(shape[-2], most))
    out.reorder(lane, within, column, block).vectorize(lane).unroll(within)
    scores.split(row, row, within, _even_share(count, most)).unroll(within)
    for stage in (scores, powers, peak, share, *of_peak, *of_total):
        stage.compute_at(out, block).store_in(hl.MemoryType.Register).vectorize(q)
    for sums, home, step in ((products, (scores, row), d), (weighted, (out, column), k)):
        sums.compute_at(*home).store_in(hl.MemoryType.Register).vectorize(q).unroll(row)
        sums.update().reorder(q, row, step).vectorize(q).unroll(row)


def _even_share(size: int, most: int) -> int:
    """The size of the fewest tiles that cover a side, so that the last overlaps least."""
    return -(-size // -(-size // most))


def _over_keys(
    terms: hl.Func, count: int, combine: Callable[[hl.Expr, hl.Expr], hl.Expr], identity: float
) -> tuple[hl.Func, hl.Func]:
    """The reduction for each query, and the partial ones that it is made of."""
    (q, _, *outer), way, ways = terms.args(), hl.Var("way"), min(_CHAINS, count)
    partial, whole, r = hl.Func("partial"), hl.Func("whole"), hl.RDom([(0, count // ways)])
    partial[(q, way, *outer)] = hl.f32(identity)
    partial[(q, way, *outer)] = combine(partial[(q, way, *outer)], terms[(q, r.x * ways + way, *outer)])
    rest = [terms[(q, k, *outer)] for k in range(count - count % ways, count)]
    whole[(q, *outer)] = reduce(combine, [*(partial[(q, i, *outer)] for i in range(ways)), *rest])
    partial.unroll(way).update().reorder(q, way, r.x).vectorize(q).unroll(way)
    return whole, partial
