"""A table that lists files and their labels, as spreadsheets and people save it."""

from collections.abc import Iterator
from pathlib import Path

from ..edge.errors import InputError
from ..edge.readers.tables import read_table
from .rows import MAX_ROWS, Row, tidy

NAME = "manifest.csv"
MAX_MANIFEST_BYTES = 256 * 2**20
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


def lists_files(table: Path) -> bool:
    try:
        return bool(read_table(table, ["path"]))
    except InputError:
        return table.name.lower() == NAME


def _records(manifest: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """(line number, cells by column)"""
    if manifest.stat().st_size > MAX_MANIFEST_BYTES:
        raise InputError(f"{manifest}: is larger than {MAX_MANIFEST_BYTES // 2**20} MiB")
    table = read_table(manifest, _REQUIRED)
    for line, cells in table.rows(pad_short_rows=True):
        named = zip(table.header or (), cells, strict=True)
        yield line, {name: cell if name == "path" else tidy(cell) for name, cell in named if name}
