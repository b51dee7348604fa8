"""Depthwise convolution, a tile of pixels at a time."""

import operator
from collections.abc import Callable
from functools import reduce

import halide as hl
import numpy as np

from ...graph.model import Node
from .kernel import Index, halide_type
from .maps import define_output, vector_width
from .tiles import choose_tile, lanes_for
from .values import Values
from .weights import Start, bias_and_finish, multiplied, operand_type, padded, stored_weights


class Depthwise:
    """Gives `values` the node's arithmetic; `schedule` then places it in a func that reads it."""

    def __init__(self, values: Values, node: Node, columns: int) -> None:
        self.values, self.node = values, node
        self.c, self.x, self.y, self.n = (hl.Var(name) for name in "cxyn")
        self.stages: list[hl.Func] = []
        self.operand = operand_type(values, node)
        unit, int8 = values.kernel.unit, node.name in values.graph.scales
        self.pairs = unit.pairs if int8 else 1
        self.group = unit.group if int8 and self.pairs == 1 else 1
        start, finish = bias_and_finish(values, node)
        total = self._grouped(start, columns) if self.group > 1 else self._plain(start)
        values.given[node.name] = lambda at: finish(total(at), at[3])

    def _pixel(self, n: hl.Expr, row: hl.Expr, column: hl.Expr, c: hl.Expr) -> hl.Expr:
        return hl.cast(halide_type(self.operand), self.values.window(self.node, [n, row, column, c]))

    def _plain(self, start: Start) -> Callable[[Index], hl.Expr]:
        attrs = self.node.attrs
        weight = stored_weights(self.values, self.node)[:, 0].transpose(1, 2, 0)  # (down, across, channels)
        table = self.values.kernel.table(weight)

        def total(at: Index) -> hl.Expr:
            n, y, x, c = at
            taps = []
            for tap, (down, across) in enumerate(np.ndindex(*attrs["kernel"])):
                row = y * attrs["strides"][0] + down * attrs["dilations"][0]
                column = x * attrs["strides"][1] + across * attrs["dilations"][1]
                taps.append((self._pixel(n, row, column, c), table[tap * weight.shape[2] + c]))
            return reduce(
                operator.add,
                (multiplied(*taps[i : i + self.pairs]) for i in range(0, len(taps), self.pairs)),
                start(c),
            )

        return total

    def _grouped(self, start: Start, columns: int) -> Callable[[Index], hl.Expr]:
        """Neighbouring pixels of a channel are put side by side, for the dot-product instruction."""
        attrs, group, (c, x, y, n) = self.node.attrs, self.group, (self.c, self.x, self.y, self.n)
        (height, taps), width = attrs["kernel"], self.values.graph.shapes[self.node.name][2]
        # Where a group has a pixel to spare, it serves two outputs, with the weights moved along by one.
        dense = attrs["strides"][1] == attrs["dilations"][1] == 1
        share = 2 if dense and taps % group and columns % 2 == 0 and width % 2 == 0 else 1
        weight = padded(stored_weights(self.values, self.node)[:, 0], 2, group)
        channels, _, span = weight.shape
        shifted = np.stack([np.roll(weight, shift, axis=2) for shift in range(share)])
        table = self.values.kernel.table(
            shifted.reshape(share, channels, height, -1, group).transpose(0, 2, 3, 1, 4)
        )

        packed, sums, member, part = hl.Func("packed"), hl.Func("sums"), hl.Var("member"), hl.Var("part")
        column = x * share * attrs["strides"][1] + (part * group + member) * attrs["dilations"][1]
        packed[member, c, part, x, y, n] = self._pixel(n, y, column, c)
        r = hl.RDom([(0, group), (0, span // group), (0, height)])
        row = y * attrs["strides"][0] + r.z * attrs["dilations"][0]
        place = (((x % share * height + r.z) * (span // group) + r.y) * channels + c) * group + r.x
        sums[c, x, y, n] = start(c)
        sums[c, x, y, n] += multiplied((packed[r.x, c, r.y, x // share, row, n], table[place]))

        packed.bound(member, 0, group).unroll(member).vectorize(c).unroll(part).unroll(x).unroll(y)
        sums.vectorize(c).unroll(x).unroll(y)
        sums.update().reorder(r.x, c, r.y, r.z, x, y).atomic().vectorize(r.x).vectorize(c)
        sums.update().unroll(r.y).unroll(r.z).unroll(x).unroll(y)
        self.stages = [packed, sums]
        return lambda at: hl.Expr(sums[tuple(reversed(at))])

    def schedule(self, reader: hl.Func, c: hl.Var, x: hl.Var, y: hl.Var) -> None:
        """`x` and `y` are the reader's loops over one tile."""
        lanes = lanes_for(self.values.kernel.unit, self.operand)
        # Bytes come at least eight to a load, and the dot-product's groups are packed from whole registers.
        least = 0 if self.operand.kind == "f" else 16 if self.group == 4 else 8
        width = vector_width(self.values.graph.shapes[self.node.name][3], max(lanes, least))
        lane = hl.Var("lane")
        reader.split(c, c, lane, width).reorder(lane, x, y, c).vectorize(lane).unroll(x).unroll(y)
        for stage in self.stages:
            stage.compute_at(reader, c).store_in(hl.MemoryType.Register)


def define_depthwise(values: Values, node: Node, last: Node) -> None:
    unit, (_, rows, columns, _) = values.kernel.unit, values.graph.shapes[node.name]
    tile = choose_tile(unit, unit.lanes, columns, rows, np.dtype(np.float32), spare=unit.registers // 2)
    depthwise = Depthwise(values, node, tile.columns)
    (c, x, y, *_), _ = define_output(values, last)
    xi, yi, out = hl.Var("xi"), hl.Var("yi"), values.kernel.out
    out.tile(x, y, xi, yi, tile.columns, tile.rows)
    depthwise.schedule(out, c, xi, yi)
