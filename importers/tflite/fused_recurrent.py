"""The LSTM and the RNN that TFLite has as single operators, which Keras 2's converter writes."""

from collections.abc import Sequence

import numpy as np

from ...graph.model import UnsupportedError
from ...graph.onnx.clipped_lstm import scan_attributes
from ...graph.recurrent import CELL_LIMIT
from .arrays import along, elementwise, flipped, picked, stacked, transposed, unflipped
from .cells import Cell
from .operation import ACTIVATIONS, Operation, Rule
from .tracing import Value, apply, apply_for

# Places among the LSTM's inputs. Its gates are input, forget, cell and output.
_WEIGHTS, _RECURRENCES, _BIASES, _STATES = 1, 5, 12, (18, 19)
_EXTRAS = {"peepholes": (9, 10, 11), "a projection": (16, 17), "layer normalisation": (20, 21, 22, 23)}
_IN_ONNX_ORDER = (0, 3, 1, 2)


def _time_first(op: Operation, x: Value) -> Value:
    """It is its own inverse."""
    return x if op.options.timeMajor else transposed(x, (1, 0, 2))


def _lstm(op: Operation) -> Value:
    extras = [name for name, places in _EXTRAS.items() if any(op.optional(i) is not None for i in places)]
    if extras or op.inputs[_WEIGHTS] is None:
        raise UnsupportedError(" and ".join(extras) or "coupled gates")
    weight, recurrence, bias = (
        np.concatenate([op.constant(first + gate) for gate in _IN_ONNX_ORDER])
        for first in (_WEIGHTS, _RECURRENCES, _BIASES)
    )
    cell = Cell("LSTM", weight, recurrence, np.r_[bias, np.zeros_like(bias)])
    x = _time_first(op, op.x)
    states = [np.zeros((x.shape[1], recurrence.shape[1]), np.float32)] * 2
    is_clipped = 0 < op.options.cellClip < x.shape[0]  # a cell state grows by less than one in a step
    if op.activation != "TANH" or (is_clipped and op.options.cellClip != CELL_LIMIT):
        return _time_first(op, _step_by_step(op, cell, x, *states))
    return _time_first(op, _clipped(cell, x, states) if is_clipped else cell.run(x, states)[0])


def _projected(cell: Cell, x: Value) -> Value:
    return apply("Add", apply("MatMul", x, cell.weight.T), cell.bias[: len(cell.weight)])


def _clipped(cell: Cell, x: Value, states: Sequence[Value]) -> Value:
    forwards = unflipped(x, 0)
    attributes = scan_attributes(cell.recurrence, x.shape[1], reverse=forwards is not None)
    *_, outputs = apply_for(
        3, "Scan", *states, _projected(cell, x if forwards is None else forwards), **attributes
    )
    return outputs if forwards is None else flipped(outputs, 0)


def _step_by_step(op: Operation, cell: Cell, x: Value, hidden: Value, memory: Value) -> Value:
    units, clip, squashed = hidden.shape[1], op.options.cellClip, ACTIVATIONS[op.activation]
    projected = _projected(cell, x)
    recurrence, outputs = cell.recurrence.T, []
    for step in range(x.shape[0]):
        sums = elementwise("Add", picked(projected, 0, step), apply("MatMul", hidden, recurrence))
        *gates, candidate = (along(sums, 1, slice(i * units, (i + 1) * units)) for i in range(4))
        admit, output, keep = (elementwise("Sigmoid", gate) for gate in gates)
        memory = apply("Add", apply("Mul", keep, memory), apply("Mul", admit, squashed(candidate)))
        memory = elementwise("Clip", memory, -clip, clip) if clip > 0 else memory
        outputs.append(hidden := apply("Mul", output, squashed(memory)))
    return stacked(outputs, 0)


def _rnn(op: Operation) -> Value:
    if op.activation not in ("RELU", "TANH"):
        raise UnsupportedError(f"the activation {op.activation}")
    weight, recurrence, bias = map(op.constant, (1, 2, 3))
    attrs = {"activations": [op.activation.title()]}
    cell, x = Cell("RNN", weight, recurrence, np.r_[bias, np.zeros_like(bias)], attrs), _time_first(op, op.x)
    return _time_first(op, cell.run(x, [np.zeros((x.shape[1], len(bias)), np.float32)])[0])


FUSED_RECURRENT: dict[str, Rule] = {
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm,
    "UNIDIRECTIONAL_SEQUENCE_RNN": _rnn,
}
