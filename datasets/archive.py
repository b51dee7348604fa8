"""An .npz file with the samples in `x` and their labels in `y`."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from ..edge.errors import InputError
from ..edge.readers.arrays import read_header
from .rows import MAX_BYTES, MAX_ROWS, Row


def read_archive(path: Path) -> list[Row]:
    """Any other array with one value a sample, such as `split`, becomes a column."""
    with _opened(path) as (archive, members):
        count = next(iter(_header(archive, members["x"])[0]), 0)
        if count > MAX_ROWS:
            raise InputError(f"{path}: holds more than {MAX_ROWS:,} samples")
        columns = {}
        for name, member in members.items():
            shape, dtype = _header(archive, member)
            needed = name in ("y", "split", "group")
            if name != "x" and shape in ((count,), (count, 1)) and (needed or not dtype.hasobject):
                columns[name] = [_text(value) for value in _array(path, archive, member).ravel().tolist()]
            elif needed:
                raise InputError(
                    f"{path}: {name} has shape {shape}, not one value for each of {count} samples"
                )
    columns["label"] = columns.pop("y")
    if "" in columns["label"]:
        raise InputError(f"{path}: sample {columns['label'].index('')} has no label")
    return [Row(path, {name: cells[i] for name, cells in columns.items()}, i) for i in range(count)]


def read_samples(path: Path) -> NDArray[Any]:
    with _opened(path) as (archive, members):
        return _array(path, archive, members["x"])


@contextmanager
def _opened(path: Path) -> Iterator[tuple[ZipFile, dict[str, str]]]:
    try:
        with ZipFile(path) as archive:
            members = {name[:-4].lower(): name for name in archive.namelist() if name.endswith(".npy")}
            if not {"x", "y"} <= members.keys():
                raise InputError(f"{path}: needs arrays named x and y, but holds {sorted(members)}")
            yield archive, members
    except InputError:
        raise
    except (BadZipFile, EOFError, RuntimeError, SyntaxError, TokenError, ValueError, zlib.error) as error:
        raise InputError(f"{path}: not a whole .npz file ({error})") from None


def _header(archive: ZipFile, member: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
    with archive.open(member) as file:
        shape, _, dtype = read_header(file)
    return shape, dtype


def _array(path: Path, archive: ZipFile, member: str) -> NDArray[Any]:
    shape, dtype = _header(archive, member)
    if dtype.hasobject:
        raise InputError(f"{path}: {member} is a pickle of Python objects; save numbers or plain strings")
    # NumPy allocates what the header claims before it reads a byte.
    size = math.prod(shape) * dtype.itemsize
    if size > archive.getinfo(member).file_size:
        raise InputError(f"{path}: {member} is too short for its shape {shape}")
    if size > MAX_BYTES:
        raise InputError(f"{path}: {member} is larger than {MAX_BYTES // 2**30} GiB")
    with archive.open(member) as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def _text(value: object) -> str:
    if isinstance(value, float):  # MATLAB and pandas keep whole numbers as floats, and blanks as NaN
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    return (value.decode() if isinstance(value, bytes) else str(value)).strip()
