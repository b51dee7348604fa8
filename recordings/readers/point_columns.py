"""Identify the columns of a table with a row for each point: by their names, or else by their values."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...system.errors import InputError
from ...system.spelling import option
from ..points import FRAME, TIME, USUAL_ORDER, default_names, places_in, usual_names
from .column_matching import has_names, pick_columns
from .counters import Values
from .point_frames import filled_down, frame_order, run_starts
from .reading import Reading
from .survey import Survey

MOST_COLUMNS = 32
_SKIPPED = "-"
_BOOKKEEPING = re.compile(
    r"(point|obj|object|target|track|cluster|det|detection)s?(id|idx|index|no|nr|num|number|count)?"
    r"|(n|num|number|numberof|total)(detected)?(point|obj|object|target|det|detection)s?|count|tid|idx"
)
_POLAR = {"range": "xy", "azimuth": "xy", "elevation": "xyz"}  # and the columns that say the same
_FEWEST_FRAMES = 6  # in which a column without a name can show that it counts them
_SMOOTH = -0.25  # the correlation of successive steps is -0.5 between unrelated points, and more in a signal
_FORWARD = 0.9  # the share of a counter's steps that are no restart


def column_names(table: Survey, reading: Reading) -> tuple[str, ...] | None:
    """The usual name of each column. None if nothing tells the frames apart."""
    own = _without_repeats(usual_names(table.header), table) if table.header and has_names(table) else ()
    given = usual_names(reading.point_columns) if len(reading.point_columns) == table.width else ()
    choices = (own, given) if _has_positions(own) else (given, own)
    named = next((names for names in choices if FRAME in names or TIME in names), None)
    return named or (None if own else _names_from_values(table.values))


def _without_repeats(names: tuple[str, ...], table: Survey) -> tuple[str, ...]:
    """TI's loggers write Y for a position and y for the year. The column that changes most keeps the name."""
    changes = np.count_nonzero(np.diff(np.nan_to_num(table.values), axis=0), axis=0)
    kept = {names[place]: place for place in np.argsort(-changes, kind="stable")[::-1]}
    return tuple(name if kept[name] == place else "" for place, name in enumerate(names))


def point_reading(table: Survey, reading: Reading, is_certain: bool) -> Reading | None:
    """`reading`, changed to read such tables as point clouds, or None if this is another table.

    Unless `is_certain`, it has to look like point clouds: positions, and several rows in a frame.
    """
    if reading.point_columns and len(reading.point_columns) != table.width:
        raise InputError(
            f"{table.source}: has {table.width} columns, but {option('point_columns')} names "
            f"{len(reading.point_columns)}; write {_SKIPPED} for one that is not needed"
        )
    if not (names := column_names(table, reading)):
        return None
    key = filled_down(table.values[:, names.index(FRAME if FRAME in names else TIME)])
    order = frame_order(key)
    table, starts = replace(table, values=table.values[order]), run_starts(key[order])
    is_told = is_certain or bool(reading.point_columns)
    if not (is_told or _looks_like_points(table, names, starts)):
        return None
    points = _picked(table, names, reading.columns) if reading.columns else _measured(table, names, starts)
    is_nameless = not (reading.point_columns or has_names(table))
    layout = tuple(name or _SKIPPED for name in names) if is_nameless else reading.point_columns
    return replace(reading, points=points, point_columns=layout, columns=()) if points else None


def _has_positions(names: Sequence[str]) -> bool:
    return {"x", "y"} <= set(names) or ("range" in names and not {"azimuth", "velocity"}.isdisjoint(names))


def _looks_like_points(table: Survey, names: Sequence[str], starts: np.ndarray) -> bool:
    sizes = np.diff(starts, append=len(table.values))
    if not _has_positions(names) or table.width > MOST_COLUMNS:
        return False
    if FRAME in names and has_names(table):
        return bool(np.mean(sizes > 1) > 0.1)  # a logger may write a frame twice now and then
    if has_names(table) and {"velocity", "intensity"}.isdisjoint(names):  # such as an accelerometer's log
        return False
    # A coarse clock, or the number of a take, repeats too, but each value about as often as the next.
    inner = sizes[1:-1]
    if len(starts) < _FEWEST_FRAMES or np.ptp(inner) <= 2 or inner.std() <= 0.1 * inner.mean():
        return False
    positions = [table.values[:, names.index(name)] for name in ("x", "y", "range") if name in names]
    return float(np.median(inner)) > 1 and not all(_is_signal(values, starts) for values in positions)


