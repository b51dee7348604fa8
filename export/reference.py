"""What each variant must reproduce, and how closely. docs/bundles.md gives the reasons."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..edge.tolerance import Tolerance
from ..edge.variants import Precision
from ..graph.ensemble import logit_terms
from ..graph.executor import evaluate
from ..graph.model import Graph
from ..graph.passes.guard import with_guard
from ..graph.passes.int8 import apply_plan
from ..graph.run import Run
from ..recordings.samples import Floats
from ..system.output_names import SCORES, UNKNOWN
from .leeway import is_sensitive, jittered

FP32 = Tolerance(1e-4)
FP32_LOGITS = Tolerance(1e-4, 1e-4)
TREES = Tolerance(1e-5)  # boosted ones, on their own
_LEEWAY_MARGIN = 3  # over the furthest that a trial went
_NEGLIGIBLE = 1e-3  # probabilities below this are not told apart by their ratio


@dataclass(frozen=True)
class Reference:
    graph: Graph  # what the writers are given
    unguarded: Graph  # without the nodes that carry NaN to the scores
    tolerance: Tolerance  # of float code
    is_sensitive: bool  # the last bits of float32 may move its scores by more than that; see leeway.py

    def scores(self, samples: Floats) -> Floats:
        return evaluate(self.unguarded, samples)


def references(run: Run) -> dict[Precision, Reference]:
    graphs: dict[Precision, Graph] = {"fp32": run.graph}
    if run.plan and (rounded := apply_plan(run.graph, run.plan)).scales:
        graphs["int8"] = rounded
    tolerance = TREES if _is_booster(run.graph) else FP32_LOGITS if run.scores == "logits" else FP32
    # Where a constant sample is 0 / 0, most constants give rounding noise over rounding noise instead.
    ones = np.ones((1, *run.input.float_shape), np.float32)
    refuse_constant = bool(np.isnan(evaluate(run.graph, np.concatenate([ones, 0 * ones]))).all())
    is_ours = run.origin.recipe is not None
    return {
        precision: Reference(
            with_guard(graph, is_ours, refuse_constant), graph, tolerance, is_sensitive(run.graph)
        )
        for precision, graph in graphs.items()
    }


def _is_booster(graph: Graph) -> bool:
    forests = [node.attrs["forest"] for node in graph.nodes_of("Forest")]
    return len(logit_terms(graph)) <= 1 and any(forest.leaf_vectors is None for forest in forests)


def leeway(reference: Reference, samples: Floats, logits: bool, output: str = SCORES) -> Floats:
    """(n,): the `distances` by which correct float code may miss that output of the fp32 `reference`."""
    if not (reference.is_sensitive and len(samples)):
        return np.zeros(len(samples), np.float32)
    graph, offset = reference.unguarded, float(output == UNKNOWN)  # which is a squared distance, less one
    exact = evaluate(graph, samples, output) + offset
    moved = [distances(trial + offset, exact, logits) for trial in jittered(graph, samples, output)]
    return np.asarray(_LEEWAY_MARGIN * np.max(moved, axis=0), np.float32)


def is_well_conditioned(reference: Reference, samples: Floats) -> NDArray[np.bool_]:
    """(n,). False for a flat sample whose rounding noise a normalization magnifies beyond the tolerance."""
    exact = reference.scores(samples)
    moved = (exact + _LEEWAY_MARGIN * (trial - exact) for trial in jittered(reference.unguarded, samples))
    return np.asarray(np.all([reference.tolerance.agreeing(scores, exact) for scores in moved], axis=0))


def distances(found: Floats, expected: Floats, logits: bool) -> Floats:
    """(n,): the largest change of a logit or, what amounts to the same, of a log probability."""
    return np.abs(
        found - expected if logits else np.log((found + _NEGLIGIBLE) / (expected + _NEGLIGIBLE))
    ).max(axis=1)


def tolerance_within(distance: float, logits: bool) -> Tolerance:
    """The tolerance that admits just the scores within that distance."""
    ratio = float(np.expm1(distance))
    return Tolerance(distance) if logits else Tolerance(ratio * _NEGLIGIBLE, ratio)
