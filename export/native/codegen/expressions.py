"""The values of a group of fused nodes, as Halide expressions. Nothing here is about speed."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import halide as hl
import numpy as np

from ....graph.model import Node
from ..lowering.fusion import Group
from ..lowering.layers import float_type, is_copy
from ..lowering.memory import View
from ..lowering.program import Program
from .elementwise import ELEMENTWISE, ESTIMATED, bounded_exp, by_ieee_rules
from .gathers import gathered
from .int8 import Int8
from .kernel import Index, Kernel, as_index, halide_type

_UNROLLED_TAPS = 25
_EXACT_IN_HALF = ("Add", "Mul", "Relu", "Sub")  # the others are formulas, and are computed in float32


class Expressions:
    """Inlines the group's element-wise nodes and pools. A node that sums is `define`d by its kernel."""

    def __init__(self, program: Program, group: Group) -> None:
        self.group, self.graph, self.views, self.isa = group, program.graph, program.views, program.isa
        self.kernel = Kernel(program.isa, group.last.name)
        self.int8 = Int8(self.kernel, program.graph)
        self._members = {node.name: node for node in group.nodes}
        self._defined: dict[str, Callable[[Index], hl.Expr]] = {}
        # An index is kept beside its expression, so that its id is not given to another.
        self._cache: dict[tuple[str, int], tuple[Index, hl.Expr]] = {}
        names = list(dict.fromkeys(name for node in group.nodes for name in (*node.inputs, node.name)))
        for node in group.nodes:
            operands = tuple(
                (names.index(name), self.graph.shapes[name], name in self.graph.scales)
                for name in (*node.inputs, node.name)
            )
            attrs = tuple(sorted(node.attrs.items()))
            self.kernel.depends_on(node.op, attrs, node.ieee, operands, float_type(node, self.isa))

    def define(self, node: Node, value: Callable[[Index], hl.Expr]) -> None:
        self._defined[node.name] = value

    def define_output(self) -> list[hl.Var]:
        """Make the kernel write the group's last node. Returns its loop variables, innermost first."""
        name = self.group.last.name
        view, shape = self.views[name], self.graph.shapes[name]
        # At least three axes, so that every schedule has channels, columns and rows to work with.
        extra = max(0, 3 - len(shape))
        loops = [hl.Var(f"d{i}") for i in range(extra + len(shape))]
        self.kernel.out[tuple(loops)] = self.stored(name, as_index(loops), view.buffer.dtype)
        strides = (*(view.buffer.size,) * extra, *view.strides)
        self.kernel.writes(View(view.buffer, view.offset, strides), (*(1,) * extra, *shape))
        return loops

    def value(self, name: str, index: Index) -> hl.Expr:
        """In its own precision. `index` may be that of a broadcast."""
        if (name, id(index)) not in self._cache:
            shape = self.graph.shapes[name]
            own_axes = zip(index[len(index) - len(shape) :], shape, strict=True)
            at = [hl.i32(0) if size == 1 else i for i, size in own_axes]
            if name in self._defined:
                value = self._defined[name](at)
            elif name not in self._members:
                value = self.kernel.load(self.views[name], at)
            elif self._members[name].op in ("MaxPool", "AveragePool"):
                value = self._pool(self._members[name], at)
            elif (node := self._members[name]).op in ("Gather", "Lookup"):
                value = gathered(self.kernel, self.graph, self.views, node, at)
            else:
                value = self._elementwise(self._members[name], index)
            self._cache[name, id(index)] = (index, value)
        return self._cache[name, id(index)][1]

    def stored(self, name: str, index: Index, dtype: np.dtype[Any]) -> hl.Expr:
        """As it is kept in memory of `dtype`."""
        value = self.value(name, index)
        return hl.cast(
            halide_type(dtype), self.int8.stored(name, value) if name in self.graph.scales else value
        )

    def padded_input(self, node: Node, index: Index) -> hl.Expr:
        """The stored input of a convolution or pool, counted from the corner of its padding."""
        view, (top, left, _, _) = self.views[node.inputs[0]], node.attrs["pads"]
        corner = view.offset - top * view.strides[1] - left * view.strides[2]
        return self.kernel.load(View(view.buffer, corner, view.strides), index)

    def mean(self, node: Node, total: hl.Expr, count: int) -> hl.Expr:
        if node.name in self.graph.scales:
            return self.int8.mean(node, total, count)
        return total / count if count > 1 else total

    def _elementwise(self, node: Node, index: Index) -> hl.Expr:
        operands, scales = [self.value(name, index) for name in node.inputs], self.graph.scales
        self.kernel.depends_on(copies := is_copy(self.graph, node))
        if copies:
            return operands[0]
        if node.name in scales and node.inputs[0] in scales:
            return self.int8.elementwise(node, operands)
        if node.name in scales:
            return self.int8.quantize(node, hl.f32(operands[0]))
        if node.inputs[0] in scales:
            return self.int8.dequantize(node.inputs[0], operands[0])
        kind = halide_type(float_type(node, self.isa)) if node.op in _EXACT_IN_HALF else hl.Float(32)
        operands = [hl.cast(kind, operand) for operand in operands]
        if node.attrs.get("is_bounded"):
            return bounded_exp(*operands)
        if node.ieee:
            return activated(node, by_ieee_rules(node.op, operands))
        formulas = ESTIMATED if node.attrs.get("is_estimated") else ELEMENTWISE
        return activated(node, formulas[node.op](*operands))

    def _pool(self, node: Node, at: Index) -> hl.Expr:
        (n, y, x, c), (height, width), strides = at, node.attrs["kernel"], node.attrs["strides"]
        is_max, widen = node.op == "MaxPool", hl.i32 if node.name in self.graph.scales else hl.f32

        def tap(down: Any, across: Any) -> hl.Expr:
            value = self.padded_input(node, [n, y * strides[0] + down, x * strides[1] + across, c])
            return value if is_max else widen(value)

        if height * width <= _UNROLLED_TAPS:
            taps = (tap(*place) for place in np.ndindex(height, width))
            total = reduce(hl.max if is_max else operator.add, taps)
        else:
            r = hl.RDom([(0, width), (0, height)])
            total = (hl.maximum if is_max else hl.sum)(tap(r.y, r.x))
        return total if is_max else self.mean(node, total, height * width)


def activated(node: Node, real: hl.Expr) -> hl.Expr:
    """After the ReLU or ReLU6 that a float node may carry."""
    real = hl.min(real, int(node.attrs["cap"])) if "cap" in node.attrs else real
    return hl.max(real, 0) if node.attrs.get("relu") else real
