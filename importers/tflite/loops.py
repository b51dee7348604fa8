"""TFLite's WHILE. A recurrent layer stays a loop, and any other loop is written out step by step."""

from collections.abc import Iterator
from math import prod

import numpy as np

from ...graph.foreign import plain_session
from ...graph.model import UnsupportedError
from .arrays import along, joined, picked, reshaped, stacked
from .cells import Step, likely_steps
from .operation import Operation, Rule
from .tracing import Traced, Value, apply, calls_behind, placeholder, to_model

_STEPS_WITHOUT_AN_AXIS = 64


def _while(op: Operation) -> list[Value]:
    return next(_as_recurrent_layer(op), None) or _unrolled(op, op.inputs)


def _unrolled(op: Operation, values: list[Value], rounding: bool = True) -> list[Value]:
    for _ in range(max([_STEPS_WITHOUT_AN_AXIS, *(size for x in values for size in x.shape)]) + 1):
        (goes_on,) = op.subgraphs(op.options.condSubgraphIndex, values)
        if isinstance(goes_on, Traced):
            raise UnsupportedError("a number of steps that depends on the sample")
        if not goes_on:
            return values
        values = op.subgraphs(op.options.bodySubgraphIndex, values, rounding)
    raise UnsupportedError("more steps than any of its values is long")


def _as_recurrent_layer(op: Operation) -> Iterator[list[Value]]:
    """The loop's results by a cell that gives the same as the loop does on random values."""
    # Weights may come in as constants that the body hands on, and must stay constants.
    once = op.subgraphs(op.options.bodySubgraphIndex, op.inputs, rounding=False)
    before = [
        placeholder(x.shape, x.dtype)
        if isinstance(x, Traced) or (x.dtype == np.float32 and new is not x)
        else x
        for x, new in zip(op.inputs, once, strict=True)
    ]
    after = op.subgraphs(op.options.bodySubgraphIndex, before, rounding=False)
    states = [(x, new) for x, new in zip(before, after, strict=True) if isinstance(x, Traced) and x.ndim == 2]
    for step in (step for hidden, new in states for step in likely_steps(hidden, new)):
        random = np.random.default_rng(0)
        trial = [
            random.uniform(-0.5, 0.5, x.shape).astype(x.dtype) if isinstance(x, Traced) else x for x in before
        ]
        expected = _unrolled(op, trial, rounding=False)
        found = _by_cell(step, before, after, before, expected)
        if found and _agree(before, trial, found, expected):
            yield _by_cell(step, before, after, op.inputs, expected)


def _by_cell(
    step: Step, before: list[Value], after: list[Value], given: list[Value], examples: list[Value]
) -> list[Value]:
    """What the loop makes of `given`, if its body is that step. `examples` are results for other values."""
    places = {x: place for place, x in enumerate(before) if isinstance(x, Traced)}
    read = calls_behind([step.input])
    sequences = [given[place] for x, place in places.items() if x.call in read]
    states = [places[state] for state in step.states if isinstance(state, Traced) and state in places]
    if [x.shape[1:] for x in sequences] != [step.input.shape] or len(states) < len(step.states):
        return []
    outputs, last = step.cell.run(sequences[0], [given[place] for place in states])
    results = []
    for place, example in enumerate(examples):
        if place in states:
            results.append(last[states.index(place)])
        elif after[place] is before[place]:
            results.append(given[place])
        elif example.dtype != np.float32:  # a counter
            results.append(example)
        elif example.shape == outputs.shape:
            results.append(outputs)
        elif prod(example.shape) == prod(last[0].shape):
            results.append(reshaped(last[0], example.shape))
        else:
            return []
    return results


def _agree(inputs: list[Value], trial: list[Value], found: list[Value], expected: list[Value]) -> bool:
    sources = {f"x{place}": x for place, x in enumerate(inputs) if isinstance(x, Traced)}
    feed = {f"x{place}": x for place, x in enumerate(trial) if f"x{place}" in sources}
    model = to_model(sources, {f"y{place}": x for place, x in enumerate(found)})
    pairs = zip(plain_session(model).run(None, feed), map(np.asarray, expected), strict=True)
    # A long sequence can blow rounding errors up, but another cell or order would be far further off.
    return all(a.shape == b.shape and np.allclose(a, b, rtol=1e-3, atol=1e-3) for a, b in pairs)


def _set_item(op: Operation) -> Value:
    items, (index,), item = op.x, op.integers(1), stacked([op.inputs[2]], 0)
    if items.ndim != item.ndim:
        items = apply("Expand", 0.0, (items.shape[0], *item.shape[1:]))
    return joined([along(items, 0, slice(index)), item, along(items, 0, slice(index + 1, None))], 0)


# With a free batch size, a loop collects its results in one of TensorFlow's lists. Here that is a tensor of
# the items, or of one number for each until the first is set.
LOOPS: dict[str, Rule] = {
    **dict.fromkeys(("FlexTensorListFromTensor", "FlexTensorListStack"), lambda op: op.x),
    "FlexTensorListGetItem": lambda op: picked(op.x, 0, op.integers(1)[0]),
    "FlexTensorListLength": lambda op: np.array(op.x.shape[0], np.int32),
    "FlexTensorListReserve": lambda op: apply("Expand", 0.0, op.integers(1)),
    "FlexTensorListSetItem": _set_item,
    "WHILE": _while,
}
