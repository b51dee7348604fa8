"""ONNX's LSTM, GRU and RNN, read and written. Each direction is a Dense and a Recurrent node."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..builder import Operand
from ..model import Graph, Node
from ..recurrent import GATES
from .clipped_lstm import write_clipped_lstm
from .node import OnnxNode, Value

_DEFAULT_ACTIVATIONS = {"GRU": ("Sigmoid", "Tanh"), "LSTM": ("Sigmoid", "Tanh", "Tanh"), "RNN": ("Tanh",)}
_ACTIVATIONS = ("Relu", "Sigmoid", "Tanh")
_DIRECTIONS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}  # is it reversed?
_LENGTHS, _HIDDEN, _CELL, _PEEPHOLES = 4, 5, 6, 7  # places among the inputs


def read_recurrent(node: OnnxNode) -> list[Value]:
    """Every hidden state, the last one, and an LSTM's last cell state."""
    x = _time_first(node, node.x)
    steps, batch, _ = node.builder.shapes[x]
    _refuse_variations(node, steps)
    weights, recurrent_weights = node.constant(1), node.constant(2)
    directions, rows, units = recurrent_weights.shape
    biases = node.constant(3, np.zeros((directions, 2 * rows)))
    names = [name.capitalize() for name in node.attrs.get("activations", ())]
    count = len(_DEFAULT_ACTIVATIONS[node.op])

    def layer(direction: int, reverse: bool, gives: str) -> str:
        # Unlike the rest, it may become int8.
        projected = node.builder.add(
            "Dense", x, weights[direction], biases[direction, :rows], name=f"{node.name}/input"
        )
        return node.add(
            "Recurrent",
            projected,
            recurrent_weights[direction],
            biases[direction, rows:],
            _initial_state(node, direction, (batch, units)),
            cell=node.op,
            activations=tuple(names[direction * count :][:count]) or _DEFAULT_ACTIVATIONS[node.op],
            linear_before_reset=bool(node.attrs.get("linear_before_reset")),
            reverse=reverse,
            gives=gives,
        )

    def joined(parts: list[str], axis: int) -> str:
        return node.add("Concat", *parts, axis=axis) if len(parts) > 1 else parts[0]

    ways = list(enumerate(_DIRECTIONS[node.attrs.get("direction", "forward")]))
    hidden = [layer(direction, reverse, "hidden") for direction, reverse in ways]
    # Side by side, as the next layer wants them. Exporters follow with a transpose that undoes this one.
    every = node.reshape(joined(hidden, 2), (steps, batch, directions, units))
    every = node.add("Transpose", every, perm=(1, 0, 2, 3) if node.attrs.get("layout") else (0, 2, 1, 3))
    ends = [range(1) if reverse else range(steps - 1, steps) for _, reverse in ways]
    last = [[node.builder.sliced(states, 0, end) for states, end in zip(hidden, ends, strict=True)]]
    if node.op == "LSTM":
        last.append([layer(direction, reverse, "cell") for direction, reverse in ways])
    return [every, *(_time_first(node, joined(parts, 0)) for parts in last)]


def _refuse_variations(node: OnnxNode, steps: int) -> None:
    if node.x in node.builder.constants:
        raise node.refuse("a constant sequence")
    if np.any(node.constant(_LENGTHS, steps) != steps):
        raise node.refuse("sequences of several lengths")
    if np.any(node.constant(_PEEPHOLES, 0)):
        raise node.refuse("peepholes")
    if "clip" in node.attrs or node.attrs.get("input_forget"):
        raise node.refuse("clipped or coupled gates")
    for name in node.attrs.get("activations", ()):
        if name.capitalize() not in _ACTIVATIONS:
            raise node.refuse(f"the activation {name}")


def _time_first(node: OnnxNode, x: str) -> str:
    """In layout 1 the batch comes first. This is its own inverse."""
    return node.add("Transpose", x, perm=(1, 0, 2)) if node.attrs.get("layout") else x


def _initial_state(node: OnnxNode, direction: int, shape: tuple[int, int]) -> Operand:
    def part(place: int) -> Any:
        given, axis = node.inputs[place] if place < len(node.inputs) else None, node.attrs.get("layout", 0)
        if isinstance(given, str):
            return node.reshape(node.builder.sliced(given, axis, range(direction, direction + 1)), shape)
        return np.zeros(shape) if given is None else given.take(direction, axis)

    if node.op != "LSTM":
        return part(_HIDDEN)
    parts = [part(_HIDDEN), part(_CELL)]
    if any(isinstance(each, str) for each in parts):
        return node.add("Concat", *parts, axis=1)
    return np.concatenate(parts, 1)


def write_recurrent(
    graph: Graph,
    node: Node,
    operands: list[str],
    emit: Callable[..., str],
    constant: Callable[[Any], str],
) -> str:
    """ONNX's operator includes the projection, so `operands` begin with the Dense's three."""
    x, weight, bias, recurrent_weight, recurrent_bias, initial = operands
    attrs, (_, batch, units) = node.attrs, graph.shapes[node.name]

    def for_one_direction(value: str) -> str:
        return emit("Unsqueeze", [value, constant([0])])

    def state(first: int) -> str:
        return emit("Slice", [initial, constant([first]), constant([first + units]), constant([1])])

    states = [state(first) for first in range(0, graph.shapes[node.inputs[3]][1], units)]
    if attrs.get("clips_cell"):
        return write_clipped_lstm(graph, node, [x, weight, bias, recurrent_bias, *states], emit)
    weights = [weight, recurrent_weight, emit("Concat", [bias, recurrent_bias], axis=0)]
    result = emit(
        attrs["cell"],
        [x, *map(for_one_direction, weights), "", *map(for_one_direction, states)],
        place=2 if attrs["gives"] == "cell" else 0,
        hidden_size=units,
        direction="reverse" if attrs["reverse"] else "forward",
        activations=attrs["activations"],
        **({"linear_before_reset": 1} if attrs["linear_before_reset"] else {}),
    )
    return emit("Reshape", [result, constant([-1, batch, units])])


RECURRENT_RULES = dict.fromkeys(GATES, read_recurrent)
