"""Which samples become a bundle's test vectors."""

from collections.abc import Mapping
from math import ceil, prod

import numpy as np
from numpy.typing import NDArray

from ..edge.tolerance import Tolerance
from ..edge.variants import Precision
from ..graph.executor import evaluate
from ..graph.forest import threshold_rows
from ..graph.run import Run
from ..recordings.samples import Floats
from .packed_vectors import frame_order, in_8_bits, is_packed
from .reference import Reference, is_well_conditioned, leeway, tolerance_within
from .synthetic import CoarseStatistics, synthetic_samples
from .vector_search import samples_of_classes

_PLAIN = 3  # the first synthetic samples: zeros, a flat sample and an impulse
_FEWEST, _MOST = 12, 32
_USUAL_BYTES, _MOST_BYTES = 2**18, 2**23
_HUGE_BYTES, _FEWEST_HUGE = 2**24, 2  # windows of raw frames take megabytes each
_THRESHOLD_ROWS = 512
_STEADY = 1e-3  # the leeway that a vector may have, in log probability
_STEADIEST_SHARE = 0.75  # of the vectors, that are kept where most have more


def make_vectors(run: Run, references: Mapping[Precision, Reference], search: bool = True) -> Floats:
    """(n, *sample). Without the `search` they are made at once, but reach few classes and test little."""
    exact, shape = references["fp32"], run.input.float_shape
    vectors = synthetic_samples(run.samples.calibration)
    is_large = is_packed(run.input)
    if search:
        rounded = references["int8"].unguarded if "int8" in references else None
        classes = _wanted_classes(len(run.classes), 4 * prod(shape))
        statistics = CoarseStatistics.of(run.samples.calibration)
        order = frame_order(run.input, len(classes)) if is_large else None
        found = samples_of_classes(
            classes, exact.unguarded, rounded, statistics, run.scores == "logits", order
        )
        vectors = np.concatenate([vectors[:_PLAIN], found])
    elif is_large:
        vectors[_PLAIN:] = vectors[_PLAIN:, frame_order(run.input, len(vectors) - _PLAIN)]
    if is_large:
        vectors = in_8_bits(vectors)
    if not exact.is_sensitive:  # or else each vector's leeway is measured below
        vectors = np.delete(vectors, np.flatnonzero(~is_well_conditioned(exact, vectors[:_PLAIN])), axis=0)
    has_imputer = run.input.allow_missing and any(node.ieee for node in exact.unguarded.nodes)
    if has_imputer:
        vectors = np.concatenate([vectors, _with_gaps(vectors)])
    for reference in references.values():  # an imported model may divide by zero
        vectors = vectors[np.isfinite(evaluate(reference.graph, vectors)).all(axis=1)]
    # On a threshold either answer is right. But among very many, nearly every sample lies on one.
    room = leeway(exact, vectors, run.scores == "logits")
    if (room > _STEADY).any():
        vectors = vectors[
            room <= (_STEADY if np.median(room) <= _STEADY else np.quantile(room, _STEADIEST_SHARE))
        ]
    # Features go straight into the trees, so no rounding can move them.
    if run.input.allow_missing and not has_imputer:
        forests = [node.attrs["forest"] for node in exact.graph.nodes_of("Forest")]
        rows = (threshold_rows(forest, _THRESHOLD_ROWS // len(forests)) for forest in forests)
        return np.concatenate([vectors, *(part.reshape(-1, *shape) for part in rows)])
    return vectors


def _with_gaps(vectors: Floats) -> Floats:
    """Every third value is missing, and each vector starts one further on, so that every column has gaps."""
    is_missing = np.add.outer(np.arange(len(vectors)), np.arange(vectors[0].size)) % 3 == 0
    return np.where(is_missing.reshape(vectors.shape), np.float32(np.nan), vectors)


def self_test_tolerance(vectors: Floats, reference: Reference, logits: bool) -> Tolerance:
    """That of float code, widened by as much as another CPU's last bits may move one of the `vectors`."""
    usual = reference.tolerance
    more = tolerance_within(float(leeway(reference, vectors, logits).max(initial=0)), logits)
    return Tolerance(usual.absolute + more.absolute, usual.relative + more.relative)


def _wanted_classes(class_count: int, sample_bytes: int) -> NDArray[np.int64]:
    """Each class equally often: twice or more, unless there are very many or the samples are large."""
    count = max(min(_USUAL_BYTES // sample_bytes, _MOST), _FEWEST, min(2 * class_count, _MOST))
    count = min(ceil(count / class_count) * class_count, max(_MOST_BYTES // sample_bytes, _FEWEST))
    return np.arange(min(count, max(_HUGE_BYTES // sample_bytes, _FEWEST_HUGE))) % class_count
