"""A run gets its int8 scales."""

import inspect
from dataclasses import replace
from typing import Any

import numpy as np

from ..datasets.hashes import sample_hashes
from ..evaluate.metrics import MAX_DROP_POINTS, check_max_drop
from ..graph.run import Run, check_run_destination
from ..quantize.calibration import can_quantize
from ..system.errors import InputError
from ..system.progress import Progress
from ..system.spelling import option
from .arguments import READING_KEYWORDS, PathArgument, callback_of, path_of
from .data import DataArgument, data_of
from .importing import ModelArgument, import_model, needs_importing
from .int8_planning import plan_within
from .kept_samples import samples_of
from .results.trained_run import TrainedRun


def quantize(
    run: TrainedRun | ModelArgument,
    data: DataArgument | None = None,
    out: PathArgument | None = None,
    *,
    max_drop: float = MAX_DROP_POINTS,
    progress: Progress | None = None,
    **importing: Any,
) -> TrainedRun:
    """Set the int8 scales that every format will carry, losing at most `max_drop` points of accuracy.

    It works on the training and validation rows of `data`, or else on those that the run has kept. The run
    itself is changed and returned, unless `out` names a folder for a changed copy. A torch module or a
    model's file is imported first, with the other keywords of `import_model`.
    """
    check_max_drop(max_drop)
    if needs_importing(run):
        if data is None:
            raise InputError(f"a model brings no samples to calibrate on; give {option('data')}")
        return import_model(run, data, out, max_drop=max_drop, progress=progress, **importing)
    held = TrainedRun.of(run)
    label_names = importing.pop("classes", None) if data is not None else None
    refuse_import_options(importing)
    if out is not None:
        check_run_destination(path_of(out, "out"))
    contents = held.contents if data is None else _with_samples(held.contents, data, label_names)
    if can_quantize(contents.graph) and not len(contents.samples.calibration):
        raise InputError(f"{held.name}: holds no samples to calibrate on; give {option('data')}")
    plan = plan_within(contents, max_drop, callback_of(progress))
    if out is not None:
        return TrainedRun(replace(contents, plan=plan)).save(out)
    if data is not None:
        held.keep(replace(contents, plan=plan))
    elif plan:
        held.keep_plan(plan)
    return held


def refuse_import_options(importing: dict[str, Any]) -> None:
    if keyword := next(iter(importing), None):
        if keyword not in (*inspect.signature(import_model).parameters, *READING_KEYWORDS):
            raise InputError(f"{option(keyword)} is no keyword of this function")
        raise InputError(
            f"{option(keyword)} does not apply to a run, whose input and classes are already fixed"
        )


def _with_samples(run: Run, data: DataArgument, label_names: Any) -> Run:
    label_column = run.origin.data_settings.get("label_column")
    renewed = samples_of(
        run, data_of(data, run.input.reading, label_column, labelled=False, classes=label_names)
    )
    old, new = run.samples, renewed.samples
    # Rows that the model was refitted on would make int8 look free without their out-of-fold scores.
    if old.held_out_scores is not None and np.isin(sample_hashes(new.validation), old.seen).any():
        return replace(run, samples=replace(old, calibration=new.calibration, seen=new.seen))
    return renewed
