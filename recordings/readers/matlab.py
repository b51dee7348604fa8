"""MATLAB's .mat files. Arrays have the shape that MATLAB shows, but a vector has one axis."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import MOST_DEFLATION
from .choice import Entry
from .hdf5 import hdf5_entries
from .reading import Reading
from .recording import Array, Recording, check_length, check_size, held
from .several_inputs import samples_among

_HDF5_MARKS = (b"MATLAB 7.3", b"\x89HDF")  # Octave's -hdf5 files have no MATLAB header
_UNREAD, _LABELS = ("function", "object", "opaque", "sparse"), ("cell", "char", "logical")


def read_matlab(path: Path, reading: Reading) -> Recording:
    recording = samples_among(path, matlab_entries(path, with_labels=False), reading)
    if recording.ndim == 2 and recording.shape[1] == 1:
        return recording.mapped(lambda piece: piece[:, 0])
    return recording


def matlab_entries(path: Path, with_labels: bool = True) -> dict[str, Entry]:
    """`with_labels` adds what labels may be saved as up to version 7: flags, text, and cells of text."""
    with path.open("rb") as file:
        if file.read(10).startswith(_HDF5_MARKS):
            return hdf5_entries(path)
    from scipy.io import loadmat, whosmat

    unread = _UNREAD if with_labels else _UNREAD + _LABELS
    names = []
    for name, shape, kind in whosmat(path, appendmat=False):
        if kind not in unread and (kind != "struct" or shape == (1, 1)):
            # MATLAB may store a double in one byte, and then compress it.
            check_length(path, f"{name} {shape}", math.prod(shape) // MOST_DEFLATION, path.stat().st_size)
            check_size(path, shape, np.float64)
            names.append(name)
    variables = loadmat(path, appendmat=False, variable_names=names)
    return {
        name: Entry(array.shape, array.dtype, partial(held, path, array[0] if _is_row(array) else array))
        for top in names
        for name, array in _arrays(top, variables[top])
    }


def _arrays(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    """A variable, or each field of a struct as `struct.field`."""
    if not isinstance(value, np.ndarray):
        return
    if value.dtype == object and all(map(_is_text, value.flat)):
        yield name, np.array(["".join(cell) for cell in value.flat], str).reshape(value.shape)
    elif not value.dtype.names:
        yield name, value
    elif value.size == 1:
        for field in value.dtype.names:
            yield from _arrays(f"{name}.{field}", value[field].item())


def _is_text(cell: Any) -> bool:
    return isinstance(cell, np.ndarray) and cell.dtype.kind == "U"


def _is_row(array: Array) -> bool:
    return array.ndim == 2 and len(array) == 1
