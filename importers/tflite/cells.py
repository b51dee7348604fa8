"""Recurrent cells: recognised in the arithmetic of a loop's body, and written as ONNX's LSTM, GRU or RNN."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...recordings.samples import Floats
from .arrays import flipped, picked, slice_ranges, stacked, unflipped
from .tracing import Traced, Value, apply_for, operands_of


@dataclass(frozen=True)
class Cell:
    """Its gates are in ONNX's order: input, output, forget and cell, or update, reset and hidden."""

    op: str
    weight: Floats  # (gates * hidden, inputs)
    recurrence: Floats  # (gates * hidden, hidden)
    bias: Floats  # (2 * gates * hidden,), of those two products
    attrs: Mapping[str, Any] = field(default_factory=dict)

    def run(self, sequence: Value, states: Sequence[Value]) -> tuple[Value, list[Value]]:
        """(steps, batch, inputs) and each (batch, hidden) -> every step's output, and the last states."""
        forwards = unflipped(sequence, 0)
        outputs, *last = apply_for(
            1 + len(states),
            self.op,
            sequence if forwards is None else forwards,
            *(array[None] for array in (self.weight, self.recurrence, self.bias)),
            None,
            *(stacked([state], 0) for state in states),
            hidden_size=self.recurrence.shape[1],
            direction="forward" if forwards is None else "reverse",
            **self.attrs,
        )
        outputs = picked(outputs, 1, 0)
        return outputs if forwards is None else flipped(outputs, 0), [picked(state, 0, 0) for state in last]


@dataclass(frozen=True)
class Step:
    """One step of a cell, as a loop's body computes it."""

    cell: Cell
    input: Traced
    states: tuple[Value, ...]  # the hidden one first


@dataclass(frozen=True)
class _Affine:
    """bias + the sum of each value times its matrix"""

    terms: dict[Traced, Floats]
    bias: Floats


def _affine(x: Value, width: int) -> _Affine:
    if not isinstance(x, Traced):
        return _Affine({}, np.broadcast_to(x.ravel(), width))
    if operands := operands_of(x, "Add"):
        left, right = (_affine(operand, width) for operand in operands)
        terms = {**left.terms, **{value: left.terms.get(value, 0) + m for value, m in right.terms.items()}}
        return _Affine(terms, left.bias + right.bias)
    if len(ranges := slice_ranges(x)) == 2:
        whole, columns = operands_of(x, "Slice")[0], list(ranges[1])
        found = _affine(whole, whole.shape[1])
        return _Affine({value: m[:, columns] for value, m in found.terms.items()}, found.bias[columns])
    if (operands := operands_of(x, "MatMul")) and not isinstance(operands[1], Traced):
        return _Affine({operands[0]: operands[1]}, np.zeros(width, np.float32))
    return _Affine({x: np.eye(width, dtype=np.float32)}, np.zeros(width, np.float32))


def _either_way(x: Value, op: str) -> Iterator[tuple[Any, Any]]:
    if operands := operands_of(x, op):
        yield from ((operands[0], operands[1]), (operands[1], operands[0]))


def _inside(x: Value, op: str) -> _Affine | None:
    return _affine(operands[0], x.shape[-1]) if (operands := operands_of(x, op)) else None


def _gated(x: Value) -> Iterator[tuple[_Affine, Any]]:
    """The ways in which it is a sigmoid times another value."""
    for gate, other in _either_way(x, "Mul"):
        if inside := _inside(gate, "Sigmoid"):
            yield inside, other


def _step(
    op: str, gates: Sequence[_Affine], states: tuple[Value, ...], last_bias: Any = 0, **attrs: Any
) -> Iterator[Step]:
    """If each gate reads the hidden state and one more value. `last_bias` is the last recurrence's."""
    hidden = states[0]
    inputs = {value for gate in gates for value in gate.terms if value is not hidden}
    if isinstance(hidden, Traced) and len(inputs) == 1 and all(len(gate.terms) == 2 for gate in gates):
        (x,) = inputs
        weight, recurrence = (np.hstack([gate.terms[value] for gate in gates]).T for value in (x, hidden))
        bias = np.concatenate([gate.bias for gate in gates] + [np.zeros(len(weight), np.float32)])
        bias[-hidden.shape[-1] :] = last_bias
        yield Step(Cell(op, weight, recurrence, bias, attrs), x, states)


def _lstm(hidden: Traced, new: Value) -> Iterator[Step]:
    """c = f * c + i * tanh(g), and h = o * tanh(c)"""
    for output, squashed in _gated(new):
        for memory in operands_of(squashed, "Tanh"):
            for kept, added in _either_way(memory, "Add"):
                for forget, old in _gated(kept):
                    for opening, candidate in _gated(added):
                        if inside := _inside(candidate, "Tanh"):
                            yield from _step("LSTM", (opening, output, forget, inside), (hidden, old))


def _gru(hidden: Traced, new: Value) -> Iterator[Step]:
    """h = z * h + (1 - z) * tanh(n), where the reset gate comes before or after the product with h in n"""
    for kept, added in _either_way(new, "Add"):
        for update, _ in _gated(kept):
            for _, candidate in _either_way(added, "Mul"):
                if inside := _inside(candidate, "Tanh"):
                    yield from _gru_of(hidden, update, inside)


def _gru_of(hidden: Traced, update: _Affine, candidate: _Affine) -> Iterator[Step]:
    for product, matrix in candidate.terms.items():
        others = {value: m for value, m in candidate.terms.items() if value is not product}
        for reset, factor in _gated(product):
            inner, is_after = _affine(factor, hidden.shape[-1]), factor is not hidden
            if hidden in inner.terms:
                last = _Affine(
                    {**others, hidden: inner.terms[hidden] if is_after else matrix}, candidate.bias
                )
                gates = (update, reset, last)
                yield from _step("GRU", gates, (hidden,), inner.bias, linear_before_reset=int(is_after))


def _rnn(hidden: Traced, new: Value) -> Iterator[Step]:
    for activation in ("Tanh", "Relu"):
        if inside := _inside(new, activation):
            yield from _step("RNN", (inside,), (hidden,), activations=[activation])


def likely_steps(hidden: Traced, new: Value) -> Iterator[Step]:
    """The cells that may have made the `new` state of `hidden`. It goes by the outline, so check each."""
    for pattern in (_lstm, _gru, _rnn):
        yield from pattern(hidden, new)
