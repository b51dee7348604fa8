"""The numbers in a CSV or TSV file: a sample in each row, or a signal down its columns."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from ..errors import InputError
from .reading import Reading
from .recording import Array, Recording, as_complex, held
from .tables import Line, Table, is_missing, is_number, read_table

_HELD_CELLS = 2**16
_JUDGED_ROWS = 20
_NOT_VALUES = re.compile(
    r"|unnamed: \d+|id|index|label|class|split|group|(t|time|timestamp)([ _]?[(\[]?(s|ms|us|ns)[)\]]?)?"
)
_PART = re.compile(r"(?:(?P<i>i|re|real)|q|im|imag|imaginary)[ _]?(?P<place>\d*)(?: ?[(\[].*[)\]])?")


def read_columns(path: Path, reading: Reading) -> Recording:
    """(rows, columns), or (rows,) for one column. Columns named I and Q make one complex column."""
    table = read_table(path)
    rows = table.rows()
    head = list(islice(rows, max(_JUDGED_ROWS, _HELD_CELLS // table.width)))
    if not head:
        raise InputError(f"{path}: holds no rows of numbers")
    chosen = pick_columns(table, reading.columns) if reading.columns else value_columns(table, head)
    pairs = _iq_pairs(table, chosen)
    columns = pairs or chosen
    first = np.array([table.numbers(row, columns) for row in head])
    count = len(head) + sum(1 for _ in rows)
    recording = held(path, first) if count == len(head) else _in_pieces(table, columns, count, first)
    if pairs:
        recording = recording.mapped(lambda piece: as_complex(piece[:, ::2].real, piece[:, 1::2].real))
    elif table.header and len(columns) > 1:
        names = tuple(table.header[column] for column in columns)
        if all(name and not is_number(name) for name in names):
            recording = replace(recording, settled={"columns": names})
    return recording.mapped(lambda piece: piece[:, 0]) if recording.shape[1] == 1 else recording


def pick_columns(table: Table, wanted: Sequence[str]) -> list[int]:
    """The places of columns given by name, by number from 1, or as a range such as 2-35."""
    places = {name: place for place, name in enumerate(table.header or ())}
    columns: list[int] = []
    for name in wanted:
        span = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", name)
        if name.lower() in places and not span:
            columns.append(places[name.lower()])
        elif span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= table.width:
            columns += range(int(span[1]) - 1, int(span[2] or span[1]))
        elif not span and not table.header and len(wanted) == table.width:
            return list(range(table.width))  # the same table, saved without its header
        else:
            found = ", ".join(map(repr, islice(places, 12))) or "without names"
            raise InputError(
                f"{table.path}: has no column {name!r}, only {table.width} ({found}); pick with --columns"
            )
    return columns


def value_columns(table: Table, head: list[Line]) -> list[int]:
    """All but those whose name says that they are no measurement, and those of words alone."""

    def is_values(column: int) -> bool:
        if table.header and _NOT_VALUES.fullmatch(table.header[column]):
            return False
        cells = [row.cells[column] for row in head[:_JUDGED_ROWS]]
        return any(re.search(r"\d", cell) or is_number(cell) for cell in cells) or all(map(is_missing, cells))

    if columns := list(filter(is_values, range(table.width))):
        return columns
    raise InputError(f"{table.path}: has no column of measurements; pick with --columns")


def _iq_pairs(table: Table, columns: list[int]) -> list[int]:
    """I, Q, I, Q, ... if the header has I and Q among the columns, or nothing but I0, Q0, I1, Q1, ..."""
    parts: dict[str, dict[bool, int]] = {}
    for column in columns:
        if table.header and (part := _PART.fullmatch(table.header[column])):
            parts.setdefault(part["place"], {})[bool(part["i"])] = column
    if not parts or any(len(pair) < 2 for pair in parts.values()):
        return []
    if list(parts) != [""] and 2 * len(parts) < len(columns):
        return []
    return [pair[is_i] for pair in parts.values() for is_i in (True, False)]


def _in_pieces(table: Table, columns: list[int], count: int, first: Array) -> Recording:
    rows, place = table.rows(), 0

    def read(start: int, stop: int) -> Array:
        nonlocal rows, place
        if start < place:
            rows, place = table.rows(), 0
        skipped, place = start - place, count + 1  # so that the read after a failed one starts anew
        piece = np.empty((stop - start, len(columns)), first.dtype)
        for values, row in zip(piece, islice(rows, skipped, skipped + len(piece)), strict=True):
            values[:] = table.numbers(row, columns)
        place = stop
        return piece

    return Recording(str(table.path), (count, len(columns)), first.dtype, read)
