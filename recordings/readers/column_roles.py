"""Which columns of a table are features, where neither the user nor a model has said so."""

import re
from collections.abc import Sequence

import numpy as np

from ...system.errors import InputError
from ...system.spelling import option
from .counters import Codes, ColumnKind, Values, column_kind, is_row_number
from .reading import FEATURE, TableColumn
from .survey import UNIT, Survey, iq_order, is_name

# It is the last word that counts: frame_number may be a counter, but not frame_power or number_of_peaks.
_COUNTER_NAME = re.compile(
    r"(?:time.*|.*(?:time|stamp|index|idx|number|counter)|(?:.*[^a-z])?(?:t|ts|date|clock|epoch|elapsed|ticks?"
    r"|millis|micros|no|nr|num|seq|sequence|row|frame|frameid|sample|scan|packet|step|run|take|track|record)"
    rf"|n|m?secs?|seconds|[mun]s){UNIT}?"
)
_FREQUENCY_NAME = re.compile(r"freq|hz|hertz|carrier|bandwidth|(?<![a-z])(?:f[c0]?|rf|bw)(?![a-z])")
_LABEL_WORD = re.compile(r"label|class|target|categor")
_ROLE_OF_KIND = {ColumnKind.COUNTER: "counter", ColumnKind.CLOCK: "counter", ColumnKind.ROW_ID: "id"}
_EDGE = 8  # a wider signal is a matrix of cells or pixels, and only its outer columns can be counters
_JUDGED_ROWS = 200
_MOST_ROW_IDS = 3  # more are features that were turned into ranks


def signal_roles(table: Survey) -> list[str]:
    """For a table without labels, which may be a signal or a chip: its columns may well rise."""
    roles = [_obvious_role(table, place) for place in range(table.width)]
    places = _features(roles)
    if table.header and (pairs := {places[at] for at in iq_order([table.header[at] for at in places])}):
        return ["beside iq" if role == FEATURE and at not in pairs else role for at, role in enumerate(roles)]
    judged = sorted({*places[:_EDGE], *places[-_EDGE:]}) if len(places) > 1 else []
    kinds = {place: _kind(table, place) for place in judged}
    is_gradient = sum(kind is not ColumnKind.MEASUREMENT for kind in kinds.values()) > _EDGE
    if is_gradient or set(kinds.values()) == {ColumnKind.COUNTER}:
        # They cannot all be counters. Of two with different steps, the first is the other's axis.
        is_pair = len(judged) == 2 and not np.allclose(*np.diff(table.values[:, judged], axis=0).T)
        hinted = [place for place in judged if _has_counter_name(table, place)]
        kinds = {place: kinds[place] for place in hinted or (judged[:1] if is_pair else [])}
    for place, kind in kinds.items():
        roles[place] = _signal_role(table, place, kind)
    return _checked(table, roles)


def _signal_role(table: Survey, place: int, kind: ColumnKind) -> str:
    values = table.values[:, place]
    if kind is ColumnKind.COUNTER or (kind is ColumnKind.ROW_ID and np.all(values == values.round())):
        return _ROLE_OF_KIND[kind]
    # A measurement can rise nearly as evenly as a clock, but loggers put the clock first.
    if kind is ColumnKind.CLOCK and (_has_counter_name(table, place) or not (place or table.header)):
        return "counter"
    if kind in (ColumnKind.CLOCK, ColumnKind.UNSURE) and not place:
        raise _unsure(table, place, "rises with the row, so it may be a time and no measurement")
    return FEATURE


