"""Tables with a sample in each row, whose labels are a column or a file beside them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from ..recordings.readers import DEFAULT_READING, Reading, check_options, read_array
from ..recordings.readers.column_matching import find_columns
from ..recordings.readers.recording import Array
from ..recordings.readers.survey import Survey, survey
from ..recordings.readers.table_layout import read_table
from ..recordings.readers.tables import Table
from ..system.errors import InputError
from .rows import MAX_ROWS, Row, tidy
from .spellings import unify_spellings
from .table_columns import (
    check_not_label,
    class_name,
    label_place,
    named_labels,
    selectable_columns,
    with_features,
)
from .table_files import SUFFIXES, TableFile, read_labels, table_files

__all__ = ["SUFFIXES", "Tabular", "open_tables"]

_JUDGED_ROWS = 200


@dataclass(frozen=True)
class Tabular:
    """One table or several. The first settles which columns are features."""

    rows: tuple[Row, ...]
    files: tuple[Path, ...]  # those of labels too
    _first: Table
    _label_places: dict[Path, int | None]
    _settled: dict[Reading, Reading] = field(default_factory=dict, compare=False)
    _values: dict[tuple[Path, Reading], Array] = field(default_factory=dict, compare=False)

    holds_arrays = False

    def check_options(self, options: Mapping[str, Any]) -> None:
        check_options(options, self._label_places)

    def settled(self, reading: Reading) -> Reading:
        """`reading`, with the features and the table's layout. A model's own stay as they are."""
        if reading.layout:
            return reading
        if reading not in self._settled:
            self._settled[reading] = self._settle(reading)
        return self._settled[reading]

    def read(self, path: Path, reading: Reading) -> Array:
        """The features of each row of one of the tables."""
        reading = self.settled(reading)
        if (path, reading) not in self._values:
            head = _head(read_table(path, sheet=reading.array))
            places = find_columns(head, reading)
            check_not_label(head, places, self._label_places[path])
            self._values[path, reading] = read_array(path, reading)
        return self._values[path, reading]

    def _settle(self, reading: Reading) -> Reading:
        first, label = self._first, self._label_places[self._first.path]
        if reading.columns:
            table = _head(first)
        else:
            table = survey(first.path, first.header, (row.cells for row in first.rows()), first.decimal_comma)
        rows = [row for row in self.rows if row.path == first.path]
        return with_features(reading, table, rows, label)


def open_tables(
    path: Path, label_column: str | None = None, labelled: bool = True, reading: Reading = DEFAULT_READING
) -> Tabular | None:
    """A table, or the tables at the top of a folder if they make a collection.

    Unless `labelled`, rows may have the label "". Columns that `reading` names are not taken for labels.
    """
    if not (files := table_files(path)):
        return None
    rows: list[Row] = []
    tables = [read_table(file.samples, sheet=reading.array) for file in files]
    label_places, used = {}, []
    for file, table in zip(files, tables, strict=True):
        head = _head(table)
        beside = _labels_beside(file, table, head, label_column)
        label = None if beside else label_place(head, label_column, labelled, reading)
        label_places[file.samples] = label
        used += [file.samples, file.labels] if beside and file.labels else [file.samples]
        rows += _rows(table, head, label, beside, file.split)
        if len(rows) > MAX_ROWS:
            raise InputError(f"{path}: holds more than {MAX_ROWS:,} samples")
    unify_spellings(rows)
    if len(files) > 1:  # every row must have every column
        names = dict.fromkeys((name for row in rows if not row.index for name in row.columns), "")
        rows = [replace(row, columns=names | row.columns) for row in rows]
    return Tabular(tuple(rows), tuple(used), tables[0], label_places)


def _head(table: Table) -> Survey:
    cells = (row.cells for row in islice(table.rows(), _JUDGED_ROWS))
    return survey(table.path, table.header, cells, table.decimal_comma)


def _labels_beside(file: TableFile, table: Table, head: Survey, label_column: str | None) -> list[str] | None:
    """X.csv's labels are always in y.csv. Beside data.csv, labels.csv may be a mere list of its classes."""
    if not file.labels or (not file.is_features and named_labels(head)):
        return None
    try:
        return read_labels(file.labels, table, label_column)
    except InputError:
        if file.is_features or not (head.words or label_column):
            raise
        return None


def _rows(table: Table, head: Survey, label: int | None, beside: list[str] | None, split: str) -> list[Row]:
    kept = selectable_columns(head)
    rows = []
    for index, (line, cells) in enumerate(islice(table.rows(), MAX_ROWS + 1)):
        if label is not None and not cells[label]:
            raise InputError(f"{table.path}: line {line} has no label in column {label + 1}")
        columns = {name: tidy(cells[place]) for name, place in kept.items()}
        columns["label"] = class_name(beside[index] if beside else "" if label is None else cells[label])
        rows.append(Row(table.path, {**columns, "split": split} if split else columns, index))
    return rows
