"""A recogniser as a graph of static shapes, for one sample at a time (a leading axis of one)."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..recordings.samples import Floats
from ..system.output_names import SCORES

Shape = tuple[int, ...]
# Only the network is quantized. The head turns logits into scores.
Section = Literal["front_end", "network", "head"]


class UnsupportedError(Exception):
    """A graph that one reader or writer cannot represent. The message names the operator."""


@dataclass(frozen=True)
class Scale:
    """real = (integer - zero) * step. ONNX and TFLite call these the zero point and the scale.

    Weights and biases are quantized per channel: they have a step for each index of axis 0.
    """

    step: float | tuple[float, ...]
    zero: int = 0
    bits: Literal[8, 32] = 8

    def steps(self, rank: int) -> Floats:
        """The step, shaped to broadcast against a tensor of that rank."""
        steps = np.asarray(self.step, np.float32)
        return steps.reshape(-1, *(1,) * (rank - 1)) if steps.ndim else steps

    @property
    def limits(self) -> tuple[int, int]:
        return -(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1

    def quantize(self, values: Floats) -> NDArray[np.signedinteger[Any]]:
        integers = np.rint(values / self.steps(values.ndim)).astype(np.float64) + self.zero
        return np.asarray(np.clip(integers, *self.limits), f"int{self.bits}")


@dataclass(frozen=True)
class Plan:
    """How a float graph becomes int8."""

    int8_nodes: tuple[str, ...]  # a Dense among them that has no scale of its own gives floats
    scales: Mapping[str, Scale]  # of every value and constant that those nodes touch
    constants: Mapping[str, Floats] = field(default_factory=dict)  # weights that were tuned for int8
    notes: Mapping[str, Any] = field(default_factory=dict)  # JSON: the budget, the steps, each layer's error


@dataclass(frozen=True)
class Node:
    name: str  # the user's layer name, and the name of the one value that the node makes
    op: str
    inputs: tuple[str, ...]
    attrs: Mapping[str, Any]
    section: Section
    ieee: bool = False  # it may meet or make NaN or infinity, which compilers otherwise assume away
    stays_float: bool = False  # it is a step of a formula that rounding to int8 would wreck


@dataclass(frozen=True, eq=False)
class Graph:
    """A value with an entry in `scales` is an integer tensor; a node is int8 if its value is.

    A Dense may also read integers and give floats: its exact sums, unrounded. Constants stay float here.
    Writers round them with `integers`.
    """

    input: str
    outputs: Mapping[str, str]  # the output's name -> the value that it gives
    nodes: tuple[Node, ...]  # in an order in which they can run
    constants: Mapping[str, Floats]
    shapes: Mapping[str, Shape]
    scales: Mapping[str, Scale] = field(default_factory=dict)

    @property
    def scores(self) -> str:
        """The value that is the output of that name."""
        return self.outputs[SCORES]

    def is_output(self, value: str) -> bool:
        return value in self.outputs.values()

    def ending_at(self, value: str) -> "Graph":
        return replace(self, outputs={SCORES: value})

    def nodes_of(self, op: str) -> list[Node]:
        return [node for node in self.nodes if node.op == op]

    @cached_property
    def producers(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def consumers(self) -> dict[str, list[Node]]:
        consumers = defaultdict(list)
        for node in self.nodes:
            for name in dict.fromkeys(node.inputs):
                consumers[name].append(node)
        return consumers

    def only_consumer(self, name: str) -> Node | None:
        """The node that reads a value, if nothing else needs that value."""
        consumers = self.consumers[name]
        return consumers[0] if len(consumers) == 1 and not self.is_output(name) else None

    def with_constants(self, constants: Mapping[str, Floats]) -> "Graph":
        return replace(self, constants={**self.constants, **constants})

    def integers(self, name: str) -> NDArray[np.signedinteger[Any]]:
        return self.scales[name].quantize(self.constants[name])
