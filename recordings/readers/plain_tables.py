"""The fast path for tables of plain numbers, which NumPy parses several times as fast as `Table` does."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from .recording import Array
from .records import text_lines
from .tables import TOTALS, Table
from .workbooks import is_workbook

_CELLS_AT_ONCE = 2**16
_ODD_SPACE = re.compile(r"[^\S \n]")


def may_be_plain(table: Table) -> bool:
    return not (is_workbook(table.path) or table.decimal_comma or table.has_thousands)


def plain_lines(table: Table) -> Iterator[str]:
    return filter(str.strip, islice(text_lines(table.path), table.first_line - 1, None))


def plain_count(table: Table) -> int | None:
    """The number of rows, if each of `plain_lines` is just one of `Table.rows`, with the same cells."""
    if not may_be_plain(table):
        return None
    no_rows = {"", *TOTALS, *(table.header or ())[:1]}
    lines, count, delimiter = plain_lines(table), 0, _delimiter(table)
    while some := list(islice(lines, 1 + _CELLS_AT_ONCE // table.width)):
        text = "".join(some)
        if '"' in text or (not delimiter and _ODD_SPACE.search(text)):
            return None
        widths = {line.count(delimiter) + 1 if delimiter else len(line.split()) for line in some}
        firsts = {line.split(delimiter, 1)[0].strip().lower() for line in some}
        if widths != {table.width} or firsts & no_rows or any(first[0] in "#%`" for first in firsts):
            return None
        count += len(some)
    return count


def plain_numbers(table: Table, lines: Iterable[str], places: Sequence[int]) -> Array | None:
    """(lines, places), if each of those cells is a plain real number."""
    try:
        return np.loadtxt(lines, delimiter=_delimiter(table), usecols=places, ndmin=2, comments=None)
    except ValueError:
        return None


def _delimiter(table: Table) -> str | None:
    """None stands for any run of spaces."""
    return table.delimiter.strip(" ") or None
