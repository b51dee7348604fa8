"""An ONNX node as its translation rule sees it, with methods that add the graph's own nodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..builder import Builder, Operand
from ..model import Shape, UnsupportedError

Value = str | NDArray[Any]  # the name of a computed value, or a constant


@dataclass(frozen=True)
class OnnxNode:
    """One ONNX node, with its inputs already translated."""

    builder: Builder
    op: str
    name: str
    inputs: list[Any]  # Values, and None for an optional input that was left out
    attrs: dict[str, Any]
    output_count: int
    stays_float: bool
    bool_inputs: frozenset[int] = frozenset()  # the places of those that are masks of true and false
    integer_inputs: frozenset[int] = frozenset()  # and of those that are integers
    opset: int = 0  # the model's, where a default has changed

    @property
    def x(self) -> str:
        return self.operand(0)

    def operand(self, index: int) -> str:
        value = self.inputs[index]
        return value if isinstance(value, str) else self.builder.constant(value, f"{self.name}:{index}")

    def in_float(self) -> "OnnxNode":
        """For the steps of a formula that rounding to int8 would wreck."""
        return replace(self, stays_float=True)

    def shape(self, index: int = 0) -> Shape:
        value = self.inputs[index]
        return self.builder.shapes[value] if isinstance(value, str) else value.shape

    def constant(self, index: int, default: Any = None) -> Any:
        value = self.inputs[index] if index < len(self.inputs) else None
        if not isinstance(value, str):
            return default if value is None else value
        if value not in self.builder.constants:
            raise self.refuse(f"a computed input {index}")
        return self.builder.constants[value].astype(np.int64 if index in self.integer_inputs else np.float32)

    def axes(self, default: Any = None, index: int = 1) -> list[int]:
        """An attribute in older opsets, an input in newer ones."""
        axes = self.attrs.get("axes", self.constant(index, default))
        return [int(axis) for axis in np.ravel(axes)]

    def add(self, op: str, *operands: Operand, **attrs: Any) -> str:
        """A node of ours; or a constant, if all its operands are."""
        values = [self.builder.constants.get(own, own) if isinstance(own, str) else own for own in operands]
        if not any(isinstance(value, str) for value in values):
            return self.builder.constant(_computed(op, values, attrs), f"{self.name}:constant")
        return self.builder.add(op, *operands, name=self.name, stays_float=self.stays_float, **attrs)

    def reshape(self, source: str, shape: Any) -> str:
        name = (
            self.name if self.op in ("Reshape", "Flatten", "Squeeze", "Unsqueeze") else f"{self.name}/reshape"
        )
        return self.builder.reshape(source, tuple(int(size) for size in shape), name)

    def transposed(self, source: str, perm: Sequence[int]) -> str:
        return self.builder.transposed(source, perm, f"{self.name}/transpose")

    def gathered(self, source: str, places: Mapping[int, ArrayLike]) -> str:
        """Those places along each of some axes: a Slice where they are evenly spaced, and else a Gather."""
        whole = tuple(range(size) for size in self.builder.shapes[source])
        ranges, indices = list(whole), [tuple[int, ...]()] * len(whole)
        for axis, given in places.items():
            own = np.asarray(given, np.int64).tolist()
            even = range(own[0], own[-1] + 1, max(1, own[1] - own[0]) if own[1:] else 1)
            if own == list(even):
                ranges[axis] = even
            else:
                indices[axis] = tuple(own)
        if tuple(ranges) != whole:
            source = self.add("Slice", source, ranges=tuple(ranges))
        return self.add("Gather", source, indices=tuple(indices)) if any(indices) else source

    def refuse(self, what: str) -> UnsupportedError:
        return UnsupportedError(f"operator {self.op} with {what} is not supported")


def _computed(op: str, operands: Sequence[Any], attrs: Mapping[str, Any]) -> NDArray[Any]:
    from ..executor import execute, load_constants  # slow, and most models are folded before they come here

    first, *others = operands
    builder = Builder("first", np.shape(first))
    graph = builder.finish(builder.add(op, "first", *others, **attrs))
    constants = load_constants(graph.with_constants({"first": np.array(first, np.float32)}))
    *_, (_, result) = execute(graph, constants, {"first": constants.pop("first")[None]})
    return result[0].numpy()


Rule = Callable[[OnnxNode], Value | list[Value]]
