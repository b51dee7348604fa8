"""Splits that an archive gives by picking samples: train_idx and test_idx, or a mask such as is_train."""

from collections.abc import Mapping

import numpy as np

from ..recordings.readers.choice import Entry
from ..recordings.readers.recording import Array, blaming
from ..system.errors import InputError
from .archive import Part
from .archive_labels import first_number
from .archive_names import split_and_stem

_MASKS = ("is", "mask")
_PLACES = ("idx", "idxs", "ind", "inds", "index", "indexes", "indices", "rows")
_IN_NO_SPLIT = "unlisted"


def pickers(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    return {
        name: entry
        for name, entry in entries.items()
        if split_and_stem(name)[0] and split_and_stem(name)[1] in (*_MASKS, *_PLACES)
    }


def picked_splits(part: Part, entries: Mapping[str, Entry]) -> list[str]:
    """The split of each sample. What none of `pickers` picks is for training, or else for the test."""
    with blaming(part.path, "is damaged"):
        arrays = {name: entry.open()[:].ravel() for name, entry in entries.items()}
    for name, values in arrays.items():
        if values.dtype.kind not in "buif":
            raise InputError(f"{part.path}: {name} holds text, not the numbers of samples or a mask")
    numbers = [values for name, values in arrays.items() if not _is_mask(name, values)]
    first = first_number(part.path, np.concatenate(numbers), part.size) if numbers else 0
    given = {split_and_stem(name)[0] for name in arrays}
    rest = next((split for split in ("train", "test") if split not in given), _IN_NO_SPLIT)
    splits = np.full(part.size, rest, object)
    for name, values in arrays.items():
        places = _places(part, name, values, first)
        if len(taken := places[splits[places] != rest]):
            raise InputError(f"{part.path}: sample {taken[0] + first} is in {name}, and in another split too")
        splits[places] = split_and_stem(name)[0]
    return splits.tolist()


def _is_mask(name: str, values: Array) -> bool:
    return values.dtype.kind == "b" or split_and_stem(name)[1] in _MASKS


def _places(part: Part, name: str, values: Array, first: int) -> Array:
    if _is_mask(name, values):
        if len(values) != part.size or not np.isin(values, (0, 1)).all():
            raise InputError(f"{part.path}: {name} is not a 0 or 1 for each of the {part.size:,} samples")
        return np.flatnonzero(values)
    if len(strays := values[~np.isin(values, np.arange(part.size) + first)]):
        raise InputError(f"{part.path}: {name} holds {strays[0]}, which is none of the {part.size:,} samples")
    return values.astype(np.intp) - first
