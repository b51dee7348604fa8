"""Kernels that compute each element on its own: element-wise chains, pools, copies and borders."""

import halide as hl

from ..lowering.memory import Buffer, View
from .expressions import Expressions
from .kernel import Kernel, halide_type
from .tiles import vector_width


def define_map(exprs: Expressions) -> None:
    """The group's expression is the whole algorithm, so all that follows it is schedule."""
    loops, out, name = exprs.define_output(), exprs.kernel.out, exprs.group.last.name
    sizes = reversed(exprs.graph.shapes[name])
    long = [(loop, size) for loop, size in zip(loops, sizes, strict=False) if size > 1]
    if not long:
        return
    width = exprs.isa.lanes * 4 // exprs.views[name].buffer.dtype.itemsize
    (inner, size), lane, repeat = long[0], hl.Var("lane"), hl.Var("repeat")
    out.split(inner, inner, lane, vector_width(size, width)).vectorize(lane)
    count = width if size <= 4 else width // size if width % size == 0 else 1
    if len(long) > 1 and count > 1 and min(size, count) < long[1][1]:
        # Too few channels to fill a vector (I and Q, say): take it along the next axis too.
        outer, length = long[1]
        out.split(outer, outer, repeat, vector_width(length, count))
        out.reorder(lane, repeat, inner, outer).vectorize(repeat)


def define_border_fill(kernel: Kernel, buffer: Buffer) -> None:
    border = buffer.border
    assert border is not None
    last = border.head + border.rows * (border.row + border.gap) - border.gap
    image = last + border.tail
    kernel.depends_on("border", border.head, border.rows, border.row, border.gap, border.tail)
    out, kind = kernel.out, halide_type(buffer.dtype)
    out[hl.Var("i")] = hl.undef(kind)
    runs = (
        (0, border.head, 1),
        (border.head + border.row, border.gap, border.rows - 1),
        (last, border.tail, 1),
    )
    for stage, (start, length, count) in enumerate(run for run in runs if run[1] and run[2]):
        width = vector_width(length, kernel.isa.lanes * 4 // buffer.dtype.itemsize)
        r = hl.RDom([(0, width), (0, -(-length // width)), (0, count), (0, buffer.size // image)])
        place = (
            start + hl.min(r.y * width, length - width) + r.z * (border.row + border.gap) + r.w * image + r.x
        )
        out[place] = hl.cast(kind, kernel.float32("fill", border.fill))
        out.update(stage).allow_race_conditions().vectorize(r.x)
    kernel.writes(View(buffer, 0, (1,)), (buffer.size,))
