"""Tell clocks, counters and row ids from measurements by the pattern of a column's values.

Classes are usually recorded one after another, so a model given such a column learns the order of the rows.
A table may also be sorted by a measurement. Its steps give that away: a clock's are even, and those of
sorted values are erratic, and wider in the tails.
"""

from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Codes = NDArray[np.intp]  # a class or a group for each row

_FEWEST_ROWS = 8  # fewer may rise evenly by chance
_FEWEST_STEPS = 20  # for a judgement that allows for jitter
_STRIDE = 10  # rows, over which jitter evens out
_SIGNIFICANT = 3.5  # standard deviations


class ColumnKind(Enum):
    MEASUREMENT = auto()
    COUNTER = auto()  # equal steps
    CLOCK = auto()  # even steps, but for jitter or rounding
    ROW_ID = auto()  # a shuffled counter
    UNSURE = auto()  # an irregular clock, or a measurement that the rows are sorted by


def column_kind(
    values: Values,
    has_counter_name: bool = False,
    labels: Codes | None = None,
    groups: Codes | None = None,
    is_frequency: bool = False,
) -> ColumnKind:
    """`has_counter_name`: its name suggests a counter, which settles what its values leave open.

    `is_frequency`: its name suggests hertz, in which the L and S bands have the size of Unix times.
    """
    known = np.isfinite(values)
    if 10 * np.count_nonzero(known) < 9 * len(values):
        return ColumnKind.MEASUREMENT
    values = values[known]
    labels, groups = (None if codes is None else codes[known] for codes in (labels, groups))
    if len(values) < _FEWEST_ROWS:
        rises = len(values) > 1 and np.all(np.diff(values) > 0)
        return ColumnKind.COUNTER if has_counter_name and rises else ColumnKind.MEASUREMENT
    if not is_frequency and _is_unix_time(values):
        return ColumnKind.COUNTER
    if _is_jittered(values, labels) and not _classes_follow_order(labels):
        return ColumnKind.CLOCK
    # Classes or groups that take turns may each have a clock of their own.
    for key in (None, *(codes for codes in (labels, groups) if codes is not None)):
        order: Any = slice(None) if key is None else np.argsort(key, kind="stable")
        if (rising := _as_rising(values[order])) is not None:
            return _kind_of_rising(rising, has_counter_name, None if labels is None else labels[order])
    by_class = (
        [] if labels is None else np.split(values[np.argsort(labels)], np.bincount(labels).cumsum()[:-1])
    )
    is_id = _is_shuffled_counter(values) or (len(by_class) > 1 and all(map(_is_shuffled_counter, by_class)))
    return ColumnKind.ROW_ID if is_id else ColumnKind.MEASUREMENT


def is_row_number(values: Values, fewest_rows: int = 4) -> bool:
    return len(values) >= fewest_rows and values[0] in (0, 1) and bool(np.all(np.diff(values) == 1))


def _as_rising(values: Values) -> Values | None:
    """The values, negated if they count down, if they mostly go one way. A step back is a restart."""
    steps = np.diff(values)
    up, down = int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))
    if max(up, down) < 3 * max(1, min(up, down)):
        return None
    return values if up > down else -values


def _kind_of_rising(values: Values, has_counter_name: bool, labels: Codes | None) -> ColumnKind:
    steps = np.diff(values)
    ahead = steps[steps > 0]
    has_ties = 10 * np.count_nonzero(steps == 0) > len(steps)
    is_exact = _near_median(ahead, 0.01).mean() >= 0.8
    is_even = is_exact or _is_even(ahead)
    if is_even and not has_ties:
        return ColumnKind.COUNTER if is_exact else ColumnKind.CLOCK
    # Each recording may have a rate of its own.
    is_steady = np.isclose(ahead[1:], ahead[:-1], rtol=1e-6, atol=0).mean() >= 0.8
    if is_steady and not has_ties and _starts(values).std() < ahead.mean():
        return ColumnKind.COUNTER
    is_mixed = labels is not None and _is_mixed(labels)
    if _classes_follow_order(labels) or _has_tails(steps, None if is_mixed else labels):
        return ColumnKind.MEASUREMENT
    if has_counter_name:
        return ColumnKind.COUNTER
    is_few = len(np.unique(values)) <= _FEWEST_STEPS
    if is_few and (not is_even or np.any(steps < 0)):  # such as a setting that each class was recorded at
        return ColumnKind.MEASUREMENT
    if is_even and _has_even_ties(steps):
        return ColumnKind.CLOCK
    # Where classes are mixed, even a clock would tell a model nothing.
    if is_mixed or _are_tracks(values) or (labels is None and _autocorrelation(ahead) > 0.5):
        return ColumnKind.MEASUREMENT
    return ColumnKind.UNSURE


def _near_median(steps: Values, tolerance: float) -> NDArray[np.bool_]:
    median = np.median(steps)
    return np.abs(steps - median) < tolerance * abs(median)


def _is_even(steps: Values) -> bool:
    """Of the steps between sorted random values, a third are this near their median."""
    near = _near_median(steps, 0.5)
    return len(steps) >= _FEWEST_STEPS and near.mean() >= 0.7 and _autocorrelation(steps[near]) < 0.5


