"""At most four axes in every value, since TFLite runtimes abort on some operators of five.

Neighbouring axes that a node treats alike are merged. Where too many remain, the node takes several steps.
None of that changes an int8 result.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import groupby
from math import prod
from typing import Any

from ..builder import Builder
from ..model import Graph, Node, Shape
from ..operators import OPERATORS

MOST_AXES = 4


def with_four_axes(graph: Graph) -> Graph:
    """`graph` is channels last. Its input keeps its shape, and each TopK comes to run along the last axis."""
    merger = _Merger(graph)
    for node in graph.nodes:
        merger.place(node)
    return merger.builder.finish_like(graph, merger.whole)


def _runs(axes: Sequence[int], role: Callable[[int], Hashable]) -> list[list[int]]:
    return [list(run) for _, run in groupby(axes, role)]


def _long(shape: Shape) -> list[int]:
    return [axis for axis, size in enumerate(shape) if size > 1]


def _merged(shape: Shape, runs: Sequence[Sequence[int]]) -> Shape:
    return tuple(prod(shape[axis] for axis in run) for run in runs) or (1,)


def _around(shape: Shape, axis: int) -> Shape:
    return prod(shape[:axis]), shape[axis], prod(shape[axis + 1 :])


class _Merger:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.builder = graph, Builder.after(graph)
        self.holders = {name: name for name in self.builder.shapes}  # of each value's elements, in any shape

    def whole(self, name: str) -> str:
        return self.builder.reshape(self.holders[name], self.graph.shapes[name])

    def place(self, node: Node) -> None:
        self.builder.section = node.section
        rule = _RULES.get(node.op) or _RULES.get(OPERATORS[node.op].kind)
        fits = all(len(self.graph.shapes[name]) <= MOST_AXES for name in (*node.inputs, node.name))
        if rule and (not fits or node.op == "TopK"):
            self.holders[node.name] = rule(self, node)
        elif node.op == "Reshape":
            self.holders[node.name] = self.builder.reshape(self.first(node), node.attrs["shape"], node.name)
        else:
            self.holders[node.name] = self.copy(node, [self.whole(name) for name in node.inputs])

    def first(self, node: Node) -> str:
        return self.holders[node.inputs[0]]

    def copy(self, node: Node, operands: Sequence[str], **attrs: Any) -> str:
        return self.builder.copy(node, operands, self.graph.scales.get(node.name), **attrs)

    def move(self, op: str, source: str, shape: Shape, **attrs: Any) -> str:
        builder = self.builder
        scale = builder.scales.get(source)
        return builder.add(op, builder.reshape(source, shape), name=f"{source}/moved", scale=scale, **attrs)

    def repeated(self, source: str, shape: Shape, count: int) -> str:
        """(before, 1, after) -> (before, count, after)"""
        if (array := self.builder.constants.get(source)) is None:
            return self.move("Gather", source, shape, indices=((), (0,) * count, ()))
        repeats = array.reshape(shape).repeat(count, axis=1)
        return self.builder.constant(repeats, f"{source}/repeated", self.builder.scales.get(source))

    def transposed(self, source: str, shape: Shape, perm: Sequence[int]) -> str:
        long = _long(shape)
        wanted = [axis for axis in perm if axis in long]
        runs = _runs(wanted, lambda axis: long.index(axis) - wanted.index(axis))
        held = sorted(runs)
        while len(runs) > MOST_AXES and held != runs:
            # Bring the first run that is out of place forwards, past those that lie before it.
            place = next(i for i, run in enumerate(runs) if held[i] != run)
            found = held.index(runs[place])
            blocks = held[:place], held[place:found], [held[found]], held[found + 1 :]
            sizes = tuple(prod(_merged(shape, block)) for block in blocks)
            source = self.move("Transpose", source, sizes, perm=(0, 2, 1, 3))
            held.insert(place, held.pop(found))
        if held == runs:
            return source
        return self.move("Transpose", source, _merged(shape, held), perm=tuple(map(held.index, runs)))

    def transpose(self, node: Node) -> str:
        return self.transposed(self.first(node), self.graph.shapes[node.inputs[0]], node.attrs["perm"])

    def broadcast(self, node: Node, own_axes: int = 0) -> str:
        """`own_axes` at the end of each operand are not broadcast, as a matrix's two are not."""
        shape = self.graph.shapes[node.name]
        outer = len(shape) - own_axes
        holders = [self.holders[name] for name in node.inputs]
        shapes = [[*(1,) * len(shape), *self.graph.shapes[name]][-len(shape) :] for name in node.inputs]
        axes = _long(shape[:outer])
        while (
            len(runs := _runs(axes, lambda axis: tuple(s[axis] > 1 for s in shapes))) > MOST_AXES - own_axes
        ):
            # Too many ways of broadcasting: write out the repeats along the shortest axis that has any.
            size, axis, i = min((shape[a], a, i) for a in axes for i, s in enumerate(shapes) if s[a] == 1)
            holders[i] = self.repeated(holders[i], _around(tuple(shapes[i]), axis), size)
            shapes[i][axis] = size
        operands = [
            self.builder.reshape(holder, (*_merged(tuple(own), runs), *own[outer:]))
            for holder, own in zip(holders, shapes, strict=True)
        ]
        return self.copy(node, operands)

    def reduction(self, node: Node) -> str:
        source, shape, axes = self.first(node), self.graph.shapes[node.inputs[0]], node.attrs["axes"]
        runs = _runs(_long(shape), lambda axis: axis in axes)
        reduced = tuple(i for i, run in enumerate(runs) if run[0] in axes)
        if len(runs) > MOST_AXES or not reduced:
            runs, reduced = [[axis for axis in range(len(shape)) if axis not in axes], list(axes)], (1,)
            source = self.transposed(source, shape, [*runs[0], *runs[1]])
        return self.copy(node, [self.builder.reshape(source, _merged(shape, runs))], axes=reduced)

    def axis_by_axis(self, node: Node) -> str:
        source, shape = self.first(node), self.graph.shapes[node.inputs[0]]
        key, untouched = _PER_AXIS[node.op]
        for axis, setting in enumerate(node.attrs[key]):
            if setting != untouched(shape[axis]):
                before, _, after = sizes = _around(shape, axis)
                source = self.move(
                    node.op, source, sizes, **{key: (untouched(before), setting, untouched(after))}
                )
                shape = (*shape[:axis], self.graph.shapes[node.name][axis], *shape[axis + 1 :])
        return source

    def along_one_axis(self, node: Node) -> str:
        operands = [
            self.builder.reshape(self.holders[name], _around(self.graph.shapes[name], node.attrs["axis"]))
            for name in node.inputs
        ]
        return self.copy(node, operands, axis=1)

    def by_rows(self, node: Node) -> str:
        *rows, length = self.graph.shapes[node.inputs[0]]
        source = self.builder.reshape(self.first(node), (prod(rows), length))
        axis = {"axis": 1} if "axis" in node.attrs else {}
        return self.copy(node, [source, *map(self.whole, node.inputs[1:])], **axis)

    def top_k(self, node: Node) -> str:
        before, length, after = shape = _around(self.graph.shapes[node.inputs[0]], node.attrs["axis"])
        rows = self.builder.reshape(
            self.transposed(self.first(node), shape, (0, 2, 1)), (before * after, length)
        )
        return self.transposed(self.copy(node, [rows], axis=1), (before, after, node.attrs["k"]), (0, 2, 1))


# The attribute with an entry for each axis, and the entry that leaves an axis of that size as it is.
_PER_AXIS: dict[str, tuple[str, Callable[[int], object]]] = {
    "Gather": ("indices", lambda _: ()),
    "Pad": ("widths", lambda _: (0, 0)),
    "Slice": ("ranges", range),
}
# By operator or else by kind. The others never have more than four axes.
_RULES: dict[str, Callable[[_Merger, Node], str]] = {
    "elementwise": _Merger.broadcast,
    "reduce": _Merger.reduction,
    **dict.fromkeys(_PER_AXIS, _Merger.axis_by_axis),
    **dict.fromkeys(("Concat", "Lookup"), _Merger.along_one_axis),
    **dict.fromkeys(("Dense", "Softmax"), _Merger.by_rows),
    "MatMul": lambda merger, node: merger.broadcast(node, own_axes=2),
    "Reshape": _Merger.first,
    "TopK": _Merger.top_k,
    "Transpose": _Merger.transpose,
}
