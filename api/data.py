"""The forms in which the Python interface takes data."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from ..datasets.collection import Dataset
from ..datasets.in_memory import dataset_of
from ..recordings.readers import Reading
from ..recordings.readers.several_inputs import joined_arrays
from ..system.errors import InputError
from ..system.spelling import option
from .arguments import PathArgument, class_list, path_of
from .torch_data import gathered

DataArgument = PathArgument | Dataset | ArrayLike | Sequence[Any] | Mapping[str, Any]

_PARTS = ("x", "y", "groups", "split")  # in the order of a tuple
_OTHER_NAMES = {"X": "x", "label": "y", "labels": "y", "group": "groups"}


def data_of(
    data: DataArgument,
    reading: Reading,
    label_column: str | int | None,
    labelled: bool = True,
    **more: Any,
) -> Path | Dataset:
    """What `open_dataset` takes. `more` is `groups`, `split` and `classes` from keywords."""
    more = {name: value for name, value in more.items() if value is not None}
    if isinstance(data, str | os.PathLike | Dataset):
        if keyword := next(iter(more), None):
            raise InputError(f"{data}: {option(keyword)} is for arrays; files bring their own")
        return data if isinstance(data, Dataset) else path_of(data, "data")
    parts = {**_parts(data, reading), **more}
    own = {name: parts.pop(name) for name in (*_PARTS, "classes") if name in parts}
    label = str(label_column) if label_column else None
    if "classes" in own:
        own["classes"] = class_list(own["classes"])
    dataset = dataset_of(**own, columns=parts, label_column=label, labelled=labelled, reading=reading)
    if "classes" in own and not ("y" in own or label) and all(row.label.isdecimal() for row in dataset.rows):
        raise InputError(f"{option('classes')} needs to know a table's labels; give {option('label_column')}")
    return dataset


def named_inputs(data: Any, names: Sequence[str]) -> Mapping[str, Any] | None:
    """The arrays for several inputs, if `data` is a dict of them, or starts with a dict or a tuple."""
    if isinstance(data, Mapping):
        return None if "x" in data and "x" not in names else data
    first = data[0] if isinstance(data, tuple | list) and len(data) else None
    if isinstance(first, tuple | list) and len(first) == len(names):
        return dict(zip(names, first, strict=True))
    return first if isinstance(first, Mapping) else None


def _parts(data: Any, reading: Reading) -> dict[str, Any]:
    data = gathered(data)
    names = [name for name, _ in reading.inputs]
    if names and (inputs := named_inputs(data, names)):
        x = joined_arrays("data", inputs, reading)
        if isinstance(data, Mapping):
            data = {**{name: values for name, values in data.items() if name not in names}, "x": x}
        else:
            data = (x, *data[1:])
    if isinstance(data, Mapping):
        parts = {_OTHER_NAMES.get(str(name), str(name)): values for name, values in data.items()}
        if "x" not in parts:
            raise InputError(f"{option('data')} has no entry 'x' for the samples, only {list(data)}")
        return parts
    # Two samples would be too few for anything, so a list of two is [x, y].
    is_parts = (
        len(data) <= len(_PARTS) if isinstance(data, tuple) else isinstance(data, list) and len(data) == 2
    )
    if data is None or (is_parts and not data):
        raise InputError(f"{option('data')} is empty; give a path, or arrays as (x, y)")
    return dict(zip(_PARTS, data, strict=False)) if is_parts else {"x": data}
