"""A run's int8 scales, within an accuracy budget."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from torch import Tensor, nn

from ..graph.model import Plan
from ..graph.run import Run
from ..quantize.budget import Budget, quantize_to_budget
from ..quantize.calibration import can_quantize
from ..quantize.kept_scales import kept_plan, measured
from ..system.progress import Progress, Update, silent
from ..train.trainer import Schedule, Validation, optimise
from .held_out import as_if_unseen, unseen_baseline

_FINE_TUNING = Schedule(epochs=8, batch_size=32, learning_rate=0.05)  # the rate is in int8 steps


def plan_within(run: Run, max_drop_points: float, progress: Progress = silent) -> Plan | None:
    """None if the model has no layer that can be int8. One that came quantized keeps its scales."""
    if not can_quantize(run.graph):
        return None
    progress(Update("quantize", "calibrating"))
    max_drop_points = float(max_drop_points)  # the notes are JSON, which takes no NumPy number
    kept, fp32 = run.samples, unseen_baseline(run)
    budget = Budget(
        max_drop_points,
        kept.validation,
        lambda scores: fp32.drop_points(as_if_unseen(run, scores), max_drop_points),
        fp32.divergence_points,
    )
    calibration = kept.calibration if kept.varied is None else np.concatenate([kept.calibration, kept.varied])
    if plan := kept_plan(run.graph):
        plan = measured(run.graph, plan, budget)
    else:
        plan = quantize_to_budget(
            run.graph, calibration, budget, partial(_train, progress=progress), progress
        )
    judged_by = "agreement with fp32" if fp32.labels is None else "accuracy"
    judged_by += "" if fp32.counts_labels(max_drop_points) else " and the divergence of the scores"
    return replace(
        plan, notes={**plan.notes, "judged_by": judged_by, "validation_rows": len(kept.validation)}
    )


def _train(
    module: nn.Module,
    loss: Callable[[Tensor], Tensor],
    rows: int,
    score: Callable[[], float],
    progress: Progress = silent,
) -> None:
    optimise(
        module,
        lambda batch, _: loss(batch),
        rows,
        _FINE_TUNING,
        seed=0,
        validation=Validation(score, name="agreement with fp32"),
        title="int8 fine-tuning",
        progress=progress,
    )
