"""Products of two matrices, either of which may be computed."""

import halide as hl

from ..lowering.layers import operand_type
from .accumulators import Accumulators
from .expressions import Expressions
from .int8_matmul import define_int8_matmul
from .kernel import as_index, halide_type
from .tiles import choose_tile, split_ways


def define_matmul(exprs: Expressions) -> None:
    (define_int8_matmul if exprs.group.anchor.name in exprs.graph.scales else _define_in_float)(exprs)


def _define_in_float(exprs: Expressions) -> None:
    node, (left, right) = exprs.group.anchor, exprs.group.anchor.inputs
    shape, depth = exprs.graph.shapes[node.name], exprs.graph.shapes[left][-1]
    operand = operand_type(exprs.graph, node, exprs.isa)
    matrices, rows, columns = (1, *shape)[-3:]
    tile = choose_tile(exprs.isa, columns, rows, matrices, operand)
    accumulators = Accumulators(exprs.isa, len(shape), tile, ways := split_ways(tile, depth))

    # The algorithm
    sums, place, kind = accumulators.sums, (*accumulators.loops, accumulators.way), halide_type(operand)
    *batch, row, column = as_index(accumulators.loops)
    r = hl.RDom([(0, 1), (0, depth // ways)])
    k = r.y * ways + accumulators.way + r.x
    a, b = exprs.value(left, [*batch, row, k]), exprs.value(right, [*batch, k, column])
    sums[place] = hl.cast(kind, 0)
    sums[place] += hl.cast(kind, a) * hl.cast(kind, b)
    exprs.define(node, accumulators.total)
    loops = exprs.define_output()

    # The schedule. The right matrix may end where the caller's memory does, so no vector may pass a row.
    accumulators.schedule(exprs.kernel.out, loops, [r.x, r.y], hl.TailStrategy.GuardWithIf)
