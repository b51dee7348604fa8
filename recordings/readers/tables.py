"""The rows of a table whose layout is known, and the numbers in them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...system.errors import InputError
from ...system.spelling import option
from .cells import parse_number, ungrouped
from .records import Line, filled_width, header_names, is_comment, records, text_lines

TOTALS = ("total", "totals", "total:", "grand total", "sum")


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
        rows = records(self.path, text_lines(self.path, self.sheet), self.delimiter)
        for number, cells in _without_totals(rows):
            if number < self.first_line:
                continue
            # A label or a file's name may begin with # too.
            if is_comment(cells) and (filled_width(cells) != self.width or cells[0][1:2] == " "):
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
                f"mend it, or pick other columns with {option('columns')}"
            ) from None


def _without_totals(rows: Iterable[Line]) -> Iterator[Line]:
    """All but a last row that begins with "Total", unless one above it does too: a class may be called so."""
    held, is_class = None, False
    for row in rows:
        if held:
            yield held
            held, is_class = None, True
        if not is_class and row.cells[0].lower() in TOTALS:
            held = row
        else:
            yield row
