"""The Recurrent operator, which carries the state of an LSTM, a GRU or a plain RNN along a sequence.

    Recurrent(projected, weight, bias, initial)
    projected  (steps, batch, gates * units), from a Dense that nothing else reads
    weight     (gates * units, units), and its bias
    initial    (batch, states * units): the hidden state, and beside it an LSTM's cell state

`cell`, `activations`, `linear_before_reset` and the order of the gates are ONNX's. With `reverse`, the last
step comes first, and each result stays at its step's place. With `clips_cell`, an LSTM keeps its cell state
within `CELL_LIMIT`. `gives` is one of:

    hidden     (steps, batch, units)
    cell       (1, batch, units): an LSTM's last cell state
    states     (steps, batch, states * units), which ONNX has no form for; see `from_all_states`
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .builder import Builder
from .model import Graph, Node

GATES = {"GRU": 3, "LSTM": 4, "RNN": 1}
CELL_LIMIT = 10.0  # which TensorFlow's converter gives to every LSTM that it fuses


def next_state(
    attrs: Mapping[str, Any],
    projected: Sequence[Any],
    state: Sequence[Any],
    product: Callable[[Any, range], Sequence[Any]],
    activation: Callable[[str, Any], Any],
) -> list[Any]:
    """One step, in whatever can be added, subtracted and multiplied: tensors, or their expressions.

    `projected` has a value for each gate. `product(x, gates)` gives `weight @ x + bias` for those gates.
    """
    hidden, names = state[0], attrs["activations"]

    def gates(source: Any, chosen: range) -> list[Any]:
        return [projected[gate] + term for gate, term in zip(chosen, product(source, chosen), strict=True)]

    if attrs["cell"] == "RNN":
        return [activation(names[0], *gates(hidden, range(1)))]
    if attrs["cell"] == "LSTM":
        *sums, candidate = gates(hidden, range(4))
        admit, output, keep = (activation(names[0], total) for total in sums)
        cell = keep * state[1] + admit * activation(names[1], candidate)
        cell = activation("Clip", cell) if attrs.get("clips_cell") else cell
        return [output * activation(names[2], cell), cell]
    if attrs["linear_before_reset"]:
        *terms, last = product(hidden, range(3))
        keep, reset = (activation(names[0], projected[gate] + term) for gate, term in enumerate(terms))
        candidate = projected[2] + reset * last
    else:
        keep, reset = (activation(names[0], total) for total in gates(hidden, range(2)))
        (candidate,) = gates(reset * hidden, range(2, 3))
    candidate = activation(names[1], candidate)
    return [candidate + keep * (hidden - candidate)]


def is_projection(graph: Graph, node: Node) -> bool:
    """Whether this is the Dense that a Recurrent node reads."""
    consumer = graph.only_consumer(node.name)
    return consumer is not None and consumer.op == "Recurrent" and consumer.inputs[0] == node.name


def from_all_states(builder: Builder, node: Node, inputs: Sequence[str]) -> str:
    """The node's result as a slice of every step's whole state, which is what a loop writes."""
    states = builder.copy(node, inputs, None, gives="states")
    if node.attrs["cell"] != "LSTM":
        return states
    steps, batch, width = builder.shapes[states]
    rows, columns = range(steps), range(width // 2)
    if node.attrs["gives"] == "cell":
        rows, columns = rows[:1] if node.attrs["reverse"] else rows[-1:], range(width // 2, width)
    return builder.add("Slice", states, name=f"{node.name}/slice", ranges=(rows, range(batch), columns))
