"""Run a variant against its reference, and fail if they disagree."""

import math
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
from ..edge.variants import Kind
from ..graph.executor import evaluate, observe
from ..graph.kernel_machines import kernel_machines
from ..graph.model import Graph, UnsupportedError
from ..graph.operators import node_operations
from ..graph.passes.sections import split_front_end
from ..graph.run import Run
from ..recordings.samples import Floats, InputSpec
from ..system.errors import CheckError
from ..system.output_names import SCORES, UNKNOWN
from .int8_verification import exact_answers, layer_by_layer, rules_elsewhere
from .native.target import Target
from .reference import FP32, Reference, distances, leeway, tolerance_within
from .variants import write_variant
from .vectors import self_test_tolerance

_MOST_EXPLAINED = 48  # rows whose leeway is measured
_ON_A_THRESHOLD = 0.01  # the share of samples whose thresholded features may fall the other way
_FP32_UNKNOWN, _ROUNDED_UNKNOWN = Tolerance(1e-3, 1e-3), Tolerance(0.15, 0.5)
_HALF_LIMIT = 2**14  # of the network's values: a quarter of the largest float16
_HALF_DISTANCES = (0.1, 0.3)  # in log probability
_FEWEST_ROWS = 256  # training rows make up for too few validation rows
# The user's rows that int8 is checked on, besides the test vectors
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
    tolerance: Tolerance  # of float code on the test vectors, on any CPU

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
    logits = run.scores == "logits"
    tolerance = self_test_tolerance(test_vectors, exact, logits)
    expected = Expectation(exact, spec, samples, scores, count, logits, tolerance)
    _require_scores(
        expected, validation, scores[validation], kept.validation_scores, "the graph", "the trained model"
    )
    if not exact.is_sensitive:
        scores[validation] = kept.validation_scores
    return expected


def operation_count(graph: Graph) -> int:
    """For one sample: the values that are computed, each with the products that are summed into it."""
    return 1 + sum(node_operations(node, graph.shapes) for node in graph.nodes)


def check_half_range(expected: Expectation) -> None:
    graph = expected.reference.unguarded
    network = {node.name for node in graph.nodes if node.section == "network"}
    values = observe(graph, expected.samples)
    if any(name in network and float(value.abs().max()) > _HALF_LIMIT for name, value in values):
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
    found, scores = outputs[SCORES], expected.scores
    is_half, is_vector = kind.precision == "fp16", np.arange(len(found)) < expected.vector_count
    if is_half:
        tolerance, is_safe = _half_tolerance(found, scores, expected)
    else:
        tolerance = expected.tolerance
        is_safe = tolerance.agreeing(found, scores)
        _require(
            int((~is_safe[is_vector]).sum()),
            found[is_vector],
            scores[is_vector],
            kind.name,
            "the test vectors",
        )
        _require_scores(expected, slice(None), found, scores, kind.name, "its reference")
        _require_strays_from_features(kind, found, expected, host)
    if UNKNOWN in outputs:
        wanted = evaluate(expected.reference.graph, expected.samples, UNKNOWN)
        _require_unknown(
            _ROUNDED_UNKNOWN if is_half else _FP32_UNKNOWN, expected, outputs[UNKNOWN], wanted, kind
        )
    answers = {vectors.scores_file(kind.name, variant): expected.scores}
    return Checked(replace(variant, tolerance=tolerance), outputs, answers, is_safe)


def _require_strays_from_features(kind: Kind, found: Floats, expected: Expectation, host: Target) -> None:
    """A row that misses the tolerance must have the right scores for this format's own features."""
    reference = expected.reference
    strays = ~reference.tolerance.agreeing(found, expected.scores)
    if not strays.any() or kernel_machines(reference.unguarded):
        return
    samples, (front_end, classifier) = expected.samples[strays], split_front_end(reference.unguarded)
    wanted = evaluate(classifier, _features_of(kind, front_end, samples, host, expected.spec.allow_missing))
    wrong = _unexplained_scores(expected, samples, found[strays], wanted)
    _require(wrong, found[strays], wanted, kind.name, "its reference, given its own features,")


def _features_of(kind: Kind, front_end: Graph, samples: Floats, host: Target, allow_missing: bool) -> Floats:
    """What the front end gives when it is written alone in that variant's format."""
    name, shape = "native-fp32" if kind.is_compiled else kind.name, front_end.shapes[front_end.scores]
    columns, spec = ["x"] * math.prod(shape), InputSpec(samples.shape[1:], allow_missing=allow_missing)
    with tempfile.TemporaryDirectory() as folder:
        file, builds = write_variant(name, front_end, Path(folder), [host], columns, spec)
        runtime = open_variant(Path(folder), Variant(file, FP32, [], builds), 1)
        return runtime.run(samples)[SCORES].reshape(len(samples), *shape[1:])


