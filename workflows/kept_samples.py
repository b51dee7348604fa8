"""Give a finished model the rows that quantizing and exporting need."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.collection import Dataset, open_dataset
from ..datasets.hashes import sample_hashes
from ..datasets.splits import Parts, split_dataset
from ..edge.errors import InputError
from ..edge.samples import Floats
from ..graph.executor import evaluate
from ..graph.run import Run, Samples
from ..train.fitting import MAX_VALIDATION_ROWS
from ..train.recipe import Data
from ..train.task import Labelled

_CALIBRATION_ROWS = 1024
_MOST_BYTES = 64 * 2**20  # of each part


def kept_samples(training: Labelled, validation: Labelled, score: Callable[[Floats], Floats]) -> Samples:
    most = max(128, _MOST_BYTES // training.x[0].nbytes)
    kept = validation.balanced_subset(min(most, MAX_VALIDATION_ROWS))
    seen = np.union1d(sample_hashes(training.x), sample_hashes(validation.x))
    return Samples(
        training.balanced_subset(min(most, _CALIBRATION_ROWS)).x, kept.x, kept.y, score(kept.x), seen
    )


def split_as_for_training(
    data: Path, settings: Data, train_where: Sequence[str], test_where: Sequence[str]
) -> tuple[Dataset, Parts]:
    dataset = open_dataset(data, str(settings.label_column or ""))
    shares = settings.model_dump(include={"validation_share", "test_share"})
    return dataset, split_dataset(dataset, **shares, train_where=train_where, test_where=test_where)


def samples_of(
    run: Run, data: Path, score: Callable[[Floats], Floats] | None = None, reading: Mapping[str, Any] = {}
) -> Run:
    """The run with samples from `data`, whose test rows are not read."""
    settings = Data(**run.origin.get("recipe", run.origin).get("data", {}))
    _, parts = split_as_for_training(
        data, settings, run.origin.get("train_where", ()), run.origin.get("test_where", ())
    )
    if not len(run.samples.seen):
        run = _first_met(run, parts.training, reading)
    training, validation = (
        Labelled.of(part, run.input, run.classes) for part in (parts.training, parts.validation)
    )
    if score is None:
        score = partial(evaluate, run.graph)
    samples = kept_samples(training, validation, score)
    return replace(run, samples=replace(samples, seen=np.union1d(samples.seen, run.samples.seen)))


def _first_met(run: Run, training: Dataset, options: Mapping[str, Any]) -> Run:
    """An imported model learns from its first data what its classes are called, and how files are read."""
    if len(training.classes) != len(run.classes):
        raise InputError(
            f"{training.path}: has {len(training.classes)} classes, and the model {len(run.classes)}"
        )
    spec = replace(run.input, reading=training.settled(run.input.reading.changed(options)))
    if (
        next(training.recordings(spec.reading)).dtype.kind == "c"
        and spec.shape[-1] == 2
        and len(spec.shape) > 1
    ):
        spec = replace(spec, shape=spec.shape[:-1], dtype="complex64")
    return replace(run, classes=training.classes, input=spec)
