"""Predictions for files and folders."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError, NoAnswerError
from .model import NO_ANSWER, Model, Prediction
from .overrides import Overrides
from .readers import Reading, open_recording
from .readers.walk import recordings_under
from .samples import Floats, samples_in


def predict_files(
    model: Model, inputs: Sequence[Path], reading: Reading | Mapping[str, Any] | None = None
) -> Iterator[tuple[Path, int | None, Prediction]]:
    """Each sample's file, its place there (see `samples_in`), and its prediction.

    Files are read as the training files were, but for what `reading` overrides. A bad file raises InputError
    once the files before it have had their answers.
    """
    spec, given = model.manifest.input, Overrides.of(reading)
    given.check(spec, _files(inputs))
    settings = given.over(spec.reading)
    origins: list[tuple[Path, int | None]] = []
    batches: list[Floats] = []

    def answers() -> Iterator[tuple[Path, int | None, Prediction]]:
        waiting, samples = origins.copy(), batches.copy()
        origins.clear()
        batches.clear()
        batch = np.concatenate(samples) if samples else np.empty((0, *spec.float_shape), np.float32)
        try:
            predictions = model.predict(batch) if samples else []
        except NoAnswerError as error:
            predictions = model.predict(batch[: error.rows[0]])
        for (path, place), prediction in zip(waiting, predictions, strict=False):
            yield path, place, prediction
        for path, place in waiting[len(predictions) :]:
            raise NoAnswerError(f"{path}{'' if place is None else f'[{place}]'}: {NO_ANSWER}")

    try:
        for path in _files(inputs):
            for places, floats in samples_in(open_recording(path, settings), spec):
                origins.extend((path, place) for place in places or [None])
                batches.append(floats)
                if len(origins) >= spec.batch_size:
                    yield from answers()
    except InputError:
        yield from answers()
        raise
    yield from answers()


def _files(inputs: Sequence[Path]) -> Iterator[Path]:
    for path in inputs:
        files = recordings_under(path) if path.is_dir() else iter([path])
        if (first := next(files, None)) is None:
            raise InputError(f"{path}: holds no recordings")
        yield first
        yield from files