def _autocorrelation(steps: Values) -> float:
    """The correlation of each step with the next: about 1 along a smooth curve, and 0 or less for jitter."""
    centred = steps - steps.mean()
    return float(centred[1:] @ centred[:-1] / (centred @ centred or 1))


def _has_even_ties(steps: Values) -> bool:
    """A coarse clock gives each value about as many rows. Counts by chance have a variance of their mean."""
    counts = np.diff(np.flatnonzero(steps))
    return bool(counts.var() < counts.mean() / 4 and (counts.mean() > 1.9 or len(counts) > 2 * _FEWEST_STEPS))


def _is_jittered(values: Values, labels: Codes | None) -> bool:
    """Arrival times may overtake each other, and yet advance evenly over several rows."""
    steps = np.diff(values)
    for lag in {_STRIDE, max(_STRIDE, len(values) // 10)}:
        strides = values[lag:] - values[:-lag]
        # From one class to the next, a measurement may advance too.
        if labels is not None and not _is_mixed(labels):
            strides = strides[labels[lag:] == labels[:-lag]]
        if len(strides) < _FEWEST_STEPS or _near_median(strides, 0.35).mean() < 0.85:
            continue
        stride, short = np.median(strides), lag // 4
        is_gradual = np.median(values[short:] - values[:-short]) / stride > short / lag / 2
        # A restart is one long step back, and overtaking makes many short ones.
        if is_gradual and np.mean((steps / stride < 0) & (steps / stride > -0.5)) > 0.02:
            return True
    return False


def _is_unix_time(values: Values) -> bool:
    """Within a year, in this century, in seconds or a thousandth, millionth or billionth of one."""
    low, high = float(values.min()), float(values.max())
    in_range = any(1e9 <= low / unit <= 4e9 and high - low < 3.2e7 * unit for unit in (1, 1e3, 1e6, 1e9))
    return in_range and len(np.unique(values)) >= _FEWEST_ROWS


def _is_shuffled_counter(values: Values) -> bool:
    """Values on a grid so full that measurements would have hit some point twice, and yet none repeats."""
    gaps = np.diff(np.sort(values))
    if len(values) < _FEWEST_STEPS or not gaps.min():
        return False
    gaps /= gaps.min()
    on_grid = np.mean(np.abs(gaps - gaps.round()) < 0.02) >= 0.9
    return bool(on_grid and np.median(gaps) <= max(1.02, len(values) / 40))


def _is_mixed(labels: Codes) -> bool:
    """Whether classes change from row to row, and not from one recording to the next."""
    lengths = np.diff(np.flatnonzero(np.diff(labels, prepend=-1, append=-1)))
    return int(np.count_nonzero(lengths == 1)) >= max(2, len(lengths) / 5)


def _classes_follow_order(labels: Codes | None) -> bool:
    """Whether mixed classes gather towards the ends, as when rows are sorted by an informative feature."""
    if labels is None or not _is_mixed(labels):
        return False
    offsets = np.bincount(labels, np.linspace(-0.5, 0.5, len(labels)))
    return bool(np.any(np.abs(offsets) > _SIGNIFICANT * np.sqrt(np.bincount(labels) / 12)))


def _has_tails(steps: Values, labels: Codes | None) -> bool:
    """Whether steps widen towards the ends, as those of a sorted bell or skewed shape do."""
    overall = _tail_scores(steps, steps < 0)
    if labels is None:
        return max(overall) > _SIGNIFICANT
    # One class may have been recorded at a lower rate, so the widening must also show within classes.
    by_class = _tail_scores(steps, (steps < 0) | (np.diff(labels) != 0))
    return max(by_class) > _SIGNIFICANT or (min(overall) > 2 and max(by_class) > 1)


def _tail_scores(steps: Values, breaks: NDArray[np.bool_]) -> list[float]:
    """How high the steps in the first, the last and both tenths of each run rank, in standard deviations."""
    lower = upper = variance = 0.0
    for run in np.split((steps / steps.max()).round(9), np.flatnonzero(breaks)):
        if (count := len(run := run[1:]) // 10) > 0:
            ordered = np.sort(run)
            ranks = (ordered.searchsorted(run) + ordered.searchsorted(run, "right")) / (2 * len(run)) - 0.5
            lower, upper = lower + ranks[:count].sum(), upper + ranks[-count:].sum()
            variance += count * ranks.var()
    return [total / np.sqrt(variance or 1) for total in (lower, upper, (lower + upper) / np.sqrt(2))]


def _starts(values: Values) -> Values:
    return values[np.flatnonzero(np.append(True, np.diff(values) < 0))]


def _are_tracks(values: Values) -> bool:
    """Runs that overlap but start at different values. A clock that restarts does so from the same one."""
    steps = np.diff(values)
    ahead = steps[steps > 0]
    return bool(ahead.sum() > 1.2 * np.ptp(values) and np.ptp(_starts(values)) > 5 * np.median(ahead))
