"""Products of two computed int8 matrices, by the dot products that convolutions use.

Those multiply a stored byte by a signed one, so the right matrix is first packed as a layer's weights are.
With `b` the packed values, and `rest` the part of their zero point that is still in them:

    sum (a - zero) * (b - rest) = sum a * b - zero * sum b - rest * sum (a - zero)
"""

import halide as hl

from ..lowering.layers import operand_type
from .accumulators import Accumulators
from .expressions import Expressions
from .kernel import as_index, halide_type
from .tiles import choose_tile, vector_width


def define_int8_matmul(exprs: Expressions) -> None:
    graph, isa, kernel, node = exprs.graph, exprs.isa, exprs.kernel, exprs.group.anchor
    (left, right), shape = node.inputs, graph.shapes[node.name]
    depth, operand, group = graph.shapes[left][-1], operand_type(graph, node, isa), isa.group
    rows, columns = shape[-2:]
    tile = choose_tile(isa, columns, rows, 1, operand)
    accumulators = Accumulators(isa, len(shape), tile, 1)
    kernel.has_dot_products = True
    *_, along_depth, along_row = (stride == 1 for stride in exprs.views[right].strides)

    def stored(name: str, row: hl.Expr, column: hl.Expr) -> hl.Expr:
        sizes = graph.shapes[name][:-2]
        batch = as_index(outer)[len(outer) - len(sizes) :]
        index = [hl.i32(0) if size == 1 else i for i, size in zip(batch, sizes, strict=True)]
        return kernel.load(exprs.views[name], [*index, row, column])

    def zero_point(name: str) -> hl.Expr:
        return kernel.int16((name, "zero"), graph.scales[name].zero + isa.byte_offset)

    # The algorithm. As in a convolution, a row may be read a little past its end.
    sums, way, (c, x, *outer) = accumulators.sums, accumulators.way, accumulators.loops
    packed, column_sums, row_sums = map(hl.Func, ("packed", "column_sums", "row_sums"))
    member, step = hl.Var("member"), hl.Var("step")
    k = step * group + member
    b = stored(right, k if along_depth else hl.min(k, depth - 1), c if along_row else hl.min(c, columns - 1))
    shift = zero_point(right) if isa.widened else hl.i16(isa.byte_offset)
    signed = hl.cast(hl.Int(16 if isa.widened else 8), hl.i16(b) - shift)
    packed[(member, c, step, *outer)] = hl.select(k < depth, signed, 0) if depth % group else signed

    r = hl.RDom([(0, group), (0, -(-depth // group))])
    a = hl.cast(halide_type(operand), stored(left, x, r.y * group + r.x))
    weight = hl.i32(packed[(r.x, c, r.y, *outer)])
    column_sums[(c, *outer)] = 0
    column_sums[(c, *outer)] += weight
    start = -hl.i32(zero_point(left)) * column_sums[(c, *outer)]
    whole_row = hl.RDom([(0, depth)])
    if not isa.widened:  # in 16 bits there is room to take the whole zero point out
        row_sums[(x, *outer)] = -depth * hl.i32(zero_point(left))
        row_sums[(x, *outer)] += hl.i32(stored(left, x, whole_row.x))
        start -= hl.i32(zero_point(right) - shift) * row_sums[(x, *outer)]
    sums[(c, x, *outer, way)] = start
    sums[(c, x, *outer, way)] += hl.i32(a) * weight
    requantize = exprs.int8.requantizer(node)
    exprs.define(node, lambda at: requantize(accumulators.total(at), at[-1]))
    loops = exprs.define_output()

    # The schedule. Without `Register`, Halide would put more than 16 KB on the heap.
    accumulators.schedule(kernel.out, loops, [r.x, r.y], hl.TailStrategy.RoundUp).atomic().vectorize(r.x)
    for whole_matrix in (packed, column_sums, *[row_sums] * (not isa.widened)):
        whole_matrix.compute_at(kernel.out, loops[2]).store_in(hl.MemoryType.Register)
    lane = hl.Var("lane")
    packed.bound(member, 0, group).align_storage(c, tile.lanes)
    if along_row:
        packed.vectorize(c, tile.lanes, hl.TailStrategy.RoundUp).unroll(member)
    else:
        packed.reorder(member, step, c).vectorize(member)
    column_sums.vectorize(c, tile.lanes, hl.TailStrategy.RoundUp)
    column_sums.update().split(c, c, lane, tile.lanes, hl.TailStrategy.RoundUp).reorder(r.x, lane, r.y, c)
    column_sums.update().atomic().vectorize(r.x).vectorize(lane)
    if not isa.widened:
        row_sums.update().atomic().vectorize(whole_row.x, vector_width(depth, 4 * isa.lanes))
