"""Data and a recipe -> a run folder."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from torch import nn

from ..datasets.splits import Parts
from ..evaluate.divergence import Yardstick
from ..export.confidence import with_temperature
from ..graph.run import Run, check_run_destination, save_run
from ..importers.lightgbm_model import with_booster
from ..importers.torch_module import trace
from ..recordings.readers import Reading
from ..system.folders import locked
from ..system.origin import Origin, RowCounts
from ..train.checkpoint import Checkpoint
from ..train.fitting import Recogniser, fingerprint, fit, load_task
from ..train.recipe import Recipe
from ..train.task import Task
from .kept_samples import kept_samples, split_as_for_training


def train_run(
    recipe: Recipe,
    data: Path,
    out: Path,
    *,
    seed: int = 0,
    train_where: Sequence[str] = (),
    test_where: Sequence[str] = (),
) -> Run:
    """After a kill, the same call goes on from the last checkpoint and gives the same run."""
    check_run_destination(out)
    parts, rows = chosen_rows(data, recipe, train_where, test_where)
    task = load_task(recipe, parts)
    with _checkpoint_folder(out) as folder:
        trained = fit(recipe, task, seed, Checkpoint(folder, fingerprint(recipe, task, seed)))
        run = run_of(trained, task, origin_of(recipe, seed, rows))
        save_run(run, out)
    return run


def chosen_rows(
    data: Path, recipe: Recipe, train_where: Sequence[str], test_where: Sequence[str]
) -> tuple[Parts, Origin]:
    """The split, and what a run's origin says of it."""
    reading = Reading().changed(recipe.reading)
    dataset, parts = split_as_for_training(data, recipe.data, train_where, test_where, reading)
    counts = {name: len(part.rows) for name, part in vars(parts).items()}
    # Rows of one group are near copies, so they are not so many tests of a model.
    held_out = parts.validation.rows
    groups = {(row.group, row.label) if row.group else row for row in held_out}
    return parts, Origin(
        train_where=tuple(train_where),
        test_where=tuple(test_where),
        rows=RowCounts(**counts, unused=len(dataset.rows) - sum(counts.values())),
        validation_groups=len(groups) if any(row.group for row in held_out) else None,
        passed_over={entry.reason: entry.number for entry in parts.passed_over},
    )


def origin_of(recipe: Recipe, seed: int, rows: Origin) -> Origin:
    return replace(rows, recipe=recipe.model_dump(mode="json", exclude_none=True), seed=seed)


def run_of(trained: Recogniser, task: Task, origin: Origin) -> Run:
    samples = kept_samples(task.training, task.validation, trained.scores)
    origin, shape = origin.with_notes(trained.notes), task.spec.float_shape
    if not isinstance(trained.classifier, nn.Module):
        graph = with_booster(trace(trained.front_end, None, shape), trained.classifier, samples.validation)
        return Run(graph, task.classes, task.spec, samples, origin)
    run = Run(trace(trained.front_end, trained.classifier, shape), task.classes, task.spec, samples, origin)
    yardstick = Yardstick.of(samples.validation_scores, samples.validation_labels, run.scores)
    return with_temperature(run, yardstick.temperature)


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
