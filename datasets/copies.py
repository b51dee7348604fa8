"""Which rows are copies of each other, found at a small part of the cost of loading them."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from hashlib import blake2b
from pathlib import Path

import numpy as np

from ..recordings.readers.recording import PIECE_BYTES, blaming
from ..recordings.readers.sigmf import data_file
from ..system.errors import InputError
from .collection import Dataset
from .rows import Row

_GLANCE_BYTES = 4096
_MATLAB_HEADER_BYTES = 116  # which say when the file was saved


def find_copies(dataset: Dataset) -> list[list[Row]]:
    """Sets of files with equal bytes, or of a table's or an archive's rows with equal values.

    What cannot be read is a copy of nothing. Loading it will say what is wrong.
    """
    if dataset.source is None:
        files = [row for row in dataset.rows if row.index is None]
        alike = _equal_by(_glance, files)
        return [rows for some in alike for rows in _equal_by(_digest, some)]
    try:
        return sharing(_value_keys(dataset))
    except InputError:
        return []


def sharing(keyed: Iterable[tuple[Hashable, Row]]) -> list[list[Row]]:
    """The sets of two or more rows with one key."""
    sets = defaultdict(list)
    for key, row in keyed:
        sets[key].append(row)
    return [rows for rows in sets.values() if len(rows) > 1]


def _value_keys(dataset: Dataset) -> Iterator[tuple[bytes, Row]]:
    for row, values in zip(dataset.rows, dataset.values(dataset.reading), strict=True):
        # Adding zero makes -0.0 equal to 0.0.
        yield blake2b(np.add(values, False, order="C").data, digest_size=16).digest(), row


def _equal_by(key: Callable[[Path], Hashable], rows: Iterable[Row]) -> list[list[Row]]:
    def keyed() -> Iterator[tuple[Hashable, Row]]:
        for row in rows:
            try:
                with blaming(row.path, "cannot be read"):
                    # The metadata of two recordings are often equal.
                    path = data_file(row.path) if row.path.suffix.lower() == ".sigmf-meta" else row.path
                    if path.is_file():
                        yield key(path), row
            except InputError:
                pass

    return sharing(keyed())


def _glance(path: Path) -> tuple[int, int]:
    """Its size and its middle, which tell nearly all files apart."""
    with path.open("rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        return size, hash(os.pread(file.fileno(), _GLANCE_BYTES, max(size // 2, _MATLAB_HEADER_BYTES)))


def _digest(path: Path) -> bytes:
    digest = blake2b()
    with path.open("rb") as file:
        file.seek(_MATLAB_HEADER_BYTES if path.suffix.lower() == ".mat" else 0)
        while piece := file.read(PIECE_BYTES):
            digest.update(piece)
    return digest.digest()
