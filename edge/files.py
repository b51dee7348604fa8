"""Predictions for files and folders."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from .errors import InputError
from .model import Model, Prediction
from .readers import is_readable, read_array
from .samples import conform

_BATCH_SIZE = 256


def predict_files(model: Model, inputs: Iterable[Path]) -> Iterator[tuple[Path, int | None, Prediction]]:
    """Each sample's file, its place there if the file holds a batch, and its prediction."""
    spec = model.manifest.input
    for path in _files(inputs):
        array = read_array(path)
        sample_rank = len(spec.shape if array.dtype.kind == "c" else spec.float_shape)
        stacked = array.ndim > sample_rank or (
            spec.shape[0] == 1 and array.ndim == sample_rank and len(array) > 1
        )
        if not stacked or path.suffix.lower() != ".npy":
            yield path, None, model.predict(conform(array[None], spec, str(path)))[0]
            continue
        for start in range(0, len(array), _BATCH_SIZE):
            batch = conform(
                array[start : start + _BATCH_SIZE],
                spec,
                f"{path}, counting from sample {start}" if start else str(path),
            )
            for index, prediction in enumerate(model.predict(batch), start):
                yield path, index, prediction


def _files(inputs: Iterable[Path]) -> Iterator[Path]:
    for path in inputs:
        if not path.is_dir():
            yield path
        elif found := sorted(file for file in path.rglob("*") if is_readable(file) and file.is_file()):
            yield from found
        else:
            raise InputError(f"{path}: holds no recordings")
