"""int8 against its references: native code to the bit, and ONNX and TFLite layer by layer.

The scores alone would say little. One tie rounded the other way spreads through a deep network, until two
correct runtimes differ about as much as either differs from fp32.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..edge.manifest import RecordedScores
from ..edge.runtimes import Outputs, open_runtime
from ..edge.runtimes.native import NativeRuntime
from ..edge.self_test import quantized_alike, runtime_identity
from ..edge.tolerance import Tolerance
from ..edge.variants import Kind
from ..graph.builder import Builder
from ..graph.ensemble import logit_terms
from ..graph.executor import as_input, evaluate, execute, load_constants, rows_at_once
from ..graph.model import Graph, Node
from ..graph.operators import OPERATORS, WEIGHTED
from ..recordings.samples import Floats
from ..system.errors import CheckError
from .native.arithmetic import Arithmetic
from .native.integer_reference import int8_inputs, int8_outputs, run_int8
from .reference import distances, tolerance_within
from .variants import write_variant

_MOST_ROWS_AT_ONCE = 32
_STRAY_SHARE = 0.01  # of the samples: a counted feature may fall the other way
# In steps, from the exact result. Rounding takes half a step, and TFLite's rounding twice a quarter more.
_LAYER_STEPS = 0.8
_OTHER_STEPS = 1.5  # sums, means, tables and changes of scale, which runtimes compute with few bits
_USUAL_STEPS, _WIDE_DISTANCE = 3.5, 0.2  # of the int8 logits, and in log probability
_MOSTLY = 0.75
_TIE_STEPS, _TIE_TRIALS, _FEWEST_STEADY = 0.02, 4, 4


@dataclass(frozen=True)
class ExactAnswers:
    """A row for each sample."""

    inputs: NDArray[np.int8]  # as the library quantized them
    outputs: NDArray[np.int8]  # by the integer reference
    floats: Outputs  # the graph's outputs, by the executor from those


def exact_answers(
    name: str, graph: Graph, runtime: NativeRuntime, arithmetic: Arithmetic, samples: Floats
) -> ExactAnswers:
    """Fails unless the library's int8 layers equal the integer reference, and its float code feeds them."""
    entries, exits = int8_inputs(graph), int8_outputs(graph)
    counts = [sum(prod(graph.shapes[value]) for value in values) for values in (entries, exits)]
    run, alike, floats = runtime.run_int8(samples, None, *counts), [], []
    for rows in _batches(graph, len(samples)):
        if not np.array_equal(run.outputs[rows], run_int8(graph, run.quantized[rows], arithmetic)):
            raise CheckError(f"{name} disagrees with the integer reference; no bundle was written")
        values = _float_values(graph, samples[rows], _dequantized(graph, exits, run.outputs[rows]))
        floats.append({output: _flat(values[value]) for output, value in graph.outputs.items()})
        expected = [
            graph.scales[entry].quantize(_flat(values[graph.producers[entry].inputs[0]])) for entry in entries
        ]
        alike.append(quantized_alike(run.quantized[rows], np.hstack(expected)))
    _require_few_strays(np.concatenate(alike), f"what {name} quantizes")
    return ExactAnswers(run.quantized, run.outputs, _stacked(floats))


def _batches(graph: Graph, count: int) -> Iterator[slice]:
    size = min(rows_at_once(graph), _MOST_ROWS_AT_ONCE)
    return (slice(start, start + size) for start in range(0, count, size))


def _stacked(batches: Sequence[Outputs]) -> Outputs:
    return {name: np.vstack([batch[name] for batch in batches]) for name in batches[0]}


def _flat(value: Tensor) -> Floats:
    return value.flatten(1).numpy()


def _dequantized(graph: Graph, names: Sequence[str], integers: NDArray[np.int8]) -> dict[str, Tensor]:
    ends = np.cumsum([prod(graph.shapes[name]) for name in names])
    values = {}
    for name, part in zip(names, np.split(integers, ends[:-1], axis=1), strict=True):
        scale = graph.scales[name]
        real = (part.astype(np.float32) - scale.zero) * scale.steps(0)
        values[name] = torch.from_numpy(real).reshape(-1, *graph.shapes[name])
    return values


