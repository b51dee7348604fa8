"""One stream of frames through one of our libraries: `radaredge_push_block`, over a state of its own."""

import ctypes
from ctypes import c_size_t, c_uint64, c_void_p
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...system.output_names import SCORES, UNKNOWN
from . import BAD_SAMPLE, BadSampleError, Outputs

_MOST_ANSWERS = 256  # of one call
_MOST_COPIED_BYTES = 2**14  # up to here, a copy takes less time than asking NumPy for an address
_size = c_size_t.from_param


class _Description(ctypes.Structure):
    _fields_ = tuple(
        (name, c_size_t)
        for name in ("frame_floats", "window_frames", "hop_frames", "feature_floats", "state_bytes")
    )


class NativeStream:
    def __init__(self, library: ctypes.CDLL, output_sizes: dict[str, int], arena_bytes: int) -> None:
        library.radaredge_describe_stream.restype = ctypes.POINTER(_Description)
        description = library.radaredge_describe_stream().contents
        self.keeps_features = bool(description.feature_floats)  # or else the frames as they came
        self.most_frames: int = _MOST_ANSWERS * description.hop_frames  # of one `push`
        self._frame_values = description.frame_floats
        self._state, self._arena = (
            np.empty(size, np.uint8) for size in (description.state_bytes, arena_bytes)
        )
        self._outputs = {
            name: np.empty((_MOST_ANSWERS, size), np.float32) for name, size in output_sizes.items()
        }
        self._starts, self._answers = np.empty(_MOST_ANSWERS, np.uint64), c_size_t()
        # Converted here, so that ctypes has little left to do for each frame.
        state, scores, extras, starts, arena = (
            None if array is None else c_void_p.from_param(array.ctypes.data)
            for array in (self._state, *map(self._outputs.get, (SCORES, UNKNOWN)), self._starts, self._arena)
        )
        # By the bytes of a value. The libraries of older bundles take only floats.
        calls = {4: "radaredge_push_block", 2: "radaredge_push_block_int16"}
        self._pushes = {
            size: partial(getattr(library, name), state)
            for size, name in calls.items()
            if hasattr(library, name)
        }
        self._skip = partial(library.radaredge_skip, state)
        self._results = (scores, extras, starts, ctypes.byref(self._answers), arena, _size(arena_bytes))
        library.radaredge_reset(state, _size(description.state_bytes))

    def push(self, frames: NDArray[Any]) -> tuple[list[int], Outputs] | None:
        """(n, *frame) -> the first frames of the windows that they complete, and those windows' outputs.

        None if they complete none. The frames are float32 or int16. A window without an answer has NaN
        for scores.
        """
        count = len(frames)
        if count > self.most_frames or frames.size != count * self._frame_values:
            raise ValueError(f"shape {frames.shape} is not up to {self.most_frames} of the model's frames")
        if frames.itemsize not in self._pushes:
            frames = frames.astype(np.float32)
        is_copied = frames.nbytes <= _MOST_COPIED_BYTES or not frames.flags.c_contiguous
        content = frames.tobytes() if is_copied else c_void_p(frames.ctypes.data)
        if self._pushes[frames.itemsize](content, _size(count), *self._results) == BAD_SAMPLE:
            raise BadSampleError
        if not (answers := self._answers.value):
            return None
        outputs = {name: rows[:answers].copy() for name, rows in self._outputs.items()}
        return self._starts[:answers].tolist(), outputs

    def skip(self, count: int) -> None:
        self._skip(c_uint64(count))
