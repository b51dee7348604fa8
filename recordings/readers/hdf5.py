"""HDF5 files, MATLAB's version 7.3 among them."""

import math
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...system.errors import InputError
from ..sensors import acconeer
from .choice import Entry
from .reading import Reading
from .recording import Array, Recording, check_length, check_size
from .several_inputs import samples_among

_MATLAB_NUMBERS = ("double", "single", "int", "uint")
_A121_FRAMES = re.compile(r"(/.+)/group_\d+/entry_\d+/result/frame")


def read_hdf5(path: Path, reading: Reading) -> Recording:
    return samples_among(path, hdf5_entries(path), reading)


def hdf5_entries(path: Path) -> dict[str, Entry]:
    import h5py

    entries = {}

    def note(name: str, item: Any) -> None:
        if not isinstance(item, h5py.Dataset) or not item.shape:
            return
        matlab_class = np.asarray(item.attrs.get("MATLAB_class", ""), str).item()
        # MATLAB keeps text as uint16, an empty array as its shape, and the contents of cells under #refs#.
        is_numbers = matlab_class.startswith(_MATLAB_NUMBERS) and "MATLAB_empty" not in item.attrs
        if not matlab_class or (is_numbers and not name.startswith("#")):
            dtype = np.dtype(np.complex64) if len(item.dtype.names or ()) == 2 else item.dtype
            shape = item.shape[::-1] if matlab_class else item.shape
            entries[name] = Entry(shape, dtype, partial(_dataset, path, item, bool(matlab_class)))

    # Without locking, a file on a read-only or network drive opens too.
    h5py.File(path, "r", locking=False).visititems(note)
    return entries


def _dataset(path: Path, dataset: Any, from_matlab: bool) -> Recording:
    _check_written(path, dataset)
    shape = dataset.shape
    if not from_matlab:
        settled = _sensor_of(path, dataset)
        return Recording(str(path), shape, dataset.dtype, lambda start, stop: dataset[start:stop], settled)

    # MATLAB writes by column, so HDF5 shows its axes in reverse.
    def read(start: int, stop: int) -> Array:
        return dataset[..., start:stop].T

    def read_row(start: int, stop: int) -> Array:
        return dataset[start:stop, 0]

    if len(shape) == 2 and shape[1] == 1:
        return Recording(str(path), shape[:1], dataset.dtype, read_row)
    return Recording(str(path), shape[::-1], dataset.dtype, read)


def _sensor_of(path: Path, dataset: Any) -> dict[str, Any]:
    """Acconeer's tool saves each session's configuration above its frames."""
    session = _A121_FRAMES.fullmatch(dataset.name)
    if not session or (saved := dataset.file.get(f"{session[1]}/session_config")) is None:
        return {}
    return {"sensor": acconeer.configuration_of(saved.asstr()[()], path)}


def _check_written(path: Path, dataset: Any) -> None:
    """HDF5 gives zeros for whatever was declared and never written, however much that is."""
    what = f"{dataset.name} of shape {dataset.shape}"
    if dataset.chunks is None:
        needed_bytes = math.prod(dataset.shape) * dataset.id.get_type().get_size()
        check_length(path, what, needed_bytes, min(dataset.id.get_storage_size(), path.stat().st_size))
        return
    check_size(path, dataset.chunks, dataset.dtype)
    needed = math.prod(-(-size // chunk) for size, chunk in zip(dataset.shape, dataset.chunks, strict=True))
    if (written := dataset.id.get_num_chunks()) < needed:
        raise InputError(f"{path}: {what} was not written to its end: {written:,} of {needed:,} chunks exist")
