"""Find a model's columns in a table: by name, or else by the layout of the table that it was trained on."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations, islice

import numpy as np

from ...system.errors import InputError
from ...system.spelling import option
from .cells import FLAGS, is_number, parse_number
from .counters import ColumnKind, Values, column_kind, is_row_number
from .reading import FEATURE, Reading, TableColumn
from .survey import Survey, is_name, name_key

_SPAN = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?")
_MOST_ARRANGEMENTS = 100
_ADDED_COUNTER, _MOVED_LABEL = -1, -2  # in an arrangement, beside places in the training table


def model_columns(reading: Reading) -> list[str]:
    """The name or number from 1 of each column that is read, in order."""
    if not reading.columns:
        numbered = enumerate(reading.layout, 1)
        return [column.name or str(number) for number, column in numbered if column.role == FEATURE]
    return list(reading.columns)


def has_names(table: Survey) -> bool:
    names = enumerate(table.header or ())
    return any(is_name(name) and not table.is_named_otherwise(place) for place, name in names)


def find_columns(table: Survey, reading: Reading) -> list[int]:
    """The places of `model_columns` in the table."""
    wanted = model_columns(reading)
    # A folder of signals or chips is mostly this case, so it is spared the search.
    is_plain = not (reading.columns or table.header or table.words) and len(wanted) == len(reading.layout)
    if is_plain and table.width == len(wanted) and not is_row_number(table.values[:, 0]):
        return list(range(table.width))
    has_numbers = any(map(_SPAN.fullmatch, wanted))
    if has_numbers and not reading.layout:  # the user's own choice for this table
        return pick_columns(table, wanted)
    if not has_numbers and table.header and (has_names(table) or all(map(is_name, table.header))):
        return pick_columns(table, wanted)
    return _by_layout(table, reading, wanted)


def pick_columns(table: Survey, wanted: Sequence[str]) -> list[int]:
    """The places of columns given by name, by number from 1, or as a range such as 2-35."""
    names = {name: place for place, name in enumerate(table.header or ())}
    # Frequency bins and pandas' columns are named by numbers, which need not be those of any column.
    if names.keys() >= set(wanted) and not all(
        name.isdecimal() and 0 < int(name) <= table.width for name in wanted
    ):
        return [names[name] for name in wanted]
    keys = {} if names.keys() >= set(wanted) else {name_key(name): place for name, place in names.items()}
    places: list[int] = []
    for name in wanted:
        span = _SPAN.fullmatch(name)
        if span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= table.width:
            places += range(int(span[1]) - 1, int(span[2] or span[1]))
        elif not span and name.lower() in names:
            places.append(names[name.lower()])
        elif not span and name_key(name) in keys:
            places.append(keys[name_key(name)])
        else:
            found = ", ".join(map(repr, islice(names, 12))) or "without names"
            raise InputError(
                f"{table.source}: has no column {name!r}, only {table.width} ({found}); "
                f"pick with {option('columns')}"
            )
    return places


def _by_layout(table: Survey, reading: Reading, wanted: list[str]) -> list[int]:
    """The table may lack columns that are no features, have an index too, or have its labels elsewhere.

    Each such arrangement of the right width is scored on the cells. A tie for the best is refused.
    """
    layout = reading.layout or tuple(TableColumn(name, FEATURE) for name in wanted)
    trained = {name_key(column.name): place for place, column in enumerate(layout)}
    sources = [int(name) - 1 if name.isdecimal() else trained.get(name_key(name), -1) for name in wanted]
    if not all(0 <= source < len(layout) for source in sources):
        return pick_columns(table, wanted)
    present = [place for place in range(table.width) if _may_be_feature(table, place, reading, layout)]
    edges = (min(sources), max(sources))

    @cache
    def counts_rows(place: int) -> bool:
        values = table.values[:, place]
        return is_row_number(values, 2) or column_kind(values) not in (
            ColumnKind.MEASUREMENT,
            ColumnKind.UNSURE,
        )

    def evidence(source: int, place: int) -> float:
        """How well column `place` fits the training table's `source`. Minus infinity rules it out."""
        values = table.values[:, place]
        if source == _ADDED_COUNTER:
            # An index with gaps, or of one row, shows only as whole numbers where fractions should begin.
            is_index = not place and layout[min(sources)].holds == "fractions" and _are_ids(values)
            return 1 if counts_rows(place) else 0.25 if is_index else -math.inf
        if source == _MOVED_LABEL:
            return 1 if len(values) and np.isin(values, reading.label_numbers).all() else -math.inf
        column = layout[source]
        if column.role == FEATURE:
            name = table.name(place)
            is_renamed = column.name and is_name(name) and name_key(column.name) != name_key(name)
            if is_renamed or (not place and column.holds != "row numbers" and is_row_number(values)):
                return -math.inf
            return -1 if source in edges and counts_rows(place) else 0
        if place in table.blank:
            return 1 if column.holds == "text" or column.role in ("label", "empty") else 0
        if not len(values):  # only the names are known
            return 0
        if column.holds == "text":
            return -math.inf
        if column.role == "label":
            if np.isin(values, reading.label_numbers).mean() > 0.5:
                return 2
            is_placeholder = np.all(values == values[0].round())  # or a class that the model never saw
            return 0 if is_placeholder and len(values) > 1 else -math.inf
        return 1 if counts_rows(place) else 0

    scores: dict[tuple[int, ...], float] = {}
    for arrangement in _arrangements(layout, len(present)):
        places = dict(zip(arrangement, present, strict=True))
        found = tuple(places[source] for source in sources)
        score = sum(evidence(source, place) for source, place in places.items())
        score += 0.5 * (arrangement == list(range(len(layout))))  # in doubt, nothing has moved
        scores[found] = max(score, scores.get(found, -math.inf))
    best = [found for found, score in scores.items() if score == max(scores.values()) > -math.inf]
    if len(best) != 1:
        before = f", trained on a table of {len(layout)}" if reading.layout else ""
        raise InputError(
            f"{table.source}: cannot tell which of its {table.width} columns are the {len(wanted)} of the "
            f"model{before}; pick them with {option('columns')}, by their numbers from 1"
        )
    return list(best[0])


