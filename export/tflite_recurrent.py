"""A Recurrent node in TFLite, as WHILE loops. TFLite's own LSTM would keep its state between samples.

Runtimes copy all that a loop carries at each iteration. So that time does not grow with the square of the
length, a long sequence is a loop over pieces, each of which is a loop over its steps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..graph.builder import Builder
from ..graph.model import Graph, Node, Shape
from ..graph.recurrent import CELL_LIMIT, from_all_states, next_state
from .tflite_emitter import Emitter, While

_MOST_STEPS_IN_ONE_LOOP = 24
_ACTIVATIONS = {"Relu": "RELU", "Sigmoid": "LOGISTIC", "Tanh": "TANH"}


def with_all_states(graph: Graph) -> Graph:
    """The form of Recurrent node that `all_states` takes."""
    builder = Builder.after(graph)
    renamed = {name: name for name in builder.shapes}
    for node in graph.nodes:
        inputs = [renamed[name] for name in node.inputs]
        if node.op == "Recurrent":
            renamed[node.name] = from_all_states(builder, node, inputs)
        else:
            renamed[node.name] = builder.copy(node, inputs, graph.scales.get(node.name))
    return builder.finish_like(graph, renamed.__getitem__)


def all_states(emit: Emitter, repeat: While, graph: Graph, node: Node, projected: int, initial: int) -> int:
    """Adds the loops, and returns the tensor that holds the state after each step."""
    loops = _Loops(emit, repeat, graph, node)
    steps, *row = graph.shapes[node.inputs[0]]
    if steps <= _MOST_STEPS_IN_ONE_LOOP:
        return loops.scan(projected, initial, (steps,))[0]
    length = isqrt(steps)
    pieces = -(-steps // length)
    # The steps that fill the last piece are computed last, and dropped.
    before = (pieces * length - steps) * node.attrs["reverse"]
    widths = loops.integers([(before, pieces * length - steps - before), (0, 0), (0, 0)])
    padded = loops.floats("PAD", [projected, widths], (pieces * length, *row))
    states, _ = loops.scan(loops.reshaped(padded, (pieces, length, *row)), initial, (pieces, length))
    states = loops.reshaped(states, (pieces * length, *loops.state_shape))
    return loops.sliced(states, (before, 0, 0), graph.shapes[node.name])


@dataclass(frozen=True)
class _Loops:
    emit: Emitter
    repeat: While
    graph: Graph
    node: Node

    @property
    def state_shape(self) -> Shape:
        return self.graph.shapes[self.node.inputs[3]]

    def integers(self, values: ArrayLike) -> int:
        return self.emit.constant(np.array(values, np.int32))

    def floats(self, builtin: str, inputs: list[int], shape: Shape) -> int:
        return self.emit.operator(builtin, inputs, shape, "float32")

    def reshaped(self, x: int, shape: Shape) -> int:
        return self.floats("RESHAPE", [x, self.integers(shape)], shape)

    def sliced(self, x: int, corner: Shape, shape: Shape) -> int:
        return self.floats("SLICE", [x, self.integers(corner), self.integers(shape)], shape)

    def scan(self, projected: int, initial: int, counts: Shape) -> tuple[int, int]:
        """A loop for each of `counts`, the first axes of `projected`. Gives all states, and the last."""
        if not counts:
            state = self.step(projected, initial)
            return state, state
        shape, row = (*counts, *self.state_shape), self.graph.shapes[self.node.inputs[0]][1:]
        first, end, stride = (counts[0] - 1, -1, -1) if self.node.attrs["reverse"] else (0, counts[0], 1)

        def condition(index: int, *_: int) -> list[int]:
            return [self.emit.operator("NOT_EQUAL", [index, self.integers(end)], (), "bool")]

        def body(index: int, rows: int, state: int, states: int) -> list[int]:
            own = self.floats("GATHER", [rows, index], (*counts[1:], *row))
            made, state = self.scan(own, state, counts[1:])
            first_axis = self.integers(np.arange(len(shape)) == 0)
            corner = self.emit.operator("MUL", [index, first_axis], (len(shape),), "int32")
            update = [states, self.reshaped(made, (1, *shape[1:])), corner]
            states = self.floats("DYNAMIC_UPDATE_SLICE", update, shape)
            return [
                self.emit.operator("ADD", [index, self.integers(stride)], (), "int32"),
                rows,
                state,
                states,
            ]

        zeros = self.floats(
            "FILL", [self.integers(shape), self.emit.constant(np.zeros((), np.float32))], shape
        )
        *_, last, states = self.repeat([self.integers(first), projected, initial, zeros], condition, body)
        return states, last

    def step(self, projected: int, state: int) -> int:
        weight, bias = (self.graph.constants[name] for name in self.node.inputs[1:3])
        if scale := self.graph.scales.get(self.node.inputs[1]):  # the state is float, and so is the product
            weight = self.graph.integers(self.node.inputs[1]) * scale.steps(2)
        (batch, width), units = self.state_shape, weight.shape[1]

        def apply(builtin: str, *operands: _Tensor) -> _Tensor:
            return _Tensor(apply, self.floats(builtin, [each.tensor for each in operands], (batch, units)))

        def parts(x: int, count: int) -> list[_Tensor]:
            if count == 1:
                return [_Tensor(apply, x)]
            return [_Tensor(apply, self.sliced(x, (0, i * units), (batch, units))) for i in range(count)]

        def product(x: _Tensor, gates: range) -> list[_Tensor]:
            rows = slice(gates.start * units, gates.stop * units)
            operands = [x.tensor, self.emit.constant(weight[rows]), self.emit.constant(bias[rows])]
            return parts(self.floats("FULLY_CONNECTED", operands, (batch, len(gates) * units)), len(gates))

        def activation(name: str, x: _Tensor) -> _Tensor:
            if name != "Clip":
                return apply(_ACTIVATIONS[name], x)
            low, high = (self.emit.constant(np.array(end, np.float32)) for end in (-CELL_LIMIT, CELL_LIMIT))
            return apply("MINIMUM", apply("MAXIMUM", x, _Tensor(apply, low)), _Tensor(apply, high))

        hidden, *cell = next_state(
            self.node.attrs,
            parts(projected, len(weight) // units),
            parts(state, width // units),
            product,
            activation,
        )
        if not cell:
            return int(hidden.tensor)
        return self.emit.operator(
            "CONCATENATION", [hidden.tensor, cell[0].tensor], (batch, width), "float32", axis=1
        )


@dataclass(frozen=True)
class _Tensor:
    """A tensor of (batch, units), with arithmetic that adds operators."""

    apply: Callable[..., Any]
    tensor: int

    def __add__(self, other: "_Tensor") -> Any:
        return self.apply("ADD", self, other)

    def __sub__(self, other: "_Tensor") -> Any:
        return self.apply("SUB", self, other)

    def __mul__(self, other: "_Tensor") -> Any:
        return self.apply("MUL", self, other)
