"""One operator of a .tflite file, with its inputs already translated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from ...graph.model import UnsupportedError
from .arrays import elementwise
from .flatbuffer import Tensor, names_in
from .tracing import Traced, Value

ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "RELU": lambda x: elementwise("Relu", x),
    "RELU6": lambda x: elementwise("Clip", x, 0.0, 6.0),
    "RELU_0_TO_1": lambda x: elementwise("Clip", x, 0.0, 1.0),
    "RELU_N1_TO_1": lambda x: elementwise("Clip", x, -1.0, 1.0),
    "TANH": lambda x: elementwise("Tanh", x),
}
_FUSED = names_in(schema.ActivationFunctionType)


class Subgraphs(Protocol):
    def __call__(self, index: int, inputs: Sequence[Value], rounding: bool = True) -> list[Value]:
        """The outputs of one of them. Without `rounding`, its quantized values stay real numbers."""


@dataclass(frozen=True)
class Operation:
    name: str
    inputs: list[Any]  # values, and None for an input that is left out
    options: Any
    outputs: list[Tensor]  # as the file declares them; their shapes may be those of another input
    subgraphs: Subgraphs

    @property
    def x(self) -> Value:
        first: Value = self.inputs[0]
        return first

    def optional(self, place: int) -> Any:
        return self.inputs[place] if place < len(self.inputs) else None

    def constant(self, place: int) -> Any:
        if isinstance(self.inputs[place], Traced):
            raise UnsupportedError(f"a computed input {place}")
        return self.inputs[place]

    def integers(self, place: int) -> list[int]:
        return [int(number) for number in np.ravel(self.constant(place))]

    def option(self, name: str, default: Any = 0) -> Any:
        """A file may leave out the options of an operator whose defaults serve."""
        return default if self.options is None else getattr(self.options, name)

    @property
    def activation(self) -> str:
        return _FUSED[self.option("fusedActivationFunction")]

    def activated(self, x: Value) -> Value:
        return x if self.activation == "NONE" else ACTIVATIONS[self.activation](x)


Rule = Callable[[Operation], Any]  # gives a value, or a list with one for each output