def _are_ids(values: Values) -> bool:
    return 0 < len(values) == len(np.unique(values)) and bool(np.all(values == np.abs(values).round()))


def _may_be_feature(table: Survey, place: int, reading: Reading, layout: Sequence[TableColumn]) -> bool:
    if place in table.words:
        known = {word for _, words in reading.categories for word in words}
        has_flags = any(column.role == FEATURE and column.holds == "text" for column in layout)
        return any(word in known or (has_flags and word.lower() in FLAGS) for word in table.words[place])
    name = table.name(place)
    if not table.is_named_otherwise(place):
        return True
    return bool(name) and any(column.name == name and column.role == FEATURE for column in layout)


def _arrangements(layout: Sequence[TableColumn], width: int) -> Iterator[list[int]]:
    """Each way to make `width` columns of the training table's."""
    optional = [place for place, column in enumerate(layout) if column.role != FEATURE]
    counter, label = [_ADDED_COUNTER], [_MOVED_LABEL]
    additions: list[tuple[list[int], list[int]]] = [([], []), (counter, []), ([], counter), (label, [])]
    additions += [([], label), (counter + label, []), (counter, label), ([], label + counter)]
    for before, after in additions:
        lost_count = len(layout) + len(before) + len(after) - width
        if lost_count >= 0 and math.comb(len(optional), lost_count) <= _MOST_ARRANGEMENTS:
            for lost in map(set, combinations(optional, lost_count)):
                yield [*before, *(place for place in range(len(layout)) if place not in lost), *after]


def category_codes(name: str, cells: Iterable[object], reading: Reading) -> list[float] | None:
    """Each cell's code, if the model takes that column as categories. As in LightGBM, NaN if unknown."""
    words = next((words for column, words in reading.categories if name_key(column) == name_key(name)), None)
    if words is None:
        return None
    codes = {_category_key(word): float(code) for code, word in enumerate(words)}
    # Among categories that are all words, a number can only be a code already.
    takes_codes = all(isinstance(key, str) for key in codes)
    codes |= {word: float(code) for code, word in enumerate(words)}  # 1.1 and 1.10 may be two categories
    keys = (text if text in codes else _category_key(text) for text in map(str, cells))
    return [key if takes_codes and isinstance(key, float) else codes.get(key, math.nan) for key in keys]


def _category_key(cell: str) -> str | float | complex:
    """Spreadsheets and pandas write the category 1 as 1.0 or 1,00."""
    cell = cell.strip()
    return parse_number(cell.strip("()"), "," in cell) if is_number(cell) else cell
