"""A labelled collection: listed at once, read on request."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..edge.errors import InputError
from ..edge.readers import READERS, read_array
from ..edge.samples import Floats, InputSpec, conform
from . import manifest
from .archive import read_archive, read_samples
from .class_folders import read_class_folders
from .rows import MAX_BYTES, Row, as_number, sorted_labels, split_name

_FORMS = f"a folder with {manifest.NAME}, a folder of class folders, or an .npz file with x and y"


@dataclass(frozen=True)
class Dataset:
    path: Path
    rows: tuple[Row, ...]

    @property
    def classes(self) -> tuple[str, ...]:
        return sorted_labels(row.label for row in self.rows)

    def subset(self, rows: Iterable[Row]) -> "Dataset":
        return Dataset(self.path, tuple(rows))

    def select(self, where: Sequence[str]) -> "Dataset":
        """The rows that meet every term, such as `depression=30` or `label=2S1,BRDM_2`."""
        rows = self.rows
        for column, values in _terms(where):
            cells = self._matching_cells(column, values)
            rows = tuple(row for row in rows if row.columns[column] in cells)
        if not rows:
            raise InputError(f"{self.path}: no row has all of {' '.join(where)}")
        return self.subset(rows)

    def recordings(self) -> Iterator[NDArray[Any]]:
        """Each row's values as recorded."""
        whole = cache(read_samples)
        for row in self.rows:
            yield read_array(row.path) if row.index is None else whole(row.path)[row.index]

    def load(self, spec: InputSpec) -> Floats:
        """(rows, *spec.float_shape)"""
        shape = (len(self.rows), *spec.float_shape)
        if 4 * math.prod(shape) > MAX_BYTES:
            raise InputError(
                f"{self.path}: {len(self.rows):,} samples of shape {spec.shape} need more than "
                f"{MAX_BYTES // 2**30} GiB; select fewer rows"
            )
        samples = np.empty(shape, np.float32)
        for place, (row, recording) in enumerate(zip(self.rows, self.recordings(), strict=True)):
            samples[place] = conform(np.asarray(recording)[None], spec, row.name)[0]
        return samples

    def label_indices(self, classes: Sequence[str]) -> NDArray[np.int64]:
        """(rows,): each label's place in `classes`."""
        places = {label: place for place, label in enumerate(classes)}
        if stranger := next((row for row in self.rows if row.label not in places), None):
            raise InputError(f"{stranger.name}: its class {stranger.label!r} is not among {_few(classes)}")
        return np.array([places[row.label] for row in self.rows], np.int64)

    def _matching_cells(self, column: str, values: list[str]) -> set[str]:
        if column not in self.rows[0].columns:
            raise InputError(
                f"{self.path}: has no column {column!r}, only {_few(list(self.rows[0].columns))}"
            )
        present = sorted_labels(row.columns[column] for row in self.rows)
        meaning = split_name if column == "split" else _number_or_text
        cells: set[str] = set()
        for value in values:
            # A misspelt value among several would otherwise drop its rows without a word.
            if not (found := {cell for cell in present if meaning(cell) == meaning(value)}):
                raise InputError(f"{self.path}: no row has {column}={value}; there are {_few(present)}")
            cells |= found
        return cells


def open_dataset(path: Path) -> Dataset:
    try:
        rows = _list_rows(path)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}") from None
    if not rows:
        raise InputError(f"{path}: holds no samples ({', '.join(sorted(READERS))}); data is {_FORMS}")
    return Dataset(path, tuple(rows))


def _list_rows(path: Path) -> list[Row]:
    if path.is_dir():
        listing = next((file for file in sorted(path.iterdir()) if file.name.lower() == manifest.NAME), None)
        return manifest.read_manifest(listing) if listing else read_class_folders(path)
    if not path.exists():
        raise InputError(f"{path}: no such folder or file")
    if path.suffix.lower() == ".npz":
        return read_archive(path)
    if path.suffix.lower() in (".csv", ".tsv"):
        return manifest.read_manifest(path)
    raise InputError(f"{path}: is not {_FORMS}")


def _terms(where: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """One string may hold several terms, set apart by spaces."""
    for text in where:
        column, equals, rest = text.partition("=")
        if not equals:
            raise InputError(f"{text!r}: select rows as COLUMN=VALUE or COLUMN=VALUE,VALUE")
        values, *more = re.split(r"\s+(?=[^\s=,]+=)", rest, maxsplit=1)
        yield column.strip().lower(), [value.strip() for value in values.split(",")]
        yield from _terms(more)


def _number_or_text(cell: str) -> float | str:
    number = as_number(cell)
    return cell if number is None else number


def _few(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
