"""An array on disk that is read a piece at a time, and the limits that every reader keeps."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ...system.errors import InputError, brief

Array = NDArray[Any]

MAX_BYTES_AT_ONCE = 2 * 2**30
PIECE_BYTES = 2**20


@dataclass(frozen=True)
class Recording:
    """Slice it along its first axis, or take all of it with `np.asarray`."""

    source: str  # named in errors
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[int, int], Array]  # (start, stop) -> (stop - start, *shape[1:])
    settled: Mapping[str, Any] = field(default_factory=dict)  # fields of `Reading` that the file itself gave
    is_picture: bool = False  # if so, a first axis of three is colours and never three samples
    is_stack: bool = False  # the user said that its first axis counts samples
    columns: tuple[str, ...] = ()  # of a table: the name of each, or its number from 1
    array: str | None = None  # which of the file's several arrays was taken, if the user named none
    rate_hz: float | None = None  # of its first axis: the file's own, or else the one that the user gave
    lost_frames: int = 0  # that were damaged or never came. They keep their places in time, and hold NaN.

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, where: int | slice) -> Array:
        if not isinstance(where, slice):
            place = range(len(self))[where]
            return self[place : place + 1][0]
        start, stop, step = where.indices(len(self))
        if step < 0:
            return self[:][where]
        if stop <= start:
            return np.empty((0, *self.shape[1:]), self.dtype)
        check_size(self.source, (stop - start, *self.shape[1:]), self.dtype)
        with blaming(self.source, "is damaged"):
            return self.read(start, stop)[::step]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self[:], dtype) if copy else np.asarray(self[:], dtype)

    def pieces(self) -> Iterator[Array]:
        """All of it in order, about PIECE_BYTES at a time."""
        count = max(1, PIECE_BYTES // max(1, math.prod(self.shape[1:]) * self.dtype.itemsize))
        return (self[start : start + count] for start in range(0, len(self), count))

    def pieces_and_gaps(self) -> Iterator[Array | int]:
        """As `pieces`, but frames that were lost are given as their count."""
        if not self.lost_frames:
            yield from self.pieces()
            return
        for piece in self.pieces():
            is_lost = np.isnan(piece.reshape(len(piece), -1)[:, 0])
            edges = 1 + np.flatnonzero(np.diff(is_lost))
            for run, are_lost in zip(np.split(piece, edges), np.split(is_lost, edges), strict=True):
                yield len(run) if are_lost[0] else run

    def mapped(self, convert: Callable[[Array], Array]) -> "Recording":
        """A recording whose pieces are converted as they are read. `convert` keeps the first axis."""
        empty = convert(self[:0])
        return replace(
            self,
            shape=(len(self), *empty.shape[1:]),
            dtype=empty.dtype,
            read=lambda start, stop: convert(self.read(start, stop)),
        )

    def holding(self, array: Array) -> "Recording":
        """The same recording, with these values in place of its own."""
        return replace(self, shape=array.shape, dtype=array.dtype, read=lambda start, stop: array[start:stop])


def held(source: object, array: Array) -> Recording:
    """A recording of an array that is in memory already."""
    return Recording(str(source), array.shape, array.dtype, lambda start, stop: array[start:stop])


def stored(path: Path, shape: tuple[int, ...], dtype: DTypeLike, offset: int = 0) -> Recording:
    """A recording of raw values in C order. It is not memory-mapped, as mapped pages would stay resident."""
    values = math.prod(shape[1:])

    def read(start: int, stop: int) -> Array:
        skipped = offset + start * values * np.dtype(dtype).itemsize
        return np.fromfile(path, dtype, (stop - start) * values, offset=skipped).reshape(-1, *shape[1:])

    return Recording(str(path), shape, np.dtype(dtype), read)


def as_complex(real: Array, imaginary: Array) -> Array:
    values = np.empty(real.shape, np.result_type(real.dtype, imaginary.dtype, np.complex64))
    values.real, values.imag = real, imaginary
    return values


def check_size(source: object, shape: tuple[int, ...], dtype: DTypeLike) -> None:
    if math.prod(shape) * np.dtype(dtype).itemsize > MAX_BYTES_AT_ONCE:
        raise InputError(
            f"{source}: shape {shape} is more than the {MAX_BYTES_AT_ONCE // 2**30} GiB that are read at once"
        )


def check_length(source: object, what: str, needed_bytes: int, found_bytes: int) -> None:
    if found_bytes < needed_bytes:
        raise InputError(
            f"{source}: is cut off, or its header is wrong: "
            f"{what} needs {needed_bytes:,} bytes, but there are {found_bytes:,}"
        )


@contextmanager
def blaming(source: object, cause: str) -> Iterator[None]:
    """Turn any error into an InputError that names `source`, as libraries raise anything on damaged files."""
    try:
        yield
    except InputError:
        raise
    except ModuleNotFoundError as error:
        raise InputError(
            f"{source}: reading it needs {error.name}; install radaredge with its [formats] extra"
        ) from None
    except PermissionError as error:
        raise InputError(f"{source}: {error.strerror}") from None
    except Exception as error:
        raise InputError(f"{source}: {cause} ({brief(error)})") from None
