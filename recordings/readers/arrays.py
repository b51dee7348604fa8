"""NumPy's own files."""

import math
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from ...system.errors import InputError
from .choice import Entry
from .reading import Reading
from .recording import Array, Recording, check_length, check_size, held, stored
from .several_inputs import samples_among

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo

MOST_DEFLATION = 1032  # zlib shrinks nothing by more than this factor


def read_npy(path: Path, reading: Reading) -> Recording:
    with path.open("rb") as file:
        shape, by_column, dtype = _checked_header(path, file, path.stat().st_size)
        offset = file.tell()
    if by_column:
        return held(path, np.memmap(path, dtype, "r", offset, shape, "F"))
    return stored(path, shape, dtype, offset)


def read_npz(path: Path, reading: Reading) -> Recording:
    return samples_among(path, npz_entries(path), reading)


def npy_entries(path: Path) -> dict[str, Entry]:
    with path.open("rb") as file:
        shape, _, dtype = read_header(file)
    return {path.stem: Entry(shape, dtype, partial(read_npy, path, Reading()))}


def npz_entries(path: Path) -> dict[str, Entry]:
    from zipfile import ZipFile

    archive, entries = ZipFile(path), {}
    for member in archive.infolist():
        if member.filename.endswith(".npy"):
            with archive.open(member) as file:
                shape, _, dtype = read_header(file)
            entries[member.filename[:-4]] = Entry(shape, dtype, partial(_member, path, archive, member))
    return entries


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether the values are in Fortran order, and their type."""
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def _checked_header(path: Path, file: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    shape, by_column, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(f"{path}: is a pickle of Python objects, which is never loaded; save plain numbers")
    check_length(path, f"shape {shape}", math.prod(shape) * dtype.itemsize, size - file.tell())
    return shape, by_column, dtype


def _member(path: Path, archive: "ZipFile", member: "ZipInfo") -> Recording:
    file = archive.open(member)
    size = min(member.file_size, MOST_DEFLATION * path.stat().st_size)
    shape, by_column, dtype = _checked_header(path, file, size)
    if by_column:
        check_size(path, shape, dtype)
        return held(path, np.frombuffer(file.read(), dtype).reshape(shape, order="F"))
    offset, frame_bytes = file.tell(), math.prod(shape[1:]) * dtype.itemsize

    def read(start: int, stop: int) -> Array:
        file.seek(offset + start * frame_bytes)
        content = bytearray(file.read((stop - start) * frame_bytes))
        return np.frombuffer(content, dtype).reshape(stop - start, *shape[1:])

    return Recording(str(path), shape, dtype, read)
