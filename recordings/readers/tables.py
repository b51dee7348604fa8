"""Tables as people and spreadsheets save them: the delimiter, the header and the rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ...system.errors import InputError
from .cells import is_missing, is_number, is_value, marks_of, parse_number, ungrouped
from .workbooks import is_workbook, sheet_lines

MAX_LINE_CHARACTERS = 2**24
_HEAD_LINES, _HEAD_CHARACTERS = 200, 2**16  # the layout is judged by about this much
DELIMITERS = "\t;|, "
_COLUMN_NAMES = ("label", "class", "target", "id", "index", "time", "timestamp")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?]|#+$)", re.IGNORECASE)
_CODE_FENCE = re.compile(r"```\w*")  # around a table that was copied from Markdown
_TOTALS = ("total", "totals", "total:", "grand total", "sum")


class Line(NamedTuple):
    number: int  # from 1
    cells: list[str]  # stripped


@dataclass(frozen=True)
class Table:
    path: Path
    header: tuple[str, ...] | None  # in lower case; a column without a name has ""
    width: int
    delimiter: str
    first_line: int  # of the rows
    decimal_comma: bool = False
    has_thousands: bool = False  # digits are grouped, as in 1,234.5
    sheet: str | None = None  # of a workbook

    def rows(self, pad_short_rows: bool = False) -> Iterator[Line]:
        """Rows of `width` cells, read on demand, without blank rows, repeats of the header and totals."""
        header = list(self.header or ())
        records = _records(self.path, _lines(self.path, self.sheet), self.delimiter)
        for number, cells in _without_totals(records):
            if number < self.first_line:
                continue
            # A label or a file's name may begin with # too.
            if is_comment(cells) and (_filled(cells) != self.width or cells[0][1:2] == " "):
                continue
            if header and cells[0].lower() == header[0] and header_names(cells[: self.width]) == header:
                continue
            if any(cells[self.width :]) or (len(cells) < self.width and not pad_short_rows):
                cause = (
                    "is it cut off?" if len(cells) < self.width else f"quote cells with {self.delimiter!r}"
                )
                raise InputError(
                    f"{self.path}: line {number} has {len(cells)} cells, not {self.width}; {cause}"
                )
            cells = cells[: self.width] + [""] * (self.width - len(cells))
            yield Line(
                number,
                [ungrouped(cell, self.decimal_comma) for cell in cells] if self.has_thousands else cells,
            )

    def numbers(self, row: Line, columns: Sequence[int]) -> list[float | complex]:
        """Those cells of a row. A missing value is NaN."""
        cells = [row.cells[column] for column in columns]
        if not self.decimal_comma and "_" not in "".join(cells):  # Python reads 1_0 as ten
            try:
                return list(map(float, cells))
            except ValueError:
                pass
        return [self._number(row, column) for column in columns]

    def _number(self, row: Line, column: int) -> float | complex:
        try:
            return parse_number(row.cells[column], self.decimal_comma)
        except ValueError as error:
            raise InputError(
                f"{self.path}: line {row.number}, column {column + 1}: {error}; "
                "mend it, or pick other columns with --columns"
            ) from None


def read_table(path: Path, names: Sequence[Sequence[str]] = (), sheet: str | None = None) -> Table:
    """Find the delimiter, the header and the decimal mark. Titles and comments may stand above the header.

    With `names`, the header is the first row that has them all, and must exist. Each is given as its
    synonyms in lower case, and takes the name of the first. Without, the table is taken to be mostly
    numbers, and the header is a row of words above them.
    """
    head, delimiters = _head(path, sheet), "\t" if is_workbook(path) else DELIMITERS
    readings = {delimiter: _tolerant_records(path, head, delimiter) for delimiter in delimiters}
    if not any(readings.values()):
        raise InputError(f"{path}: holds no rows")
    if names:
        table = _under_names(path, readings, names)
    else:
        delimiter = max(delimiters, key=lambda delimiter: _merit(readings[delimiter], delimiter))
        table = _of_numbers(path, readings[delimiter], delimiter)
        if _is_one_column(table, readings[delimiter]):
            table = _of_numbers(path, readings[";"], ";")
    if twice := [name for name, count in Counter(table.header or ()).items() if name and count > 1]:
        raise InputError(f"{path}: has two columns named {twice[0]!r}")
    body = [row for row in readings[table.delimiter] if row.number >= table.first_line]
    decimal_comma, has_thousands = marks_of([cell for row in body for cell in row.cells])
    return replace(table, sheet=sheet, decimal_comma=decimal_comma, has_thousands=has_thousands)


def _without_totals(rows: Iterable[Line]) -> Iterator[Line]:
    """All but a last row that begins with "Total", unless one above it does too: a class may be called so."""
    held, is_class = None, False
    for row in rows:
        if held:
            yield held
            held, is_class = None, True
        if not is_class and row.cells[0].lower() in _TOTALS:
            held = row
        else:
            yield row


def _under_names(path: Path, readings: dict[str, list[Line]], names: Sequence[Sequence[str]]) -> Table:
    for delimiter, rows in readings.items():
        for row in rows:
            header = header_names(row.cells[: _filled(row.cells)])
            keys = [re.sub(r"[\s_.:-]", "", name) for name in header]
            found = [next((keys.index(word) for word in words if word in keys), None) for words in names]
            if None not in found:
                renamed = {place: words[0] for place, words in zip(found, names, strict=True)}
                header = [renamed.get(place, name) for place, name in enumerate(header)]
                return Table(path, tuple(header), len(header), delimiter, row.number + 1)
    wanted = " and ".join(repr(words[0]) for words in names)
    raise InputError(f"{path}: has no header row with the columns {wanted}")


def _merit(rows: list[Line], delimiter: str) -> tuple[bool, float]:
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
    headers = [row for row in above if is_words(row) and _filled(row.cells) >= least]
    if len(headers) > 1 and _is_units(headers[-1].cells):
        headers.pop()
    if headers:
        header = header_names(headers[-1].cells[: _filled(headers[-1].cells)])
        width = max(_filled(row.cells) for row in body)
        if not is_comment(headers[-1].cells) or len(header) == width:  # np.savetxt puts # before its header
            lost = [row for row in plain[:start] if row.number > headers[-1].number and count(row)]
            return Table(path, tuple(header), len(header), delimiter, (lost or body)[0].number)
    lost = [row for row in plain[:start] if all(is_number(cell) or is_missing(cell) for cell in row.cells)]
    return Table(path, None, max(_filled(row.cells) for row in body), delimiter, (lost or body)[0].number)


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
    first = body[0].cells[: _filled(body[0].cells)]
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


def is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(("#", "%")) and not _SPREADSHEET_ERROR.fullmatch(cells[0])


def _filled(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return next(place for place in range(len(cells), 0, -1) if cells[place - 1])


def header_names(cells: list[str]) -> list[str]:
    return [cell.lstrip("#% ").lower() for cell in cells]


def _lines(path: Path, sheet: str | None = None) -> Iterator[str]:
    if is_workbook(path):
        yield from sheet_lines(path, sheet)
        return
    try:
        with path.open(encoding="utf-8-sig") as file:
            while line := file.readline(MAX_LINE_CHARACTERS):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(f"{path}: has a line of more than {MAX_LINE_CHARACTERS:,} characters")
                if "\0" in line:
                    raise InputError(f"{path}: is not UTF-8 text (it has NUL bytes); save it as 'CSV UTF-8'")
                yield line if line.endswith("\n") else f"{line}\n"
    except UnicodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as 'CSV UTF-8'") from None


def _head(path: Path, sheet: str | None = None) -> list[str]:
    head, characters = [], 0
    for line in islice(_lines(path, sheet), _HEAD_LINES):
        head.append(line)
        characters += len(line)
        if characters > _HEAD_CHARACTERS and sum(2 * len(other) > len(line) for other in head) > 3:
            break
    return head


def _records(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[Line]:
    """The rows that are not blank."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for raw in reader:
            # An unclosed quote swallows the rows below it into its own, last cell.
            if raw and raw[-1].endswith("\n") and delimiter in raw[-1]:
                raise InputError(f"{path}: a quote opened before line {reader.line_num} is never closed")
            if any(cells := stripped(raw, delimiter)) and not _CODE_FENCE.fullmatch(cells[0]):
                yield Line(reader.line_num, cells)
    except csv.Error as error:
        raise InputError(f"{path}: line {reader.line_num} is not valid CSV ({error})") from None


