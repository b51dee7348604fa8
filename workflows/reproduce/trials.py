"""One model trained and scored. Finished trials stay on disk, so that a protocol resumes."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ...edge.folders import replace_file
from ...edge.samples import Floats
from ...train.checkpoint import Checkpoint
from ...train.fitting import Recogniser, fingerprint, fit
from ...train.recipe import Recipe
from ...train.task import Labelled, Task


@dataclass(frozen=True)
class Experiment:
    task: Task
    tests: dict[str, Labelled]  # the first is the main one

    @property
    def test(self) -> Labelled:
        return next(iter(self.tests.values()))


@dataclass(frozen=True)
class Outcome:
    arrays: dict[str, Floats]  # (samples, classes) scores under each test set's name, and any pictures
    notes: dict[str, Any]

    def accuracy(self, experiment: Experiment, test: str = "test") -> float:
        return float(np.mean(self.arrays[test].argmax(1) == experiment.tests[test].y))


def recipe_trial(
    folder: Path,
    recipe: Recipe,
    experiment: Experiment,
    seed: int,
    pictures: Callable[[Recogniser], dict[str, Floats]] = lambda _: {},
) -> Outcome:
    key = trial_key(fingerprint(recipe, experiment.task, seed), *experiment.tests.values())
    unfinished = folder / key

    def run() -> Outcome:
        unfinished.mkdir(exist_ok=True)
        trained = fit(recipe, experiment.task, seed, Checkpoint(unfinished, key))
        scores = {name: trained.scores(test.x) for name, test in experiment.tests.items()}
        return Outcome({**scores, **pictures(trained)}, trained.notes)

    outcome = kept(folder, key, run)
    shutil.rmtree(unfinished, ignore_errors=True)
    return outcome


def trial_key(settings: str, *data: Labelled) -> str:
    digest = blake2b(settings.encode(), digest_size=12)
    for part in data:
        digest.update(part.digest())
    return digest.hexdigest()


def kept(folder: Path, key: str, run: Callable[[], Outcome]) -> Outcome:
    path = folder / f"{key}.safetensors"
    try:
        with safe_open(path, "np") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
            return Outcome(arrays, json.loads(file.metadata()["notes"]))
    except (OSError, SafetensorError):
        pass  # not run yet, or damaged
    outcome = run()
    arrays = {name: np.ascontiguousarray(array) for name, array in outcome.arrays.items()}
    replace_file(path, save(arrays, {"notes": json.dumps(outcome.notes)}))
    return outcome
