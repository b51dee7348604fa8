"""Kernels that compute each element on its own: element-wise chains, pools, copies and borders."""

import halide as hl

from ...graph.model import Node, Shape
from .kernel import Index, Kernel, halide_type
from .memory import Buffer, View
from .values import Values


def define_output(values: Values, node: Node) -> tuple[list[hl.Var], Shape]:
    """Make the kernel write `node`. Returns the loop variables and their extents, innermost first."""
    view, shape = values.views[node.name], values.graph.shapes[node.name]
    # At least three axes, so that every schedule has channels, columns and rows to work with.
    extra = max(0, 3 - len(shape))
    shape, view = (
        (*(1,) * extra, *shape),
        View(view.buffer, view.offset, (*(view.buffer.size,) * extra, *view.strides)),
    )
    loops = [hl.Var(f"d{i}") for i in range(len(shape))]
    values.kernel.out[tuple(loops)] = values.stored(node.name, as_index(loops), view.buffer.dtype)
    values.kernel.writes(view, shape)
    return loops, shape[::-1]


def as_index(loops: list[hl.Var]) -> Index:
    return [hl.Expr(loop) for loop in reversed(loops)]


def define_map(values: Values, node: Node) -> None:
    kernel = values.kernel
    loops, sizes = define_output(values, node)
    long = [(loop, size) for loop, size in zip(loops, sizes, strict=True) if size > 1]
    if not long:
        return
    width = kernel.unit.lanes * 4 // values.views[node.name].buffer.dtype.itemsize
    (inner, size), lane, repeat = long[0], hl.Var("lane"), hl.Var("repeat")
    kernel.out.split(inner, inner, lane, vector_width(size, width)).vectorize(lane)
    count = width if size <= 4 else width // size if width % size == 0 else 1
    if len(long) > 1 and count > 1 and min(size, count) < long[1][1]:
        # Too few channels to fill a vector (I and Q, say): take it along the next axis too.
        outer, length = long[1]
        kernel.out.split(outer, outer, repeat, vector_width(length, count)).reorder(
            lane, repeat, inner, outer
        )
        kernel.out.vectorize(repeat)


def vector_width(size: int, most: int) -> int:
    """The widest power of two that fits; the last vector of a row overlaps the one before."""
    return min(most, 1 << (size.bit_length() - 1)) if size > 4 else min(size, most)


def define_border(kernel: Kernel, buffer: Buffer) -> None:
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
        width = vector_width(length, kernel.unit.lanes * 4 // buffer.dtype.itemsize)
        r = hl.RDom([(0, width), (0, -(-length // width)), (0, count), (0, buffer.size // image)])
        place = (
            start + hl.min(r.y * width, length - width) + r.z * (border.row + border.gap) + r.w * image + r.x
        )
        out[place] = hl.cast(kind, kernel.number("fill", border.fill))
        out.update(stage).allow_race_conditions().vectorize(r.x)
    kernel.writes(View(buffer, 0, (1,)), (buffer.size,))
