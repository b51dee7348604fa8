"""The numbers in a table: a sample in each row, or a signal down its columns."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...system.errors import InputError
from .column_matching import category_codes, find_columns, has_names, model_columns
from .column_roles import layout_of, picked_roles, signal_roles
from .plain_tables import plain_count, plain_lines, plain_numbers
from .reading import FEATURE, Reading
from .recording import Array, Recording, as_complex, held
from .records import Line
from .survey import Survey, iq_order, is_name, survey
from .table_layout import read_table
from .tables import Table

_HELD_CELLS = 2**16
_FEWEST_HELD_ROWS = 64
_GLANCED_ROWS = 4  # enough to see an index in a table that looks like the training table
_MATCHED_ROWS = 64  # enough to tell an index or the labels from a feature

_Row = TypeVar("_Row")


class ColumnChoice(NamedTuple):
    places: list[int]  # in the table; I, Q, I, Q, ... if complex
    names: list[str]  # of each, or its number from 1
    is_complex: bool
    roles: list[str] | None = None  # of all the table's columns, unless a training table has settled them


def read_columns(path: Path, reading: Reading) -> Recording:
    """(rows, columns), or (rows,) for one column. Columns named I and Q make one complex column."""
    if reading.points:
        from .points import read_point_table

        return read_point_table(path, reading)
    table = read_table(path, sheet=reading.array)
    if not (judged := list(islice(table.rows(), _judged_rows(table, reading)))):
        raise InputError(f"{path}: holds no rows of numbers")
    seen = survey(path, table.header, (row.cells for row in judged), table.decimal_comma)
    choice = choose_columns(seen, reading)
    recording = _numbers_in(table, choice, reading)
    # The width of a single row, or of a signal that runs along the rows, is a length and may vary.
    if table.header or (len(recording) > 1 and reading.time_axis not in (1, -1)):
        recording = replace(recording, settled=_settled(seen, choice, reading))
    if choice.is_complex:
        recording = recording.mapped(lambda piece: as_complex(piece[:, ::2].real, piece[:, 1::2].real))
    else:
        recording = replace(recording, columns=tuple(choice.names))
    return recording.mapped(lambda piece: piece[:, 0]) if recording.shape[1] == 1 else recording


def _held_rows(table: Table) -> int:
    return max(_FEWEST_HELD_ROWS, _HELD_CELLS // table.width)


def _judged_rows(table: Table, reading: Reading) -> int:
    """How many rows it takes to choose the columns."""
    if reading.time_axis in (1, -1) and not reading.columns:  # its columns are moments, and may well rise
        return 1
    if not (wanted := model_columns(reading)):
        return _held_rows(table)
    is_as_trained = tuple(column.name for column in reading.layout) == table.header
    is_all = len(wanted) == len(reading.layout) == table.width
    return _GLANCED_ROWS if is_as_trained or is_all else _MATCHED_ROWS


def choose_columns(table: Survey, reading: Reading) -> ColumnChoice:
    """The user's or the model's columns, or else those that are measurements."""
    places, roles = _known_places(table, reading), None
    if places is None:
        roles = signal_roles(table)
        places = [place for place, role in enumerate(roles) if role == FEATURE]
    elif not reading.layout:
        roles = picked_roles(table, places, {})
    names = [table.title(place) for place in places]
    wanted = model_columns(reading)
    if len(wanted) == len(places) and (not roles or all(map(is_name, wanted))) and not has_names(table):
        names = wanted
    if is_name(names[0]) and len(pairs := iq_order([name.lower() for name in names])) == len(places):
        return ColumnChoice([places[at] for at in pairs], [names[at] for at in pairs], True, roles)
    return ColumnChoice(places, names, False, roles)


def _known_places(table: Survey, reading: Reading) -> list[int] | None:
    if reading.columns:
        return find_columns(table, reading)
    # What a signal's first file settled gives way to I and Q by name, and to a chip of another size.
    if not reading.layout or iq_order(table.header or ()):
        return None
    try:
        return find_columns(table, reading)
    except InputError:
        return None


def _settled(table: Survey, choice: ColumnChoice, reading: Reading) -> dict[str, Any]:
    if choice.roles is None or reading.layout:
        return {}
    settled: dict[str, Any] = {"layout": layout_of(table, choice.roles)}
    # A lone column's name, and the names of I and Q, may differ from file to file.
    is_named = len(choice.names) > 1 and not choice.is_complex and all(map(is_name, choice.names))
    if is_named or any(map(is_name, reading.columns)):
        settled["columns"] = tuple(choice.names)
    elif reading.columns:
        settled["columns"] = tuple(str(place + 1) for place in choice.places)
    return settled


def places_of(names: Sequence[str], reading: Reading, source: str, values: Array | None = None) -> list[int]:
    """Where the model's columns are among `Recording.columns` or a DataFrame's. Without any, all are.

    `values` (rows, names), real and with NaN for text, tell an index or labels among nameless columns.
    """
    header = [str(name).strip().lower() for name in names]
    if header == model_columns(reading) or not model_columns(reading):
        return list(range(len(header)))
    known = np.empty((0, len(header))) if values is None else np.asarray(values[:_MATCHED_ROWS], np.float64)
    blank = frozenset(np.flatnonzero(np.isnan(known).all(axis=0)).tolist() if len(known) else ())
    return choose_columns(Survey(source, tuple(header), known, blank=blank), reading).places


def row_reader(
    table: Table, choice: ColumnChoice, reading: Reading
) -> Callable[[Line], list[float | complex]]:
    """A row's chosen cells as numbers, with categories as their codes."""
    names = reading.columns if len(reading.columns) == len(choice.names) else choice.names
    coded = {
        at: name
        for at, pair in enumerate(zip(choice.names, names, strict=True) if reading.categories else ())
        for name in pair
        if category_codes(name, (), reading) is not None
    }
    plain = [place for at, place in enumerate(choice.places) if at not in coded]

    def numbers(row: Line) -> list[float | complex]:
        values = table.numbers(row, plain)
        for at, name in coded.items():
            values[at:at] = category_codes(name, [row.cells[choice.places[at]]], reading) or []
        return values

    return numbers


