"""The lines of a table's file or sheet, and their cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ...system.errors import InputError
from .cells import is_number
from .workbooks import is_workbook, sheet_lines

MAX_LINE_CHARACTERS = 2**24
DELIMITERS = "\t;|, "
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?]|#+$)", re.IGNORECASE)
_CODE_FENCE = re.compile(r"```\w*")  # around a table that was copied from Markdown
_HEAD_LINES, _HEAD_CHARACTERS = 200, 2**16  # the layout is judged by about this much


class Line(NamedTuple):
    number: int  # from 1
    cells: list[str]  # stripped


def text_lines(path: Path, sheet: str | None = None) -> Iterator[str]:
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


def head_lines(path: Path, sheet: str | None = None) -> list[str]:
    head, characters = [], 0
    for line in islice(text_lines(path, sheet), _HEAD_LINES):
        head.append(line)
        characters += len(line)
        if characters > _HEAD_CHARACTERS and sum(2 * len(other) > len(line) for other in head) > 3:
            break
    return head


def records(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[Line]:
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
    cells = list(map(str.strip, raw))
    if delimiter == " " and len(cells) > 1 and cells[0] in ("#", "%"):  # the mark of a comment is no column
        cells[:2] = [" ".join(cells[:2])]
    return cells


def tolerant_records(path: Path, head: list[str], delimiter: str) -> list[Line]:
    """The rows up to the first fault, since the delimiter may be wrong. `Table.rows` reports real faults."""
    rows = []
    try:
        for row in records(path, head, delimiter):
            rows.append(row)
    except InputError:
        pass
    return rows


def read_cells(path: Path, most: int | None = None) -> list[Line]:
    """The rows of a narrow table that may hold no numbers, header included, padded to one width."""
    head = head_lines(path)
    widths = {mark: {len(row.cells) for row in tolerant_records(path, head, mark)} for mark in DELIMITERS}
    # Spaces part numbers, but lie within labels such as "large truck".
    marks = DELIMITERS if all(map(is_number, "".join(head).split())) else DELIMITERS.replace(" ", "")
    delimiter = next((mark for mark in marks if min(widths[mark], default=0) > 1), "\t")
    rows = list(
        islice((row for row in records(path, text_lines(path), delimiter) if not is_comment(row.cells)), most)
    )
    width = max((filled_width(row.cells) for row in rows), default=0)
    return [Line(number, cells[:width] + [""] * (width - len(cells))) for number, cells in rows]


def is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(("#", "%")) and not _SPREADSHEET_ERROR.fullmatch(cells[0])


def filled_width(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return next(place for place in range(len(cells), 0, -1) if cells[place - 1])


def header_names(cells: list[str]) -> list[str]:
    return [cell.lstrip("#% ").lower() for cell in cells]
