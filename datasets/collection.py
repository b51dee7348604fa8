"""A labelled collection: listed at once, read on request."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..edge.errors import InputError
from ..edge.readers import READERS, Reading, Recording, is_readable, open_recording, read_array, remember
from ..edge.readers.recording import held
from ..edge.samples import Floats, InputSpec, samples_in
from . import manifest
from .archive import read_archive, read_samples
from .class_folders import read_class_folders
from .rows import MAX_BYTES, Row, as_number, gist, sorted_labels, split_name
from .tabular import read_tabular

_FORMS = (
    f"a folder with {manifest.NAME}, a folder of class folders, an .npz file with x and y, or a CSV table"
)
_TABLES = (".csv", ".tsv")
_AS_IS = Reading()


@dataclass(frozen=True)
class Dataset:
    path: Path
    rows: tuple[Row, ...]
    value_columns: tuple[str, ...] = ()  # of a table with a sample in each row

    @property
    def classes(self) -> tuple[str, ...]:
        return sorted_labels(row.label for row in self.rows)

    @property
    def is_labelled(self) -> bool:
        """If not, every row has the label ""."""
        return any(row.label for row in self.rows)

    def subset(self, rows: Iterable[Row]) -> "Dataset":
        return replace(self, rows=tuple(rows))

    def select(self, where: Sequence[str]) -> "Dataset":
        """The rows that meet every term, such as `depression=30` or `label=2S1,BRDM_2`."""
        rows = self.rows
        for column, values in _terms(where):
            cells = self._matching_cells(column, values)
            rows = tuple(row for row in rows if row.columns[column] in cells)
        if not rows:
            raise InputError(f"{self.path}: no row has all of {' '.join(where)}")
        return self.subset(rows)

    def recordings(self, reading: Reading = _AS_IS) -> Iterator[Recording]:
        """Each row's values as recorded."""
        table = replace(reading, columns=reading.columns or self.value_columns)
        whole = cache(lambda path: read_array(path, table) if self.value_columns else read_samples(path))
        for row in self.rows:
            if row.index is None:
                yield open_recording(row.path, reading)
            else:
                yield held(row.name, np.atleast_1d(whole(row.path)[row.index]))

    def settled(self, reading: Reading) -> Reading:
        """`reading`, with what the first file settles for all the others."""
        if self.rows[0].index is None:
            return remember(self.rows[0].path, reading)
        return replace(reading, columns=reading.columns or self.value_columns)

    def batches(self, spec: InputSpec) -> Iterator[tuple[list[Row], Floats]]:
        """A row for each window or stacked sample, and their values as (rows, *spec.float_shape).

        A batch never spans two rows of this collection, and has at most `spec.batch_size` samples.
        """
        for row, recording in zip(self.rows, self.recordings(spec.reading), strict=True):
            for places, batch in samples_in(recording, spec):
                if places and row.index is None:
                    yield [replace(row, index=place) for place in places], batch
                else:
                    yield [row] * len(batch), batch

    def samples(self, spec: InputSpec) -> tuple["Dataset", Floats]:
        """All of `batches` at once."""
        rows: list[Row] = []
        values = bytearray()  # grows in place, where a list of batches would need twice the room to be joined
        self._check_room(len(self.rows), spec)
        for some, batch in self.batches(spec):
            rows += some
            self._check_room(len(rows), spec)
            values += batch.data.cast("B")
        return self.subset(rows), np.frombuffer(values, np.float32).reshape(len(rows), *spec.float_shape)

    def _check_room(self, count: int, spec: InputSpec) -> None:
        if 4 * count * math.prod(spec.float_shape) > MAX_BYTES:
            raise InputError(
                f"{self.path}: {count:,} samples of shape {spec.shape} need more than "
                f"{MAX_BYTES // 2**30} GiB; select fewer rows or windows"
            )

    def load(self, spec: InputSpec) -> Floats:
        return self.samples(spec)[1]

    def check_column(self, column: str) -> None:
        if column.strip().lower() not in self.rows[0].columns:
            raise InputError(
                f"{self.path}: has no column {column!r}, only {_few(list(self.rows[0].columns))}"
            )

    def label_indices(self, classes: Sequence[str]) -> NDArray[np.int64]:
        """(rows,): each label's place in `classes`."""
        places = {label: place for place, label in enumerate(classes)}
        if stranger := next((row for row in self.rows if row.label not in places), None):
            raise InputError(f"{stranger.name}: its class {stranger.label!r} is not among {_few(classes)}")
        return np.array([places[row.label] for row in self.rows], np.int64)

    def _matching_cells(self, column: str, values: list[str]) -> set[str]:
        self.check_column(column)
        present = sorted_labels(row.columns[column] for row in self.rows)
        meaning = split_name if column == "split" else _number_or_text
        cells: set[str] = set()
        for value in values:
            # A misspelt value among several would otherwise drop its rows without a word.
            if not (found := {cell for cell in present if meaning(cell) == meaning(value)}):
                raise InputError(f"{self.path}: no row has {column}={value}; there are {_few(present)}")
            cells |= found
        return cells


def open_dataset(path: Path, label_column: str | None = None, labelled: bool = True) -> Dataset:
    """Unless `labelled`, data without labels is accepted too."""
    try:
        dataset = _listed(path, label_column)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}") from None
    if not dataset.rows:
        raise InputError(f"{path}: holds no samples ({', '.join(sorted(READERS))}); data is {_FORMS}")
    spellings: dict[str, str] = {}
    for label in dataset.classes:
        if (other := spellings.setdefault(gist(label), label)) != label:
            raise InputError(
                f"{path}: has the classes {other!r} and {label!r}; spell them alike, or rename one"
            )
    return dataset


def _listed(path: Path, label_column: str | None) -> Dataset:
    if path.is_dir():
        files = sorted(path.iterdir())
        listing = next((file for file in files if file.name.lower() == manifest.NAME), None)
        rows = manifest.read_manifest(listing) if listing else read_class_folders(path)
        tables = [file for file in files if file.suffix.lower() in _TABLES and is_readable(file)]
        return (
            _listed(tables[0], label_column) if not rows and len(tables) == 1 else Dataset(path, tuple(rows))
        )
    if not path.exists():
        raise InputError(f"{path}: no such folder or file")
    if path.suffix.lower() == ".npz":
        return Dataset(path, tuple(read_archive(path)))
    if path.suffix.lower() not in _TABLES:
        raise InputError(f"{path}: is not {_FORMS}")
    if manifest.lists_files(path):
        return Dataset(path, tuple(manifest.read_manifest(path)))
    rows, value_columns = read_tabular(path, label_column)
    return Dataset(path, tuple(rows), value_columns)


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
