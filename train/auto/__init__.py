"""`auto`: the model or ensemble that does best in grouped cross-validation, within limits of time."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from ...system.errors import CheckError, InputError
from ...system.progress import Progress, Update
from ...system.spelling import option
from ..checkpoint import Checkpoint
from ..fitting import check_seed, fingerprint, fit
from ..front_ends.automatic import AutomaticInput
from ..recipe import Auto, Ensemble, Recipe
from ..recogniser import HeldOut, Recogniser
from ..task import Task
from ..workers import LOCAL, Cluster, open_workers
from .choice import LatencyPenalty, Selection, select_ensemble
from .leaderboard import leaderboard_notes
from .ledger import Ledger
from .scoring import Scorer
from .stages import finalists, trees_alone
from .tuner import Tuner
from .views import viewed

_SEARCH_SHARE = 0.8  # of the time limit; the rest is for fitting the winner on all rows, and exporting it
_MOST_TIMINGS = 5
_ROWS_IN_A_STRETCH = 10  # that the windows of one label and fold are worth, however many they are
# About a twentieth of what an SVM takes in scikit-learn, on a sample's values or a summary of them
_FAIR_US, _FAIR_US_A_VALUE, _MOST_FAIR_US = 12.0, 0.05, 60.0


@dataclass(frozen=True)
class Budget:
    time_s: float = 600.0
    latency_us: float = inf
    cluster: Cluster = LOCAL
    # With a limit on latency: a model's microseconds, and how they were measured
    measure: Callable[[Recogniser, Task], tuple[float, str]] | None = None


def find_and_fit(
    recipe: Recipe, task: Task, seed: int, budget: Budget, checkpoint: Checkpoint | None, progress: Progress
) -> tuple[Recipe, Task, Recogniser]:
    """The winner's recipe, the task as that recipe takes it, and the winner fitted on all rows."""
    assert isinstance(recipe.model, Auto) and not isinstance(recipe.front_end, AutomaticInput)
    check_seed(seed)
    ledger = Ledger(checkpoint and checkpoint.within("trial"))
    started = time.time() - ledger.spent_s()
    has_gaps = task.spec.allow_missing and not np.isfinite(task.training.x).all()
    if has_gaps and "trees" not in recipe.model.families:
        raise InputError("the data has missing values, which only trees take; add them to model.families")
    task = replace(task, spec=replace(task.spec, allow_missing=has_gaps))
    progress(Update("auto", "running the front ends"))
    views, rows, data = viewed(recipe.front_end, task, seed)
    penalty = LatencyPenalty(
        min(_MOST_FAIR_US, _FAIR_US + _FAIR_US_A_VALUE * task.training.x[0].size), budget.latency_us
    )
    scorer = Scorer(data.labels, min(len(rows), _independent_rows(task)))
    begun, seconds = started, _SEARCH_SHARE * budget.time_s
    too_slow: dict[str, float] = {}  # recipes, and their microseconds
    with open_workers(budget.cluster, here_if_alone=True) as workers:
        tuner = Tuner(views, data, scorer, workers, ledger, seed, started, penalty, progress)
        while len(too_slow) < _MOST_TIMINGS:
            entries = (
                trees_alone(tuner, begun, seconds)
                if has_gaps
                else finalists(tuner, recipe.model.families, begun, seconds)
            )
            left_s = max(started + budget.time_s - time.time(), (1 - _SEARCH_SHARE) * budget.time_s)
            # A trial's fit had some of the search's rows, and the last has all there are.
            selection = select_ensemble(
                entries, scorer, tuner.penalty, left_s * len(rows) / len(task.training.y) / 2
            )
            winner = _recipe_of(selection, recipe)
            if (key := fingerprint(winner, task, seed)) in too_slow:
                break
            logits = (
                selection.logits
                if isinstance(winner.model, Ensemble)
                else selection.entries[0].outcome.logits
            )
            saved = checkpoint and replace(checkpoint.within("winner"), key=key)
            trained = fit(winner, task, seed, saved, progress, HeldOut(logits, data.labels, rows))
            notes = {**trained.notes, "leaderboard": leaderboard_notes(entries, selection)}
            if not budget.measure:
                return winner, task, replace(trained, notes=notes)
            progress(Update("auto", "timing the winner"))
            took_us, how = budget.measure(trained, task)
            if took_us <= budget.latency_us:
                notes["measured_latency"] = {"us": took_us, "limit_us": budget.latency_us, "how": how}
                return winner, task, replace(trained, notes=notes)
            # On that machine, the estimates of the others are too low by about as much.
            tuner.penalty = replace(
                tuner.penalty, most_us=0.95 * selection.latency_us * budget.latency_us / took_us
            )
            too_slow[key], begun, seconds = took_us, time.time(), left_s / 2
    raise CheckError(
        f"no model is as fast as {budget.latency_us:g} us; the fastest that was timed takes "
        f"{min(too_slow.values()):,.1f}. Raise {option('max_latency')}, and the search resumes"
    )


def _independent_rows(task: Task) -> float:
    """Windows overlap, and those of one recording are right or wrong for much the same reasons."""
    labels = task.training.y
    if not (task.folds and task.spec.cuts_windows):
        return len(labels)
    stretches = 1 + int(np.count_nonzero(np.diff(labels) | np.diff(task.folds.numbers)))
    return min(len(labels) / task.spec.window_overlap, _ROWS_IN_A_STRETCH * stretches)


def _recipe_of(selection: Selection, auto: Recipe) -> Recipe:
    """The recipe's own front end settles the input, so only a model behind that one can stand alone."""
    first, *others = selection.entries
    if not others and first.view.front_end.kind == auto.front_end.kind:
        tables = {name: table for name, table in first.candidate if name != "weight"}
        return auto.model_copy(update={**tables, "members": list(first.teachers)})
    members = [
        member.model_copy(update={"front_end": None}) if member.front_end == auto.front_end else member
        for member in selection.members
    ]
    return auto.model_copy(update={"model": Ensemble(kind="ensemble"), "members": members})
