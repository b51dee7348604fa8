"""Kernels that compute each element on its own: element-wise chains, pools, copies and borders."""

from math import prod

import halide as hl

from ..lowering.memory import Buffer, View
from .expressions import Expressions
from .kernel import Kernel, halide_type
from .tiles import vector_width
from .transposes import define_transpose, read_axis

# With few lanes and few nodes, a loop of single vectors spends most of its time on addresses.
_LONG_STEP, _SHORT_CHAIN = 16, 6


def define_map(exprs: Expressions) -> None:
    """The group's expression is the whole algorithm, so all that follows it is schedule."""
    if (axis := read_axis(exprs)) is not None:
        define_transpose(exprs, axis)
        return
    loops, out, name = exprs.define_output(), exprs.kernel.out, exprs.group.last.name
    sizes = reversed(exprs.graph.shapes[name])
    long = [(loop, size) for loop, size in zip(loops, sizes, strict=False) if size > 1]
    if not long:
        return
    width = exprs.isa.lanes * 4 // exprs.views[name].buffer.dtype.itemsize
    (inner, size), lane, repeat = long[0], hl.Var("lane"), hl.Var("repeat")
    if size >= _LONG_STEP and len(exprs.group.nodes) <= _SHORT_CHAIN:
        width = max(width, _LONG_STEP)
    out.split(inner, inner, lane, vector_width(size, width)).vectorize(lane)
    if len(long) == 1:
        return
    outer, length = long[1]
    # Where pixels lie apart, as in a Concat, a vector of several would be stored a value at a time.
    count = width if size <= 4 else width // size if width % size == 0 and _is_dense(exprs) else 1
    if count > 1 and min(size, count) < length:
        # Too few channels to fill a vector (I and Q, say): take it along the next axis too.
        out.split(outer, outer, repeat, vector_width(length, count))
        out.reorder(lane, repeat, inner, outer).vectorize(repeat)
    elif any(_is_int8_gate(exprs, source) for source in exprs.group.inputs):
        out.reorder(lane, outer, inner)  # so that the gate's part is computed once for a row


def _is_dense(exprs: Expressions) -> bool:
    """Whether the values along the two innermost long axes lie end to end."""
    graph, group = exprs.graph, exprs.group
    shape = graph.shapes[group.last.name]
    *_, outer, inner = (axis for axis, size in enumerate(shape) if size > 1)
    views = (exprs.views[name] for name in (*group.inputs, group.last.name) if graph.shapes[name] == shape)
    is_gathered = any(node.op in ("Gather", "Lookup") for node in group.nodes)
    return not is_gathered and all(
        view.strides[outer] == shape[inner] * view.strides[inner] for view in views
    )


def _is_int8_gate(exprs: Expressions, name: str) -> bool:
    shape = exprs.graph.shapes[name]
    return name in exprs.graph.scales and 1 < prod(shape) == shape[-1]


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
