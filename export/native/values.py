"""The arithmetic of a group of nodes, as Halide expressions. Nothing here is about speed.

Products of int8 values are summed exactly in int32, and one multiplication rescales the sum. Inside a
kernel an int8 value keeps whatever form it was made in, which its type tells:

- float: the stored byte plus `WHOLE`, so that a float multiply-add has also rounded it
- int16: counted from its zero point
- any other integer: the stored byte
"""

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import halide as hl
import numpy as np

from ...graph.model import Graph, Node
from .elementwise import ELEMENTWISE, by_ieee_rules
from .fixed_point import steps_from_zero
from .fusion import Group
from .kernel import WHOLE, Index, Kernel, halide_type
from .memory import View

_UNROLLED_TAPS = 25
_EXACT_IN_HALF = ("Add", "Mul", "Relu", "Sub")  # the others are formulas, and are computed in float32


class Values:
    def __init__(self, kernel: Kernel, graph: Graph, views: Mapping[str, View], group: Group) -> None:
        self.kernel, self.graph, self.views = kernel, graph, views
        self.members = {node.name: node for node in group}
        # Nodes that sum over something bring their own arithmetic.
        self.given: dict[str, Callable[[Index], hl.Expr]] = {}
        self._known: dict[tuple[str, int], tuple[Index, hl.Expr]] = {}
        order = {
            name: i
            for i, name in enumerate(dict.fromkeys(n for node in group for n in (*node.inputs, node.name)))
        }
        for node in group:
            operands = tuple(
                (order[name], graph.shapes[name], name in graph.scales) for name in (*node.inputs, node.name)
            )
            kernel.depends_on(node.op, tuple(sorted(node.attrs.items())), operands)

    def stored(self, name: str, index: Index, dtype: np.dtype[Any]) -> hl.Expr:
        """The value as it is kept in memory of `dtype`."""
        value = self.own(name, index)
        if name in self.graph.scales and value.type().is_float():
            value = hl.reinterpret(hl.Int(32), value)
        elif value.type() == hl.Int(16):
            value += self._stored_zero(name)
        return hl.cast(halide_type(dtype), value)

    def centred(self, name: str, index: Index) -> hl.Expr:
        value = self.own(name, index)
        return (
            value
            if value.type() == hl.Int(16)
            else self.stored(name, index, np.dtype(np.int16)) - self._stored_zero(name)
        )

    def _stored_zero(self, name: str) -> hl.Expr:
        return self.kernel.whole_number(
            (name, "zero"), self.graph.scales[name].zero + self.kernel.unit.byte_offset
        )

    def own(self, name: str, index: Index) -> hl.Expr:
        """The value in its own precision. `index` may be that of a broadcast."""
        if (name, id(index)) not in self._known:
            shape = self.graph.shapes[name]
            at = [
                hl.i32(0) if size == 1 else i
                for i, size in zip(index[len(index) - len(shape) :], shape, strict=True)
            ]
            if name in self.members:
                value = self._computed(self.members[name], at, index)
            else:
                value = self.kernel.load(self.views[name], at)
            self._known[name, id(index)] = (index, value)
        return self._known[name, id(index)][1]

    def real(self, name: str, index: Index) -> hl.Expr:
        return self.to_real(name, self.own(name, index))

    def to_real(self, name: str, own: hl.Expr, count: int = 1) -> hl.Expr:
        """With a `count`, `own` is a sum of that many values, and the result is their mean."""
        scale = self.graph.scales.get(name)
        if scale is None:
            return own / count if count > 1 else own
        step = self.kernel.number((name, "step"), float(scale.steps(0)) / count)
        if own.type().is_float():
            return (own - self._bound(name, scale.zero, "zero")) * step
        if own.type() == hl.Int(16):
            return hl.f32(own) * step
        lowest = -(scale.zero + self.kernel.unit.byte_offset) * float(scale.steps(0))
        return hl.f32(own) * step + self.kernel.number((name, "lowest"), lowest)

    def from_real(self, node: Node, real: hl.Expr) -> hl.Expr:
        scale = self.graph.scales.get(node.name)
        if scale is None:
            real = hl.min(real, int(node.attrs["cap"])) if "cap" in node.attrs else real
            return hl.max(real, 0) if node.attrs.get("relu") else real
        return self.rounded(node, real * self.kernel.number((node.name, "gain"), 1 / float(scale.steps(0))))

    def rounded(self, node: Node, steps: hl.Expr) -> hl.Expr:
        """The node's int8 value, given how many steps it lies from zero."""
        zero, (low, high) = self.graph.scales[node.name].zero, self._limits(node)
        origin, least, most = (
            self._bound(node.name, *pair) for pair in ((zero, "zero"), (low, "low"), (high, "high"))
        )
        return hl.min(hl.max(steps + origin, least), most)

    def saturated(self, node: Node, steps: hl.Expr) -> hl.Expr:
        """`rounded`, for a whole number of steps, on a unit whose bytes are signed."""
        value, (low, high) = (
            hl.i8_sat(hl.saturating_add(hl.i16_sat(steps), self._stored_zero(node.name))),
            self._limits(node),
        )
        # Mostly the scale ends just where the activation does, and saturating has done its work.
        self.kernel.depends_on(inside := (low, high) != (-128, 127))
        if not inside:
            return value
        least, most = (
            hl.i8(self.kernel.whole_number((node.name, i), end)) for i, end in enumerate((low, high))
        )
        return hl.min(hl.max(value, least), most)

    def _limits(self, node: Node) -> tuple[int, int]:
        scale, cap = self.graph.scales[node.name], node.attrs.get("cap")
        return scale.zero if node.attrs.get("relu") else -128, int(
            scale.quantize(np.array(cap, np.float32))
        ) if cap else 127

    def _bound(self, name: str, integer: int, purpose: str) -> hl.Expr:
        return self.kernel.number((name, purpose), WHOLE + integer + self.kernel.unit.byte_offset)

    def window(self, node: Node, index: Index) -> hl.Expr:
        """The stored input of a convolution or pool, counted from the corner of its padding."""
        view, (top, left, _, _) = self.views[node.inputs[0]], node.attrs["pads"]
        corner = view.offset - top * view.strides[1] - left * view.strides[2]
        return self.kernel.load(View(view.buffer, corner, view.strides), index)

    def _computed(self, node: Node, at: Index, index: Index) -> hl.Expr:
        if node.name in self.given:
            return self.given[node.name](at)
        if node.op in ("MaxPool", "AveragePool"):
            return self._pooled(node, at)
        source = node.inputs[0]
        if node.op == "Convert":
            self.kernel.depends_on(
                unchanged := self.graph.scales.get(source) == self.graph.scales.get(node.name)
            )
            if unchanged:
                return self.own(source, index)
        steps = steps_from_zero(
            self.kernel, self.graph, node, lambda: [self.centred(name, index) for name in node.inputs]
        )
        if steps is not None:
            ends = enumerate(limit - self.graph.scales[node.name].zero for limit in self._limits(node))
            least, most = (self.kernel.whole_number((node.name, i), end) for i, end in ends)
            return hl.min(hl.max(steps, least), most)
        kind = hl.Float(16 if node.attrs.get("half") and node.op in _EXACT_IN_HALF else 32)
        operands = [hl.cast(kind, self.real(name, index)) for name in node.inputs]
        if node.attrs.get("ieee"):
            return self.from_real(node, by_ieee_rules(node.op, operands))
        return self.from_real(node, ELEMENTWISE[node.op](*operands))

    def _pooled(self, node: Node, at: Index) -> hl.Expr:
        (height, width), strides = node.attrs["kernel"], node.attrs["strides"]
        source, is_max = node.inputs[0], node.op == "MaxPool"

        def tap(down: Any, across: Any) -> hl.Expr:
            value = self.window(node, [at[0], at[1] * strides[0] + down, at[2] * strides[1] + across, at[3]])
            return value if is_max else hl.i32(value) if source in self.graph.scales else hl.f32(value)

        if height * width <= _UNROLLED_TAPS:
            total = reduce(
                hl.max if is_max else operator.add, (tap(*place) for place in np.ndindex(height, width))
            )
        else:
            taps = hl.RDom([(0, width), (0, height)])
            total = (hl.maximum if is_max else hl.sum)(tap(taps.y, taps.x))
        return total if is_max else self.from_real(node, self.to_real(source, total, height * width))
