"""What a worker does: cross-validate candidates on the output of their front end."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ...datasets.balancing import balanced_rows
from ...recordings.samples import Floats, InputSpec
from ...system.errors import CheckError
from ...system.progress import Progress, Update
from ..examples import prepare
from ..fitting import fit_classifier, fit_once
from ..front_ends.points import outputs_points
from ..front_ends.values import PlainValues
from ..recipe import Member, Recipe, WithoutEpochs
from ..recogniser import Recogniser
from ..task import Folds, Task, outputs
from .latency import classifier_us, module_us
from .views import Viewed

_AS_THEY_ARE = PlainValues(kind="values", standardise=False)


@dataclass(frozen=True)
class Fidelity:
    """How much of a full cross-validation a trial runs: fewer rows or one fold make it cheaper."""

    most_rows: int | None = None
    fold: int | None = None  # the only one
    teachers: tuple[Member, ...] = field(default=(), hash=False)

    def name(self, candidate: Member) -> str:
        members = " ".join(member.model_dump_json() for member in (candidate, *self.teachers))
        return f"{self.most_rows} {self.fold} {members}"

    def rows_in(self, viewed: Viewed) -> NDArray[np.intp]:
        return balanced_rows(viewed.labels, self.most_rows or len(viewed.labels))

    def scored_in(self, viewed: Viewed) -> NDArray[np.bool_]:
        """Which of its rows get an answer."""
        folds = viewed.folds[self.rows_in(viewed)]
        return folds >= 0 if self.fold is None else folds == self.fold


@dataclass(frozen=True)
class Outcome:
    logits: Floats  # (rows, classes), each from a model that has not seen its fold; 0 in folds left out
    latency_us: float  # estimated, without the front end
    fit_s: float  # that one fit took, with its features


class _OutOfTimeError(Exception):
    pass


def cross_validate(
    candidates: Sequence[Member], fidelity: Fidelity, seed: int, deadline: float, viewed: Viewed
) -> list[Outcome]:
    """For candidates that differ only in their model. Those that `deadline` cuts short are left out."""

    def check_time(_: Update | None = None) -> None:
        if time.time() > deadline:
            raise _OutOfTimeError

    assert candidates[0].front_end
    places = fidelity.rows_in(viewed)
    rows, folds = viewed.through(candidates[0].front_end), viewed.folds[places]
    rows = rows if len(places) == len(rows.y) else rows[places]
    has_samples = outputs_points(candidates[0].front_end)
    spec = viewed.spec if has_samples else InputSpec(rows.x.shape[1:])
    task = Task(spec, viewed.classes, rows, rows, folds=Folds(folds, "", folds < 0))
    held = [folds == fold for fold in (np.unique(folds) if fidelity.fold is None else [fidelity.fold])]
    recipes = [_recipe(candidate, fidelity.teachers) for candidate in candidates]
    outcomes: list[Outcome] = []
    with suppress(_OutOfTimeError), _numerical_faults():
        check_time()
        if fidelity.teachers or has_samples:
            outcomes.extend(_fitted_whole(recipe, task, held, seed, check_time) for recipe in recipes)
        else:
            outcomes.extend(_on_shared_features(recipes, task, held, seed, check_time))
    return outcomes


@contextmanager
def _numerical_faults() -> Iterator[None]:
    """One candidate that does not suit the data must not end the search."""
    try:
        yield
    except torch.linalg.LinAlgError as error:
        raise CheckError(f"a model could not be fitted to this data ({error})") from None


def _on_shared_features(
    recipes: Sequence[Recipe],
    task: Task,
    held_out: Sequence[NDArray[np.bool_]],
    seed: int,
    progress: Progress,
) -> Iterator[Outcome]:
    """The features are fitted once for all folds, which is sound because they never see a label."""
    started, count, class_count = time.monotonic(), len(task.training.y), len(task.classes)
    prepared = prepare(recipes[0], task, seed)
    examples = prepared.examples
    if isinstance(recipes[0].model, WithoutEpochs):
        examples = examples.with_copies(recipes[0].augment.copies, seed)
    features, features_s = outputs(examples.finish, examples.rows.x[:count]), time.monotonic() - started
    features_us = module_us(prepared.front_end, task.training.x[:1])
    for recipe in recipes:
        started, logits = time.monotonic(), np.zeros((count, class_count), np.float32)
        for held in held_out:
            classifier, _ = fit_classifier(recipe, examples[~held], None, class_count, seed, None, progress)
            logits[held] = Recogniser(nn.Identity(), classifier, class_count, {}).logits(features[held])
        fit_s = features_s + (time.monotonic() - started) / len(held_out)
        yield Outcome(logits, features_us + classifier_us(classifier, features[:1]), fit_s)


def _fitted_whole(
    recipe: Recipe, task: Task, held_out: Sequence[NDArray[np.bool_]], seed: int, progress: Progress
) -> Outcome:
    """A network with its front end or its teachers, which must not see the fold either."""
    started, logits = time.monotonic(), np.zeros((len(task.training.y), len(task.classes)), np.float32)
    for held in held_out:
        trained = fit_once(recipe, replace(task, training=task.training[~held]), seed, None, progress)
        logits[held] = trained.logits(task.training[held].x)
    assert isinstance(trained.classifier, nn.Module)
    latency_us = module_us(nn.Sequential(trained.front_end, trained.classifier), task.training.x[:1])
    return Outcome(logits, latency_us, (time.monotonic() - started) / len(held_out))


def _recipe(candidate: Member, teachers: Sequence[Member]) -> Recipe:
    tables = {name: table for name, table in candidate if name not in ("weight", "front_end")}
    own = candidate.front_end
    front_end = own if own and outputs_points(own) else _AS_THEY_ARE
    return Recipe(name=candidate.model.kind, front_end=front_end, members=list(teachers), **tables)
