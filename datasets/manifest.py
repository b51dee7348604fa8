"""A table that lists files and their labels, as spreadsheets and people save it."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ..recordings.readers import format_of
from ..recordings.readers.cells import is_number, parse_number
from ..recordings.readers.infineon import recording_file
from ..recordings.readers.records import read_cells
from ..recordings.readers.table_layout import read_table
from ..recordings.readers.tables import Table
from ..system.errors import InputError
from .rows import MAX_ROWS, SPLIT_NAMES, Row, folded, names_splits, tidy
from .spellings import unify_spellings
from .timed_manifest import are_timed, stretches_of

NAME = "manifest.csv"
MAX_MANIFEST_BYTES = 256 * 2**20
# Each column's names, the likeliest first, without the spaces or underscores that they may have.
_PATH = ("path", "filepath", "relativepath", "imagepath", "file", "filename", "fname", "image", "recording")
_LABEL = ("label", "class", "labels", "classname", "classlabel", "category", "target")
_JUDGED_ROWS = 20

_Record = tuple[int, dict[str, str]]  # the number of a line, and its cells by column


def read_manifest(manifest: Path, labelled: bool = True) -> list[Row]:
    """Unless `labelled`, it may lack the column of labels, and its rows then have the label ""."""
    rows: list[Row] = []
    lines, has_labels = [], False
    for line, columns in _records(manifest, labelled):
        if not columns["path"]:
            raise InputError(f"{manifest}: line {line} has no path")
        if len(rows) == MAX_ROWS:
            raise InputError(f"{manifest}: lists more than {MAX_ROWS:,} samples")
        has_labels = "label" in columns
        rows.append(
            Row(_listed_path(manifest, columns["path"]), {**columns, "label": columns.get("label", "")})
        )
        lines.append(line)
    unify_spellings(rows)
    if has_labels and are_timed(rows):
        return stretches_of(manifest, rows, lines)
    first_lines: dict[Path, int] = {}
    for row, line in zip(rows, lines, strict=True):
        if has_labels and not row.label:
            raise InputError(f"{manifest}: line {line} has no label")
        # A file that is listed twice could land on both sides of a split.
        if (first := first_lines.setdefault(row.path, line)) != line:
            raise InputError(
                f"{manifest}: lines {first} and {line} both list {row.columns['path']!r}; "
                "keep one, or give each its start_s and end_s"
            )
    return rows


def manifest_table(manifest: Path) -> Table:
    """Its header, with the columns of paths and labels called path and label."""
    return read_table(manifest, (_PATH, _LABEL))


def lists_files(path: Path) -> bool:
    """Whether a table is a manifest. A table of features may also name the file that each row came from."""
    if path.stem.lower() == Path(NAME).stem or _under_header(path, _PATH[:1]):
        return True
    try:
        if table := _under_header(path, _PATH):
            head = [columns for _, columns in islice(_named_records(table), _JUDGED_ROWS)]
        else:
            head = [columns for _, columns in _bare_records(path, _JUDGED_ROWS)]
    except InputError:
        return False
    numbers = {name for row in head for name, cell in row.items() if name != "label" and is_number(cell)}
    fractions = {name for row in head for name in numbers if "." in row[name]}
    # os.path, since a cell may be too long for a file's name, or hold what none can.
    is_there = any(os.path.isfile(_listed_path(path, row["path"])) for row in head)  # noqa: PTH113
    return bool(head) and (not numbers or (is_there and len(fractions) < 2))


def _listed_path(manifest: Path, cell: str) -> Path:
    return recording_file(manifest.parent / cell.replace("\\", "/"))


def _under_header(path: Path, *names: tuple[str, ...]) -> Table | None:
    try:
        return read_table(path, names)
    except InputError:
        return None


def _records(manifest: Path, labelled: bool) -> Iterator[_Record]:
    if manifest.stat().st_size > MAX_MANIFEST_BYTES:
        raise InputError(f"{manifest}: is larger than {MAX_MANIFEST_BYTES // 2**20} MiB")
    table = _under_header(manifest, _PATH, _LABEL) or (None if labelled else _under_header(manifest, _PATH))
    if table is None and next(_bare_records(manifest, _JUDGED_ROWS), None):
        return _bare_records(manifest)
    return _named_records(table or manifest_table(manifest))  # which says what is wrong


def _named_records(table: Table) -> Iterator[_Record]:
    header = list(table.header or ())
    head = [row.cells for row in islice(table.rows(pad_short_rows=True), _JUDGED_ROWS)]
    for place, name in enumerate(header):
        if "split" not in header and names_splits(name, (row[place] for row in head)):
            header[place] = "split"
    for index, (line, cells) in enumerate(table.rows(pad_short_rows=True)):
        columns = {name: _value(name, cell, table) for name, cell in zip(header, cells, strict=True) if name}
        is_units = not index and all(columns.get(name, "") in ("", "-") for name in ("path", "label"))
        if not is_units:
            yield line, columns


def _value(column: str, cell: str, table: Table) -> str:
    if column == "path":
        return cell
    if column != "label" and table.decimal_comma and "," in cell and is_number(cell):
        return str(parse_number(cell, decimal_comma=True))  # so that a selection by 15.5 finds 15,5
    return tidy(cell)


def _bare_records(manifest: Path, most: int | None = None) -> Iterator[_Record]:
    """Of a list without a header: a recording, its label and perhaps its split. Nothing, of another table."""
    for index, (line, cells) in enumerate(read_cells(manifest, most)):
        if len(cells) == 1:  # as Caffe's lists are: a space before the label
            cells = cells[0].rsplit(maxsplit=1)
        is_recording = not is_number(cells[0]) and format_of(Path(cells[0])) is not None
        has_split = len(cells) == 3 and folded(cells[2]) in SPLIT_NAMES
        if not index and not (is_recording and (len(cells) == 2 or has_split)):
            return
        names = ("path", "label", "split")[: max(2, len(cells))]
        columns = dict.fromkeys(names, "") | dict(zip(names, map(tidy, cells), strict=False))
        yield line, {**columns, "path": cells[0]}
