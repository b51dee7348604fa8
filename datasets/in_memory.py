"""Samples that are in memory already: arrays, tensors, lists of recordings and pandas tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..recordings.points import padded_if_ragged
from ..recordings.readers import DEFAULT_READING, Reading, as_numbers
from ..recordings.readers.choice import Entry
from ..recordings.readers.formats import check_options_in_memory
from ..recordings.readers.recording import Array, held
from ..system.errors import InputError
from .archive import Part, sample_axis, unlabelled_count
from .archive_labels import cells_of, labels_of
from .data_frames import column_place, open_pandas_table
from .dataset import Dataset, Source
from .rows import Row, rows_of


@dataclass(frozen=True, eq=False)
class Arrays:
    """The caller's own arrays, which are neither copied nor changed."""

    rows: tuple[Row, ...]
    samples: Array | Sequence[Array]  # one for each row
    columns: tuple[str, ...] = ()  # of the pandas tables that they were

    files = ()
    holds_arrays = True

    def check_options(self, options: Mapping[str, Any]) -> None:
        check_options_in_memory(options, self.rows[0].path, ["cfg", "time_axis", "sample_rate_hz"])

    def settled(self, reading: Reading) -> Reading:
        return reading

    def read(self, path: Path, reading: Reading) -> Array | Sequence[Array]:
        return self.samples


def dataset_of(
    x: Any,
    y: Any = None,
    *,
    groups: Any = None,
    split: Any = None,
    columns: Mapping[str, Any] | None = None,
    classes: Sequence[str] | None = None,
    label_column: str | None = None,
    labelled: bool = True,
    reading: Reading = DEFAULT_READING,
    name: str = "x",
) -> Dataset:
    """The collection that these would make in an .npz file, or a pandas table in a CSV file.

    `y` (words, numbers or one-hot rows), `groups` and `split` have a value for each sample, or name a column
    of the table. `split` may also be one word for all. `columns` has further such values, to select rows by.
    `classes` names labels that are numbers. Unless `labelled`, there need be no labels.
    `name` stands for `x` in messages.
    """
    path, is_table = Path(name), hasattr(x, "iloc") and x.ndim == 2
    given = {"label": label_column if y is None and is_table else y, "group": groups, "split": split}
    given = {role: value for role, value in given.items() if value is not None}
    places = {role: column_place(path, x, role, value) for role, value in given.items() if is_table}
    named = {role: place for role, place in places.items() if place is not None}
    given |= {role: x.iloc[:, place] for role, place in named.items()}
    one_split = given.pop("split") if isinstance(given.get("split"), str) else None
    given = {column.strip().lower(): value for column, value in (columns or {}).items()} | given
    cells = {role: _cells(path, role, value, classes) for role, value in given.items()}
    if labelled and not is_table and "label" not in cells:
        raise InputError(f"{path}: has no labels; give y, with one for each sample")

    names = _shared_columns(x)
    x = [table[names] for table in x] if names else x
    samples = x if is_table else _samples(path, x, len(cells.get("label", ())), reading)
    if not len(samples):
        raise InputError(f"{path}: holds no samples")
    if one_split:
        cells["split"] = [one_split] * len(samples)
    for role, values in cells.items():
        if len(values) != len(samples):
            raise InputError(f"{path}: has {len(samples):,} samples, but {len(values):,} values of {role!r}")
    source: Source
    if is_table:
        source = open_pandas_table(path, x, cells, named, labelled, reading)
    else:
        source = Arrays(tuple(rows_of(path, {"label": [""] * len(samples), **cells})), samples, tuple(names))
    dataset = Dataset(path, tuple(source.rows), source, reading=reading)
    dataset.check_class_names()
    return dataset


def _shared_columns(x: Any) -> list[str]:
    """If `x` is a list of pandas tables that have the same names for their columns, in any order."""
    if not (isinstance(x, list | tuple) and x and all(hasattr(table, "columns") for table in x)):
        return []
    names = list(x[0].columns)
    are_names = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return names if are_names and all(sorted(map(str, table.columns)) == sorted(names) for table in x) else []


def _cells(path: Path, role: str, values: Any, classes: Sequence[str] | None) -> list[str]:
    array = _as_array(path, values)
    if not array.ndim:
        raise InputError(f"{path}: needs a {role} for each sample, not {values!r}")
    if role != "label" or not array.size:
        return cells_of(_entry(path, array))
    entries = {
        "y": _entry(path, array),
        "classes": _entry(path, np.array(() if classes is None else classes)),
    }
    labels = labels_of(path, "y", entries, "" if classes is None else "classes")
    # pandas.get_dummies names its columns for the classes.
    if classes is None and array.ndim == 2 and array.shape[1] > 1 and hasattr(values, "columns"):
        names = cells_of(_entry(path, np.asarray(values.columns)))
        return [names[int(label)] for label in labels]
    return labels


def _samples(path: Path, x: Any, label_count: int, reading: Reading) -> Array | list[Array]:
    """With the axis that counts them first."""
    if not isinstance(x, list | tuple):
        x = _as_array(path, x)
        if x.dtype.kind != "O" or not x.ndim:
            return _stacked(path, x, label_count, reading)
    # Recordings may differ in length, and joining them would copy them.
    names = (f"{path}[{place}]" for place in range(len(x)))
    named = zip(names, map(padded_if_ragged, x), strict=True)
    return [_numbers(name, np.atleast_1d(_as_array(name, item))) for name, item in named]


def _stacked(path: Path, x: Array, label_count: int, reading: Reading) -> Array:
    x = _numbers(path, x)
    count = label_count or unlabelled_count(path, _entry(path, x), reading)
    if count not in x.shape:
        raise InputError(f"{path}: has shape {x.shape}, which is not a sample for each of {count:,} labels")
    return np.moveaxis(x, sample_axis(Part(path, "", count, ()), "it", x.shape, reading), 0)


def _numbers(source: object, array: Array) -> Array:
    if array.dtype.kind == "O" and all(isinstance(value, int | float | complex) for value in array.flat):
        array = np.array(array.tolist())
    recording = as_numbers(held(source, array))
    return recording.read(0, len(recording))


def _as_array(source: object, values: Any) -> Array:
    if hasattr(values, "detach"):  # a torch tensor, perhaps on a GPU or of a type that NumPy lacks
        return (values.float() if "bfloat" in str(values.dtype) else values).numpy(force=True)
    if hasattr(values, "iloc") and values.ndim == 1 and values.hasnans:
        return values.to_numpy(object, na_value=np.nan)
    try:
        return np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{source}: is not an array of one shape ({error})") from None


def _entry(path: Path, array: Array) -> Entry:
    return Entry(array.shape, array.dtype, lambda: held(path, array))
