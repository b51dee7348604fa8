"""Run a variant against its reference, and fail if they disagree."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..edge.dead_sensor import DEAD
from ..edge.errors import CheckError
from ..edge.manifest import Variant
from ..edge.model import open_variant
from ..edge.samples import Floats, InputSpec
from ..edge.tolerance import Tolerance
from ..graph.executor import evaluate
from ..graph.model import Graph, Node
from ..graph.operators import WEIGHTED
from ..graph.run import Run
from .native.target import Target
from .reference import FP32, FP32_LOGITS, TREES, Reference, distances, tolerance_within
from .synthetic import synthetic_samples, threshold_rows
from .variants import write_variant

_FEATURE_TOLERANCE = 1e-3  # of the feature's own range
_ON_A_THRESHOLD = 0.01  # the share of samples whose thresholded features may fall the other way
_FP32_UNKNOWN, _ROUNDED_UNKNOWN = Tolerance(1e-3, 1e-3), Tolerance(0.15, 0.5)
_HALF_EPSILON, _HALF_MAX = 2**-11, 2**14  # the range ends four times higher
_NUDGE_STEPS = 0.02
_NOISE_ROWS = 256
_THRESHOLD_ROWS = 512


@dataclass(frozen=True)
class Expectation:
    """The samples are the test vectors, then the validation rows, then some training rows."""

    reference: Reference
    samples: Floats
    scores: Floats
    vector_count: int
    tolerance: Tolerance
    mean_distance: float = np.inf  # int8 and fp16: the most that a variant may differ on average
    logits: bool = False


def expectations(run: Run, references: dict[str, Reference], half: bool = False) -> dict[str, Expectation]:
    kept, exact = run.samples, references["fp32"]
    logits = run.scores == "logits"
    tolerance = TREES if run.forest else FP32_LOGITS if logits else FP32
    if run.input.allow_missing:  # features go straight into the trees
        forest = next(node.attrs["forest"] for node in exact.graph.nodes if node.op == "Forest")
        vectors = threshold_rows(forest, _THRESHOLD_ROWS).reshape(-1, *run.input.float_shape)
    else:
        vectors = synthetic_samples(kept.calibration)
        for reference in () if run.forest else references.values():  # an imported model may divide by zero
            vectors = vectors[np.isfinite(evaluate(reference.graph, vectors)).all(axis=1)]
        vectors = _steady(vectors, exact, tolerance)
    samples = np.concatenate(
        [vectors, kept.validation, kept.calibration[: max(0, _NOISE_ROWS - len(kept.validation))]]
    )
    scores = exact.scores(samples)
    validation = slice(len(vectors), len(vectors) + len(kept.validation))
    _require(
        tolerance,
        scores[validation],
        kept.validation_scores,
        "the graph",
        "the trained model",
        exact.front_end is not None,
    )
    if exact.front_end is None:
        scores[validation] = kept.validation_scores
    found = {"fp32": Expectation(exact, samples, scores, len(vectors), tolerance)}
    if rounded := references.get("int8"):
        found["int8"] = _int8_expectation(rounded, found["fp32"], logits, run.origin.get("temperature", 1))
    if half and (expectation := _half_expectation(found["fp32"], logits)):
        found["fp16"] = expectation
    return found


def _half_expectation(exact: Expectation, logits: bool) -> Expectation | None:
    """The fp32 scores, within what float16's rounding can do to them. None if a value would overflow."""
    graph, random, overflows = exact.reference.graph, torch.Generator().manual_seed(0), []

    def nudge(node: Node, value: Tensor) -> Tensor:
        if node.section != "network":
            return value
        overflows.append(float(value.abs().max()) > _HALF_MAX)
        # A sum is rounded at each of its terms, and by the size that it has on the way.
        terms = int(np.prod(graph.shapes[node.inputs[1]][1:])) if node.op in WEIGHTED else 1
        size = value.abs() + value.flatten(1).square().mean(1).sqrt().reshape(-1, *[1] * (value.ndim - 1))
        return value + torch.randn(value.shape, generator=random) * size * _HALF_EPSILON * (1 + terms) ** 0.5

    noise = distances(evaluate(graph, exact.samples, adjust=nudge), exact.scores, logits)
    if any(overflows):
        return None
    tolerance = tolerance_within(2 * float(noise.max()) + 0.01, logits)
    return replace(exact, tolerance=tolerance, mean_distance=1.5 * float(noise.mean()) + 0.001, logits=logits)


