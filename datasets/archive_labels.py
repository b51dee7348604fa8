"""Labels as arrays hold them: words, numbers, one-hot rows, or places in a list of class names."""

import math
from collections.abc import Container, Mapping
from pathlib import Path

import numpy as np

from ..recordings.readers.choice import Entry
from ..recordings.stacks import is_matlab
from ..system.errors import InputError
from .rows import MAX_ROWS, tidy


def labels_of(source: Path, name: str, entries: Mapping[str, Entry], class_list: str) -> list[str]:
    """A label for each sample, from the array `name`. `class_list` names another array, or is ""."""
    entry = entries[name]
    if max(entry.shape, default=0) > MAX_ROWS:
        raise InputError(f"{source}: holds more than {MAX_ROWS:,} samples")
    is_one_hot = math.prod(entry.shape) > max(entry.shape, default=0)
    labels = _hot_places(source, name, entry) if is_one_hot else cells_of(entry)
    if "" in labels:
        raise InputError(f"{source}: sample {labels.index('')} has no label in {name}")
    if not class_list or not all(label.isdecimal() for label in labels):
        return labels
    try:
        classes = cells_of(entries[class_list])
    except InputError:  # a pickle, without which the numbers serve as well
        return labels
    places = list(map(int, labels))
    first = 0 if is_one_hot else first_number(source, places, len(classes))
    if max(places) - first >= len(classes):
        raise InputError(
            f"{source}: {name} has labels from {min(places)} to {max(places)}, "
            f"but {class_list} names {len(classes)} classes; mend one of them"
        )
    return [classes[place - first] for place in places]


def first_number(source: Path, numbers: Container[int], count: int) -> int:
    """Whether `numbers`, which pick among `count` things, start from 0 or from 1."""
    counts_from_one = count in numbers or is_matlab(str(source))
    return int(counts_from_one and 0 not in numbers)


def is_vector(entry: Entry) -> bool:
    return 1 < math.prod(entry.shape) == max(entry.shape)


def cells_of(entry: Entry) -> list[str]:
    return [_text(value) for value in entry.open()[:].ravel().tolist()]


def _hot_places(source: Path, name: str, entry: Entry) -> list[str]:
    """MATLAB has a column for each sample, where others have a row."""
    values = entry.open()[:] if len(entry.shape) == 2 and entry.dtype.kind in "buif" else None
    for hot in () if values is None else (values, values.T):
        if np.isin(hot, (0, 1)).all() and (np.count_nonzero(hot, axis=1) == 1).all():
            return list(map(str, hot.argmax(axis=1).tolist()))
    raise InputError(
        f"{source}: {name} has shape {entry.shape}, not a label or a one-hot row for each sample"
    )


def _text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):  # MATLAB and pandas keep whole numbers as floats, and blanks as NaN
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    return tidy(value.decode() if isinstance(value, bytes) else str(value))
