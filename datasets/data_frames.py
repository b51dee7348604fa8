"""A pandas table with a sample in each row. Its columns are chosen as those of a CSV file are."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..recordings.readers import Reading, arranged
from ..recordings.readers.cells import parse_number
from ..recordings.readers.column_matching import category_codes, pick_columns
from ..recordings.readers.columns import choose_columns
from ..recordings.readers.formats import check_options_in_memory
from ..recordings.readers.recording import Array, as_complex, held
from ..recordings.readers.survey import Survey, survey
from ..system.errors import InputError
from ..system.spelling import option
from .rows import Row, is_split, rows_of, tidy
from .spellings import unify_spellings
from .table_columns import check_not_label, class_name, label_place, selectable_columns, with_features

DataFrame = Any  # pandas is not installed with radaredge
_JUDGED_ROWS = 200


@dataclass(frozen=True, eq=False)
class PandasTable:
    rows: tuple[Row, ...]
    _table: DataFrame
    _named: Mapping[str, int]  # "label", "group" and "split" -> its column, where that is known
    _settled: dict[Reading, Reading] = field(default_factory=dict)
    _values: dict[Reading, Array] = field(default_factory=dict)

    files = ()
    holds_arrays = False

    def check_options(self, options: Mapping[str, Any]) -> None:
        check_options_in_memory(options, self.rows[0].path, ["columns"])

    def settled(self, reading: Reading) -> Reading:
        if not reading.layout and reading not in self._settled:
            table, label = _survey(self.rows[0].path, self._table), self._named.get("label")
            self._settled[reading] = with_features(reading, table, self.rows, label, [*self._named.values()])
        return self._settled.get(reading, reading)

    def read(self, path: Path, reading: Reading) -> Array:
        reading = self.settled(reading)
        if reading not in self._values:
            head = _survey(path, self._table.head(_JUDGED_ROWS))
            choice = choose_columns(head, reading)
            check_not_label(head, choice.places, self._named.get("label"))
            chosen = zip(choice.places, choice.names, strict=True)
            values = np.column_stack(
                [_numbers(path, self._table.iloc[:, at], name, reading) for at, name in chosen]
            )
            if choice.is_complex:
                values = as_complex(values[:, ::2].real, values[:, 1::2].real)
            self._values[reading] = arranged(held(path, values), reading).read(0, len(values))
        return self._values[reading]


def open_pandas_table(
    path: Path,
    table: DataFrame,
    given: Mapping[str, list[str]],
    named: Mapping[str, int],
    labelled: bool,
    reading: Reading,
) -> PandasTable:
    """`given` has the cells of the columns that the caller gave, such as "label" and "group"."""
    head = _survey(path, table.head(_JUDGED_ROWS))
    columns = {name: _cells(table.iloc[:, place]) for name, place in selectable_columns(head).items()}
    columns |= {"label": [""] * len(table), **given}
    if "label" not in given and (label := label_place(head, None, labelled, reading)) is not None:
        named, columns["label"] = {**named, "label": label}, [*map(class_name, _cells(table.iloc[:, label]))]
        if "" in columns["label"]:
            raise InputError(f"{path}[{columns['label'].index('')}]: has no label in column {label + 1}")
    rows = rows_of(path, columns)
    unify_spellings(rows)
    return PandasTable(tuple(rows), table, named)


def column_place(path: Path, table: DataFrame, role: str, given: Any) -> int | None:
    """Where `given` is in the table, if it is a column's name or one of its columns."""
    if isinstance(given, str):
        if role == "split" and is_split(given) and given not in table.columns:
            return None
        return pick_columns(_survey(path, table.head(1)), [given])[0]
    name = getattr(given, "name", None)
    places = (place for place, column in enumerate(table.columns) if column == name)
    return next((place for place in places if table.iloc[:, place].equals(given)), None)


def _survey(path: Path, table: DataFrame) -> Survey:
    # pandas numbers nameless columns from 0, and readers from 1.
    names = [name if isinstance(name, str) else str(at + 1) for at, name in enumerate(table.columns)]
    header = tuple(name.strip().lower() for name in names)
    if twice := next((name for at, name in enumerate(header) if name and name in header[:at]), None):
        raise InputError(f"{path}: has two columns named {twice!r}")
    values, words, blank = np.empty(table.shape), {}, set()
    for place, (_, column) in enumerate(table.items()):
        if column.dtype.kind in "uif":
            values[:, place] = column.to_numpy(np.float64, na_value=np.nan)
        else:
            text = survey(path, None, ([cell] for cell in _cells(column)))
            values[:, place] = text.values.ravel()
            if text.words:
                words[place] = text.words[0]
        if column.isna().all():
            blank.add(place)
    has_header = any(isinstance(name, str) for name in table.columns)
    return Survey(str(path), header if has_header else None, values, words, frozenset(blank))


def _cells(column: Any) -> list[str]:
    return ["" if missing else tidy(str(cell)) for cell, missing in zip(column, column.isna(), strict=True)]


def _numbers(path: Path, column: Any, name: str, reading: Reading) -> Array:
    if category_codes(name, (), reading) is not None:
        return np.array(category_codes(name, _cells(column), reading))
    if column.dtype.kind in "buifc":
        return column.to_numpy(np.complex128 if column.dtype.kind == "c" else np.float64, na_value=np.nan)
    try:
        return np.array([parse_number(cell) for cell in _cells(column)])
    except ValueError as error:
        raise InputError(
            f"{path}: column {name!r}: {error}; mend it, or pick other columns with {option('columns')}"
        ) from None
