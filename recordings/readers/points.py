"""Point clouds, saved as a row for each point or as padded frames -> (frames, capacity, 1 + columns)."""

import re
import warnings
from itertools import islice
from pathlib import Path

import numpy as np

from ...system.errors import InputError
from ...system.spelling import option
from ..points import FRAME, TIME, default_names, from_padded, is_packed, packed_rows, places_in, usual_names
from .counters import Values
from .plain_tables import may_be_plain, plain_lines, plain_numbers
from .point_columns import MOST_COLUMNS, column_names
from .point_frames import DRIFT_FRAMES, FrameTimes, filled_down, frame_order, frame_times, run_starts
from .reading import Reading
from .recording import Array, Recording, check_size
from .survey import Survey, survey
from .table_layout import read_table
from .tables import Table

MOST_FRAMES = 2**24
JUDGED_ROWS, JUDGED_FRAMES = 2000, 64
_NAMED_ROWS = 32  # enough to see which columns hold text
_TICKS_S = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


def table_head(table: Table, rows: int = JUDGED_ROWS) -> Survey:
    """A survey of the first rows, with dates and times of day as seconds."""
    cells = [row.cells for row in islice(table.rows(pad_short_rows=True), rows)]
    seen = survey(table.path, table.header, cells, table.decimal_comma)
    for place in filter(seen.holds_dates, seen.words):
        seen.values[:, place] = _seconds(np.array([row[place] for row in cells]))
    return seen


def array_head(recording: Recording) -> Survey | None:
    """None unless it may have a row for each point."""
    if recording.ndim != 2 or recording.dtype.kind not in "uif" or recording.shape[1] > MOST_COLUMNS:
        return None
    return Survey(recording.source, None, np.asarray(recording[:JUDGED_ROWS], np.float64))


def read_point_table(path: Path, reading: Reading) -> Recording:
    table = read_table(path, sheet=reading.array, may_repeat_names=True)
    head = table_head(table, _NAMED_ROWS if table.header else JUDGED_ROWS)
    names = _names(head, reading)
    places = places_in(names, reading.points, path)
    keys = {name: names.index(name) for name in (FRAME, TIME) if name in names}
    words = {name: place for name, place in keys.items() if place in head.words}
    numeric = {name: place for name, place in keys.items() if name not in words}
    values = _numbers(table, [*places, *numeric.values()])
    columns = dict(zip(numeric, values[:, len(places) :].T, strict=True))
    unit = re.search(r"[\W_]([mun]?s)\W?$", head.name(keys[TIME])) if TIME in keys else None
    tick_s = _TICKS_S[unit[1]] if unit else None
    if words:
        texts = [[row.cells[place] for place in words.values()] for row in table.rows(pad_short_rows=True)]
        for name, cells in zip(words, np.array(texts).T, strict=True):
            columns[name] = _seconds(cells) if name == TIME else _numbered(cells)
        tick_s = 1.0 if TIME in words else tick_s
    return _of_rows(str(path), values[:, : len(places)], columns, tick_s, reading)


def as_clouds(recording: Recording, reading: Reading) -> Recording:
    """An array with a row for each point, or one of padded or packed frames."""
    is_as_wide = recording.shape[-1] == 1 + len(reading.points)
    if recording.ndim >= 3 and is_as_wide and is_packed(recording[:JUDGED_FRAMES]):
        return recording
    if recording.ndim == 3 and recording.dtype.kind in "uif":
        places = places_in(padded_names(recording, reading), reading.points, recording.source)
        return recording.mapped(lambda piece: from_padded(piece[..., places]))
    if not (head := array_head(recording)):
        raise InputError(
            f"{recording.source}: shape {recording.shape} is neither a row for each point, "
            "nor (frames, points, columns)"
        )
    names, values = _names(head, reading), np.asarray(recording, np.float64)
    keys = {name: values[:, names.index(name)] for name in (FRAME, TIME) if name in names}
    points = values[:, places_in(names, reading.points, recording.source)]
    return _of_rows(recording.source, points, keys, None, reading)


