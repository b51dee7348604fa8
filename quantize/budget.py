"""Quantize to an accuracy budget, by remedies of rising cost, and stop at the first that is enough."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ..graph.executor import evaluate, work_per_sample
from ..graph.model import Graph, Plan
from ..graph.operators import COMPARISONS, WEIGHTED
from ..graph.passes.int8 import apply_plan
from ..graph.passes.sections import split_front_end
from ..recordings.samples import Floats
from ..system.progress import Progress, Update, silent
from .bias_correction import bias_corrected
from .calibration import measure, plan_for
from .diagnosis import LayerError, diagnose
from .equalisation import equalised
from .fine_tuning import Trainer, fine_tuned
from .ranges import Ranges, clipped

_MOST_PRUNED = 16
# In the units of `work_per_sample`. A large model gets fewer samples, and skips what would take minutes.
_PASS_WORK = 2 * 10**9  # of one pass over the calibration samples
_PRUNING_WORK = 10**10  # of all the trials that return a float layer to int8
_FEWEST_SAMPLES, _FEWEST_TO_TUNE = 32, 128


@dataclass(frozen=True)
class Budget:
    max_drop_points: float
    validation: Floats
    drop: Callable[[Floats], float]  # scores for `validation` -> points lost
    divergence: Callable[[Floats, Floats], float]  # (scores, float scores) of any rows -> points lost


@dataclass(frozen=True)
class _Attempt:
    step: str
    plan: Plan
    ranges: Ranges
    drop_points: float
    left_float: tuple[str, ...] = ()


def quantize_to_budget(
    graph: Graph, calibration: Floats, budget: Budget, trainer: Trainer, progress: Progress = silent
) -> Plan:
    """The first plan within the budget or else the best, with notes on how it was reached."""
    # Shuffled, so that the first few rows stand for all.
    samples = calibration[np.random.default_rng(0).permutation(len(calibration))]
    # A front end that counts (histograms, say) is most of a model's work and stays float, so it runs once.
    if any(node.op in COMPARISONS and node.section == "front_end" for node in graph.nodes):
        front_end, graph = split_front_end(graph)
        samples = evaluate(front_end, samples)
        budget = replace(budget, validation=evaluate(front_end, budget.validation))
    samples = samples[: max(_FEWEST_SAMPLES, _affordable_samples(graph))]
    attempts = []
    for attempt in _Ladder(graph, samples, budget, trainer, progress).climb():
        attempts.append(attempt)
        if attempt.drop_points <= budget.max_drop_points:
            break
    best = min(attempts, key=lambda attempt: attempt.drop_points)
    progress(Update("quantize", "measuring each layer's error"))
    errors = diagnose(graph, best.plan, budget.validation, budget.divergence)
    drops = {attempt.step: attempt.drop_points for attempt in attempts}
    return replace(best.plan, notes=plan_notes(budget, drops, best.step, errors, best.left_float))


def plan_notes(
    budget: Budget,
    drop_points: Mapping[str, float],
    chosen: str,
    errors: Sequence[LayerError],
    left_float: Sequence[str] = (),
) -> dict[str, Any]:
    """`Plan.notes`. `drop_points` has the accuracy lost by each step that was tried, in their order."""
    return {
        "max_drop_points": budget.max_drop_points,
        "met": drop_points[chosen] <= budget.max_drop_points,
        "step": chosen,
        "steps": [{"step": step, "drop_points": drop} for step, drop in drop_points.items()],
        "left_float": list(left_float),
        "layers": list(map(asdict, errors)),
    }


def _affordable_samples(graph: Graph) -> int:
    return _PASS_WORK // work_per_sample(graph)


@dataclass(frozen=True)
class _Ladder:
    graph: Graph
    samples: Floats
    budget: Budget
    trainer: Trainer
    progress: Progress

    def climb(self) -> Iterator[_Attempt]:
        tried: list[_Attempt] = []
        for attempt in self.calibrations("calibration", {}):
            tried.append(attempt)
            yield attempt
        if evened := equalised(self.graph, self.samples):
            tried += self.calibrations("equalisation", evened)
            yield min(tried[-3:], key=lambda attempt: attempt.drop_points)
        base = min(tried, key=lambda attempt: attempt.drop_points)
        corrected = self.attempt(
            "bias correction", bias_corrected(self.graph, base.plan, self.samples), base.ranges
        )
        yield corrected
        if _affordable_samples(self.graph) >= _FEWEST_TO_TUNE:
            start = min(base, corrected, key=lambda attempt: attempt.drop_points).plan
            tuned = fine_tuned(
                self.graph, start, self.samples, self.trainer, lambda plan: 1 - max(0, self.drop(plan)) / 100
            )
            yield self.attempt("fine-tuning", tuned, base.ranges)
        # Weights tuned against rounding would be off in a float layer, so this starts from before that.
        yield self.fewest_in_float(base)

    def drop(self, plan: Plan) -> float:
        return self.budget.drop(evaluate(apply_plan(self.graph, plan), self.budget.validation))

    def attempt(self, step: str, plan: Plan, ranges: Ranges, left_float: tuple[str, ...] = ()) -> _Attempt:
        self.progress(Update("quantize", f"trying {step}"))
        return _Attempt(step, plan, ranges, self.drop(plan), left_float)

    def planned(
        self, step: str, constants: Mapping[str, Floats], ranges: Ranges, left_float: tuple[str, ...] = ()
    ) -> _Attempt:
        plan = plan_for(self.graph.with_constants(constants), ranges, left_float)
        return self.attempt(step, replace(plan, constants=constants), ranges, left_float)

    def calibrations(self, step: str, constants: dict[str, Floats]) -> Iterator[_Attempt]:
        graph = self.graph.with_constants(constants)
        whole = measure(graph, self.samples)
        yield self.planned(f"{step}, min-max", constants, whole)
        for rule, ranges in clipped(graph, whole, self.samples).items():
            yield self.planned(f"{step}, {rule}", constants, ranges)

    def fewest_in_float(self, base: _Attempt) -> _Attempt:
        """The shortest run of the worst layers that is enough, less those that it turns out not to need."""
        errors = diagnose(self.graph, base.plan, self.budget.validation, self.budget.divergence)
        errors.sort(key=lambda error: -error.lost_alone_points)
        # One layer with weights stays int8, or the variant would be fp32 under another name.
        mildest = next(error for error in reversed(errors) if error.op in WEIGHTED)
        worst = tuple(error.layer for error in errors if error is not mildest)

        def leaving(layers: tuple[str, ...]) -> _Attempt:
            return self.planned("layers left in float", base.plan.constants, base.ranges, layers)

        too_few, best = 0, leaving(worst)
        if best.drop_points > self.budget.max_drop_points:
            return best
        while len(best.left_float) - too_few > 1:
            count = (too_few + len(best.left_float)) // 2
            if (attempt := leaving(worst[:count])).drop_points <= self.budget.max_drop_points:
                best = attempt
            else:
                too_few = count
        affordable = _PRUNING_WORK // (len(self.budget.validation) * work_per_sample(self.graph))
        for layer in best.left_float[-2::-1][: min(affordable, _MOST_PRUNED)]:
            attempt = leaving(tuple(other for other in best.left_float if other != layer))
            best = attempt if attempt.drop_points <= self.budget.max_drop_points else best
        return best
