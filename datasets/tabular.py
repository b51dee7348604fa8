"""Tables with a sample in each row, whose labels are a column or a file beside them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np

from ..recordings.readers import Reading, read_array
from ..recordings.readers.cells import is_number
from ..recordings.readers.column_matching import find_columns, pick_columns
from ..recordings.readers.column_roles import labelled_roles, layout_of, picked_roles
from ..recordings.readers.counters import Codes
from ..recordings.readers.reading import FEATURE
from ..recordings.readers.recording import Array
from ..recordings.readers.survey import Survey, is_name, survey
from ..recordings.readers.tables import Table, read_table
from ..system.errors import InputError
from .rows import MAX_ROWS, Row, as_number, tidy
from .spellings import unify_spellings
from .table_files import SUFFIXES, TableFile, read_labels, table_files

__all__ = ["SUFFIXES", "Tabular", "open_tables"]

_LABEL_NAMES = ("label", "class", "target", "category", "y")
_LABEL_NAME = re.compile(r"(?:class|target|category|true)[ _]?(?:name|label)|labels|classes|label[ _]?name")
_ROLES = ("split", "group", "id")
_JUDGED_ROWS = 200
_AS_IS = Reading()


@dataclass(frozen=True)
class Tabular:
    """One table or several. The first settles which columns are features."""

    rows: tuple[Row, ...]
    files: tuple[Path, ...]  # those of labels too
    _first: Table
    _label_places: dict[Path, int | None]
    _settled: dict[Reading, Reading] = field(default_factory=dict, compare=False)
    _values: dict[tuple[Path, Reading], Array] = field(default_factory=dict, compare=False)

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
            _check_not_label(head, places, self._label_places[path])
            self._values[path, reading] = read_array(path, reading)
        return self._values[path, reading]

    def _settle(self, reading: Reading) -> Reading:
        path, label = self._first.path, self._label_places[self._first.path]
        rows = [row for row in self.rows if row.path == path]
        known = {} if label is None else {label: "label"}
        if reading.columns:
            table = _head(self._first)
            places = find_columns(table, reading)
            _check_not_label(table, places, label)
            roles = picked_roles(table, places, known)
        else:
            cells = (row.cells for row in self._first.rows())
            table = survey(path, self._first.header, cells, self._first.decimal_comma)
            labels, groups = _codes([row.label for row in rows]), _codes([row.group for row in rows])
            roles = labelled_roles(table, known, labels, groups)
            places = [place for place, role in enumerate(roles) if role == FEATURE]
        layout = list(layout_of(table, roles))
        if reading.columns and all(map(is_name, reading.columns)) and len(reading.columns) == len(places):
            # A table without a header takes the model's names.
            for place, name in zip(places, reading.columns, strict=True):
                layout[place] = layout[place]._replace(name=layout[place].name or name.lower())
        # Categories that go by the numbers of their columns need those numbers.
        by_name = all(layout[at].name for at in places) and all(
            is_name(name) for name, _ in reading.categories
        )
        numbers = {as_number(row.label) for row in rows}
        return replace(
            reading,
            columns=tuple(layout[place].name if by_name else str(place + 1) for place in places),
            layout=tuple(layout),
            label_numbers=tuple(sorted(number for number in numbers if number is not None)),
        )


def open_tables(
    path: Path, label_column: str | None = None, labelled: bool = True, reading: Reading = _AS_IS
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
        label = None if beside else _label_place(head, label_column, labelled, reading)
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
    if not file.labels or (not file.is_features and _named_labels(head)):
        return None
    try:
        return read_labels(file.labels, table, label_column)
    except InputError:
        if file.is_features or not (head.words or label_column):
            raise
        return None


def _rows(table: Table, head: Survey, label: int | None, beside: list[str] | None, split: str) -> list[Row]:
    """Columns of text serve to select rows."""
    named = enumerate(table.header or ())
    kept = {name: place for place, name in named if name and (place in head.words or name in _ROLES)}
    rows = []
    for index, (line, cells) in enumerate(islice(table.rows(), MAX_ROWS + 1)):
        if label is not None and not cells[label]:
            raise InputError(f"{table.path}: line {line} has no label in column {label + 1}")
        columns = {name: tidy(cells[place]) for name, place in kept.items()}
        columns["label"] = _class_name(beside[index] if beside else "" if label is None else cells[label])
        rows.append(Row(table.path, {**columns, "split": split} if split else columns, index))
    return rows


def _named_labels(table: Survey) -> list[int]:
    """The likeliest first."""
    header = table.header or ()
    names = [name for name in _LABEL_NAMES if name in header and not (name == "y" and "x" in header)]
    return [header.index(name) for name in (*names, *filter(_LABEL_NAME.fullmatch, header))]


def _label_place(table: Survey, label_column: str | None, labelled: bool, reading: Reading) -> int | None:
    if label_column:
        return pick_columns(table, [label_column])[0]
    try:
        features = set(find_columns(table, reading)) if reading.columns else set()
    except InputError:  # reported when the features are read
        features = set()
    named = _named_labels(table)
    text = [
        place
        for place in table.words
        if place not in features and not table.holds_dates(place) and not table.is_named_otherwise(place)
    ]
    # Beside a column of classes, neither a flag nor a name for each row is the label.
    likely = [place for place in text if not table.holds_flags(place) and not _is_unique(table.words[place])]
    # A named label among the picked columns is refused later, unless the table has another.
    candidates = [place for place in named if place not in features][:1] or named[:1] or likely or text
    if len(candidates) == 1:
        return candidates[0]
    if not labelled:
        return None
    raise InputError(
        f"{table.source}: cannot tell which column holds the labels; name it 'label' in a header row, "
        "or give --label-column with its name or number"
    )


def _is_unique(words: list[str]) -> bool:
    return len(set(words)) == len(words) > 2


def _check_not_label(table: Survey, places: Sequence[int], label: int | None) -> None:
    if label is not None and label in places:
        name = f" ({table.name(label)!r})" if table.name(label) else ""
        raise InputError(
            f"{table.source}: column {label + 1}{name} holds the labels, so it cannot be a feature too; "
            "leave it out of --columns, or name another with --label-column"
        )


def _codes(cells: list[str]) -> Codes | None:
    names, codes = np.unique(cells, return_inverse=True)
    return codes if len(names) > 1 else None


def _class_name(cell: str) -> str:
    """Spreadsheets and pandas write the class 1 as 1.0 or 1,00, and NumPy as 1.000000e+00."""
    number = as_number(cell.replace(",", ".")) if is_number(cell) and re.search("[.,]", cell) else None
    return str(int(number)) if number is not None and number.is_integer() else tidy(cell)