@torch.no_grad()
def _float_values(graph: Graph, samples: Floats, exits: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The float nodes alone, run on the int8 values that they read."""
    skipped = {name: torch.empty(0) for name in graph.producers if name in graph.scales}
    return dict(execute(graph, load_constants(graph), {**skipped, **exits, graph.input: as_input(samples)}))


def _require_few_strays(agreeing: NDArray[np.bool_], who: str) -> None:
    # Zeros and the flat sample may put all of their values on one tie.
    if (wrong := int((~agreeing).sum())) > 2 + np.ceil(_STRAY_SHARE * len(agreeing)):
        raise CheckError(
            f"{who} disagrees with its reference on {wrong} of {len(agreeing)} samples; no bundle was written"
        )


@torch.no_grad()
def layer_by_layer(kind: Kind, graph: Graph, samples: Floats) -> Outputs:
    """Fails unless each int8 layer, fed the runtime's own input to it, is within a step of the reference.

    Returns the graph's outputs as the executor makes them of the runtime's int8 values.
    """
    layers = [
        node.name for node in graph.nodes if node.name in graph.scales and OPERATORS[node.op].kind != "move"
    ]
    errors: dict[str, list[Floats]] = {name: [] for name in layers}
    found: dict[str, Floats] = {}

    def compare_and_replace(node: Node, exact: Tensor) -> Tensor:
        if node.name not in errors:
            return exact
        own = torch.from_numpy(found[node.name]).reshape(exact.shape)
        errors[node.name].append(_steps_apart(graph, node, own, exact))
        return own

    constants, floats = load_constants(graph), []
    with tempfile.TemporaryDirectory() as folder:
        file = write_variant(kind.name, _showing(graph, layers), Path(folder), [], [])[0]
        runtime = open_runtime(Path(folder, file), 1)
    for rows in _batches(graph, len(samples)):
        shown = runtime.run(samples[rows])
        found.update({name: shown[f"layer/{name}"] for name in layers})
        values = execute(graph, constants, {graph.input: as_input(samples[rows])}, compare_and_replace)
        outputs = {name: _flat(value) for name, value in values if graph.is_output(name)}
        floats.append({name: outputs[value] for name, value in graph.outputs.items()})
    for name, parts in errors.items():
        op, steps = graph.producers[name].op, np.concatenate(parts)
        if name in int8_inputs(graph):
            _require_few_strays(steps <= _LAYER_STEPS, f"what {kind.name} quantizes for {name}")
        elif not steps.max() <= (_LAYER_STEPS if op in WEIGHTED else _OTHER_STEPS):
            raise CheckError(
                f"{kind.name} disagrees with its reference in the layer {name}, "
                f"by up to {steps.max():.3g} steps; no bundle was written"
            )
    return _stacked(floats)


def _showing(graph: Graph, names: Sequence[str]) -> Graph:
    """With those int8 values as further outputs, each a row of floats."""
    builder = Builder.extending(graph)
    builder.section = "head"
    rows = {
        f"layer/{name}": builder.reshape(builder.add("Convert", name), (1, prod(graph.shapes[name])))
        for name in names
    }
    return builder.finish(graph.scores, **rows)


def _steps_apart(graph: Graph, node: Node, found: Tensor, exact: Tensor) -> Floats:
    """(n,): the most that a value is from the exact result, which is clipped but not rounded."""
    scale = graph.scales[node.name]
    step, (low, high) = float(scale.steps(0)), (limit - scale.zero for limit in scale.limits)
    if node.attrs.get("relu"):
        exact = exact.clamp(0, node.attrs.get("cap"))
    return (found / step - (exact / step).clamp(low, high)).abs().flatten(1).amax(1).numpy()


def rules_elsewhere(
    kind: Kind, graph: Graph, vectors: Floats, logits: bool
) -> tuple[RecordedScores, Tolerance]:
    """What another CPU or release of the runtime is held to, and the tolerance that no vector may exceed.

    It may round any near-tie the other way. Vectors that this moves too far are passed over.
    """
    moved = _moved_by_ties(graph, vectors, logits)
    usual = _USUAL_STEPS * _logit_step(graph)
    wide = max(usual, _WIDE_DISTANCE)
    if np.mean(moved < usual) < _MOSTLY:  # a deep network, or logits that stay float
        usual = wide
    steady = moved < usual
    steady[np.argsort(moved)[:_FEWEST_STEADY]] = True
    recording = RecordedScores(
        runtime_identity(kind), np.flatnonzero(steady).tolist(), tolerance_within(usual, logits)
    )
    return recording, tolerance_within(2 * wide, logits)


def _logit_step(graph: Graph) -> float:
    layers = [node.name for node in graph.nodes if node.op in WEIGHTED and node.section == "network"]
    terms = logit_terms(graph)
    if graph.scales.keys().isdisjoint(terms):
        terms = dict.fromkeys(layers[-1:], 1.0)
    return sum(
        abs(weight) * float(graph.scales[name].steps(0))
        for name, weight in terms.items()
        if name in graph.scales
    )


def _moved_by_ties(graph: Graph, vectors: Floats, logits: bool) -> Floats:
    """(n,): the furthest that each vector's scores go in a few trials."""
    scores, random = evaluate(graph, vectors), torch.Generator().manual_seed(0)

    def nudge(node: Node, value: Tensor) -> Tensor:
        step = float(graph.scales[node.name].steps(0)) if node.name in graph.scales else 0
        shifts = torch.rand(len(value), *[1] * (value.ndim - 1), generator=random) * 2 - 1
        return value + shifts * (_TIE_STEPS * step) if step else value

    trials = (evaluate(graph, vectors, adjust=nudge) for _ in range(_TIE_TRIALS))
    return np.max([distances(trial, scores, logits) for trial in trials], axis=0)