def _int8_expectation(
    reference: Reference, exact: Expectation, logits: bool, temperature: float
) -> Expectation:
    """One value rounded the other way spreads through a deep network, until two correct int8 runtimes
    differ about as much as either differs from fp32. So the limits come from the model's own rounding noise.
    """
    samples, count, graph = exact.samples, exact.vector_count, reference.graph
    scores = reference.scores(samples)
    noise = distances(scores[count:], exact.scores[count:], logits)
    # The test vectors lie beyond the calibrated ranges, so their distance from fp32 says nothing. For
    # them and the touchiest real samples, the reference is run again with its roundings nudged.
    touchy = np.r_[:count, count + np.argsort(noise)[-count:]]
    random = torch.Generator().manual_seed(0)

    def nudge(node: Node, value: Tensor) -> Tensor:
        step = float(graph.scales[node.name].steps(0)) if node.name in graph.scales else 0
        shifts = torch.rand(len(value), *[1] * (value.ndim - 1), generator=random) * 2 - 1
        return value + shifts * (_NUDGE_STEPS * step)

    nudged = np.stack(
        [distances(evaluate(graph, samples[touchy], adjust=nudge), scores[touchy], logits) for _ in range(6)]
    )
    last = next(
        (graph.scales[node.name] for node in reversed(graph.nodes) if node.name in graph.scales), None
    )
    step = float(last.steps(0)) / temperature if last else 1e-3
    worst = 2 * float(max(noise.max(), nudged.max())) + 2 * step
    mean = 1.5 * float(noise.sum() + nudged.mean(axis=0).sum()) / len(samples) + step / 10
    return Expectation(reference, samples, scores, count, tolerance_within(worst, logits), mean, logits)


def verify(
    name: str, variant: Variant, folder: Path, expected: Expectation, host: Sequence[Target], spec: InputSpec
) -> Sequence[Floats]:
    """The variant's outputs for the expectation's samples."""
    found, *extras = open_variant(folder, variant, 1).run(spec.as_recorded(expected.samples))
    unknown = extras[: len(expected.reference.graph.outputs) - 1]
    vectors, scores = slice(expected.vector_count), expected.scores
    _require(expected.tolerance, found[vectors], scores[vectors], name, "the test vectors")
    if expected.reference.front_end:
        scores = expected.reference.classify(
            _checked_features(name, expected.reference.front_end, expected.samples, host)
        )
    _require(expected.tolerance, found, scores, name, "its reference")
    if np.isfinite(expected.mean_distance):
        distance = distances(found, scores, expected.logits).mean()
        if not distance <= expected.mean_distance:
            raise CheckError(
                f"{name} is {distance:.3g} from its reference on average, "
                f"where {expected.mean_distance:.3g} is allowed"
            )
    if unknown:
        # The score is a squared distance over its threshold, less one. Rounding moves it by a few per cent.
        wanted, dead = evaluate(expected.reference.graph, expected.samples, 1), unknown[0] == DEAD
        distances_squared = (unknown[0] + 1, np.where(dead, unknown[0], wanted) + 1)
        tolerance = _ROUNDED_UNKNOWN if np.isfinite(expected.mean_distance) else _FP32_UNKNOWN
        _require(
            tolerance, *distances_squared, f"the unknown score of {name}", "its reference", thresholds=True
        )
    return [found, *unknown]


def _checked_features(name: str, front_end: Graph, samples: Floats, host: Sequence[Target]) -> Floats:
    """What this variant's format makes of the front end alone."""
    expected = evaluate(front_end, samples)
    with tempfile.TemporaryDirectory() as folder:
        alone = f"{name.partition('-')[0].replace('treelite', 'native')}-fp32"
        file, builds = write_variant(alone, front_end, Path(folder), host, ["feature"] * expected[0].size)
        found = (
            open_variant(Path(folder), Variant(file, FP32, [], builds), 1)
            .run(samples)[0]
            .reshape(expected.shape)
        )
    span = np.maximum(np.abs(expected).max(axis=0), 1e-30)
    flat = [(features / span).reshape(len(samples), -1) for features in (found, expected)]
    _require(
        Tolerance(_FEATURE_TOLERANCE),
        flat[0],
        flat[1],
        f"the front end of {name}",
        "its reference",
        thresholds=True,
    )
    return found


def _require(
    tolerance: Tolerance, found: Floats, expected: Floats, who: str, whom: str, thresholds: bool = False
) -> None:
    wrong = int((~tolerance.agreeing(found, expected)).sum())
    if wrong > (np.ceil(_ON_A_THRESHOLD * len(found)) if thresholds else 0) or not np.isfinite(found).all():
        raise CheckError(
            f"{who} disagrees with {whom} on {wrong} of {len(found)} samples, by up to "
            f"{np.abs(found - expected).max():.3g}; no bundle was written"
        )


def _steady(samples: Floats, reference: Reference, tolerance: Tolerance) -> Floats:
    """Without the samples that lie on a threshold, where either answer would be right."""
    if reference.front_end is None:
        return samples
    features, random = evaluate(reference.front_end, samples), np.random.default_rng(0)
    scores, steady = reference.classify(features), np.ones(len(samples), bool)
    for _ in range(8):
        shaken = evaluate(
            reference.front_end, samples * random.normal(1, 1e-6, samples.shape).astype(np.float32)
        )
        steady &= tolerance.agreeing(reference.classify(shaken), scores)
    return samples[steady]
