"""Which column of a labelled table holds the labels, and which are features."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..recordings.readers import Reading
from ..recordings.readers.cells import is_number
from ..recordings.readers.column_matching import find_columns, pick_columns
from ..recordings.readers.column_roles import labelled_roles, layout_of, picked_roles
from ..recordings.readers.counters import Codes
from ..recordings.readers.reading import FEATURE
from ..recordings.readers.survey import Survey, is_name
from ..system.errors import InputError
from ..system.spelling import option
from .rows import Row, as_number, names_splits, tidy

_LABEL_NAMES = ("label", "class", "target", "category", "y")
_LABEL_NAME = re.compile(r"(?:class|target|category|true)[ _]?(?:name|label)|labels|classes|label[ _]?name")
_ROLES = ("split", "group", "id")


def with_features(
    reading: Reading, table: Survey, rows: Sequence[Row], label: int | None, set_aside: Sequence[int] = ()
) -> Reading:
    """`reading`, with the features and the layout of the table. Columns `set_aside` are no features."""
    known = dict.fromkeys(set_aside, "name") | ({} if label is None else {label: "label"})
    if reading.columns:
        places = find_columns(table, reading)
        check_not_label(table, places, label)
        roles = picked_roles(table, places, known)
    else:
        labels, groups = _codes([row.label for row in rows]), _codes([row.group for row in rows])
        roles = labelled_roles(table, known, labels, groups)
        places = [place for place, role in enumerate(roles) if role == FEATURE]
    layout = list(layout_of(table, roles))
    if reading.columns and all(map(is_name, reading.columns)) and len(reading.columns) == len(places):
        # A table without a header takes the model's names.
        for place, name in zip(places, reading.columns, strict=True):
            layout[place] = layout[place]._replace(name=layout[place].name or name.lower())
    # Categories that go by the numbers of their columns need those numbers.
    by_name = all(layout[at].name for at in places) and all(is_name(name) for name, _ in reading.categories)
    numbers = {as_number(row.label) for row in rows}
    return replace(
        reading,
        columns=tuple(layout[place].name if by_name else str(place + 1) for place in places),
        layout=tuple(layout),
        label_numbers=tuple(sorted(number for number in numbers if number is not None)),
    )


def selectable_columns(table: Survey) -> dict[str, int]:
    """Columns of text serve to select rows."""
    named = enumerate(table.header or ())
    columns = {name: place for place, name in named if name and (place in table.words or name in _ROLES)}
    if (place := _split_place(table)) is not None:
        columns.setdefault("split", place)
    return columns


def _split_place(table: Survey) -> int | None:
    return next((at for at, words in table.words.items() if names_splits(table.name(at), words)), None)


def named_labels(table: Survey) -> list[int]:
    """The columns that are named as labels are, the likeliest first."""
    header = table.header or ()
    names = [name for name in _LABEL_NAMES if name in header and not (name == "y" and _is_coordinate(table))]
    return [header.index(name) for name in (*names, *filter(_LABEL_NAME.fullmatch, header))]


def _is_coordinate(table: Survey) -> bool:
    """Whether the column y is a position: it has an x beside it, or fractions that seldom repeat."""
    header = table.header or ()
    values = table.values[:, header.index("y")]
    return "x" in header or 2 * len(np.unique(values[np.abs(np.modf(values)[0]) > 0])) > max(len(values), 8)


def label_place(table: Survey, label_column: str | None, labelled: bool, reading: Reading) -> int | None:
    if label_column:
        return pick_columns(table, [label_column])[0]
    try:
        features = set(find_columns(table, reading)) if reading.columns else set()
    except InputError:  # reported when the features are read
        features = set()
    named = named_labels(table)
    text = [
        place
        for place in table.words
        if place not in features
        and not table.holds_dates(place)
        and not table.is_named_otherwise(place)
        and place != _split_place(table)
    ]
    # Beside a column of classes, neither a flag nor a name for each row is the label.
    likely = [place for place in text if not table.holds_flags(place) and not _is_unique(table.words[place])]
    # A named label among the picked columns is refused later, unless the table has another.
    candidates = [place for place in named if place not in features][:1] or named[:1] or likely or text
    if len(candidates) == 1:
        return candidates[0]
    if not labelled:
        return None
    raise InputError(
        f"{table.source}: cannot tell which column holds the labels; name it 'label' in a header row, "
        f"or give {option('label_column')} with its name or number"
    )


def _is_unique(words: list[str]) -> bool:
    return len(set(words)) == len(words) > 2


def check_not_label(table: Survey, places: Sequence[int], label: int | None) -> None:
    if label is not None and label in places:
        name = f" ({table.name(label)!r})" if table.name(label) else ""
        raise InputError(
            f"{table.source}: column {label + 1}{name} holds the labels, so it cannot be a feature too; "
            f"leave it out of {option('columns')}, or name another with {option('label_column')}"
        )


def _codes(cells: list[str]) -> Codes | None:
    names, codes = np.unique(cells, return_inverse=True)
    return codes if len(names) > 1 else None


def class_name(cell: str) -> str:
    """Spreadsheets and pandas write the class 1 as 1.0 or 1,00, and NumPy as 1.000000e+00."""
    number = as_number(cell.replace(",", ".")) if is_number(cell) and re.search("[.,]", cell) else None
    return str(int(number)) if number is not None and number.is_integer() else tidy(cell)
