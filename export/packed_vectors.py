"""Test vectors that are windows of raw frames, which as floats would take megabytes each.

Each is made of a few distinct frames of 8-bit values, which repeat, and is stored run-length encoded.
"""

from math import prod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..edge.vectors import PACKED, SAMPLES, packed_run
from ..recordings.samples import Floats, InputSpec

_LARGE_FRAME, _LARGE_WINDOW = 2**10, 2**16  # values
_PACKED_BYTES = 3 * 2**19  # of all vectors together
_FEWEST_FRAMES = 2  # distinct ones, in each vector


def is_packed(spec: InputSpec) -> bool:
    shape = spec.float_shape
    return bool(spec.window) and prod(shape[1:]) >= _LARGE_FRAME and prod(shape) > _LARGE_WINDOW


def frame_order(spec: InputSpec, count: int) -> NDArray[np.int64]:
    """For each place in a window, which of its few frames is there, if there are `count` vectors."""
    length, *frame = spec.float_shape
    distinct = min(length, max(_FEWEST_FRAMES, _PACKED_BYTES // (count * prod(frame))))
    return np.arange(length) * distinct // length


def in_8_bits(windows: Floats) -> Floats:
    frames = windows.reshape(-1, windows[0, 0].size)
    steps = _steps(frames)
    return np.asarray(np.rint(frames / steps) * steps + 0).reshape(windows.shape)  # adding 0 turns -0 into 0


def write_samples(folder: Path, samples: Floats, spec: InputSpec) -> None:
    """Packed where that loses nothing."""
    if not (is_packed(spec) and all(np.array_equal(in_8_bits(own), own) for own in samples[:, None])):
        samples.tofile(folder / SAMPLES)
        return
    with (folder / PACKED).open("wb") as file:
        for frames in samples.reshape(*samples.shape[:2], -1):
            starts = np.flatnonzero(np.r_[True, (frames[1:] != frames[:-1]).any(axis=1)])
            runs, steps = np.empty(len(starts), packed_run(spec)), _steps(frames[starts])
            runs["repeats"], runs["step"] = np.diff(starts, append=len(frames)), steps[:, 0]
            runs["values"] = frames[starts] / steps
            file.write(runs.tobytes())


def _steps(frames: Floats) -> Floats:
    """(n, values) -> (n, 1): powers of two, so that float16 holds what it held before."""
    peaks = np.abs(frames).max(axis=1, keepdims=True).astype(np.float64)
    return np.asarray(2 ** np.ceil(np.log2(np.where(peaks, peaks, 127) / 127)), np.float32)
