"""Where each point lies in time, from a frame counter, a clock, or both.

A frame without points usually has no row. The counter may skip it, or only the clock may show the pause.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .counters import Values

DRIFT_FRAMES = 2  # two rates are the same if they are this close by the end of the recording
_TICKS_S = (1, 1e-3, 1e-6, 1e-9)  # the units of clocks
_LONGEST_PERIOD_S = 2
_BURST_S = 0.004  # frames stamped closer than this were read from one buffer
_PAUSE = 1.5  # times the usual step of the clock
_CATCHING_UP = 8  # frames, within which a computer that was held up is on time again
_LONGEST_PAUSE_S = 3600  # a longer one is the clock being set
_FEWEST_STEPS = 8  # that show a counter's stride
_SHUFFLED = 0.25  # the share of a counter's steps that go back, beyond which the rows are out of order
_COUNTER_BITS, _LONGEST_WRAP = (8, 16, 32), 32


class FrameTimes(NamedTuple):
    frames: Values  # of each cloud, from 0
    rate_hz: float | None


def run_starts(values: Values) -> NDArray[np.intp]:
    """The first row of each run of equal values."""
    return np.flatnonzero(np.diff(values, prepend=np.nan) != 0)


def filled_down(column: Values) -> Values:
    """A spreadsheet may give a frame's number only in its first row."""
    return column[np.maximum.accumulate(np.where(np.isnan(column), 0, np.arange(len(column))))]


def frame_order(key: Values) -> NDArray[np.intp]:
    """The rows in the order of time. A counter that goes back only now and then was restarted."""
    steps = np.diff(key[run_starts(key)])
    is_shuffled = np.count_nonzero(steps < 0) > max(1, _SHUFFLED * len(steps))
    return np.argsort(key, kind="stable") if is_shuffled else np.arange(len(key))


def frame_times(counter: Values | None, clock: Values | None, tick_s: float | None = None) -> FrameTimes:
    """Each has a value for each cloud, but a time may be NaN. `tick_s` is the clock's unit, if known."""
    count = len(counter if counter is not None else np.asarray(clock))
    steps, is_counted = _counted_steps(counter) if counter is not None else (np.ones(count - 1), False)
    elapsed = np.empty(0) if clock is None else np.diff(np.where(np.isinf(clock), np.nan, clock))
    rate_hz = None
    if (elapsed > 0).any():
        usual = np.median((elapsed / steps)[elapsed > 0])
        tick_s = tick_s or next((tick for tick in _TICKS_S if usual * tick <= _LONGEST_PERIOD_S), 1)
        steps, rate_hz = _by_clock(steps, np.broadcast_to(is_counted, steps.shape), elapsed * tick_s)
    return FrameTimes(np.concatenate([[0], steps.cumsum()]), rate_hz)


def _counted_steps(counter: Values) -> tuple[Values, NDArray[np.bool_]]:
    """The frames from each cloud to the next, and where those are known. A restart counts as one."""
    steps = np.diff(counter).round()
    for bits in _COUNTER_BITS:
        wraps = (steps < 0) & (counter[:-1] < 2**bits) & (steps + 2**bits <= _LONGEST_WRAP)
        steps[wraps] += 2**bits
    is_counted = steps > 0
    if np.count_nonzero(is_counted) >= _FEWEST_STEPS:  # perhaps every tenth frame was saved
        steps /= np.gcd.reduce(steps[is_counted].clip(max=2**62).astype(np.int64))
    return np.where(is_counted, steps, 1), is_counted


def _by_clock(steps: Values, is_counted: NDArray[np.bool_], elapsed_s: Values) -> tuple[Values, float | None]:
    """The steps, with the pauses that only the clock shows, and the frame rate."""
    is_timed = (elapsed_s >= 0) & (elapsed_s < _LONGEST_PAUSE_S)
    each_s = elapsed_s / steps
    paced = each_s[is_timed & (each_s > _BURST_S)]
    if _CATCHING_UP**2 * len(paced) < len(steps):  # the radar really is that fast
        paced = each_s[is_timed & (each_s > 0)]
    if not len(paced):
        return steps, None
    usual_s = np.quantile(paced, 0.6, method="lower")
    is_pause = is_timed & (each_s > _PAUSE * usual_s)
    # A counter that leaps where the clock does not was set anew.
    leaps = is_timed & (steps > 2 * _CATCHING_UP) & (elapsed_s < steps * usual_s / _CATCHING_UP**2)
    steps = np.where(leaps, 1, steps)
    is_even = is_timed & ~is_pause & ~leaps
    period_s = elapsed_s[is_even].sum() / steps[is_even].sum()
    # A counter that skips is the sensor's own, and has counted the empty frames already.
    is_open = is_pause & ~(is_counted & (steps > 1).any())
    lag = np.where(is_timed, elapsed_s / period_s - steps, 0).cumsum()
    ahead = np.pad(lag, (1, _CATCHING_UP - 1), constant_values=(0, np.inf))
    lasting = sliding_window_view(ahead, _CATCHING_UP).min(axis=1)
    steps = steps + np.where(is_open, np.diff(lasting).round().clip(0), 0)
    return steps, _roundest(steps[is_timed].sum(), elapsed_s[is_timed].sum())


def _roundest(frames: float, seconds: float) -> float:
    """The rate that the sensor was most likely set to: whole hertz, or a period of whole milliseconds."""
    rate_hz = frames / seconds
    for round_hz in (round(rate_hz), 1000 / max(1, round(1000 / rate_hz))):
        if round_hz and abs(round_hz * seconds - frames) < min(DRIFT_FRAMES, frames / 20):
            return float(round_hz)
    return float(rate_hz)
