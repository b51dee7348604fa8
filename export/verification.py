"""Run a variant against its reference, and fail if they disagree."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ..edge import vectors
from ..edge.dead_sensor import DEAD
from ..edge.manifest import Variant
from ..edge.model import open_variant
from ..edge.runtimes import Outputs, open_runtime
from ..edge.runtimes.native import NativeRuntime
from ..edge.self_test import few_stray
from ..edge.tolerance import Tolerance
from ..edge.variants import VARIANTS, Kind
from ..graph.executor import evaluate, observe
from ..graph.model import Graph, UnsupportedError
from ..graph.run import Run
from ..recordings.samples import Floats, InputSpec
from ..system.errors import CheckError
from ..system.output_names import SCORES, UNKNOWN
from .int8_verification import exact_answers, layer_by_layer, rules_elsewhere
from .native.target import Target
from .reference import FP32, Reference, tolerance_within
from .variants import write_variant
from .vector_search import operation_count

_FEATURE_TOLERANCE = 1e-3  # of the feature's own range
_ON_A_THRESHOLD = 0.01  # the share of samples whose thresholded features may fall the other way
_FP32_UNKNOWN, _ROUNDED_UNKNOWN = Tolerance(1e-3, 1e-3), Tolerance(0.15, 0.5)
_HALF_MAX = 2**14  # the range ends four times higher
_HALF_DISTANCES = (0.1, 0.3)  # in log probability
_FEWEST_ROWS = 256
# Besides the vectors
_LAYERWISE_ROWS = 16
_EXACT_OPERATIONS, _FEWEST_EXACT_ROWS = 5 * 10**8, 32


@dataclass(frozen=True)
class Expectation:
    """The samples are the test vectors, then the validation rows, then some training rows."""

    reference: Reference  # in fp32
    spec: InputSpec
    samples: Floats  # as in training
    scores: Floats
    vector_count: int
    logits: bool
    temperature: float

    @property
    def recorded(self) -> Floats:
        return self.spec.as_recorded(self.samples)


@dataclass(frozen=True)
class Checked:
    """The arrays have a row for each of the expectation's samples; `answers` at least for the safe ones."""

    variant: Variant  # with the rules of its self-test
    outputs: Outputs
    answers: Mapping[str, NDArray[Any]]  # what a self-test compares with, by its file
    is_safe: NDArray[np.bool_] | bool = True  # so well within the tolerance that another CPU will be too


def expectation(run: Run, exact: Reference, spec: InputSpec, test_vectors: Floats) -> Expectation:
    """Fails unless the graph is the trained model."""
    kept, count = run.samples, len(test_vectors)
    extra_rows = kept.calibration[: max(0, _FEWEST_ROWS - len(kept.validation))]
    samples = np.concatenate([test_vectors, kept.validation, extra_rows])
    scores, validation = exact.scores(samples), slice(count, count + len(kept.validation))
    has_thresholds = exact.front_end is not None
    _require(
        exact.tolerance,
        scores[validation],
        kept.validation_scores,
        "the graph",
        "the trained model",
        has_thresholds,
    )
    if not has_thresholds:
        scores[validation] = kept.validation_scores
    logits, temperature = run.scores == "logits", run.origin.temperature or 1
    return Expectation(exact, spec, samples, scores, count, logits, temperature)


def check_half_range(expected: Expectation) -> None:
    graph = expected.reference.unguarded
    network = {node.name for node in graph.nodes if node.section == "network"}
    values = observe(graph, expected.samples)
    if any(name in network and float(value.abs().max()) > _HALF_MAX for name, value in values):
        raise UnsupportedError("the network's values come too near the end of float16's range")


def verify(
    kind: Kind, variant: Variant, graph: Graph, folder: Path, expected: Expectation, host: Target
) -> Checked:
    """`variant` holds the files that were written of `graph`; `host` is the target of those that run here."""
    found = open_variant(folder, variant, 1).run(expected.recorded)
    # Compiled code may add an unknown score, for a dead sensor.
    outputs = {name: rows for name, rows in found.items() if name in graph.outputs}
    if kind.precision != "int8":
        return _verify_float(kind, variant, outputs, expected, host)
    if kind.is_compiled:
        return _verify_exact(kind, variant, outputs, expected, graph, folder, host)
    return _verify_layers(kind, variant, outputs, expected, graph, folder)


def _verify_float(
    kind: Kind, variant: Variant, outputs: Outputs, expected: Expectation, host: Target
) -> Checked:
    reference, found, scores = expected.reference, outputs[SCORES], expected.scores
    is_half, is_vector = kind.precision == "fp16", np.arange(len(found)) < expected.vector_count
    if reference.front_end:
        scores = evaluate(
            reference.classifier, _checked_features(kind, reference.front_end, expected.samples, host)
        )
    if is_half:
        tolerance, is_safe = _half_tolerance(found, scores, expected)
    else:
        tolerance = reference.tolerance
        is_safe = tolerance.agreeing(found, expected.scores)
        _require(tolerance, found[is_vector], expected.scores[is_vector], kind.name, "the test vectors")
        _require(tolerance, found, scores, kind.name, "its reference")
    if UNKNOWN in outputs:
        wanted = evaluate(reference.graph, expected.samples, UNKNOWN)
        _require_unknown(_ROUNDED_UNKNOWN if is_half else _FP32_UNKNOWN, outputs[UNKNOWN], wanted, kind)
    answers = {vectors.scores_file(kind.name, variant): expected.scores}
    return Checked(replace(variant, tolerance=tolerance), outputs, answers, is_safe)


