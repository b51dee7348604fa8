"""Channels last, for TFLite and native code, with a transpose only where data really must move.

Each value is kept in whatever axis order its producer left it. Operators that do not care adopt that
order, and a Transpose merely changes our record of it.
"""

from math import prod
from typing import Any

import numpy as np

from ..builder import Builder
from ..model import Graph, Node, Shape, UnsupportedError
from ..operators import OPERATORS

Order = tuple[int, ...]  # stored = value.transpose(order)
_CHANNELS_LAST = (0, 2, 3, 1)


def channels_last(graph: Graph) -> Graph:
    if faults := foreign_faults(graph):
        raise UnsupportedError("; ".join(faults))
    layout = _Layout(graph)
    for node in graph.nodes:
        layout.place(node)
    return layout.builder.finish_like(graph, lambda value: layout.fetch(value, _plain(graph.shapes[value])))


def foreign_faults(graph: Graph) -> list[str]:
    """Each reason for which only ONNX Runtime can run the graph."""
    faults = (node.attrs["part"].fault.split("; ") for node in graph.nodes_of("Foreign"))
    return list(dict.fromkeys(fault for some in faults for fault in some))


def _plain(shape: Shape) -> Order:
    return tuple(range(len(shape)))


def _long_axes(shape: Shape, order: Order) -> list[int]:
    """Axes of size one can go anywhere for free; only the order of the others matters."""
    return [axis for axis in order if shape[axis] != 1]


def _with_short_axes(shape: Shape, long: list[int]) -> Order:
    """Those of size one stay where they are."""
    rest = iter(long)
    return tuple(next(rest) if size != 1 else axis for axis, size in enumerate(shape))


def _blocks(before: Shape, after: Shape) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of long axes that hold the same elements on both sides of a reshape."""
    old, new = (_long_axes(shape, _plain(shape)) for shape in (before, after))
    blocks = []
    while old:
        left, right = [old.pop(0)], [new.pop(0)]
        while excess := prod(before[axis] for axis in left) - prod(after[axis] for axis in right):
            shorter, rest = (right, new) if excess > 0 else (left, old)
            shorter.append(rest.pop(0))
        blocks.append((left, right))
    return blocks


class _Layout:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.builder = Builder.after(graph)
        # value -> the name that holds its elements (under any shape), and their order
        self.stored = {name: (name, _plain(shape)) for name, shape in self.builder.shapes.items()}
        self.moved: dict[tuple[str, Order], str] = {}

    def fetch(self, name: str, order: Order) -> str:
        """The value in `order`. One of lower rank gains leading axes, as in broadcasting."""
        builder, (holder, held) = self.builder, self.stored[name]
        extra = len(order) - len(held)
        shape = (*(1,) * extra, *self.graph.shapes[name])
        held = (*range(extra), *(axis + extra for axis in held))
        if (name, order) in self.moved:
            return self.moved[name, order]
        if _long_axes(shape, held) == _long_axes(shape, order):
            result = builder.reshape(holder, tuple(shape[axis] for axis in order))
        else:
            source = builder.reshape(holder, tuple(shape[axis] for axis in held))
            perm, scale = tuple(held.index(axis) for axis in order), builder.scales.get(source)
            if source in builder.constants:
                result = builder.constant(
                    builder.constants[source].transpose(perm), f"{name}/transpose", scale
                )
            else:
                result = builder.add("Transpose", source, name=f"{name}/transpose", scale=scale, perm=perm)
        self.moved[name, order] = result
        return result

    def place(self, node: Node) -> None:
        self.builder.section = node.section
        kind, shape = OPERATORS[node.op].kind, self.graph.shapes[node.name]
        holder, order = self.stored[node.inputs[0]]
        if node.op == "Transpose":
            self.stored[node.name] = (holder, tuple(node.attrs["perm"].index(axis) for axis in order))
        elif node.op == "Reshape":
            self.reshape(node)
        elif kind == "window":
            source = self.fetch(node.inputs[0], _CHANNELS_LAST)
            self.emit(node, [source, *node.inputs[1:]], _CHANNELS_LAST, channels_last=True)
        elif node.op == "Dense":
            order = (*(axis for axis in order if axis != len(shape) - 1), len(shape) - 1)
            self.emit(node, [self.fetch(node.inputs[0], order), *node.inputs[1:]], order)
        elif kind == "recurrent":
            inputs = [self.fetch(name, _plain(self.graph.shapes[name])) for name in node.inputs]
            self.emit(node, inputs, _plain(shape))
        elif node.op == "Softmax":
            order = (*(axis for axis in order if axis != node.attrs["axis"]), node.attrs["axis"])
            self.emit(node, [self.fetch(node.inputs[0], order)], order, axis=len(shape) - 1)
        else:
            order = _plain(shape) if node.op in ("MatMul", "Forest", "Fourier") else self.adopted_order(node)
            self.emit(
                node, [self.fetch(name, order) for name in node.inputs], order, **_reordered(node, order)
            )

    def emit(self, node: Node, inputs: list[str], order: Order, **attrs: Any) -> None:
        self.stored[node.name] = (
            self.builder.copy(node, inputs, self.graph.scales.get(node.name), **attrs),
            order,
        )

    def adopted_order(self, node: Node) -> Order:
        """That of the largest computed input, which is the costliest to move."""
        shapes = self.graph.shapes
        candidates = [
            name
            for name in node.inputs
            if name not in self.graph.constants and len(shapes[name]) == len(shapes[node.name])
        ]
        if not candidates:
            return _plain(shapes[node.name])
        return self.stored[max(candidates, key=lambda name: int(np.prod(shapes[name])))][1]

    def reshape(self, node: Node) -> None:
        graph, source = self.graph, node.inputs[0]
        before, after = graph.shapes[source], graph.shapes[node.name]
        holder, order = self.stored[source]
        old, new = _long_axes(before, _plain(before)), _long_axes(after, _plain(after))
        consumer = graph.only_consumer(node.name)
        if [before[axis] for axis in old] == [after[axis] for axis in new]:
            long = [new[old.index(axis)] for axis in _long_axes(before, order)]
            self.stored[node.name] = (holder, _with_short_axes(after, long))
        elif consumer and consumer.op == "Dense" and new == [len(after) - 1]:
            # Flatten, then Dense: reorder the weights once instead of the data at each call.
            columns = np.arange(after[-1]).reshape(before).transpose(order).ravel()
            self.builder.constants[consumer.inputs[1]] = graph.constants[consumer.inputs[1]][:, columns]
            self.stored[node.name] = (holder, _plain(after))
        else:
            # Axes that are merged or split must lie together and in order. Only that may take a transpose.
            # They gather where the longest of them lies.
            blocks = _blocks(before, after)
            blocks.sort(key=lambda block: order.index(max(block[0], key=before.__getitem__)))
            needed, made = (
                _with_short_axes(shape, [axis for block in blocks for axis in block[side]])
                for side, shape in enumerate((before, after))
            )
            is_ready = _long_axes(before, order) == _long_axes(before, needed)
            self.stored[node.name] = (holder if is_ready else self.fetch(source, needed), made)


def _reordered(node: Node, order: Order) -> dict[str, Any]:
    attrs = dict(node.attrs)
    if "axis" in attrs:
        attrs["axis"] = order.index(attrs["axis"])
    if "axes" in attrs:
        attrs["axes"] = tuple(sorted(order.index(axis) for axis in attrs["axes"]))
    for key in {"indices", "ranges", "widths"} & set(attrs):
        attrs[key] = tuple(attrs[key][axis] for axis in order)
    return attrs
