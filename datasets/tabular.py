"""A CSV or TSV file with a sample in each row and a column of labels."""

from itertools import islice
from pathlib import Path

from ..edge.errors import InputError
from ..edge.readers.columns import pick_columns, value_columns
from ..edge.readers.tables import Line, Table, is_missing, is_number, read_table
from .rows import MAX_ROWS, Row, tidy

_LABEL_NAMES = ("label", "class", "target", "category", "y")
_ROLES = ("split", "group", "id")
_JUDGED_ROWS = 200


def read_tabular(path: Path, label_column: str | None) -> tuple[list[Row], tuple[str, ...]]:
    """The rows, and the columns that hold their values. Other columns of words serve to select rows."""
    table, rows = read_table(path), []
    header, head = table.header or (), list(islice(table.rows(), _JUDGED_ROWS))
    words = [place for place in range(table.width) if _holds_words(head, place)]
    label = pick_columns(table, [label_column])[0] if label_column else _label_place(table, words)
    kept = {name: place for place, name in enumerate(header) if name and (place in words or name in _ROLES)}
    for index, (line, cells) in enumerate(table.rows()):
        if index == MAX_ROWS:
            raise InputError(f"{path}: holds more than {MAX_ROWS:,} samples")
        if not cells[label]:
            raise InputError(f"{path}: line {line} has no label in column {label + 1}")
        columns = {name: tidy(cells[place]) for name, place in kept.items()}
        rows.append(Row(path, {**columns, "label": _class_name(cells[label])}, index))
    values = [place for place in value_columns(table, head) if place != label and place not in words]
    if not values:
        raise InputError(f"{path}: has no column of numbers besides the labels")
    by_name = header and all(header[place] and not is_number(header[place]) for place in values)
    return rows, tuple(header[place] if by_name else str(place + 1) for place in values)


def _holds_words(head: list[Line], place: int) -> bool:
    """A column with a single number in it is numeric, so that a slip of the pen is reported, not skipped."""
    cells = [row.cells[place] for row in head if not is_missing(row.cells[place])]
    return bool(cells) and not any(
        is_number(cell) or is_number(cell.partition(" ")[0].rstrip("%")) for cell in cells
    )


def _label_place(table: Table, words: list[int]) -> int:
    header = table.header or ()
    named = [
        header.index(name) for name in _LABEL_NAMES if name in header and not (name == "y" and "x" in header)
    ]
    candidates = named[:1] or [place for place in words if not header or header[place] not in _ROLES]
    if len(candidates) != 1:
        raise InputError(
            f"{table.path}: cannot tell which column holds the labels; name it 'label' in a header row, "
            "or give --label-column with its name or number"
        )
    return candidates[0]


def _class_name(cell: str) -> str:
    """Spreadsheets and pandas write the class 1 as 1.0 or 1,00."""
    whole, _, fraction = cell.replace(",", ".").partition(".")
    return whole if is_number(cell) and whole and not fraction.strip("0") else tidy(cell)
