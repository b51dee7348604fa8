"""A recipe and the parts of a split -> the arrays that it is fitted to."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.dataset import Dataset
from ..datasets.splits import Parts
from ..recordings.readers import Reading
from ..recordings.readers.column_matching import model_columns
from ..recordings.readers.column_roles import is_label_code
from ..recordings.samples import InputSpec
from ..system.background import BACKGROUND, is_background
from ..system.errors import InputError
from ..system.spelling import option
from .augment.choice import check_augment
from .event_windows import with_event_window, with_gesture_window
from .folds import task_in_folds
from .forest import Trees
from .front_ends.automatic import AutomaticInput, reading_for
from .front_ends.chips import Chip
from .front_ends.guided import Guided
from .front_ends.images import Image
from .front_ends.points import Points
from .front_ends.values import PlainValues
from .recipe import Auto, Recipe
from .survey import SURVEYED_ROWS, Survey
from .task import Labelled, Task


def with_settled_input(recipe: Recipe, parts: Parts) -> Recipe:
    """With the front end that suits the data and the window that suits its events, where they are open."""
    is_timed, has_idle_class = parts.training.is_timed, any(map(is_background, parts.training.classes))
    may_be_gestures = has_idle_class and isinstance(recipe.front_end, Points)
    if not (isinstance(recipe.front_end, AutomaticInput) or is_timed or may_be_gestures):
        return recipe
    reading = reading_for(recipe.front_end, parts.training, Reading().changed(recipe.reading))
    if isinstance(front_end := recipe.front_end, AutomaticInput):
        if is_timed:
            front_end = front_end.model_copy(update={"samples": "long"})
        recipe = recipe.model_copy(
            update={"front_end": front_end.settled(Survey.of_some(parts.pool, reading))}
        )
    if is_timed:
        return with_event_window(recipe, parts.pool, reading)
    return with_gesture_window(recipe, parts.pool, reading) if has_idle_class else recipe


def takes_values_as_they_are(recipe: Recipe) -> bool:
    """If so, trees can take missing values."""
    front_end = recipe.front_end
    return isinstance(front_end, PlainValues) and not front_end.standardise and not recipe.features.active


def load_task(recipe: Recipe, parts: Parts) -> Task:
    """The recipe's front end and the shapes of the training and validation rows settle the input."""
    recipe = with_settled_input(recipe, parts)
    front_end = recipe.front_end
    assert not isinstance(front_end, AutomaticInput)
    rows = (*parts.training.rows, *parts.validation.rows)
    reading = reading_for(recipe.front_end, parts.training, Reading().changed(recipe.reading))

    def input_from(step: int) -> tuple[InputSpec, list[str]]:
        has_chips = isinstance(front_end, Chip | Guided | Image)
        survey = Survey.of(parts.training.subset(rows[::step]), reading, with_values=has_chips)
        spec, assumed = front_end.input_spec(survey)
        if reading.iq_order in ("iq", "qi") and spec.float_shape[-1] != 2:
            raise InputError(
                f"{rows[0].name}: has no I and Q, so {option('iq_order')} does not apply; leave it out"
            )
        allow_missing = isinstance(recipe.model, Trees | Auto) and takes_values_as_they_are(recipe)
        as_read = replace(reading, time_axis=spec.reading.time_axis or reading.time_axis)
        return replace(spec, reading=as_read, allow_missing=allow_missing), assumed

    def task_from(step: int) -> Task:
        spec, assumed = input_from(step)
        check_augment(recipe.augment, front_end, spec)
        classes = _classes_with_windows(parts.training, spec)
        if recipe.data.folds:
            task = task_in_folds(parts.pool.of_classes(classes), spec, recipe.data.folds)
        else:
            sides = [part.of_classes(classes).samples(spec) for part in parts.sides[:2]]
            training, validation = (Labelled(x, samples.label_indices(classes)) for samples, x in sides)
            windowless = parts.pool.without_windows(row for samples, _ in sides for row in samples.rows)
            task = Task(spec, classes, training, validation, windowless=tuple(windowless))
        if parts.training.is_timed:
            _check_windows(task, parts.training.path)
        if not recipe.reading.get("columns"):
            _check_no_class_column(task.training, model_columns(reading), parts.training.path)
        return replace(task, assumed=tuple(assumed))

    # Surveying every file would read each twice. That is worth it only if some do not fit the others.
    step = math.ceil(len(rows) / SURVEYED_ROWS)
    try:
        return task_from(step)
    except InputError:
        if step == 1:
            raise
    return task_from(1)


def _check_no_class_column(training: Labelled, columns: list[str], source: Path) -> None:
    """No one file of a class folder shows that its constant column is the number of its class."""
    if len(columns) < 2 or training.x.shape[-1] != len(columns):
        return
    first: tuple[Any, ...] = (slice(None), *[0] * (training.x.ndim - 2))
    first_rows = training.x[first]
    for place in np.flatnonzero(first_rows[0] == first_rows[0].round()):
        if is_label_code(first_rows[:, place].astype(np.float64), training.y):
            raise InputError(
                f"{source}: column {columns[place]!r} numbers the classes, and a model would learn nothing "
                f"else; list the measurements with {option('columns')}"
            )


def _classes_with_windows(training: Dataset, spec: InputSpec) -> tuple[str, ...]:
    """Timed labels that leave less than a window's time uncovered give no class of background."""
    rate_hz = spec.reading.sample_rate_hz
    if not (training.is_timed and spec.window and rate_hz):
        return training.classes
    margin_s = spec.window.length / 2 / rate_hz  # where no window has its centre
    timelines = (row.timeline for row in training.rows if row.timeline)
    uncovered_s = sum(
        one.between(one.start_s + margin_s, one.end_s - margin_s).uncovered_s for one in timelines
    )
    if uncovered_s * rate_hz >= spec.window.length:
        return training.classes
    if len(classes := tuple(label for label in training.classes if label != BACKGROUND)) < 2:
        raise InputError(
            f"{training.path}: {classes[0]!r} covers all of the time to train on; add some time without it"
        )
    return classes


def _check_windows(task: Task, source: Path) -> None:
    assert task.spec.window
    shorter = f"label more, or give a front_end.length below {task.spec.window.length}"
    if lacking := [label for place, label in enumerate(task.classes) if place not in task.training.y]:
        raise InputError(
            f"{source}: no training window has {lacking[0]!r} at its centre, since that lies only at the "
            f"ends of recordings or under other events; {shorter}"
        )
    if not len(task.validation.y) or (task.folds and task.folds.count < 2):
        raise InputError(f"{source}: too little of its time can be spared for validation; {shorter}")