def _is_signal(values: Values, starts: np.ndarray) -> bool:
    """Whether it runs on smoothly from frame to frame. Points that are sorted leap back in each."""
    steps = np.nan_to_num(np.diff(values))
    between, within = np.abs(steps[starts[1:] - 1]), np.abs(np.delete(steps, starts[1:] - 1))
    return bool(between.mean() <= 2 * within.mean() and steps[1:] @ steps[:-1] >= _SMOOTH * (steps @ steps))


def _picked(table: Survey, names: Sequence[str], columns: Sequence[str]) -> tuple[str, ...]:
    if all(re.fullmatch(r"[\d-]+", column) for column in columns):
        places = pick_columns(table, columns)
    else:
        places = places_in(names, usual_names(tuple(columns)), table.source)
    return tuple(names[place] for place in places if names[place] not in (FRAME, TIME, ""))


def _measured(table: Survey, names: Sequence[str], starts: np.ndarray) -> tuple[str, ...]:
    """The columns that say something about a point, with the usual ones first."""

    def is_measured(place: int, name: str) -> bool:
        if name in ("", FRAME, TIME) or place in table.words or place in table.blank:
            return False
        if name in _POLAR:  # without them, a model also takes a sensor that sends only x, y and z
            return not set(_POLAR[name]) <= set(names)
        if name in USUAL_ORDER:
            return True
        is_bookkeeping = table.is_named_otherwise(place) or _BOOKKEEPING.fullmatch(name)
        return not is_bookkeeping and _is_of_points(table.values[:, place], starts)

    measured = [name for place, name in enumerate(names) if is_measured(place, name)]
    return (*(name for name in USUAL_ORDER if name in measured), *sorted(set(measured) - set(USUAL_ORDER)))


def _is_of_points(values: Values, starts: np.ndarray) -> bool:
    """False for a clock, a numbering of the points, or a value that is constant in each frame."""
    steps = np.diff(values)
    within = np.nan_to_num(np.delete(steps, starts[1:] - 1))
    is_clock = len(steps) > _FEWEST_FRAMES and int((steps < 0).sum()) <= (1 - _FORWARD) * len(starts)
    return not is_clock and not (len(within) and (np.all(within == 0) or np.all(within == 1)))


def _names_from_values(values: Values) -> tuple[str, ...] | None:
    """The counter and the clock stand still within a frame and then rise. The rest is in the usual order."""
    if not 3 <= values.shape[1] <= MOST_COLUMNS:
        return None
    rising = [place for place, column in enumerate(values.T) if _rises_in_runs(column)]
    if not rising:
        return None
    names = [""] * values.shape[1]
    counters = [place for place in rising if _counts(values[:, place])]
    # Whole seconds count too, but more slowly than the frames.
    key = max(counters or rising, key=lambda place: len(run_starts(values[:, place])))
    names[key] = FRAME if counters else TIME
    if clocks := [place for place in rising if place != key and counters]:
        names[max(clocks, key=lambda place: len(run_starts(values[:, place])))] = TIME
    starts = run_starts(values[:, key])
    varying = [at for at, column in enumerate(values.T) if at not in rising and _is_of_points(column, starts)]
    if len(varying) < 2:
        return None
    # A flat antenna gives z = 0, which must keep its place before the velocity.
    kept = [at for at in range(varying[0], varying[-1] + 1) if at in varying or not values[:, at].any()]
    for place, name in zip(kept, default_names(len(kept)), strict=True):
        names[place] = name
    return tuple(names)


def _rises_in_runs(column: Values) -> bool:
    steps = np.diff(column[run_starts(column)])
    return _FEWEST_FRAMES <= len(steps) + 1 <= 0.9 * len(column) and float(np.mean(steps > 0)) >= _FORWARD


def _counts(column: Values) -> bool:
    return bool(np.all(column == column.round()) and np.median(np.diff(column[run_starts(column)])) <= 2)
