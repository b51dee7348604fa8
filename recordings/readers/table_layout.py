"""Tables as people and spreadsheets save them: finding the delimiter, the header and the first row."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from ...system.errors import InputError
from .cells import is_missing, is_number, is_value, marks_of
from .records import DELIMITERS, Line, filled_width, head_lines, header_names, is_comment, tolerant_records
from .tables import Table
from .workbooks import is_workbook

_COLUMN_NAMES = ("label", "class", "target", "id", "index", "time", "timestamp")


def read_table(
    path: Path, names: Sequence[Sequence[str]] = (), sheet: str | None = None, may_repeat_names: bool = False
) -> Table:
    """Find the delimiter, the header and the decimal mark. Titles and comments may stand above the header.

    With `names`, the header is the first row that has them all, and must exist. Each is given as its
    synonyms in lower case, and takes the name of the first. Without, the table is taken to be mostly
    numbers, and the header is a row of words above them.
    """
    head, delimiters = head_lines(path, sheet), "\t" if is_workbook(path) else DELIMITERS
    parsed = _parsed_with_each(path, head, delimiters)
    if not any(parsed.values()):
        raise InputError(f"{path}: holds no rows")
    if names:
        table = _under_names(path, parsed, names)
    else:
        delimiter = max(delimiters, key=lambda delimiter: _delimiter_score(parsed[delimiter], delimiter))
        table = _of_numbers(path, parsed[delimiter], delimiter)
        if _is_one_column(table, parsed[delimiter]):
            table = _of_numbers(path, parsed[";"], ";")
    twice = [name for name, count in Counter(table.header or ()).items() if name and count > 1]
    if twice and not may_repeat_names:
        raise InputError(f"{path}: has two columns named {twice[0]!r}")
    body = [row for row in parsed[table.delimiter] if row.number >= table.first_line]
    decimal_comma, has_thousands = marks_of([cell for row in body for cell in row.cells])
    return replace(table, sheet=sheet, decimal_comma=decimal_comma, has_thousands=has_thousands)


def _parsed_with_each(path: Path, head: list[str], delimiters: str) -> dict[str, list[Line]]:
    """The rows under each delimiter. Those that do not occur all give the same."""
    text, read = "".join(head), cache(partial(tolerant_records, path, head))
    absent = [delimiter for delimiter in delimiters if delimiter not in text]
    return {delimiter: read(absent[0] if delimiter in absent else delimiter) for delimiter in delimiters}


def _under_names(path: Path, parsed: dict[str, list[Line]], names: Sequence[Sequence[str]]) -> Table:
    for delimiter, rows in parsed.items():
        for row in rows:
            header = header_names(row.cells[: filled_width(row.cells)])
            keys = [re.sub(r"[\s_.:-]", "", name) for name in header]
            found = [next((keys.index(word) for word in words if word in keys), None) for words in names]
            if None not in found:
                renamed = {place: words[0] for place, words in zip(found, names, strict=True)}
                header = [renamed.get(place, name) for place, name in enumerate(header)]
                return Table(path, tuple(header), len(header), delimiter, row.number + 1)
    wanted = " and ".join(repr(words[0]) for words in names)
    raise InputError(f"{path}: has no header row with the columns {wanted}")


def _delimiter_score(rows: list[Line], delimiter: str) -> tuple[bool, float]:
    """Whether the delimiter splits most rows, and the share of their cells that it leaves as numbers."""
    body = [row.cells for row in rows if not is_comment(row.cells)]
    body = body[len(body) // 2 :][:20]
    cells = [cell for row in body for cell in row[:50] if cell]
    # Grouped digits count half, since 1,5 200,5 is two numbers sooner than three.
    share = sum(is_number(cell) + is_value(cell) for cell in cells) / max(1, 2 * len(cells))
    splits = 2 * sum(len(row) > 1 for row in body) > len(body)
    # A single column is read with commas, so that its title may hold spaces.
    return splits and share > 0, share + (delimiter == "," and not splits)


def _of_numbers(path: Path, rows: list[Line], delimiter: str) -> Table:
    plain = [row for row in rows if not is_comment(row.cells)]
    lower_half = plain[len(plain) // 2 :][:20]
    numeric = {place for row in lower_half for place, cell in enumerate(row.cells) if is_value(cell)}
    if not numeric:
        raise InputError(f"{path}: holds no rows of numbers")

    def count(row: Line) -> int:
        return sum(is_value(cell) for place, cell in enumerate(row.cells) if place in numeric)

    def is_words(row: Line) -> bool:
        cells = [cell for place, cell in enumerate(row.cells) if place in numeric]
        is_dashes = set(row.cells) - {""} == {"-"}  # a row of units, where there are none
        return not count(row) and (is_dashes or not all(map(is_missing, cells)))

    start = next((at for at, row in enumerate(plain) if 2 * count(row) > len(numeric)), len(plain) - 1)
    # Whatever has numbers and stands directly above a full row is a row too, and is judged as one.
    while start and not is_words(plain[start - 1]) and len(plain[start - 1].cells) > max(numeric):
        start -= 1
    body = plain[start:]
    if _is_header_of_numbers(body):
        header = header_names(body[0].cells)
        return Table(path, tuple(header), len(header), delimiter, body[0].number + 1)
    above = [row for row in rows if row.number < body[0].number]
    least = min(max(numeric) + 1, len(body[0].cells))
    headers = [row for row in above if is_words(row) and filled_width(row.cells) >= least]
    if len(headers) > 1 and _is_units(headers[-1].cells):
        headers.pop()
    if headers:
        header = header_names(headers[-1].cells[: filled_width(headers[-1].cells)])
        width = max(filled_width(row.cells) for row in body)
        if not is_comment(headers[-1].cells) or len(header) == width:  # np.savetxt puts # before its header
            lost = [row for row in plain[:start] if row.number > headers[-1].number and count(row)]
            return Table(path, tuple(header), len(header), delimiter, (lost or body)[0].number)
    lost = [row for row in plain[:start] if all(is_number(cell) or is_missing(cell) for cell in row.cells)]
    return Table(
        path, None, max(filled_width(row.cells) for row in body), delimiter, (lost or body)[0].number
    )


def _is_one_column(table: Table, rows: list[Line]) -> bool:
    """Whether lines such as -0,25 are numbers with a decimal comma, and not pairs of whole numbers."""
    lines = [",".join(row.cells) for row in rows if row.number >= table.first_line]
    if table.header or table.delimiter != "," or table.width != 2:
        return False
    if not all(re.fullmatch(r"-?\d+(,\d+([eE][-+]?\d+)?)?", line) for line in lines):
        return False
    if any(re.match(r"-0,|-?\d+,0\d", line) for line in lines):
        return True
    if any(row.number == table.first_line - 1 and not is_comment(row.cells) for row in rows):
        raise InputError(
            f"{table.path}: line {table.first_line}: {lines[0]!r} may be one number or two; "
            "use decimal points, or give each of two columns a name"
        )
    return False


def _is_header_of_numbers(body: list[Line]) -> bool:
    """Bins beside "label"; or 0,1,2,... over values that are not all whole, or after an empty corner."""
    first = body[0].cells[: filled_width(body[0].cells)]
    named = [place for place, name in enumerate(header_names(first)) if name in _COLUMN_NAMES]
    # A class may be called "target" too, and is then met again below.
    is_named = any(all(row.cells[at : at + 1] != [first[at]] for row in body[1:]) for at in named)
    bins = [float(cell) for cell in first if re.fullmatch(r"-?\d+(\.\d*)?", cell)]
    if is_named and body[1:] and bins == sorted(set(bins)):
        return True
    if not counts_columns(first):
        return False
    return not first[0] or any("." in cell or "," in cell for row in body[1:] for cell in row.cells)


def counts_columns(cells: Sequence[str]) -> bool:
    """Whether the numbers among the cells are 0, 1, 2, ..., as pandas names columns that have no names."""
    numbers = [cell for cell in cells if is_number(cell)]
    return len(numbers) > 1 and numbers == [str(place) for place in range(len(numbers))]


def _is_units(cells: list[str]) -> bool:
    units = [cell for cell in cells if cell]
    return len(set(units)) < len(units) or all(unit[0] in "([-" for unit in units)
