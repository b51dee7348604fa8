"""Convolutions, dense layers and matrix products: sums over input channels in a tile of registers."""

from collections.abc import Callable

import halide as hl
import numpy as np

from ...graph.model import Node
from .depthwise import Depthwise
from .kernel import Index
from .maps import as_index, define_output
from .tiles import Tile, choose_tile, split_ways
from .values import Values
from .weights import bias_and_finish, padded, stored_weights

_SHORT_SUM = 16  # steps that are written out rather than looped over


def define_product(values: Values, node: Node, last: Node) -> None:
    kernel, shape = values.kernel, values.graph.shapes[node.name]
    rows, columns, channels = (1, 1, *shape)[-3:]
    tile = choose_tile(kernel.unit, channels, columns, rows)
    loops = [hl.Var(f"k{i}") for i in range(max(3, len(shape)))]
    before = values.members.get(node.inputs[0])
    depthwise = Depthwise(values, before, tile.columns) if before else None
    between = hl.Func("between")
    sums = (_matrices if node.op == "MatMul" else _layer)(values, node, tile, loops, between)

    (c, x, y, *_), _ = define_output(values, last)
    ci, xi, yi = hl.Var("ci"), hl.Var("xi"), hl.Var("yi")
    out = kernel.out.split(c, c, ci, tile.channels).tile(x, y, xi, yi, tile.columns, tile.rows)
    out.reorder(ci, xi, yi, c, x, y).vectorize(ci).unroll(xi).unroll(yi)
    sums.compute_at(out, c).store_in(hl.MemoryType.Register)
    if depthwise:
        between.compute_at(out, x).store_in(hl.MemoryType.Register)
        depthwise.schedule(between, *loops[:3])


def _layer(values: Values, node: Node, tile: Tile, loops: list[hl.Var], between: hl.Func) -> hl.Func:
    kernel, graph, source = values.kernel, values.graph, node.inputs[0]
    int8 = node.name in graph.scales
    group = kernel.unit.group if int8 else 1
    weight = stored_weights(values, node)
    weight = weight.transpose(0, 2, 3, 1) if node.op == "Conv" else weight[:, None, None]
    if node.attrs.get("dilations", (1, 1))[1] == 1:
        # The taps of a row lie side by side in memory: one run, however few the channels.
        weight = weight.reshape(*weight.shape[:2], 1, -1)
    weight = padded(padded(weight, 3, group), 0, tile.lanes)
    outputs, height, runs, length = weight.shape
    steps = length // group
    # Each tile's weights are contiguous, unless the last tile overlaps its neighbour.
    block = (
        tile.channels
        if graph.shapes[node.name][-1] % tile.channels == outputs % tile.channels == 0
        else outputs
    )
    table = kernel.table(weight.reshape(-1, block, height, runs, steps, group).transpose(0, 2, 3, 4, 1, 5))

    index = as_index(loops)
    if source in values.members:
        operand = np.dtype(np.int16) if int8 and kernel.unit.widened else values.views[source].buffer.dtype
        between[tuple(loops)] = values.stored(source, index, operand)
    start, finish = bias_and_finish(values, node, tile.lanes)
    ways = split_ways(tile, steps)
    r, c, way = hl.RDom([(0, group), (0, steps // ways), (0, runs), (0, height)]), loops[0], hl.Var("way")
    step = r.y * ways + way
    along = step * group + r.x
    if source in values.members:
        element = between[
            (
                hl.min(along, graph.shapes[source][3] - 1) if length > graph.shapes[source][3] else along,
                *loops[1:],
            )
        ]
    elif node.op == "Conv":
        (n, y, x, _), attrs = index, node.attrs
        row = y * attrs["strides"][0] + r.w * attrs["dilations"][0]
        column = x * attrs["strides"][1] + r.z * attrs["dilations"][1]
        element = values.window(node, [n, row, column, along])
    else:
        element = kernel.load(values.views[source], [*index[-len(graph.shapes[source]) : -1], along])
    column_of = (c // block * height * runs * steps * block + c % block) if block < outputs else c
    factor = table[(((r.w * runs + r.z) * steps + step) * block + column_of) * group + r.x]

    sums = hl.Func("sums")
    sums[(*loops, way)] = hl.select(way == 0, start(c), 0)
    sums[(*loops, way)] += hl.i32(element) * hl.i32(factor) if int8 else element * factor
    update = _in_registers(sums, loops, way, tile, hl.TailStrategy.RoundUp, r)
    if group > 1:
        update.atomic().vectorize(r.x)
    # Written out after a depthwise stage, LLVM would pass values along in shuffles, not through memory.
    if steps * runs * height // ways <= _SHORT_SUM and source not in values.members:
        update.unroll(r.y).unroll(r.z).unroll(r.w)
    _give(values, node, sums, ways, finish)
    return sums


def _matrices(values: Values, node: Node, tile: Tile, loops: list[hl.Var], _: hl.Func) -> hl.Func:
    left, right = node.inputs
    *batch, row, column = as_index(loops)
    depth = values.graph.shapes[left][-1]
    ways, way = split_ways(tile, depth), hl.Var("way")
    r = hl.RDom([(0, 1), (0, depth // ways)])
    inner = r.y * ways + way + r.x
    sums = hl.Func("sums")
    sums[(*loops, way)] = 0.0
    sums[(*loops, way)] += values.own(left, [*batch, row, inner]) * values.own(right, [*batch, inner, column])
    # The right matrix may end where the caller's memory does, so no vector may reach past a row.
    _in_registers(sums, loops, way, tile, hl.TailStrategy.GuardWithIf, r)
    _give(values, node, sums, ways, lambda total, _: total)
    return sums


def _in_registers(
    sums: hl.Func, loops: list[hl.Var], way: hl.Var, tile: Tile, tail: hl.TailStrategy, r: hl.RDom
) -> hl.Stage:
    """`r.x` is the dot-product group, and the rest of `r` runs outside the tile."""
    (c, x, y, *_), lane = loops, hl.Var("lane")
    width = tile.lanes if tail == hl.TailStrategy.RoundUp else tile.channels
    for stage in (sums, sums.update()):
        stage.split(c, c, lane, width, tail).vectorize(lane).unroll(c).unroll(x).unroll(y).unroll(way)
    return sums.update().reorder(r.x, lane, c, x, y, way, *(r[i] for i in range(1, r.dimensions())))


def _give(
    values: Values, node: Node, sums: hl.Func, ways: int, finish: Callable[[hl.Expr, hl.Expr], hl.Expr]
) -> None:
    def value(at: Index) -> hl.Expr:
        place = (*reversed(at), *[0] * (3 - len(at)))
        parts = [hl.Expr(sums[(*place, way)]) for way in range(ways)]
        while len(parts) > 1:
            parts = [a + b for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return finish(parts[0], at[-1])

    values.given[node.name] = value
