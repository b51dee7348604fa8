"""Predictions for files and folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from .errors import InputError
from .model import Model, Prediction
from .readers import Reading, is_hidden, is_readable, open_recording
from .samples import Floats, samples_in


def predict_files(
    model: Model, inputs: Iterable[Path], reading: Reading | None = None
) -> Iterator[tuple[Path, int | None, Prediction]]:
    """Each sample's file, its place there (see `samples_in`), and its prediction.

    Files are read as the training files were, unless `reading` is given. A bad file raises InputError
    once the files before it have had their answers.
    """
    spec = model.manifest.input
    origins: list[tuple[Path, int | None]] = []
    batches: list[Floats] = []

    def answers() -> Iterator[tuple[Path, int | None, Prediction]]:
        waiting, samples = origins.copy(), batches.copy()
        origins.clear()
        batches.clear()
        predictions = model.predict(np.concatenate(samples)) if samples else []
        for (path, place), prediction in zip(waiting, predictions, strict=True):
            yield path, place, prediction

    try:
        for path in _files(inputs):
            for places, floats in samples_in(open_recording(path, reading or spec.reading), spec):
                origins.extend((path, place) for place in places or [None])
                batches.append(floats)
                if len(origins) >= spec.batch_size:
                    yield from answers()
    except InputError:
        yield from answers()
        raise
    yield from answers()


def _files(inputs: Iterable[Path]) -> Iterator[Path]:
    for path in inputs:
        files = _under(path) if path.is_dir() else iter([path])
        if (first := next(files, None)) is None:
            raise InputError(f"{path}: holds no recordings")
        yield first
        yield from files


def _under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """In the order of their names. Only names are held, and only those of the folders now open."""
    if (real := folder.resolve()) in above:  # a link to a folder above
        return
    for name in sorted(os.listdir(folder)):  # noqa: PTH208
        path = folder / name
        if not path.is_dir():
            if is_readable(path):
                yield path
        elif not is_hidden(name):
            yield from _under(path, (*above, real))
