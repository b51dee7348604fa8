"""Lines of a live text stream as frames, by the same rules as the rows of a table."""

import csv
import json
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...system.errors import InputError
from ...system.spelling import option
from .cells import is_missing, is_number, shows_decimal_comma
from .column_matching import has_names, model_columns
from .columns import ColumnChoice, choose_columns, row_reader
from .reading import Reading
from .recording import Array
from .records import DELIMITERS, Line, header_names, is_comment, stripped
from .survey import is_name, name_key, survey
from .table_layout import counts_columns
from .tables import Table

_SOURCE = "the stream"
_ANY_DELIMITER = re.compile(r"\s*[,;]\s*|\s+")
_FEWEST_NUMBERED = 4  # fewer cells that count 0, 1, 2 are more likely values than pandas' header


class TextFrames:
    """Give it each line in turn: a header holds for the lines below it."""

    def __init__(self, reading: Reading, shape: tuple[int, ...]) -> None:
        """`shape` is a frame's, with I and Q as a last axis."""
        self._shape, self._size = shape, math.prod(shape)
        wanted = model_columns(reading)
        # A model may take a whole table as one sample. A line then holds all of that, not one row.
        is_row = len(wanted) in (self._size, self._size / 2) and (len(wanted) > 1 or self._size == 1)
        is_typed = not reading.layout and not all(map(is_name, wanted))  # such as 2-35
        self._reading = reading if is_row or is_typed else replace(reading, columns=(), layout=())
        self._names = {name_key(name) for name in model_columns(self._reading) if is_name(name)}
        # Whether a line of just a frame's values is the frame as it stands.
        self._is_plain = not self._reading.categories and self._takes_all_in_order()
        self._header: list[str] | None = None
        self._choice: ColumnChoice | None = None
        # Words above the rows that lack the model's columns: a title, unless the rows turn out to be like it.
        self._doubt: tuple[tuple[str, int], InputError] | None = None
        self._delimiter = ""  # of the latest line
        self._has_rows = self._decimal_comma = False

    def values(self, line: str) -> Array | None:
        """The frame's values, flat. None for a line that is no frame, and ValueError for a bad one."""
        text = line.strip().lstrip("\ufeff")
        if not text:
            return None
        if self._is_plain and not self._header and not self._doubt and self._has_rows and "_" not in text:
            cells = text.split(",") if "," in text else text.split()
            if len(cells) == self._size:
                try:
                    return np.array(cells, np.float64)
                except ValueError:
                    pass
        if text[0] == "{" or (text[0] == "[" and not re.match(r"\[[^\d\[\]]*\]\s*[,;|\t]", text)):
            values = self._from_json(text)
        else:
            self._delimiter = next((mark for mark in DELIMITERS if mark in text), "")
            splits = list(self._splits(line.strip("\r\n").lstrip("\ufeff")))
            if self._is_no_row(splits[0]):
                return None
            values = self._from_cells(splits)
        self._has_rows, self._doubt = True, None
        return values

    def _takes_all_in_order(self) -> bool:
        try:
            choice = choose_columns(survey(_SOURCE, None, [["0.5"] * self._size]), self._reading)
        except InputError:
            return False
        return choice.places == list(range(self._size))

    def _splits(self, line: str) -> Iterator[list[str]]:
        """The line's cells under each delimiter that it has, the likeliest first."""
        for delimiter in DELIMITERS:
            if delimiter in line.strip():
                text = line.strip() if delimiter == " " else line
                try:
                    cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
                except csv.Error as error:
                    raise ValueError(f"is not valid CSV ({error})") from None
                yield stripped(cells, delimiter)
        yield _ANY_DELIMITER.split(line.strip().rstrip(",;"))  # MATLAB's 1, 2; 3, 4
        if self._header and len(self._header) == 1:
            yield [line.strip()]

    def _is_no_row(self, cells: list[str]) -> bool:
        """Whether it is a comment, a title, a row of units or a header. A header is taken up."""
        names = header_names(cells)
        while names and not names[-1]:
            names.pop()
        if not names or names == self._header:
            return True
        is_ours = bool(self._names & set(map(name_key, names)))
        is_remark = is_comment(cells)
        is_words = not any(map(_has_number, cells)) and not all(map(is_missing, cells))
        if self._has_rows and not (is_ours and is_words):
            return is_remark
        is_numbered = counts_columns(names) and (len(names) >= _FEWEST_NUMBERED or not names[0])
        if not (is_words or is_remark or (is_numbered and not self._header)):
            return set(names) == {"-"} and bool(self._header)  # a row of units, where there are none
        if self._header and not is_ours and (is_remark or not _are_names(names)):
            return True
        try:
            self._take_header(names)
        except InputError as error:
            if is_remark:
                return True
            if self._has_rows and len(names) == 1:
                return False
            if is_ours and len(names) > 1:
                raise
            if not self._header:
                self._doubt = (self._delimiter, len(names)), error
        return True

    def _take_header(self, names: list[str]) -> None:
        table = survey(_SOURCE, names, [])
        choice = choose_columns(table, self._reading)
        # Too many may be columns of text, which only a row will show.
        count = len(choice.places)
        if count not in (self._size, self._size / 2) and (count < self._size or self._names):
            raise InputError(
                f"{_SOURCE}: its header has {len(choice.places):,} columns of values, but a frame has "
                f"{self._size:,}; pick with {option('columns')}"
            )
        is_final = self._names and has_names(table)
        self._header, self._choice, self._doubt = names, choice if is_final else None, None

    def _from_cells(self, splits: list[list[str]]) -> Array:
        faults = []
        for cells in splits:
            if self._doubt and self._doubt[0] == (self._delimiter, len(cells)) and any(map(is_number, cells)):
                raise self._doubt[1]
            for row in (cells, cells[:-1]) if len(cells) > 1 and not cells[-1] else (cells,):
                try:
                    return self._row(row, self._header, self._choice)
                except ValueError as error:
                    faults.append(_plain(error))
        if self._header and not self._has_rows and not self._choice and len(splits[0]) != len(self._header):
            self._header = None  # it was a title
            return self._from_cells(splits)
        raise ValueError(faults[0])

    def _row(self, cells: list[str], header: list[str] | None, choice: ColumnChoice | None) -> Array:
        if header and len(cells) != len(header):
            raise ValueError(f"has {len(cells):,} values, but the header has {len(header):,}")
        decimal_comma = self._decimal_comma or shows_decimal_comma(cells)
        if not choice and not header and self._is_plain and len(cells) == self._size:
            choice = ColumnChoice(list(range(self._size)), [], False)
        if not choice:
            if (
                not header
                and len(cells) < self._size
                and not any(cell[-1:] in "ij)" for cell in cells if cell)
            ):
                raise ValueError(f"has {len(cells):,} values, but a frame has {self._size:,}")
            choice = choose_columns(survey(_SOURCE, header, [cells], decimal_comma), self._reading)
        table = Table(Path(_SOURCE), None, len(cells), ",", 1, decimal_comma)
        values = np.array(row_reader(table, choice, self._reading)(Line(0, cells)))
        values = self._whole(values.view(np.float64))  # a complex cell is I and Q
        self._decimal_comma = decimal_comma
        return values

    def _from_json(self, text: str) -> Array:
        try:
            content = json.loads(text)
            if isinstance(content, dict):
                return self._from_object(content)
            values = np.array(content, object)
            if values.ndim == 1 and (values.size != self._size or not self._is_plain):
                return self._row([_cell(item) for item in content], None, None)
            return self._whole(np.array(content, np.float64))
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise ValueError(_plain(error)) from None

    def _from_object(self, content: dict[str, Any]) -> Array:
        lists = {name: item for name, item in content.items() if isinstance(item, list)}
        if not lists or self._names & set(map(name_key, content.keys() - lists.keys())):
            return self._row([_cell(item) for item in content.values()], header_names(list(content)), None)
        parts = {name_key(name): item for name, item in lists.items()}
        if parts.keys() == {"i", "q"}:
            return self._whole(np.stack([np.array(parts[part], np.float64) for part in "iq"], axis=-1))
        if len(lists) > 1:
            raise ValueError(f"has several arrays ({', '.join(lists)}), but a frame is one")
        return self._whole(np.array(next(iter(lists.values())), np.float64))

    def _whole(self, values: Array) -> Array:
        if values.size != self._size:
            raise ValueError(f"has {values.size:,} values, but a frame has {self._size:,}")
        if values.ndim > 1 and values.squeeze().shape != tuple(size for size in self._shape if size != 1):
            raise ValueError(f"has shape {values.shape}, but a frame has {self._shape}")
        return values.ravel()


def _has_number(cell: str) -> bool:
    return is_number(cell) or cell[:1].isdecimal()


def _are_names(cells: list[str]) -> bool:
    """Whether these are column names, and not units, which repeat or stand in brackets."""
    return len(set(cells)) == len(cells) and not all(cell[:1] in "([-" for cell in cells)


def _cell(item: object) -> str:
    return "" if item is None else str(item)


def _plain(error: Exception) -> str:
    """Without the file and line that a table's errors begin with."""
    return re.sub(rf"^{_SOURCE}: (line 0, )?", "", str(error))