def _half_tolerance(
    found: Floats, scores: Floats, expected: Expectation
) -> tuple[Tolerance, NDArray[np.bool_]]:
    """The tightest tolerance that the test vectors meet with half to spare, and which rows do so too.

    The spare half is for a board, which rounds sums in another order.
    """
    widest = tolerance_within(_HALF_DISTANCES[-1], expected.logits)
    if _wrong(widest, found, scores) <= _allowance(len(found)):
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
    runtime, tolerance = cast(NativeRuntime, open_variant(folder, variant, 1)), expected.tolerance
    # The reference is some hundred times slower than the library.
    rows = slice(expected.vector_count + max(_EXACT_OPERATIONS // operation_count(graph), _FEWEST_EXACT_ROWS))
    exact = exact_answers(kind.name, graph, runtime, host.arithmetic, expected.recorded[rows])
    found, wanted = outputs[SCORES][rows], exact.floats[SCORES]
    if graph.nodes_of("Forest") or kernel_machines(expected.reference.unguarded):  # which stay float
        _require_scores(expected, rows, found, wanted, kind.name, "its reference")
    else:
        wrong = _wrong(expected.reference.tolerance, found, wanted)
        _require(wrong, found, wanted, kind.name, "its reference")
    if UNKNOWN in outputs:
        _require_unknown(_FP32_UNKNOWN, expected, outputs[UNKNOWN][rows], exact.floats[UNKNOWN], kind)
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
    recording, tolerance = rules_elsewhere(kind, graph, samples[: expected.vector_count], expected.logits)
    for file in filter(None, (variant.file, variant.signed_file)):
        found = open_runtime(folder / file, 1).run(samples)
        if (
            not few_stray(recording.usual.agreeing(found[SCORES], wanted[SCORES]))
            or not np.isfinite(outputs[SCORES]).all()
        ):
            raise CheckError(f"{kind.name} disagrees with its own layers; no bundle was written")
        if UNKNOWN in found:
            _require_unknown(_ROUNDED_UNKNOWN, expected, found[UNKNOWN], wanted[UNKNOWN], kind)
    variant = replace(variant, tolerance=tolerance, recording=recording)
    return Checked(variant, outputs, {vectors.scores_file(kind.name, variant): outputs[SCORES]})


def _require_scores(
    expected: Expectation, rows: slice, found: Floats, wanted: Floats, who: str, whom: str
) -> None:
    """Of float code, for those rows of the samples."""
    wrong = _unexplained_scores(expected, expected.samples[rows], found, wanted)
    _require(wrong, found, wanted, who, whom, may_stray=expected.reference.is_sensitive)


def _unexplained_scores(expected: Expectation, samples: Floats, found: Floats, wanted: Floats) -> int:
    misses = ~expected.reference.tolerance.agreeing(found, wanted)
    apart = distances(found[misses], wanted[misses], expected.logits)
    return _unexplained(expected, samples[misses], apart, SCORES)


def _require_unknown(
    tolerance: Tolerance, expected: Expectation, found: Floats, wanted: Floats, kind: Kind
) -> None:
    """For the first samples. The score is a squared distance over its threshold, less one."""
    found, wanted = found + 1, np.where(found == DEAD, found, wanted) + 1
    misses = np.flatnonzero(~tolerance.agreeing(found, wanted))
    apart = distances(found[misses], wanted[misses], logits=False)
    wrong = _unexplained(expected, expected.samples[misses], apart, UNKNOWN)
    _require(wrong, found, wanted, f"the unknown score of {kind.name}", "its reference", may_stray=True)


def _unexplained(expected: Expectation, samples: Floats, apart: Floats, output: str) -> int:
    """How many of these misses float32's rounding cannot explain. Of many, it is estimated from a subset."""
    if not (expected.reference.is_sensitive and len(samples)):
        return len(samples)
    tried = slice(None, None, math.ceil(len(samples) / _MOST_EXPLAINED))
    room = leeway(expected.reference, samples[tried], expected.logits and output == SCORES, output)
    return math.ceil(np.mean(~(apart[tried] <= room)) * len(samples))


def _wrong(tolerance: Tolerance, found: Floats, expected: Floats) -> int:
    return int((~tolerance.agreeing(found, expected)).sum())


def _allowance(count: int) -> int:
    return int(np.ceil(_ON_A_THRESHOLD * count))


def _require(wrong: int, found: Floats, wanted: Floats, who: str, whom: str, may_stray: bool = False) -> None:
    if wrong > (_allowance(len(found)) if may_stray else 0) or not np.isfinite(found).all():
        raise CheckError(
            f"{who} disagrees with {whom} on {wrong} of {len(found)} samples, by up to "
            f"{np.abs(found - wanted).max():.3g}; no bundle was written"
        )