def labelled_roles(
    table: Survey, known: dict[int, str], labels: Codes | None, groups: Codes | None = None
) -> list[str]:
    """For a table with a sample in each row. `known` has the roles that its labels and the like have."""
    roles = []
    for place in range(table.width):
        role = known.get(place) or ("empty" if place in table.blank else _obvious_role(table, place))
        roles.append(FEATURE if role == "text" and table.holds_flags(place) else role)
    unsure = {}
    for place in _features(roles):
        values = table.values[:, place]
        if labels is not None and is_label_code(values, labels):
            if _LABEL_WORD.search(table.name(place)):
                roles[place] = "label code"
            else:
                unsure[place] = "numbers the classes, so it may be the labels again"
        elif (kind := _kind(table, place, labels, groups)) is ColumnKind.UNSURE:
            unsure[place] = "runs one way with the rows, so it may be a time or counter and no measurement"
        else:
            roles[place] = _ROLE_OF_KIND.get(kind, FEATURE)
    if roles.count("id") > _MOST_ROW_IDS:
        roles = [FEATURE if role == "id" else role for role in roles]
    for place, doubt in unsure.items():
        raise _unsure(table, place, doubt, [other for other in _features(roles) if other not in unsure])
    return _checked(table, roles)


def picked_roles(table: Survey, picked: Sequence[int], known: dict[int, str]) -> list[str]:
    roles = {**known, **dict.fromkeys(picked, FEATURE)}
    return [roles.get(place, "unpicked") for place in range(table.width)]


def layout_of(table: Survey, roles: Sequence[str]) -> tuple[TableColumn, ...]:
    has_fractions = np.any(np.abs(np.modf(table.values[:_JUDGED_ROWS])[0]) > 0, axis=0)

    def holds(place: int) -> str:
        if place in table.words:
            return "text"
        if has_fractions[place]:
            return "fractions"
        return "row numbers" if not place and is_row_number(table.values[:, 0]) else "numbers"

    names = (table.name(place) for place in range(table.width))
    return tuple(
        TableColumn(name if is_name(name) else "", role, holds(place))
        for place, (name, role) in enumerate(zip(names, roles, strict=True))
    )


def _features(roles: Sequence[str]) -> list[int]:
    return [place for place, role in enumerate(roles) if role == FEATURE]


def _obvious_role(table: Survey, place: int) -> str:
    if place in table.words:
        return "counter" if table.holds_dates(place) else "text"
    if table.is_named_otherwise(place):
        return "name" if table.name(place) else "id"
    return FEATURE


def _kind(table: Survey, place: int, labels: Codes | None = None, groups: Codes | None = None) -> ColumnKind:
    has_counter_name = _has_counter_name(table, place)
    is_frequency = not has_counter_name and _FREQUENCY_NAME.search(table.name(place)) is not None
    return column_kind(table.values[:, place], has_counter_name, labels, groups, is_frequency)


def _has_counter_name(table: Survey, place: int) -> bool:
    return _COUNTER_NAME.fullmatch(table.name(place)) is not None


def is_label_code(values: Values, labels: Codes) -> bool:
    """Whether it numbers the classes from 0 or 1, in rows enough to rule out chance."""
    codes = np.zeros(labels.max() + 1)
    codes[labels] = values
    is_numbering = is_row_number(np.sort(codes), fewest_rows=2)
    return len(values) >= 10 * len(codes) and is_numbering and bool(np.all(codes[labels] == values))


def _checked(table: Survey, roles: list[str]) -> list[str]:
    if FEATURE not in roles:
        raise InputError(
            f"{table.source}: has no column of measurements, only labels, text, times or counters; "
            f"pick with {option('columns')}"
        )
    return roles


def _unsure(table: Survey, place: int, doubt: str, others: Sequence[int] | None = None) -> InputError:
    if others is None:
        others = [at for at in range(table.width) if at != place and _obvious_role(table, at) == FEATURE]
    name = f" ({table.name(place)!r})" if table.name(place) else ""
    without = f"{option('columns', _spans(others))} leaves it out, and " if others else ""
    return InputError(
        f"{table.source}: column {place + 1}{name} {doubt}; "
        f"{without}{option('columns', _spans(sorted([place, *others])))} keeps it"
    )


def _spans(places: Sequence[int]) -> str:
    """As the option `columns` takes them: 1,3-5."""
    runs = np.split(np.array(places) + 1, np.flatnonzero(np.diff(places) > 1) + 1)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
