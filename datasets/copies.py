"""Which rows are copies of each other, however their files store the values."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from hashlib import blake2b

import numpy as np

from ..recordings.readers import Recording, open_recording
from ..recordings.readers.recording import Array
from ..system.errors import InputError
from .dataset import Dataset
from .point_clouds import as_points
from .rows import Row

_QUICK_KEY_VALUES = 4096


def find_copies(dataset: Dataset) -> list[list[Row]]:
    """Sets of rows with equal values. What cannot be read is a copy of nothing: loading it will say why."""
    if dataset.source:
        try:
            values = zip(dataset.values(dataset.reading), dataset.rows, strict=True)
            return sharing((_digest([sample]), row) for sample, row in values)
        except InputError:
            return []

    reading = as_points(dataset, dataset.reading)  # clouds are equal whatever their clocks say

    def keyed(key: Callable[[Recording], Hashable], rows: Iterable[Row]) -> Iterator[tuple[Hashable, Row]]:
        for row in rows:
            with suppress(InputError):
                yield key(open_recording(row.path, reading)), row

    alike = sharing(keyed(_quick_key, (row for row in dataset.rows if row.index is None)))
    return [rows for some in alike for rows in sharing(keyed(values_digest, some))]


def sharing(keyed: Iterable[tuple[Hashable, Row]]) -> list[list[Row]]:
    """The sets of two or more rows with one key."""
    sets = defaultdict(list)
    for key, row in keyed:
        sets[key].append(row)
    return [rows for rows in sets.values() if len(rows) > 1]


def values_digest(recording: Recording) -> bytes:
    return _digest(recording.pieces())


def _quick_key(recording: Recording) -> Hashable:
    """Its shape and its middle tell nearly all recordings apart, so a long one is seldom read whole."""
    middle, count = len(recording) // 2, max(1, _QUICK_KEY_VALUES // math.prod(recording.shape[1:]))
    return recording.shape, _digest([recording[middle : middle + count]])


def _digest(pieces: Iterable[Array]) -> bytes:
    """Of the values in single precision, as a model gets them."""
    digest = blake2b(digest_size=16)
    for piece in pieces:
        with np.errstate(all="ignore"):
            single = piece.astype(np.complex64 if piece.dtype.kind == "c" else np.float32, order="C")
            single += 0  # makes -0.0 equal to 0.0
        digest.update(single.data)
    return digest.digest()
