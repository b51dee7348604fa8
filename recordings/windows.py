"""Windows along time. Training, `predict` and `stream` all cut them here."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..system.errors import InputError
from .readers.recording import Array, Recording


class NoWholeWindowError(InputError):
    """The recording is long enough, but each of its windows has a lost frame."""


@dataclass(frozen=True)
class Windowing:
    """Windows of `length` frames from 0, `hop`, 2 `hop`, ... A frame is one step of the first axis."""

    length: int
    hop: int

    def __post_init__(self) -> None:
        if not all(type(frames) is int and 1 <= frames < 2**31 for frames in (self.length, self.hop)):
            raise InputError(
                f"a window's length and hop are whole numbers from 1, not {self.length}, {self.hop}"
            )

    def count(self, frames: int) -> int:
        return max(0, (frames - self.length) // self.hop + 1)


class Cutter:
    """Takes frames as they come, and keeps only those that a later window needs."""

    def __init__(self, windowing: Windowing) -> None:
        self.windowing = windowing
        self.position = 0  # the number of the next frame
        self._next_start = 0
        self._kept: list[Array] = []  # the frames from _next_start on

    def push(self, frames: Array) -> tuple[range, Array]:
        """(n, *frame) -> the first frame of each new window, and a view (windows, length, *frame)."""
        length, hop = self.windowing.length, self.windowing.hop
        if len(wanted := frames[max(0, self._next_start - self.position) :]):
            self._kept.append(wanted)
        self.position += len(frames)
        starts = range(self._next_start, self.position - length + 1, hop)
        if not starts:
            return starts, np.empty((0, length, *frames.shape[1:]), frames.dtype)
        joined = np.concatenate(self._kept)
        self._next_start += len(starts) * hop
        self._kept = [joined[len(starts) * hop :]]
        return starts, np.moveaxis(sliding_window_view(joined, length, axis=0)[::hop], -1, 1)

    def skip(self, count: int) -> None:
        """Skip lost frames. No window spans them, and later ones start where they would have."""
        self.position += count
        self._kept = []
        self._next_start = math.ceil(self.position / self.windowing.hop) * self.windowing.hop


def along_time(recording: Recording) -> Recording:
    """A signal saved as one row runs along its second axis."""
    is_row = len(recording) == 1 and (recording.ndim == 2 or recording.shape[2:] == (2,))
    return recording.holding(recording[0]) if is_row else recording


def cut_windows(recording: Recording, windowing: Windowing) -> Iterator[tuple[range, Array]]:
    """Batches of windows: their first frames, and (windows, length, *frame) as recorded.

    Frames after the last whole window are not used.
    """
    recording = along_time(recording)
    if len(recording) < windowing.length:
        raise InputError(
            f"{recording.source}: shape {recording.shape} has {len(recording):,} frames on its first axis, "
            f"but a window needs {windowing.length:,}"
        )
    cutter, has_window = Cutter(windowing), False
    for piece in recording.pieces_and_gaps():
        if isinstance(piece, int):
            cutter.skip(piece)
            continue
        starts, windows = cutter.push(piece)
        if starts:
            has_window = True
            yield starts, windows
    if not has_window:
        raise NoWholeWindowError(
            f"{recording.source}: {recording.lost_frames:,} of its {len(recording):,} frames were lost, "
            f"which leaves no whole window of {windowing.length:,}; leave it out"
        )
