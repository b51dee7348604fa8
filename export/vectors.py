"""Which samples become a bundle's test vectors."""

from collections.abc import Mapping
from math import ceil, prod

import numpy as np
from numpy.typing import NDArray

from ..edge.variants import Precision
from ..graph.executor import evaluate
from ..graph.forest import threshold_rows
from ..graph.run import Run
from ..recordings.samples import Floats
from .reference import Reference
from .synthetic import CoarseStatistics, synthetic_samples
from .vector_search import samples_of_classes

_PLAIN = 3  # the first synthetic samples: zeros, a flat sample and an impulse
_FEWEST, _MOST = 12, 32
_USUAL_BYTES, _MOST_BYTES = 2**18, 2**23
_THRESHOLD_ROWS = 512
_SHAKES, _SHAKE = 4, 1e-6  # some ten times float32's rounding


def make_vectors(run: Run, references: Mapping[Precision, Reference], search: bool = True) -> Floats:
    """(n, *sample). Without the `search` they are made at once, but reach few classes and test little."""
    exact, shape = references["fp32"], run.input.float_shape
    vectors = synthetic_samples(run.samples.calibration)
    if search:
        rounded = references["int8"].unguarded if "int8" in references else None
        classes = _wanted_classes(len(run.classes), 4 * prod(shape))
        statistics = CoarseStatistics.of(run.samples.calibration)
        found = samples_of_classes(classes, exact.unguarded, rounded, statistics, run.scores == "logits")
        vectors = np.concatenate([vectors[:_PLAIN], found])
    for reference in references.values():  # an imported model may divide by zero
        vectors = vectors[np.isfinite(evaluate(reference.graph, vectors)).all(axis=1)]
    if run.input.allow_missing:  # features go straight into the trees, so no rounding can move them
        forest = exact.graph.nodes_of("Forest")[0].attrs["forest"]
        return np.concatenate([vectors, threshold_rows(forest, _THRESHOLD_ROWS).reshape(-1, *shape)])
    return vectors[are_steady(vectors, exact)]


def _wanted_classes(class_count: int, sample_bytes: int) -> NDArray[np.int64]:
    """Each class equally often: twice or more, unless there are very many or the samples are large."""
    count = max(min(_USUAL_BYTES // sample_bytes, _MOST), _FEWEST, min(2 * class_count, _MOST))
    count = min(ceil(count / class_count) * class_count, max(_MOST_BYTES // sample_bytes, _FEWEST))
    return np.arange(count) % class_count


def are_steady(samples: Floats, reference: Reference) -> NDArray[np.bool_]:
    """False for a sample that lies on a threshold, where either answer would be right."""
    steady = np.ones(len(samples), bool)
    if reference.front_end is None:
        return steady
    scores, random = reference.scores(samples), np.random.default_rng(0)
    for _ in range(_SHAKES):
        shakes = random.normal(0, _SHAKE, samples.shape)
        for shaken in (samples * (1 + shakes), samples * (1 - shakes)):
            steady &= reference.tolerance.agreeing(reference.scores(shaken.astype(np.float32)), scores)
    return steady
