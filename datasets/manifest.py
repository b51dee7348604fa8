"""A table that lists files and their labels, as spreadsheets and people save it."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from ..edge.errors import InputError
from .rows import MAX_ROWS, Row

NAME = "manifest.csv"
MAX_MANIFEST_BYTES = 256 * 2**20
_HEADER_WITHIN_LINES = 50
_REQUIRED = ("path", "label")


def read_manifest(manifest: Path) -> list[Row]:
    rows: list[Row] = []
    first_lines: dict[Path, int] = {}
    for line, columns in _records(manifest):
        for name in _REQUIRED:
            if not columns[name]:
                raise InputError(f"{manifest}: line {line} has no {name}")
        path = manifest.parent / columns["path"].replace("\\", "/")
        # A file that is listed twice could land on both sides of a split.
        if (first := first_lines.setdefault(path, line)) != line:
            raise InputError(f"{manifest}: lines {first} and {line} both list {columns['path']!r}; keep one")
        if len(rows) == MAX_ROWS:
            raise InputError(f"{manifest}: lists more than {MAX_ROWS:,} samples")
        rows.append(Row(path, columns))
    return rows


def _records(manifest: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """(line number, cells by column) for each row under the header that is not blank."""
    if manifest.stat().st_size > MAX_MANIFEST_BYTES:
        raise InputError(f"{manifest}: is larger than {MAX_MANIFEST_BYTES // 2**20} MiB")
    try:
        lines = io.StringIO(manifest.read_text(encoding="utf-8-sig") + "\n").readlines()
    except UnicodeDecodeError:
        raise InputError(f"{manifest}: is not UTF-8 text; save it as 'CSV UTF-8'") from None
    above, delimiter, header = _find_header(manifest, lines)
    reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True)
    try:
        for raw in reader:
            line, cells = above + reader.line_num, [cell.strip() for cell in raw]
            if not any(cells) or _names(cells) == header:  # joined manifests repeat their header
                continue
            if any(cells[len(header) :]):
                raise InputError(
                    f"{manifest}: line {line} has {len(cells)} cells, but the header has {len(header)}; "
                    f"quote cells that hold {delimiter!r}"
                )
            # An unclosed quote swallows the rows below it into its own, last cell.
            if raw[-1].endswith("\n") and delimiter in raw[-1]:
                raise InputError(f"{manifest}: a quote opened before line {line} is never closed")
            cells += [""] * (len(header) - len(cells))
            yield line, {name: _tidy(name, cell) for name, cell in zip(header, cells, strict=False) if name}
    except csv.Error as error:
        raise InputError(f"{manifest}: line {above + reader.line_num} is not valid CSV ({error})") from None


def _find_header(manifest: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """(lines above the header, delimiter, column names). Titles and comments may stand above it."""
    for above, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
        for delimiter in ",;\t|":
            cells = csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True)
            header = _names(next(cells, []))
            if all(name in header for name in _REQUIRED):
                if twice := next((name for name in header if name and header.count(name) > 1), None):
                    raise InputError(f"{manifest}: has two columns named {twice!r}")
                return above, delimiter, header
    raise InputError(f"{manifest}: has no header row with the columns 'path' and 'label'")


def _tidy(name: str, cell: str) -> str:
    """A no-break space or a doubled one must not make a second class that looks like the first."""
    return cell if name == "path" else " ".join(cell.replace("\0", " ").split())


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]