def padded_names(recording: Recording, reading: Reading) -> tuple[str, ...]:
    """The names along the last axis of (frames, points, columns)."""
    width = recording.shape[-1]
    if len(reading.point_columns) == width:
        return usual_names(reading.point_columns)
    return reading.points if len(reading.points) == width else default_names(width)


def _names(head: Survey, reading: Reading) -> tuple[str, ...]:
    if names := column_names(head, reading):
        return names
    raise InputError(
        f"{head.source}: has no column that tells its frames apart; call that one 'frame', "
        f"or name them all with {option('point_columns', 'frame,x,y,z,...')}"
    )


def _numbers(table: Table, places: list[int]) -> Values:
    """(rows, places)"""
    if may_be_plain(table) and (plain := plain_numbers(table, plain_lines(table), places)) is not None:
        return plain
    return np.array([table.numbers(row, places) for row in table.rows(pad_short_rows=True)]).real


def _seconds(cells: Array) -> Values:
    """ISO dates or times of day -> seconds. NaN for any other text."""
    texts, rows = np.unique(cells, return_inverse=True)
    dated = [re.sub(r"^(?=\d\d:)", "1970-01-01 ", text).replace("/", "-").replace(",", ".") for text in texts]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that a time zone is dropped
            times = np.array(dated, "datetime64[us]")
    except ValueError:
        return np.full(len(cells), np.nan)
    return ((times - times[-1]) / np.timedelta64(1, "s"))[rows]


def _numbered(cells: Array) -> Values:
    """Frames that are named and not numbered follow each other."""
    return np.concatenate([[0.0], np.cumsum(cells[1:] != cells[:-1])])


def _of_rows(
    source: str, points: Array, keys: dict[str, Values], tick_s: float | None, reading: Reading
) -> Recording:
    key = filled_down(keys[FRAME if FRAME in keys else TIME])
    if not np.isfinite(key).all():
        raise InputError(f"{source}: its first row has no frame number, and no time that can be read")
    has_value = np.isfinite(points).any(axis=0)
    if has_value.any() and not has_value.all():
        raise InputError(f"{source}: no point has a value of {reading.points[has_value.argmin()]!r}")
    order = frame_order(key)
    starts = run_starts(key[order])
    counter = key[order[starts]] if FRAME in keys else None
    clock = np.fmin.reduceat(keys[TIME][order], starts) if TIME in keys else None
    sizes = np.diff(starts, append=len(key))
    return _recording(source, points[order], sizes, frame_times(counter, clock, tick_s), reading)


def _recording(source: str, points: Array, sizes: Array, times: FrameTimes, reading: Reading) -> Recording:
    """`sizes` counts the rows of each cloud. Frames are packed as they are read, since most may be empty."""
    count, rate_hz = times.frames[-1] + 1, reading.sample_rate_hz or times.rate_hz
    # Clouds cannot be interpolated, so at another rate than the model's the nearest frame is taken.
    pace = times.rate_hz / rate_hz if times.rate_hz and rate_hz else 1.0
    pace = pace if abs(count / pace - count) > DRIFT_FRAMES else 1.0
    if max(count, count / pace) > MOST_FRAMES:
        raise InputError(
            f"{source}: its frame numbers or times span more than {MOST_FRAMES:,} frames; mend the leap"
        )
    frames = times.frames.astype(np.intp).repeat(sizes)
    shape = (int((count - 1) / pace) + 1, int(sizes.max(initial=1)), 1 + points.shape[1])

    def read(start: int, stop: int) -> Array:
        nearest = (np.arange(start, stop) * pace).round().astype(np.intp)
        first, span = nearest[0], nearest[-1] - nearest[0] + 1
        check_size(source, (span, *shape[1:]), np.float32)
        rows = slice(*np.searchsorted(frames, [first, first + span]))
        return packed_rows(points[rows], frames[rows] - first, span, shape[1])[nearest - first]

    settled = {"points": reading.points, "sample_rate_hz": rate_hz, "capture": None}
    return Recording(source, shape, np.dtype(np.float32), read, settled, rate_hz=rate_hz)