def stripped(raw: list[str], delimiter: str) -> list[str]:
    cells = [cell.strip() for cell in raw]
    if delimiter == " " and len(cells) > 1 and cells[0] in ("#", "%"):  # the mark of a comment is no column
        cells[:2] = [" ".join(cells[:2])]
    return cells


def _tolerant_records(path: Path, head: list[str], delimiter: str) -> list[Line]:
    """As far as they go: a wrong delimiter may fail, and `Table.rows` reports faults under the right one."""
    rows = []
    try:
        for row in _records(path, head, delimiter):
            rows.append(row)
    except InputError:
        pass
    return rows


def read_cells(path: Path, most: int | None = None) -> list[Line]:
    """The rows of a narrow table that may hold no numbers, header included, padded to one width."""
    head = _head(path)
    widths = {mark: {len(row.cells) for row in _tolerant_records(path, head, mark)} for mark in DELIMITERS}
    # Spaces part numbers, but lie within labels such as "large truck".
    marks = DELIMITERS if all(map(is_number, "".join(head).split())) else DELIMITERS.replace(" ", "")
    delimiter = next((mark for mark in marks if min(widths[mark], default=0) > 1), "\t")
    rows = list(
        islice((row for row in _records(path, _lines(path), delimiter) if not is_comment(row.cells)), most)
    )
    width = max((_filled(row.cells) for row in rows), default=0)
    return [Line(number, cells[:width] + [""] * (width - len(cells))) for number, cells in rows]
