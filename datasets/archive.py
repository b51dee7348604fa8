"""Samples and their labels as arrays: in one .npz, MATLAB or HDF5 file, or in X.npy and y.npy."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..recordings.readers import Reading, as_numbers, check_options, format_of
from ..recordings.readers.choice import Entry, choose, listed
from ..recordings.readers.recording import Array, blaming
from ..recordings.readers.several_inputs import joined
from ..recordings.stacks import is_matlab
from ..system.errors import InputError
from ..system.spelling import option
from .archive_labels import is_vector
from .archive_names import of_split, split_and_stem
from .rows import MAX_BYTES, MAX_ROWS, Row

_KEPT_BYTES = 2**27  # samples up to this size are read once, and not again for each split


class Part(NamedTuple):
    path: Path
    split: str  # as the names of its arrays give it, or ""
    size: int
    not_samples: tuple[str, ...]  # the arrays that hold its labels
    axis: int | None = None  # that counts the samples, if no labels tell


@dataclass(frozen=True)
class Archive:
    rows: tuple[Row, ...]
    files: tuple[Path, ...]
    parts: tuple[Part, ...]
    unlabelled: tuple[str, ...] = ()  # arrays of samples that are in no row, for want of labels
    _kept: dict[tuple[Path, Reading], Array] = field(default_factory=dict, compare=False, repr=False)

    holds_arrays = True

    @property
    def is_of_class_stacks(self) -> bool:
        return any(part.axis is not None for part in self.parts)

    def check_options(self, options: Mapping[str, Any]) -> None:
        # `array` picks among .npy files as it does among the arrays of one file.
        check_options({**options, "array": None} if self.files[1:] else options, self.files)

    def settled(self, reading: Reading) -> Reading:
        return reading

    def read(self, path: Path, reading: Reading) -> Array:
        """(rows, ...), in the order of `Row.index`."""
        if (path, reading) in self._kept:
            return self._kept[path, reading]
        arrays = [_samples(part, reading) for part in self.parts if part.path == path]
        if len(shapes := {array.shape[1:] for array in arrays}) > 1:
            raise InputError(
                f"{path}: its splits have samples of the shapes {sorted(shapes)}; make them alike"
            )
        values = np.concatenate(arrays) if len(arrays) > 1 else arrays[0]
        if values.nbytes <= _KEPT_BYTES:
            self._kept[path, reading] = values
        return values


def is_archive(path: Path) -> bool:
    entry = format_of(path)
    return entry is not None and bool(entry.lister)


def unlabelled_count(source: Path, entry: Entry, reading: Reading) -> int:
    if reading.stack_axis is None or not -len(entry.shape) <= reading.stack_axis < len(entry.shape):
        count = entry.shape[0]
    else:
        count = entry.shape[reading.stack_axis]
    if count > MAX_ROWS:
        raise InputError(f"{source}: holds more than {MAX_ROWS:,} samples")
    return count


def candidates(part: Part, entries: Mapping[str, Entry]) -> dict[str, Entry]:
    """The arrays that could hold the samples."""
    arrays = {
        name: entry
        for name, entry in entries.items()
        if name not in part.not_samples and entry.dtype.kind in "buifcV" and entry.shape
    }
    fitting = {name: entry for name, entry in arrays.items() if not part.size or part.size in entry.shape}
    found = {
        name: entry
        for name, entry in fitting.items()
        if not is_vector(entry) or split_and_stem(name)[1] == "x"
    }
    if not (found := found or (fitting if len(fitting) == 1 else {})):
        raise InputError(
            f"{part.path}: no array of numbers has a sample for each of the {part.size:,} labels in "
            f"{part.not_samples[0]}; it holds {listed(entries)}; "
            f"see {option('label_column')} (no pickle is read)"
            if part.size
            else f"{part.path}: holds no array of samples"
        )
    return found


def samples_entry(part: Part, entries: Mapping[str, Entry], reading: Reading) -> tuple[str, Entry]:
    if reading.inputs:
        by_stem = {split_and_stem(name)[1]: entry for name, entry in entries.items()}
        return "the inputs", joined(part.path, {**by_stem, **entries}, reading)
    found = candidates(part, entries)
    stems = {split_and_stem(name)[1]: name for name in found}
    # A bundle may remember an array of other files, so a name that is not here does not count.
    asked = [name.strip().lstrip("/") for name in (reading.array or "x").split(",")]
    names = [name if name in found else stems.get(split_and_stem(name)[1], "") for name in asked]
    if all(names) and len(names) == 2:
        return names[0], found[names[0]]._replace(open=lambda: choose(part.path, found, ",".join(names)))
    if not (name := names[0] or stems.get("x") or (next(iter(found)) if len(found) == 1 else "")):
        raise InputError(
            f"{part.path}: the samples may be in {listed(found)}; pick one with {option('array', 'NAME')}"
        )
    return name, found[name]


def _samples(part: Part, reading: Reading) -> Array:
    name, entry = samples_entry(part, of_split(entries_in(part.path), part.split), reading)
    with blaming(part.path, "is damaged"):
        recording = as_numbers(entry.open())
    if math.prod(recording.shape) * recording.dtype.itemsize > MAX_BYTES:
        raise InputError(f"{part.path}: {name} is larger than {MAX_BYTES // 2**30} GiB")
    values, start = np.empty(recording.shape, recording.dtype), 0
    for piece in recording.pieces():
        values[start : (start := start + len(piece))] = piece
    return np.moveaxis(values, sample_axis(part, name, values.shape, reading), 0)


def sample_axis(part: Part, name: str, shape: tuple[int, ...], reading: Reading) -> int:
    """The axis that is as long as the labels."""
    if part.axis is not None:
        return part.axis
    axes = [axis for axis, size in enumerate(shape) if size == part.size]
    if reading.stack_axis is not None and reading.stack_axis % len(shape) in axes:
        return reading.stack_axis
    # NumPy's habit is to count samples first. MATLAB's is to count rows first, and pictures last.
    if len(axes) == 1 or (0 in axes and not is_matlab(str(part.path))):
        return axes[0]
    raise InputError(
        f"{part.path}: {name} has shape {shape}, and the axes {axes} are as long as the labels; "
        f"say with {option('stack_axis')} which counts the samples"
    )


def entries_in(path: Path) -> dict[str, Entry]:
    entry = format_of(path)
    assert entry
    with blaming(path, f"is not a whole {entry.name} file"):
        return entry.entries(path)