def _half_tolerance(
    found: Floats, scores: Floats, expected: Expectation
) -> tuple[Tolerance, NDArray[np.bool_]]:
    """The first that leaves the vectors half of its room, since a board rounds sums in another order.

    Then the rows that have that much room.
    """
    if _wrong(tolerance_within(_HALF_DISTANCES[-1], expected.logits), found, scores) <= _allowance(
        len(found)
    ):
        for distance in _HALF_DISTANCES:
            is_safe = tolerance_within(distance / 2, expected.logits).agreeing(found, expected.scores)
            if is_safe[: expected.vector_count].all():
                return tolerance_within(distance, expected.logits), is_safe
    raise UnsupportedError("float16's rounding changes this model's scores too much")


def _verify_exact(
    kind: Kind,
    variant: Variant,
    outputs: Outputs,
    expected: Expectation,
    graph: Graph,
    folder: Path,
    host: Target,
) -> Checked:
    runtime, tolerance = cast(NativeRuntime, open_variant(folder, variant, 1)), expected.reference.tolerance
    # The reference is some hundred times slower than the library.
    rows = slice(expected.vector_count + max(_EXACT_OPERATIONS // operation_count(graph), _FEWEST_EXACT_ROWS))
    exact = exact_answers(kind.name, graph, runtime, host.arithmetic, expected.recorded[rows])
    _require(tolerance, outputs[SCORES][rows], exact.floats[SCORES], kind.name, "its reference")
    if UNKNOWN in outputs:
        _require_unknown(_FP32_UNKNOWN, outputs[UNKNOWN][rows], exact.floats[UNKNOWN], kind)
    has_answers = np.arange(len(expected.samples)) < len(exact.inputs)
    answers: dict[str, NDArray[Any]] = {
        vectors.scores_file(kind.name, variant): exact.floats[SCORES],
        vectors.INT8_INPUTS: exact.inputs,
        vectors.INT8_OUTPUTS: exact.outputs,
    }
    return Checked(replace(variant, tolerance=tolerance, bit_exact=True), outputs, answers, has_answers)


def _verify_layers(
    kind: Kind, variant: Variant, outputs: Outputs, expected: Expectation, graph: Graph, folder: Path
) -> Checked:
    """The layers are seen in a copy of the file that shows them, so the shipped files must answer like it."""
    samples = expected.spec.as_recorded(expected.samples[: expected.vector_count + _LAYERWISE_ROWS])
    wanted = layer_by_layer(kind, graph, samples)
    recording, tolerance = rules_elsewhere(
        kind, graph, samples[: expected.vector_count], expected.temperature, expected.logits
    )
    for file in filter(None, (variant.file, variant.signed_file)):
        found = open_runtime(folder / file, 1).run(samples)
        if (
            not few_stray(recording.usual.agreeing(found[SCORES], wanted[SCORES]))
            or not np.isfinite(outputs[SCORES]).all()
        ):
            raise CheckError(f"{kind.name} disagrees with its own layers; no bundle was written")
        if UNKNOWN in found:
            _require_unknown(_ROUNDED_UNKNOWN, found[UNKNOWN], wanted[UNKNOWN], kind)
    variant = replace(variant, tolerance=tolerance, recording=recording)
    return Checked(variant, outputs, {vectors.scores_file(kind.name, variant): outputs[SCORES]})


def _checked_features(kind: Kind, front_end: Graph, samples: Floats, host: Target) -> Floats:
    """What this variant's format makes of the front end alone."""
    expected = evaluate(front_end, samples)
    alone = VARIANTS["native-fp32"] if kind.is_compiled else kind
    with tempfile.TemporaryDirectory() as folder:
        file, builds = write_variant(alone.name, front_end, Path(folder), [host], ["x"] * expected[0].size)
        runtime = open_variant(Path(folder), Variant(file, FP32, [], builds), 1)
        found = runtime.run(samples)[SCORES].reshape(expected.shape)
    span = np.maximum(np.abs(expected).max(axis=0), 1e-30)
    flat = [(features / span).reshape(len(samples), -1) for features in (found, expected)]
    who = f"the front end of {kind.name}"
    _require(Tolerance(_FEATURE_TOLERANCE), flat[0], flat[1], who, "its reference", thresholds=True)
    return found


def _require_unknown(tolerance: Tolerance, found: Floats, wanted: Floats, kind: Kind) -> None:
    """The score is a squared distance over its threshold, less one. Rounding moves it by a few per cent."""
    distances_squared = (found + 1, np.where(found == DEAD, found, wanted) + 1)
    who = f"the unknown score of {kind.name}"
    _require(tolerance, *distances_squared, who, "its reference", thresholds=True)


def _wrong(tolerance: Tolerance, found: Floats, expected: Floats) -> int:
    return int((~tolerance.agreeing(found, expected)).sum())


def _allowance(count: int) -> int:
    return int(np.ceil(_ON_A_THRESHOLD * count))


def _require(
    tolerance: Tolerance, found: Floats, expected: Floats, who: str, whom: str, thresholds: bool = False
) -> None:
    wrong = _wrong(tolerance, found, expected)
    if wrong > (_allowance(len(found)) if thresholds else 0) or not np.isfinite(found).all():
        raise CheckError(
            f"{who} disagrees with {whom} on {wrong} of {len(found)} samples, by up to "
            f"{np.abs(found - expected).max():.3g}; no bundle was written"
        )
