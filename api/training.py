"""Data and a recipe -> a run."""

import shutil
from collections.abc import Iterator, Sequence, Sized
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from ..datasets.collection import Dataset, open_dataset
from ..datasets.passed_over import NO_WHOLE_WINDOW
from ..datasets.rows import Row
from ..datasets.splits import Parts
from ..datasets.timed_files import within_files
from ..graph.run import check_run_destination
from ..recordings.readers import Reading
from ..system.errors import InputError
from ..system.folders import locked
from ..system.origin import Origin, RowCounts
from ..system.progress import Progress
from ..system.spelling import option
from ..train.checkpoint import Checkpoint
from ..train.fitting import fingerprint, fit, untrained
from ..train.front_ends.automatic import reading_for
from ..train.loading import load_task, with_settled_input
from ..train.networks.own import OwnModule
from ..train.recipe import Recipe, recipe_text
from .arguments import PathArgument, Where, callback_of, path_of, terms_of, whole_number, without_folders
from .automatic import AutoOptions
from .data import DataArgument, data_of
from .events import with_event_settings
from .kept_samples import split_as_for_training
from .recipes import RecipeArgument, SettingsArgument, recipe_of
from .results.trained_run import TrainedRun
from .trained_graph import graph_of, run_of
from .validation_baselines import out_of_fold_answers, with_baselines


def train(
    recipe: RecipeArgument,
    data: DataArgument,
    out: PathArgument | None = None,
    *,
    seed: int = 0,
    settings: SettingsArgument = None,
    groups: ArrayLike | None = None,
    split: ArrayLike | None = None,
    classes: Sequence[str] | None = None,
    train_where: Where = None,
    test_where: Where = None,
    time_limit: str | float | None = None,
    max_latency: str | float | None = None,
    on: str | None = None,
    ssh_config: PathArgument | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
    **keywords: Any,
) -> TrainedRun:
    """Train a model on a path's data or on `(x, y)`, and write it to the run folder `out` if there is one.

    `recipe` is a name, a TOML file, a dict or a torch module. `settings` and further keywords change it, as
    in `epochs=5`, and `model=` puts a module behind its front end. Arrays may come with each sample's
    `groups` and `split`, and with `classes` that name numbered labels.

    The recipe "auto" searches for at most `time_limit`, such as "10m" or 600, among models that take at most
    `max_latency`, such as "1ms" or 1000, here or `on` a board. It runs on `workers` processes or a `cluster`.

    With `out`, the same call after an interruption goes on from the last checkpoint and gives the same run.
    """
    chosen, seed = recipe_of(recipe, settings, **keywords), whole_number(seed, "seed")
    if not isinstance(out, str) and isinstance(out, Sized):
        raise InputError(f"{option('out')} must be a path; samples and labels go in together, as (x, y)")
    folder = None if out is None else path_of(out, "out")
    if folder:
        check_run_destination(folder)
    budget = AutoOptions(time_limit, max_latency, on, ssh_config, workers, cluster).budget(chosen)
    rows = training_data(chosen, data, groups=groups, split=split, classes=classes)
    parts, origin = chosen_rows(rows, chosen, terms_of(train_where), terms_of(test_where))
    chosen = with_settled_input(chosen, parts)
    task = load_task(chosen, parts)
    origin = _with_windowless(origin, parts, task.windowless)
    # A module in memory has no source file to show that it is still the one in the checkpoint.
    can_resume = not (isinstance(chosen.model, OwnModule) and chosen.model.is_in_memory)
    if not can_resume:  # so one that cannot be exported is refused before it is trained
        graph_of(untrained(chosen, task, seed), task.spec.float_shape, task.validation.x)
    with _checkpoint_folder(folder) if folder else nullcontext() as place:
        checkpoint = Checkpoint(place, fingerprint(chosen, task, seed)) if place and can_resume else None
        if budget:
            from ..train.auto import find_and_fit  # it brings Dask, which no other recipe needs

            chosen, task, trained = find_and_fit(
                chosen, task, seed, budget, checkpoint, callback_of(progress)
            )
        else:
            trained = fit(chosen, task, seed, checkpoint, callback_of(progress))
        contents = run_of(trained, task, origin_of(chosen, seed, origin))
        if parts.training.is_timed:
            contents = with_event_settings(contents, parts, task, trained.held_out)
        if not parts.test.rows:
            contents = with_baselines(contents, parts, out_of_fold_answers(trained, task))
        run = TrainedRun(replace(contents, recipe_toml=recipe_text(chosen)) if budget else contents)
        return run.save(folder) if folder else run


def _with_windowless(origin: Origin, parts: Parts, rows: Sequence[Row]) -> Origin:
    """Counts the recordings whose lost frames left nothing to train on."""
    if not rows:
        return origin
    trained = {row.label for row in set(parts.training.rows) - set(rows)}
    if last := next((row for row in rows if row.label not in trained), None):
        raise InputError(
            f"{last.name}: {NO_WHOLE_WINDOW}, and {last.label!r} has no other recording to train on; "
            "record it again, or give a shorter front_end.length"
        )
    return replace(origin, passed_over={**origin.passed_over, NO_WHOLE_WINDOW: len(rows)})


def training_data(recipe: Recipe, data: DataArgument, **more: Any) -> Path | Dataset:
    return data_of(data, Reading().changed(recipe.reading), recipe.data.label_column, **more)


def chosen_rows(
    data: Path | Dataset, recipe: Recipe, train_where: Sequence[str], test_where: Sequence[str]
) -> tuple[Parts, Origin]:
    """The split, and what a run's origin says of it."""
    reading = Reading().changed(recipe.reading)
    dataset = open_dataset(data, str(recipe.data.label_column or ""), reading=reading)
    if dataset.is_timed:
        dataset = within_files(dataset, reading_for(recipe.front_end, dataset, reading))
    _, parts = split_as_for_training(dataset, recipe.data, train_where, test_where, dataset.reading)
    # Rows of one group are near copies, so they are not so many tests of a model.
    held_out = parts.validation.rows
    sizes = [len(side.events if parts.training.is_timed else side.rows) for side in parts.sides]
    groups = {(row.group, row.label) if row.group else row for row in held_out}
    has_groups = any(row.group for row in held_out) and not parts.training.is_timed
    return parts, Origin(
        train_where=tuple(train_where),
        test_where=tuple(test_where),
        rows=RowCounts(sizes[0], sizes[1], sizes[2], parts.unused_rows),
        validation_groups=len(groups) if has_groups else None,
        passed_over={entry.reason: entry.number for entry in parts.passed_over},
    )


def origin_of(recipe: Recipe, seed: int, rows: Origin) -> Origin:
    origin = replace(rows, recipe=recipe.model_dump(mode="json", exclude_none=True), seed=seed)
    return origin.with_notes({"reading": without_folders(recipe.reading)}) if recipe.reading else origin


@contextmanager
def _checkpoint_folder(out: Path) -> Iterator[Path]:
    """Beside `out`, which appears only when whole. It outlives a failure if it holds a checkpoint."""
    target = out.resolve()
    folder = target.with_name(f".{target.name}.checkpoint")
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder, out):
        try:
            yield folder
        except BaseException:
            if not any(folder.iterdir()):
                folder.rmdir()
            raise
        shutil.rmtree(folder)