def _numbers_in(table: Table, choice: ColumnChoice, reading: Reading) -> Recording:
    """(rows, places). A long table is read as it is sliced, and its first rows settle the type."""
    count = None if reading.categories else plain_count(table)
    numbers, is_plain = row_reader(table, choice, reading), count is not None
    rows_between, lines_between = _slicer(table.rows), _slicer(lambda: plain_lines(table))

    def read(start: int, stop: int) -> Array:
        plain = plain_numbers(table, list(lines_between(start, stop)), choice.places) if is_plain else None
        return np.array(list(map(numbers, rows_between(start, stop)))) if plain is None else plain

    first = read(0, _held_rows(table))
    if count is None:
        count = len(first) + sum(1 for _ in rows_between(len(first), sys.maxsize))
    if count == len(first):
        return held(table.path, first)

    def read_like_first(start: int, stop: int) -> Array:
        steps = range(start, stop, len(first))
        pieces = [read(at, min(stop, at + len(first))) for at in steps]
        return np.concatenate(pieces, dtype=first.dtype).reshape(stop - start, first.shape[1])

    return Recording(str(table.path), (count, first.shape[1]), first.dtype, read_like_first)


def _slicer(rows_from_start: Callable[[], Iterator[_Row]]) -> Callable[[int, int], Iterator[_Row]]:
    """Slices in rising order take one pass over the file."""
    rows: Iterator[_Row] = iter(())
    place = math.inf

    def between(start: int, stop: int) -> Iterator[_Row]:
        nonlocal rows, place
        if start < place:
            rows, place = rows_from_start(), 0
        skipped, place = start - int(place), math.inf  # so that the slice after a failed one starts anew
        yield from islice(rows, skipped, skipped + stop - start)
        place = stop

    return between
