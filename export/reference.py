"""What each variant must reproduce, and how closely. docs/bundles.md gives the reasons."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..edge.tolerance import Tolerance
from ..edge.variants import Precision
from ..graph.executor import evaluate
from ..graph.model import Graph, UnsupportedError
from ..graph.operators import OPERATORS
from ..graph.passes.guard import with_guard
from ..graph.passes.int8 import apply_plan
from ..graph.passes.sections import split_front_end
from ..graph.run import Run
from ..recordings.samples import Floats

FP32 = Tolerance(1e-4)
FP32_LOGITS = Tolerance(1e-4, 1e-4)
TREES = Tolerance(1e-5)
_NEGLIGIBLE = 1e-3  # probabilities below this are not told apart by their ratio


@dataclass(frozen=True)
class Reference:
    graph: Graph  # what the writers are given
    unguarded: Graph  # without the nodes that carry NaN to the scores
    tolerance: Tolerance  # of float code
    # Set where a last bit in a feature can flip a decision, so that the halves are checked apart.
    front_end: Graph | None
    classifier: Graph  # from the features, or without a `front_end` from the samples

    def scores(self, samples: Floats) -> Floats:
        return evaluate(self.unguarded, samples)


def references(run: Run) -> dict[Precision, Reference]:
    graphs: dict[Precision, Graph] = {"fp32": run.graph}
    if run.plan and (rounded := apply_plan(run.graph, run.plan)).scales:
        graphs["int8"] = rounded
    tolerance = TREES if run.graph.nodes_of("Forest") else FP32_LOGITS if run.scores == "logits" else FP32
    # Where a constant sample is 0 / 0, most constants give rounding noise over rounding noise instead.
    ones = np.ones((1, *run.input.float_shape), np.float32)
    refuse_constant = bool(np.isnan(evaluate(run.graph, np.concatenate([ones, 0 * ones]))).all())
    is_ours = run.origin.recipe is not None
    return {
        precision: Reference(with_guard(graph, is_ours, refuse_constant), graph, tolerance, *_halves(graph))
        for precision, graph in graphs.items()
    }


def _halves(graph: Graph) -> tuple[Graph | None, Graph]:
    """A reference's `front_end` and `classifier`."""
    early = {node.name for node in graph.nodes if node.section == "front_end"}
    deciding = (node for node in graph.nodes if OPERATORS[node.op].has_thresholds)
    if any(early & {node.name, *node.inputs} for node in deciding):
        # The branches of an imported model may leave its front end at several points.
        with suppress(UnsupportedError):
            return split_front_end(graph)
    return None, graph


def distances(found: Floats, expected: Floats, logits: bool) -> Floats:
    """(n,): the largest change of a logit or, what amounts to the same, of a log probability."""
    return np.abs(
        found - expected if logits else np.log((found + _NEGLIGIBLE) / (expected + _NEGLIGIBLE))
    ).max(axis=1)


def tolerance_within(distance: float, logits: bool) -> Tolerance:
    """The tolerance that admits just the scores within that distance."""
    ratio = float(np.expm1(distance))
    return Tolerance(distance) if logits else Tolerance(ratio * _NEGLIGIBLE, ratio)
