"""Windows that overlap, with each frame held once."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .input_spec import Floats


@dataclass(frozen=True, eq=False)
class SharedWindows:
    """Stands in for the array (n, length, *frame). Indexing gives real arrays of the rows asked for."""

    frames: Floats  # (m, *frame)
    starts: NDArray[np.intp]  # (n,): each window's first frame
    length: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.starts), self.length, *self.frames.shape[1:])

    @property
    def ndim(self) -> int:
        return self.frames.ndim + 1

    @property
    def nbytes(self) -> int:
        """The size that it would have if each window were stored whole."""
        return math.prod(self.shape) * self.frames.itemsize

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[Floats]:
        return (self.frames[start : start + self.length] for start in self.starts)

    def __getitem__(self, index: Any) -> Floats:
        rows, *within = index if isinstance(index, tuple) else (index,)
        everywhere = np.moveaxis(sliding_window_view(self.frames, self.length, axis=0), -1, 1)
        return np.require(everywhere[(self.starts[rows], *within)], requirements=("C", "W"))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def subset(self, rows: NDArray[Any]) -> "SharedWindows":
        return replace(self, starts=self.starts[rows])

    def mapped(self, convert: Callable[[Floats], Floats], batch_size: int) -> "SharedWindows":
        """`convert` takes (frames, ...) and keeps that axis. It sees each frame of these windows once."""
        opened, closed = (
            np.bincount(edges, minlength=len(self.frames) + 1)
            for edges in (self.starts, self.starts + self.length)
        )
        needed = np.flatnonzero(np.cumsum(opened - closed))
        features = None
        for first in range(0, len(needed), batch_size):
            some = convert(self.frames[needed[first : first + batch_size]])
            if features is None:
                features = np.empty((len(needed), *some.shape[1:]), np.float32)
            features[first : first + batch_size] = some
        assert features is not None
        return SharedWindows(features, np.searchsorted(needed, self.starts), self.length)


class WindowCollector:
    """Builds `SharedWindows` from windows that come in order. No window is dropped, not even a repeat.

    A window adds only its last `hop` frames if the others equal the frames stored last, and else all of them.
    Comparing the values, and not trusting positions, keeps every window exact where a recording ends, frames
    were lost, or windows were left out.
    """

    def __init__(self, shape: tuple[int, ...], hop: int) -> None:
        """`shape` is a window's, and `hop` is less than its length."""
        self._shape, self._hop = shape, hop
        self._frame_bytes = 4 * math.prod(shape[1:])
        self._frames = bytearray()  # grows in place, where a list would need twice the room to be joined
        self._starts: list[int] = []

    @property
    def nbytes(self) -> int:
        return len(self._frames)

    def add(self, batch: Floats) -> None:
        overlap_bytes = (self._shape[0] - self._hop) * self._frame_bytes
        for window in batch:
            content = window.data.cast("B")
            continues_last = self._frames.endswith(content[:overlap_bytes])
            self._frames += content[overlap_bytes:] if continues_last else content
            self._starts.append(len(self._frames) // self._frame_bytes - self._shape[0])

    def collected(self) -> SharedWindows:
        frames = np.frombuffer(self._frames, np.float32).reshape(-1, *self._shape[1:])
        return SharedWindows(frames, np.array(self._starts, np.intp), self._shape[0])
