"""Depthwise convolution, tap by tap, a tile of pixels at a time."""

import operator
from functools import reduce

import halide as hl
import numpy as np

from ....graph.model import Node
from ..lowering.layers import operand_type, sums_by_dot_products
from .dot_depthwise import define_dot_depthwise
from .expressions import Expressions
from .kernel import Index, as_index, halide_type
from .tiles import choose_tile, lanes_for, vector_width
from .weights import epilogue, multiplied, stored_bias, stored_weights


def define_depthwise(exprs: Expressions) -> None:
    node, isa, out = exprs.group.anchor, exprs.isa, exprs.kernel.out
    if sums_by_dot_products(exprs.graph, node, isa):
        define_dot_depthwise(exprs)
        return
    _, rows, columns, _ = exprs.graph.shapes[node.name]
    tile = choose_tile(isa, isa.lanes, columns, rows, np.dtype(np.float32), spare=isa.registers // 2)
    depthwise = Depthwise(exprs, node)
    c, x, y, _ = exprs.define_output()

    xi, yi = hl.Var("xi"), hl.Var("yi")
    out.tile(x, y, xi, yi, tile.columns, tile.rows)
    depthwise.schedule(out, c, xi, yi)


class Depthwise:
    """Defines the node in `exprs`. `schedule` places it in its consumer."""

    def __init__(self, exprs: Expressions, node: Node) -> None:
        graph, isa = exprs.graph, exprs.isa
        self._exprs, self._node, self._func = exprs, node, hl.Func("depthwise")
        self._operand = operand_type(graph, node, isa)
        self._channels = graph.shapes[node.name][3]
        self._weight = exprs.kernel.table(stored_weights(graph, node, isa)[:, 0].transpose(1, 2, 0))
        self._bias = exprs.kernel.table(stored_bias(graph, node, isa))
        finish = epilogue(exprs, node)
        exprs.define(node, lambda at: finish(self._total(at), at[3]))

    def as_func(self) -> hl.Func:
        """The result, as a pointwise layer multiplies it."""
        if not self._func.defined():
            loops = [hl.Var(f"k{i}") for i in range(4)]
            self._func[tuple(loops)] = self._exprs.stored(self._node.name, as_index(loops), self._operand)
        return self._func

    def _total(self, at: Index) -> hl.Expr:
        (n, y, x, c), attrs, taps = at, self._node.attrs, []
        for tap, (down, across) in enumerate(np.ndindex(*attrs["kernel"])):
            row = y * attrs["strides"][0] + down * attrs["dilations"][0]
            column = x * attrs["strides"][1] + across * attrs["dilations"][1]
            element = self._exprs.padded_input(self._node, [n, row, column, c])
            taps.append(
                (hl.cast(halide_type(self._operand), element), self._weight[tap * self._channels + c])
            )
        pairs = 1 if self._operand.kind == "f" else self._exprs.isa.pairs
        products = (multiplied(*taps[i : i + pairs]) for i in range(0, len(taps), pairs))
        return reduce(operator.add, products, self._bias[c])

    def schedule(self, consumer: hl.Func, c: hl.Var, x: hl.Var, y: hl.Var) -> None:
        """`x` and `y` are the consumer's loops over one tile."""
        least = 0 if self._operand.kind == "f" else 8  # bytes come at least eight to a load
        width = vector_width(self._channels, max(lanes_for(self._exprs.isa, self._operand), least))
        lane = hl.Var("lane")
        consumer.split(c, c, lane, width).reorder(lane, x, y, c).vectorize(lane).unroll(x).unroll(y)
