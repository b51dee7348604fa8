"""Element-wise kernels that read along one axis and write along another, a block in registers at a time."""

import halide as hl

from .expressions import Expressions
from .kernel import as_index
from .tiles import vector_width

_INTERLEAVED = 4  # rows that the shuffles of any CPU weave together cheaply


def read_axis(exprs: Expressions) -> int | None:
    """The axis along which the group's only input lies, if its output lies along another."""
    graph, group = exprs.graph, exprs.group
    shape = graph.shapes[group.last.name]
    sources = {name for name in group.inputs if graph.shapes[name] == shape}
    long = [axis for axis, size in enumerate(shape) if size > 1]
    if len(sources) != 1 or any(node.op != "Convert" for node in group.nodes):
        return None
    strides = exprs.views[sources.pop()].strides
    return next((axis for axis in long[:-1] if strides[axis] == 1 and shape[axis] >= _INTERLEAVED), None)


def define_transpose(exprs: Expressions, axis: int) -> None:
    name, out = exprs.group.last.name, exprs.kernel.out
    view, shape = exprs.views[name], exprs.graph.shapes[name]
    loops, block = [hl.Var(f"d{i}") for i in range(len(shape))], hl.Func("block")
    block[tuple(loops)] = exprs.stored(name, as_index(loops), view.buffer.dtype)
    out[tuple(loops)] = block[tuple(loops)]
    exprs.kernel.writes(view, shape)

    last = max(place for place, size in enumerate(shape) if size > 1)
    written, read = loops[-1 - last], loops[-1 - axis]
    most = exprs.isa.lanes * 4 // view.buffer.dtype.itemsize
    rows, width = vector_width(shape[last], max(_INTERLEAVED, min(most, 8))), vector_width(shape[axis], most)
    is_woven = rows == shape[last] == view.strides[axis]  # so that a block is one run in memory
    if not is_woven:
        width = min(width, 8)
    row, lane = hl.Var("row"), hl.Var("lane")
    out.tile(written, read, row, lane, rows, width).vectorize(row)
    if is_woven:
        out.vectorize(lane)
    else:
        out.unroll(lane)
    block.compute_at(out, written).store_in(hl.MemoryType.Register).vectorize(read).unroll(written)
