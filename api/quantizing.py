"""A run folder gets its int8 scales."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from torch import Tensor, nn

from ..evaluate.divergence import Yardstick
from ..evaluate.metrics import MAX_DROP_POINTS, check_max_drop
from ..graph.model import Plan
from ..graph.run import Run, load_run, save_plan, save_run
from ..quantize.budget import Budget, quantize_to_budget
from ..quantize.calibration import can_quantize
from ..system.errors import InputError
from ..train.trainer import Judge, Schedule, optimise
from .kept_samples import samples_of

_FINE_TUNING = Schedule(epochs=8, batch_size=32, learning_rate=0.05)  # the rate is in int8 steps


def quantize_run(
    folder: Path, data: Path | None = None, max_drop_points: float = MAX_DROP_POINTS
) -> Plan | None:
    """Works on the training and validation rows of `data`, or else on those that the run has kept.

    None if the model has no layer that can be int8.
    """
    check_max_drop(max_drop_points)
    run = load_run(folder)
    if data:
        run = samples_of(run, data)
    if can_quantize(run.graph) and not len(run.samples.calibration):
        raise InputError(f"{folder}: holds no samples to calibrate on; give --data")
    plan = plan_within(run, max_drop_points)
    if data:
        save_run(replace(run, plan=plan), folder)
    elif plan:
        save_plan(plan, folder)
    return plan


def plan_within(run: Run, max_drop_points: float) -> Plan | None:
    """None if the model has no layer that can be int8."""
    if not can_quantize(run.graph):
        return None
    kept, yardstick = run.samples, Yardstick.of_run(run)
    budget = Budget(
        max_drop_points,
        kept.validation,
        lambda scores: yardstick.drop_points(scores, max_drop_points),
        yardstick.divergence_points,
    )
    plan = quantize_to_budget(run.graph, kept.calibration, budget, _train)
    judged_by = "agreement with fp32" if yardstick.labels is None else "labels"
    judged_by += "" if yardstick.counts_labels(max_drop_points) else " and divergence"
    return replace(
        plan, notes={**plan.notes, "judged_by": judged_by, "validation_rows": len(kept.validation)}
    )


def _train(
    module: nn.Module, loss: Callable[[Tensor], Tensor], rows: int, score: Callable[[], float]
) -> None:
    optimise(
        module,
        lambda batch, _: loss(batch),
        rows,
        _FINE_TUNING,
        seed=0,
        judge=Judge(score, name="agreement with fp32"),
        title="int8 fine-tuning",
    )
