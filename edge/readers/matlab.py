"""MATLAB's .mat files. Arrays have the shape that MATLAB shows, but a vector has one axis."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import MOST_DEFLATION
from .choice import Entry, choose
from .hdf5 import read_hdf5
from .reading import Reading
from .recording import Array, Recording, check_length, check_size, held

_HDF5_MARKS = (b"MATLAB 7.3", b"\x89HDF")  # Octave's -hdf5 files have no MATLAB header
_NOT_NUMBERS = ("cell", "char", "function", "logical", "object", "opaque", "sparse")


def read_matlab(path: Path, reading: Reading) -> Recording:
    with path.open("rb") as file:
        is_hdf5 = file.read(10).startswith(_HDF5_MARKS)
    recording = read_hdf5(path, reading) if is_hdf5 else _read_v5(path, reading)
    if recording.ndim == 2 and recording.shape[1] == 1:
        return recording.mapped(lambda piece: piece[:, 0])
    return recording


def _read_v5(path: Path, reading: Reading) -> Recording:
    from scipy.io import loadmat, whosmat

    names = []
    for name, shape, kind in whosmat(path, appendmat=False):
        if kind not in _NOT_NUMBERS and (kind != "struct" or shape == (1, 1)):
            # MATLAB may store a double in one byte, and then compress it.
            check_length(path, f"{name} {shape}", math.prod(shape) // MOST_DEFLATION, path.stat().st_size)
            check_size(path, shape, np.float64)
            names.append(name)
    variables = loadmat(path, appendmat=False, variable_names=names)
    entries = {
        name: Entry(array.shape, array.dtype, partial(held, path, array[0] if _is_row(array) else array))
        for top in names
        for name, array in _arrays(top, variables[top])
    }
    return choose(path, entries, reading.array)


def _arrays(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    """A variable, or each field of a struct as `struct.field`."""
    if not isinstance(value, np.ndarray):
        return
    if not value.dtype.names:
        yield name, value
    elif value.size == 1:
        for field in value.dtype.names:
            yield from _arrays(f"{name}.{field}", value[field].item())


def _is_row(array: Array) -> bool:
    return array.ndim == 2 and len(array) == 1
