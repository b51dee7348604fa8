"""Graphs are made node by node here, so that names are unique and shapes are right."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..recordings.samples import Floats
from ..system.output_names import SCORES
from .model import Graph, Node, Scale, Section, Shape
from .operators import OPERATORS

Operand = str | ArrayLike  # the name of a value, or a new constant


class Builder:
    def __init__(self, input_name: str, shape: Shape) -> None:
        self.input = input_name
        self.section: Section = "network"
        self.nodes: dict[str, Node] = {}
        self.constants: dict[str, Floats] = {}
        self.shapes: dict[str, Shape] = {input_name: shape}
        self.scales: dict[str, Scale] = {}

    @classmethod
    def after(cls, graph: Graph) -> "Builder":
        """An empty builder for a rewritten `graph`: it knows the input and the constants."""
        builder = cls(graph.input, graph.shapes[graph.input])
        for name, array in graph.constants.items():
            builder.constant(array, name, graph.scales.get(name))
        return builder

    @classmethod
    def extending(cls, graph: Graph) -> "Builder":
        """A builder that already holds all of `graph`."""
        builder = cls.after(graph)
        for node in graph.nodes:
            builder.copy(node, node.inputs, graph.scales.get(node.name))
        return builder

    def constant(self, array: ArrayLike, name: str, scale: Scale | None = None) -> str:
        values = np.require(array, np.float32, ("C", "W"))
        name = self._declare(name, values.shape, scale)
        self.constants[name] = values
        return name

    def add(
        self,
        op: str,
        *operands: Operand,
        name: str = "",
        scale: Scale | None = None,
        ieee: bool = False,
        stays_float: bool = False,
        **attrs: Any,
    ) -> str:
        """Append a node and return its name. With a `scale` it is int8."""
        name = self._declare(name or op.lower(), (), scale)
        inputs = tuple(
            operand if isinstance(operand, str) else self.constant(operand, f"{name}:{i}")
            for i, operand in enumerate(operands)
        )
        shape = OPERATORS[op].shape([self.shapes[source] for source in inputs], attrs)
        self.shapes[name] = tuple(int(size) for size in shape)
        self.nodes[name] = Node(name, op, inputs, attrs, self.section, ieee, stays_float)
        return name

    def copy(self, node: Node, operands: Sequence[Operand], scale: Scale | None, **attrs: Any) -> str:
        self.section = node.section
        return self.add(
            node.op,
            *operands,
            name=node.name,
            scale=scale,
            ieee=node.ieee,
            stays_float=node.stays_float,
            **{**node.attrs, **attrs},
        )

    def reshape(self, source: str, shape: Shape, name: str = "") -> str:
        """Reshape, without ever leaving two in a row or one that changes nothing."""
        producer = self.nodes.get(source)
        if producer and producer.op == "Reshape" and self.shapes[source] != shape:
            source = producer.inputs[0]
        if self.shapes[source] == shape:
            return source
        name, scale = name or f"{source}/reshape", self.scales.get(source)
        if source in self.constants:
            return self.constant(self.constants[source].reshape(shape), name, scale)
        return self.add("Reshape", source, name=name, scale=scale, shape=shape)

    def transposed(self, source: str, perm: Sequence[int], name: str = "") -> str:
        """Transpose, without ever leaving two in a row or one that changes nothing."""
        producer = self.nodes.get(source)
        if producer and producer.op == "Transpose":
            source, perm = producer.inputs[0], [producer.attrs["perm"][axis] for axis in perm]
        if list(perm) == sorted(perm):
            return source
        name, scale = name or f"{source}/transpose", self.scales.get(source)
        if source in self.constants:
            return self.constant(self.constants[source].transpose(perm), name, scale)
        return self.add("Transpose", source, name=name, scale=scale, perm=tuple(perm))

    def sliced(self, source: str, axis: int, kept: range) -> str:
        ranges = tuple(kept if i == axis else range(size) for i, size in enumerate(self.shapes[source]))
        return self.add("Slice", source, name=f"{source}/slice", scale=self.scales.get(source), ranges=ranges)

    def padded(self, source: str, axis: int, before: int, after: int) -> str:
        """With zeros at both ends of an axis, as a Concat."""
        shape, scale = self.shapes[source], self.scales.get(source)
        first, last = (
            [self.constant(np.zeros((*shape[:axis], width, *shape[axis + 1 :])), "zeros", scale)]
            if width
            else []
            for width in (before, after)
        )
        return (
            self.add("Concat", *first, source, *last, name=f"{source}/padded", scale=scale, axis=axis)
            if first or last
            else source
        )

    def finish_like(self, graph: Graph, rewritten: Callable[[str], str] = lambda value: value) -> Graph:
        """With the outputs of `graph`, under their names. `rewritten` says what has become of a value."""
        return self.finish(**{name: rewritten(value) for name, value in graph.outputs.items()})

    def finish(self, scores: str, **others: str) -> Graph:
        """The graph of all that these outputs need."""
        outputs = {SCORES: scores, **others}
        needed = {self.input, *outputs.values()}
        for node in reversed(self.nodes.values()):
            if node.name in needed:
                needed.update(node.inputs)
        return Graph(
            self.input,
            outputs,
            tuple(node for node in self.nodes.values() if node.name in needed),
            {name: array for name, array in self.constants.items() if name in needed},
            {name: shape for name, shape in self.shapes.items() if name in needed},
            {name: scale for name, scale in self.scales.items() if name in needed},
        )

    def _declare(self, wanted: str, shape: Shape, scale: Scale | None) -> str:
        name, count = wanted, 1
        while name in self.shapes:
            count += 1
            name = f"{wanted}_{count}"
        self.shapes[name] = shape
        if scale:
            self.scales[name] = scale
        return name
