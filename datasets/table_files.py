"""Which tables make one collection: train.csv with test.csv, and X.csv with the labels in y.csv."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..recordings.readers.cells import is_number
from ..recordings.readers.column_matching import pick_columns
from ..recordings.readers.counters import is_row_number
from ..recordings.readers.records import header_names, read_cells
from ..recordings.readers.survey import Survey, survey
from ..recordings.readers.table_layout import counts_columns
from ..recordings.readers.tables import Table
from ..system.errors import InputError
from ..system.spelling import option
from .rows import SPLIT_NAMES

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx")
_SAMPLES = ("x", "features", "data", "samples", "inputs")
_LABELS = ("y", "labels", "label", "targets", "target", "classes")
_SPLIT_ORDER = ("train", "", "validation", "test")


class TableFile(NamedTuple):
    samples: Path
    labels: Path | None  # if they are not among its columns
    split: str  # as its name gives it, or ""

    @property
    def is_features(self) -> bool:
        """Whether its name says that it holds no labels."""
        return any(word in _SAMPLES[:2] for word in _words(self.samples))


def table_files(path: Path) -> list[TableFile]:
    """The table, or a folder's tables if they belong together. The training table comes first."""
    if not path.is_dir():
        return [TableFile(path, _labels_beside(path, _tables_in(path.parent)), "")]
    tables = _tables_in(path)
    files = [TableFile(table, _labels_beside(table, tables), _split(table)) for table in tables]
    files = [file for file in files if file.samples not in {other.labels for other in files}]
    # Notes are .txt too, so they count only where there is no better table.
    files = [file for file in files if file.labels or file.samples.suffix.lower() != ".txt"] or files
    if len(files) == 1:
        return [files[0]._replace(split="")]
    splits = {file.split for file in files}
    if "" in splits or len(splits) < len(files):
        return []
    return sorted(files, key=lambda file: _SPLIT_ORDER.index(file.split))


def _tables_in(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() in SUFFIXES
        and not path.name.lower().startswith((".", "~$", "readme", "licen"))
        and path.is_file()
    )


def _words(path: Path) -> list[str]:
    """The words of a file name such as X_train, train-x or trainX."""
    return [
        word.lower() for word in re.findall(r"[XY](?=[a-z]{3})|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", path.stem)
    ]


def _split(path: Path) -> str:
    return next((SPLIT_NAMES[word] for word in _words(path) if word in SPLIT_NAMES), "")


def _labels_beside(samples: Path, tables: list[Path]) -> Path | None:
    words = _words(samples)
    if any(word in _LABELS for word in words):
        return None
    rest = [word for word in words if word not in _SAMPLES]
    found = [
        table
        for table in tables
        if [word for word in _words(table) if word not in _LABELS] == rest != _words(table)
    ]
    if len(found) > 1:
        raise InputError(f"{samples}: its labels may be in {found[0].name} or {found[1].name}; keep one")
    return found[0] if found else None


def read_labels(path: Path, samples: Table, label_column: str | None) -> list[str]:
    """A label for each row of `samples`. Their number tells whether the file has a header."""
    count = sum(1 for _ in samples.rows())
    rows = [row.cells for row in read_cells(path)]
    if len(rows) == 1 and len(rows[0]) == count:
        rows = [[cell] for cell in rows[0]]
    header = header_names(rows.pop(0)) if len(rows) == count + 1 and _may_be_header(rows) else None
    if not rows or len(rows) != count or (rows[0][-1].lower() in _LABELS and _may_be_header(rows)):
        raise InputError(
            f"{path}: does not hold one label for each of the {count:,} rows of {samples.path.name}"
        )
    table = survey(path, header, rows)
    if table.width > 1 and np.isin(table.values, (0, 1)).all() and (table.values.sum(axis=1) == 1).all():
        return [table.name(place) or str(place) for place in table.values.argmax(axis=1).tolist()]  # one-hot
    place = _label_place(table, label_column)
    labels = [row[place] for row in rows]
    if "" in labels:
        raise InputError(f"{path}: row {labels.index('') + 1} has no label")
    # A column that both files have says which label is whose, whatever the order of the rows.
    for key, name in enumerate(header or ()):
        if name in (samples.header or ()) and key != place:
            own_place = (samples.header or ()).index(name)
            own, theirs = [row.cells[own_place] for row in samples.rows()], [row[key] for row in rows]
            if own != theirs and len(set(own)) == count and set(own) == set(theirs):
                by_key = dict(zip(theirs, labels, strict=True))
                return [by_key[cell] for cell in own]
            if own != theirs and name:
                raise InputError(f"{path}: its column {name!r} differs from that of {samples.path.name}")
    return labels


def _may_be_header(rows: list[list[str]]) -> bool:
    """pandas numbers columns that have no names. Any other name is no number, and is not among the labels."""
    first = rows[0][-1]
    if is_number(first):
        return first == "0" or counts_columns(rows[0])
    return all(row[-1] != first for row in rows[1:])


def _label_place(table: Survey, label_column: str | None) -> int:
    if label_column:
        return pick_columns(table, [label_column])[0]
    places = range(table.width)
    named = [place for place in places if table.name(place) in (*_LABELS, "class")]
    others = [at for at in places if not (table.is_named_otherwise(at) or is_row_number(table.values[:, at]))]
    if len(candidates := named or others or places) != 1:
        raise InputError(
            f"{table.source}: cannot tell which column holds the labels; give {option('label_column')}"
        )
    return candidates[0]
