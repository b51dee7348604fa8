"""What each variant must reproduce, and how closely. docs/bundles.md gives the reasons."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..edge.samples import Floats
from ..edge.tolerance import Tolerance
from ..graph.executor import evaluate
from ..graph.forest import booster_scores, load_booster, parse_forest, with_forest
from ..graph.guard import with_guard
from ..graph.int8 import apply_plan
from ..graph.model import Graph, UnsupportedError
from ..graph.operators import COMPARISONS
from ..graph.run import Run
from ..graph.sections import split_front_end

FP32 = Tolerance(1e-4)
FP32_LOGITS = Tolerance(1e-4, 1e-4)
TREES = Tolerance(1e-5)
_NEGLIGIBLE = 1e-3  # probabilities below this are not told apart by their ratio


@dataclass(frozen=True)
class Reference:
    graph: Graph  # what the writers are given
    # Set where a last bit in a feature can flip a decision, so that the halves are checked apart.
    front_end: Graph | None
    classify: Callable[[Floats], Floats]  # from the features, or without a `front_end` from the samples

    def scores(self, samples: Floats) -> Floats:
        return self.classify(evaluate(self.front_end, samples) if self.front_end else samples)


def references(run: Run) -> dict[str, Reference]:
    """By precision."""
    if run.forest is not None:
        booster = load_booster(run.forest)
        whole = with_forest(run.graph, parse_forest(booster))
        front_end = run.graph if run.graph.nodes else None
        return {"fp32": Reference(whole, front_end, lambda x: booster_scores(booster, x))}
    graphs = {"fp32": run.graph, **({"int8": apply_plan(run.graph, run.plan)} if run.plan else {})}
    # Where a constant sample is 0 / 0, most constants give rounding noise over rounding noise instead.
    ones = np.ones((1, *run.input.float_shape), np.float32)
    refuse_constant = bool(np.isnan(evaluate(run.graph, np.concatenate([ones, 0 * ones]))).all())
    return {
        precision: replace(
            _of_network(graph), graph=with_guard(graph, "recipe" in run.origin, refuse_constant)
        )
        for precision, graph in graphs.items()
    }


def _of_network(graph: Graph) -> Reference:
    if not any(node.op in COMPARISONS and node.section == "front_end" for node in graph.nodes):
        return Reference(graph, None, lambda samples: evaluate(graph, samples))
    try:
        front_end, rest = split_front_end(graph)
    except UnsupportedError:  # an imported model whose branches leave its front end at several points
        return Reference(graph, None, lambda samples: evaluate(graph, samples))
    return Reference(graph, front_end, lambda features: evaluate(rest, features))


def distances(found: Floats, expected: Floats, logits: bool) -> Floats:
    """(n,): the largest change of a logit or, what amounts to the same, of a log probability."""
    return np.abs(
        found - expected if logits else np.log((found + _NEGLIGIBLE) / (expected + _NEGLIGIBLE))
    ).max(axis=1)


def tolerance_within(distance: float, logits: bool) -> Tolerance:
    """The tolerance that admits just the scores within that distance."""
    ratio = float(np.expm1(distance))
    return Tolerance(distance) if logits else Tolerance(ratio * _NEGLIGIBLE, ratio)
