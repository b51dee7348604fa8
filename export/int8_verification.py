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

from ..edge.runtimes import open_runtime
from ..edge.runtimes.native import NativeRuntime
from ..edge.self_test import quantized_alike
from ..edge.tolerance import Tolerance
from ..edge.variants import Kind
from ..graph.builder import Builder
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
_OTHER_STEPS = 1.5  # sums, means and tables, which runtimes compute with few bits to spare
_OUTPUT_STEPS, _LEAST_DISTANCE = 4, 0.25
_TIE_STEPS, _TIE_TRIALS, _FEWEST_STEADY = 0.02, 4, 4


@dataclass(frozen=True)
class ExactAnswers:
    """A row for each sample."""

    inputs: NDArray[np.int8]  # as the library quantized them
    outputs: NDArray[np.int8]  # by the integer reference
    floats: list[Floats]  # the graph's outputs, by the executor from those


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
        floats.append([_flat(values[output]) for output in graph.outputs.values()])
        expected = [
            graph.scales[entry].quantize(_flat(values[graph.makers[entry].inputs[0]])) for entry in entries
        ]
        alike.append(quantized_alike(run.quantized[rows], np.hstack(expected)))
    _require_few_strays(np.concatenate(alike), f"what {name} quantizes")
    return ExactAnswers(run.quantized, run.outputs, [np.vstack(parts) for parts in zip(*floats, strict=True)])


def _batches(graph: Graph, count: int) -> Iterator[slice]:
    size = min(rows_at_once(graph), _MOST_ROWS_AT_ONCE)
    return (slice(start, start + size) for start in range(0, count, size))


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
    skipped = {name: torch.empty(0) for name in graph.makers if name in graph.scales}
    return dict(execute(graph, load_constants(graph), {**skipped, **exits, graph.input: as_input(samples)}))


def _require_few_strays(agreeing: NDArray[np.bool_], who: str) -> None:
    # Zeros and the flat sample may put all of their values on one tie.
    if (wrong := int((~agreeing).sum())) > 2 + np.ceil(_STRAY_SHARE * len(agreeing)):
        raise CheckError(
            f"{who} disagrees with its reference on {wrong} of {len(agreeing)} samples; no bundle was written"
        )


@torch.no_grad()
def layer_by_layer(kind: Kind, graph: Graph, samples: Floats) -> list[Floats]:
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
        found.update(zip(layers, runtime.run(samples[rows]), strict=True))
        values = execute(graph, constants, {graph.input: as_input(samples[rows])}, compare_and_replace)
        outputs = {name: _flat(value) for name, value in values if graph.is_output(name)}
        floats.append([outputs[name] for name in graph.outputs.values()])
    for name, parts in errors.items():
        op, steps = graph.makers[name].op, np.concatenate(parts)
        if op == "Convert":
            _require_few_strays(steps <= _LAYER_STEPS, f"what {kind.name} quantizes for {name}")
        elif not steps.max() <= (_LAYER_STEPS if op in WEIGHTED else _OTHER_STEPS):
            raise CheckError(
                f"{kind.name} disagrees with its reference in the layer {name}, "
                f"by up to {steps.max():.3g} steps; no bundle was written"
            )
    return [np.vstack(parts) for parts in zip(*floats, strict=True)]


def _showing(graph: Graph, names: Sequence[str]) -> Graph:
    """With those int8 values as its outputs, each a row of floats."""
    builder = Builder.extending(graph)
    builder.section = "head"
    first, *others = (
        builder.reshape(builder.add("Convert", name), (1, prod(graph.shapes[name]))) for name in names
    )
    return builder.finish(first, **{f"layer{place}": row for place, row in enumerate(others)})


def _steps_apart(graph: Graph, node: Node, found: Tensor, exact: Tensor) -> Floats:
    """(n,): the most that a value is from the exact result, which is clipped but not rounded."""
    scale = graph.scales[node.name]
    step, (low, high) = float(scale.steps(0)), (limit - scale.zero for limit in scale.limits)
    if node.attrs.get("relu"):
        exact = exact.clamp(0, node.attrs.get("cap"))
    return (found / step - (exact / step).clamp(low, high)).abs().flatten(1).amax(1).numpy()


def tolerance_elsewhere(graph: Graph, temperature: float, logits: bool) -> Tolerance:
    """For recorded answers on another CPU or release of the runtime: a few steps of the int8 logits."""
    last = next(
        (node for node in reversed(graph.nodes) if node.op in WEIGHTED and node.section == "network"), None
    )
    step = float(graph.scales[last.name].steps(0)) if last and last.name in graph.scales else 0.0
    return tolerance_within(max(_OUTPUT_STEPS * step / temperature, _LEAST_DISTANCE), logits)


def steady_vectors(graph: Graph, vectors: Floats, tolerance: Tolerance, logits: bool) -> list[int]:
    """Those that stay within the tolerance however near-ties are rounded, or else the few that move least."""
    scores, random = evaluate(graph, vectors), torch.Generator().manual_seed(0)

    def nudge(node: Node, value: Tensor) -> Tensor:
        step = float(graph.scales[node.name].steps(0)) if node.name in graph.scales else 0
        shifts = torch.rand(len(value), *[1] * (value.ndim - 1), generator=random) * 2 - 1
        return value + shifts * (_TIE_STEPS * step)

    trials = [evaluate(graph, vectors, adjust=nudge) for _ in range(_TIE_TRIALS)]
    steady = np.all([tolerance.agreeing(trial, scores) for trial in trials], axis=0)
    steady[np.argsort(sum(distances(trial, scores, logits) for trial in trials))[:_FEWEST_STEADY]] = True
    return np.flatnonzero(steady).tolist()
