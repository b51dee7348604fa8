"""Convolutions, dense layers and matrix products: sums over input channels in a tile of registers."""

from functools import reduce
from math import gcd
from typing import Any

import halide as hl
import numpy as np
from numpy.typing import NDArray

from ...graph.model import Node
from .depthwise import Depthwise
from .kernel import Index, halide_type
from .maps import as_index, define_output
from .tiles import choose_tile, split_ways
from .values import Values
from .weights import Finish, bias_and_finish, multiplied, operand_type, padded, stored_weights

_SHORT_SUM = 4  # steps that are written out rather than looped over
_FEW_PIXELS = 4
_VECTOR_BYTES = 16  # of the units that multiply by a lane


class Product:
    def __init__(self, values: Values, node: Node) -> None:
        self.values, self.node, self.unit = values, node, values.kernel.unit
        shape, self.pool = values.graph.shapes[node.name], node.attrs.get("pool", (1, 1))
        rows, columns, channels = (1, 1, *shape)[-3:]
        self.operand = operand_type(values, node)
        before = values.members.get(node.inputs[0])
        self.tile = choose_tile(self.unit, channels, columns, rows, self.operand, self.pool)
        self.loops, self.way = [hl.Var(f"k{i}") for i in range(max(3, len(shape)))], hl.Var("way")
        self.sums, self.between = hl.Func("sums"), hl.Func("between")
        # Where the tile has few pixels, the depthwise stage covers two, to share more of what it loads.
        few = (
            before
            and self.tile.pixels <= _FEW_PIXELS
            and not (self.operand.itemsize == 1 and self.unit.group == 4)
        )
        self.tiles = 2 if few and columns % (2 * self.tile.columns) == 0 else 1
        self.depthwise = Depthwise(values, before, self.tile.columns * self.tiles) if before else None
        if node.op == "MatMul":
            self._matrices()
        else:
            self._layer()

    def write(self, last: Node) -> None:
        (c, x, y, *_), _ = define_output(self.values, last)
        (ci, xi, yi, lane), tile = map(hl.Var, ("ci", "xi", "yi", "lane")), self.tile
        out = self.values.kernel.out.split(c, c, ci, tile.channels).tile(
            x, y, xi, yi, tile.columns, tile.rows
        )
        # LLVM handles vectors badly unless their length is a power of two.
        width = max(gcd(tile.channels, 4 * tile.lanes), min(tile.lanes, tile.channels))
        out.reorder(ci, xi, yi, c, x, y).split(ci, ci, lane, width).vectorize(lane).unroll(ci).unroll(
            xi
        ).unroll(yi)
        self.sums.compute_at(out, c).store_in(hl.MemoryType.Register)
        if self.depthwise:
            out.split(x, x, hl.Var("tile"), self.tiles)
            self.between.compute_at(out, x).store_in(hl.MemoryType.Register)
            self.depthwise.schedule(self.between, *self.loops[:3])

    def _layer(self) -> None:
        values, node, tile, loops, way = self.values, self.node, self.tile, self.loops, self.way
        group, pairs = (self.unit.group, self.unit.pairs) if node.name in values.graph.scales else (1, 1)
        weight = self._weights(group * pairs)
        outputs, height, runs, length = weight.shape
        steps = length // group
        ways = split_ways(tile, steps // pairs)
        # ARM multiplies by one lane of a register, so it loads the inputs of several steps at once.
        most = _VECTOR_BYTES // self.operand.itemsize // group if self.unit.by_lane and ways == 1 else pairs
        chunk = next(count for count in (8, 4, 2, 1) if count <= most and steps % count == 0)
        r = hl.RDom([(0, group), (0, chunk // pairs), (0, steps // chunk // ways), (0, runs), (0, height)])
        member, inner, outer, run, down = (r[i] for i in range(5))

        fetched, along, place = (
            hl.Func("fetched"),
            hl.Var("along"),
            (hl.Var("chunk"), hl.Var("run"), hl.Var("down")),
        )
        fetched[(along, *place, *loops[1:])] = self._input(
            place[0] * chunk * group + along, place[1], place[2], length
        )

        # Each tile's weights are contiguous, unless the last tile overlaps its neighbour.
        even = values.graph.shapes[node.name][-1] % tile.channels == outputs % tile.channels == 0
        block, c = tile.channels if even else outputs, loops[0]
        table = values.kernel.table(
            weight.reshape(-1, block, height, runs, steps, group).transpose(0, 2, 3, 4, 1, 5)
        )
        column = c // block * ((height * runs * steps - 1) * block) + c if block < outputs else c
        start, finish = bias_and_finish(values, node, tile.lanes)

        def factors(within: hl.Expr) -> tuple[hl.Expr, hl.Expr]:
            step = (down * runs + run) * steps + (outer * ways + way) * chunk + within
            element = fetched[(within * group + member, outer * ways + way, run, down, *loops[1:])]
            return hl.Expr(element), table[(step * block + column) * group + member]

        self.sums[(*loops, way)] = hl.select(way == 0, start(c), 0)
        self.sums[(*loops, way)] += multiplied(*(factors(inner * pairs + i) for i in range(pairs)))

        update = self._in_registers(hl.TailStrategy.RoundUp, member, [inner, outer, run, down]).unroll(inner)
        if group > 1:
            update.atomic().vectorize(member)
        if chunk > 1 and ways == 1:
            fetched.compute_at(self.sums, outer).store_in(hl.MemoryType.Register)
            fetched.vectorize(along).unroll(loops[1]).unroll(loops[2])
        # Written out after a depthwise stage, LLVM would pass values along in shuffles, not through memory.
        if steps <= _SHORT_SUM and not self.depthwise:
            update.unroll(outer)
        self._give(ways, finish)

    def _weights(self, group: int) -> NDArray[Any]:
        """(outputs, rows of taps, runs in a row, values in a run). A run lies in one piece in the input."""
        weight = stored_weights(self.values, self.node)
        weight = weight.transpose(0, 2, 3, 1) if self.node.op == "Conv" else weight[:, None, None]
        if self.node.attrs.get("dilations", (1, 1))[1] == 1:
            weight = weight.reshape(*weight.shape[:2], 1, -1)
        # Integers can be read past a run's end and multiplied by zero. Floats there might be NaN.
        whole = _VECTOR_BYTES // self.operand.itemsize
        if (
            self.unit.by_lane
            and self.operand.kind != "f"
            and not self.depthwise
            and -weight.shape[3] % whole * 8 <= weight.shape[3]
        ):
            group = whole
        return padded(padded(weight, 3, group), 0, self.tile.lanes)

    def _input(self, along: hl.Expr, run: hl.Var, down: hl.Var, length: int) -> hl.Expr:
        values, node, index = self.values, self.node, as_index(self.loops)
        shape = values.graph.shapes[source := node.inputs[0]]
        if self.depthwise:
            self.between[tuple(self.loops)] = values.stored(source, index, self.operand)
            return hl.Expr(
                self.between[(hl.min(along, shape[3] - 1) if length > shape[3] else along, *self.loops[1:])]
            )
        if node.op == "Dense":
            stored = values.kernel.load(values.views[source], [*index[-len(shape) : -1], along])
        else:
            (n, y, x, _), strides, dilations = index, node.attrs["strides"], node.attrs["dilations"]
            stored = values.window(
                node, [n, y * strides[0] + down * dilations[0], x * strides[1] + run * dilations[1], along]
            )
        return hl.cast(halide_type(self.operand), stored)

    def _matrices(self) -> None:
        values, (left, right), way = self.values, self.node.inputs, self.way
        *batch, row, column = as_index(self.loops)
        depth, kind = values.graph.shapes[left][-1], halide_type(self.operand)
        ways = split_ways(self.tile, depth)
        r = hl.RDom([(0, 1), (0, depth // ways)])
        inner = r.y * ways + way + r.x
        factors = values.own(left, [*batch, row, inner]), values.own(right, [*batch, inner, column])
        self.sums[(*self.loops, way)] = hl.cast(kind, 0)
        self.sums[(*self.loops, way)] += hl.cast(kind, factors[0]) * hl.cast(kind, factors[1])
        # The right matrix may end where the caller's memory does, so no vector may reach past a row.
        self._in_registers(hl.TailStrategy.GuardWithIf, r.x, [r.y])
        self._give(ways, lambda total, _: total)

    def _in_registers(self, tail: hl.TailStrategy, member: hl.RVar, outside: list[hl.RVar]) -> hl.Stage:
        """`member` runs over a dot-product group, and the others outside the tile."""
        (c, x, y, *_), lane = self.loops, hl.Var("lane")
        width = self.tile.lanes if tail == hl.TailStrategy.RoundUp else self.tile.channels
        for stage in (self.sums, self.sums.update()):
            stage.split(c, c, lane, width, tail).vectorize(lane).unroll(c).unroll(x).unroll(y).unroll(
                self.way
            )
        return self.sums.update().reorder(member, lane, c, x, y, self.way, *outside)

    def _give(self, ways: int, finish: Finish) -> None:
        def total(*place: hl.Expr) -> hl.Expr:
            parts = [hl.Expr(self.sums[(*place, way)]) for way in range(ways)]
            while len(parts) > 1:
                parts = [a + b for a, b in zip(parts[::2], parts[1::2], strict=True)]
            return parts[0]

        def value(at: Index) -> hl.Expr:
            c, x, y, *rest = reversed([*(hl.i32(0) for _ in range(3 - len(at))), *at])
            height, width = self.pool
            pooled = (
                total(c, x * width + across, y * height + down, *rest)
                for down, across in np.ndindex(height, width)
            )
            return finish(reduce(hl.max, pooled), c)

        self.values.given[self.node.name] = value
