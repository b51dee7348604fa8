"""A sheet of an Excel workbook as lines of tab-separated text, so that it is read as any table is."""

import csv
import io
import warnings
import zipfile
from contextlib import closing
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from ...system.errors import InputError
from ...system.spelling import option
from .recording import MAX_BYTES_AT_ONCE, blaming

_JUDGED_ROWS = 50


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def sheet_lines(path: Path, sheet: str | None) -> tuple[str, ...]:
    """A line for each row of the sheet of that name, or else of the only one that holds a table."""
    status = path.stat()
    return _parsed(path, sheet, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=1)  # a table is gone through several times, and its XML is slow to parse
def _parsed(path: Path, sheet: str | None, _version: tuple[int, ...]) -> tuple[str, ...]:
    with blaming(path, "is not a whole Excel workbook"), warnings.catch_warnings():
        import openpyxl

        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES_AT_ONCE:
                raise InputError(
                    f"{path}: unpacks to more than {MAX_BYTES_AT_ONCE // 2**30} GiB; save it as CSV"
                )
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
            for candidate in workbook.worksheets:
                candidate.reset_dimensions()  # some programs state them wrongly
            rows = _chosen(path, workbook.worksheets, sheet).iter_rows(values_only=True)
            cells = [
                ["" if cell is None else " ".join(str(cell).split("\n")) for cell in row] for row in rows
            ]
    # Tables need not begin in column A, and rows end at their last filled cell.
    filled = [place for row in cells for place, cell in enumerate(row) if cell]
    start, stop = min(filled, default=0), max(filled, default=0) + 1
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows(row[start:stop] + [""] * (stop - max(start, len(row))) for row in cells)
    return tuple(io.StringIO(text.getvalue()))


def _chosen(path: Path, sheets: list[Any], wanted: str | None) -> Any:
    if wanted is None:
        found = [sheet for sheet in sheets if sheet.sheet_state == "visible" and _holds_table(sheet)]
        found = (
            found
            or [sheet for sheet in sheets if any(map(any, islice(sheet.values, _JUDGED_ROWS)))]
            or sheets[:1]
        )
    else:
        found = [sheet for sheet in sheets if sheet.title.strip().lower() == wanted.strip().lower()]
    if len(found) != 1:
        titles = ", ".join(repr(sheet.title) for sheet in found or sheets)
        cause = "several sheets with tables" if found else f"no sheet named {wanted!r}"
        raise InputError(f"{path}: has {cause}; pick one of {titles} with {option('array', 'NAME')}")
    return found[0]


def _holds_table(sheet: Any) -> bool:
    """False for a sheet of notes, which has few numbers."""
    rows = islice(sheet.values, _JUDGED_ROWS)
    return sum(any(isinstance(cell, int | float) for cell in row) for row in rows) > 2
