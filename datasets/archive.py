"""Samples and their labels as arrays: in one .npz, MATLAB or HDF5 file, or in X.npy and y.npy."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..recordings.readers import Reading, as_numbers, format_of, is_hidden
from ..recordings.readers.arrays import npy_entry, npz_entries
from ..recordings.readers.choice import LABEL_NAMES, Entry, choose, listed
from ..recordings.readers.hdf5 import hdf5_entries
from ..recordings.readers.matlab import matlab_entries
from ..recordings.readers.recording import Array, blaming
from ..system.errors import InputError
from .archive_labels import cells_of, is_vector, labels_of
from .rows import MAX_BYTES, MAX_ROWS, SPLIT_NAMES, Row, split_name

_ENTRIES: dict[str, Callable[[Path], dict[str, Entry]]] = {
    ".npy": lambda path: {path.stem: npy_entry(path)},
    ".npz": npz_entries,
    "MATLAB": lambda path: matlab_entries(path, with_labels=True),
    "HDF5": hdf5_entries,
}
_SPLIT = "(?P<split>training|train|testing|test|validation|valid|val|dev)"
# X_train, XTrain, train/x and trainX, but not `values` or `latest`
_SPLIT_FORMS = (
    rf"(?:.*[./])?(?P<stem>[^./]+[_ -]|[xy]|labels?|data){_SPLIT}",
    rf"(?:.*[./])?{_SPLIT}(?P<stem>[_ ./-].+|[xy]|labels?|data)",
)
_CLASS_LISTS = ("classes", "class_names", "classnames", "label_names", "target_names", "names", "labels")
_ROLES = ("split", "group")
_KEPT_BYTES = 2**27  # samples up to this size are read once, and not again for each split


class Part(NamedTuple):
    path: Path
    split: str  # as the names of its arrays give it, or ""
    size: int
    not_samples: tuple[str, ...]  # the arrays that hold its labels


@dataclass(frozen=True)
class Archive:
    rows: tuple[Row, ...]
    files: tuple[Path, ...]
    parts: tuple[Part, ...]
    _kept: dict[tuple[Path, Reading], Array] = field(default_factory=dict, compare=False, repr=False)

    def settled(self, reading: Reading) -> Reading:
        return reading

    def read(self, path: Path, reading: Reading) -> Array:
        """(rows, ...), in the order of `Row.index`."""
        if (path, reading) in self._kept:
            return self._kept[path, reading]
        arrays = [_samples(part, reading) for part in self.parts if part.path == path]
        if len(shapes := {array.shape[1:] for array in arrays}) > 1:
            raise InputError(
                f"{path}: its splits have samples of the shapes {sorted(shapes)}; make them alike"
            )
        values = np.concatenate(arrays) if len(arrays) > 1 else arrays[0]
        if values.nbytes <= _KEPT_BYTES:
            self._kept[path, reading] = values
        return values


def is_archive(path: Path) -> bool:
    entry = format_of(path)
    return entry is not None and entry.name in _ENTRIES


def open_archive(path: Path, label_column: str | None, labelled: bool, reading: Reading) -> Archive:
    """Any other array with one value a sample, such as `split`, becomes a column."""
    if path.suffix.lower() != ".npy":
        return _listed(path, _entries(path), {}, label_column, labelled, reading)
    split, stem = _parsed(path.stem)
    known = (*LABEL_NAMES, *_CLASS_LISTS, *_ROLES, _parsed(label_column or "")[1])
    files = (file for file in sorted(path.parent.iterdir()) if file.suffix.lower() == ".npy" and file != path)
    names = {file: _parsed(file.stem) for file in files if not is_hidden(file.name)}
    others = {
        file: name for file, (its_split, name) in names.items() if its_split == split or name in _CLASS_LISTS
    }
    # y.npy belongs to X.npy, and not to any other file that lies with the two.
    is_paired = stem == "x" or "x" not in others.values()
    beside = [file for file, name in others.items() if is_paired and name in known]
    return _of_files(path, [path, *beside], label_column, labelled, reading)


def open_archives(
    files: Sequence[Path], label_column: str | None, labelled: bool, reading: Reading
) -> Archive | None:
    """The only file of a folder, or one for each split, as train.npz and test.npz are. Else None."""
    if not files or not all(map(is_archive, files)):
        return None
    if len(files) == 1:
        return open_archive(files[0], label_column, labelled, reading)
    splits = [_parsed(file.stem)[0] or split_name(file.stem) for file in files]
    if len(set(splits) & set(SPLIT_NAMES)) < len(files):
        return None
    archives = [open_archive(file, label_column, labelled, reading) for file in files]
    blank = dict.fromkeys(
        (name for archive in archives for row in archive.rows[:1] for name in row.columns), ""
    )
    rows = (
        replace(row, columns={**blank, **row.columns, "split": split})
        for archive, split in zip(archives, splits, strict=True)
        for row in archive.rows
    )
    return Archive(tuple(rows), tuple(files), tuple(part for archive in archives for part in archive.parts))


def open_npy_files(
    folder: Path, files: Sequence[Path], label_column: str | None, reading: Reading
) -> Archive | None:
    """X.npy with y.npy, or such a pair for each split. None if no file is named for labels."""
    arrays = [file for file in files if file.suffix.lower() == ".npy"]
    if len(arrays) < 2 or not _label_arrays([file.stem for file in arrays], label_column):
        return None
    return _of_files(folder, arrays, label_column, True, reading)


def _of_files(
    source: Path, files: Sequence[Path], label_column: str | None, labelled: bool, reading: Reading
) -> Archive:
    entries = {file.stem: _entries(file)[file.stem] for file in files}
    return _listed(source, entries, {file.stem: file for file in files}, label_column, labelled, reading)


def _listed(
    source: Path,
    entries: Mapping[str, Entry],
    files: Mapping[str, Path],
    label_column: str | None,
    labelled: bool,
    reading: Reading,
) -> Archive:
    """`files` is empty unless each array has a file of its own."""
    rows: list[Row] = []
    parts: list[Part] = []
    used: set[str] = set()
    label_names = _labels_by_split(source, entries, label_column, labelled)
    for split, label_name in label_names.items():
        own = _of_split(entries, split)
        if label_name:
            names = _class_list(entries, label_name)
            with blaming(source, "is damaged"):
                labels = labels_of(source, label_name, entries, names)
            used |= {label_name, names}
        else:
            _, entry = _samples_entry(Part(source, split, 0, ()), own, reading)
            labels = [""] * _unlabelled_count(source, entry, reading)
        part = Part(source, split, len(labels), (label_name,))
        if files:
            used.add(name := _samples_entry(part, own, reading)[0])
            part = part._replace(path=files[name])
        else:
            _candidates(part, own)
        columns = dict(_columns(part, own))
        used |= {name for name in own if _parsed(name)[1] in columns}
        columns["label"] = labels
        if len(label_names) > 1:  # X_train alone is all the data there is
            columns["split"] = [split] * part.size
        first = sum(other.size for other in parts if other.path == part.path)
        rows += (
            Row(part.path, {name: cells[place] for name, cells in columns.items()}, first + place)
            for place in range(part.size)
        )
        parts.append(part)
    return Archive(
        tuple(rows), tuple(files[name] for name in files if name in used) or (source,), tuple(parts)
    )


def _labels_by_split(
    source: Path, entries: Mapping[str, Entry], label_column: str | None, labelled: bool
) -> dict[str, str]:
    """The name of the array of labels for each split, or for "". It is "" where there are no labels."""
    named = _label_arrays(list(entries), label_column)
    vectors = [name for name, entry in entries.items() if is_vector(entry) and _parsed(name)[1] not in _ROLES]
    # A bundle remembers its table's label column, which arrays need not have.
    if label_column and not named and len(vectors) > 1:
        raise InputError(
            f"{source}: has no array {label_column!r} for --label-column, only {listed(entries)}"
        )
    if named := named or _label_arrays(list(entries), None):
        return {"": named[""]} if "" in named else named
    if len(vectors) == 1 and len(entries) > 1 and _repeats(source, entries[vectors[0]]):
        return {"": vectors[0]}
    if labelled:
        raise InputError(
            f"{source}: cannot tell which array holds the labels, of {listed(entries)}; "
            "name it y (or save y.npy beside an .npy file), or give --label-column NAME"
        )
    splits = {_parsed(name)[0] for name, entry in entries.items() if not is_vector(entry)}
    return dict.fromkeys(sorted(splits) if splits and "" not in splits else [""], "")


def _label_arrays(names: Sequence[str], label_column: str | None) -> dict[str, str]:
    for stem in [_parsed(label_column)[1]] if label_column else LABEL_NAMES:
        if found := {_parsed(name)[0]: name for name in names if _parsed(name)[1] == stem}:
            return found
    return {}


def _repeats(source: Path, vector: Entry) -> bool:
    """As labels do, and times and sample numbers do not."""
    with blaming(source, "is damaged"):
        cells = cells_of(vector)
    return 2 <= len(set(cells)) <= len(cells) / 2


def _class_list(entries: Mapping[str, Entry], label_name: str) -> str:
    """The array that names the classes. One with a name for each sample is a column."""
    count = max(entries[label_name].shape, default=1)
    lists = (
        name
        for name, entry in entries.items()
        if _parsed(name)[1] in _CLASS_LISTS and entry.dtype.kind in "OSU" and math.prod(entry.shape) < count
    )
    return next(lists, "")


def _columns(part: Part, entries: Mapping[str, Entry]) -> Iterator[tuple[str, list[str]]]:
    for name, entry in entries.items():
        column = _parsed(name)[1]
        fits = math.prod(entry.shape) == part.size and part.size in entry.shape
        if column in _ROLES and not fits:
            raise InputError(
                f"{part.path}: {name} has shape {entry.shape}, not one value for each of {part.size} samples"
            )
        if fits and column != "x" and name not in part.not_samples:
            try:
                with blaming(part.path, "is damaged"):
                    yield column, cells_of(entry)
            except InputError:
                if column in _ROLES:  # any other column that is a pickle is merely not there to select by
                    raise


def _unlabelled_count(source: Path, entry: Entry, reading: Reading) -> int:
    if reading.stack_axis is None or not -len(entry.shape) <= reading.stack_axis < len(entry.shape):
        count = entry.shape[0]
    else:
        count = entry.shape[reading.stack_axis]
    if count > MAX_ROWS:
        raise InputError(f"{source}: holds more than {MAX_ROWS:,} samples")
    return count


def _candidates(part: Part, entries: Mapping[str, Entry]) -> dict[str, Entry]:
    """The arrays that could hold the samples."""
    arrays = {
        name: entry
        for name, entry in entries.items()
        if name not in part.not_samples and entry.dtype.kind in "buifcV" and entry.shape
    }
    fitting = {name: entry for name, entry in arrays.items() if not part.size or part.size in entry.shape}
    found = {
        name: entry for name, entry in fitting.items() if not is_vector(entry) or _parsed(name)[1] == "x"
    }
    if not (found := found or (fitting if len(fitting) == 1 else {})):
        raise InputError(
            f"{part.path}: no array of numbers has a sample for each of the {part.size:,} labels in "
            f"{part.not_samples[0]}; it holds {listed(entries)}; see --label-column (no pickle is read)"
            if part.size
            else f"{part.path}: holds no array of samples"
        )
    return found


def _samples_entry(part: Part, entries: Mapping[str, Entry], reading: Reading) -> tuple[str, Entry]:
    found = _candidates(part, entries)
    stems = {_parsed(name)[1]: name for name in found}
    # A bundle may remember an array of other files, so a name that is not here does not count.
    asked = [name.strip().lstrip("/") for name in (reading.array or "x").split(",")]
    names = [name if name in found else stems.get(_parsed(name)[1], "") for name in asked]
    if all(names) and len(names) == 2:
        return names[0], found[names[0]]._replace(open=lambda: choose(part.path, found, ",".join(names)))
    if not (name := names[0] or stems.get("x") or (next(iter(found)) if len(found) == 1 else "")):
        raise InputError(f"{part.path}: the samples may be in {listed(found)}; pick one with --array NAME")
    return name, found[name]


def _samples(part: Part, reading: Reading) -> Array:
    name, entry = _samples_entry(part, _of_split(_entries(part.path), part.split), reading)
    with blaming(part.path, "is damaged"):
        recording = as_numbers(entry.open())
    if math.prod(recording.shape) * recording.dtype.itemsize > MAX_BYTES:
        raise InputError(f"{part.path}: {name} is larger than {MAX_BYTES // 2**30} GiB")
    values, start = np.empty(recording.shape, recording.dtype), 0
    for piece in recording.pieces():
        values[start : (start := start + len(piece))] = piece
    return np.moveaxis(values, _sample_axis(part, name, values.shape, reading), 0)


def _sample_axis(part: Part, name: str, shape: tuple[int, ...], reading: Reading) -> int:
    """The axis that is as long as the labels."""
    axes = [axis for axis, size in enumerate(shape) if size == part.size]
    if reading.stack_axis is not None and reading.stack_axis % len(shape) in axes:
        return reading.stack_axis
    # NumPy's habit is to count samples first. MATLAB's is to count rows first, and pictures last.
    if len(axes) == 1 or (0 in axes and part.path.suffix.lower() != ".mat"):
        return axes[0]
    raise InputError(
        f"{part.path}: {name} has shape {shape}, and the axes {axes} are as long as the labels; "
        "say with --stack-axis which counts the samples"
    )


def _entries(path: Path) -> dict[str, Entry]:
    entry = format_of(path)
    assert entry
    with blaming(path, f"is not a whole {entry.name} file"):
        return _ENTRIES[entry.name](path)


def _of_split(entries: Mapping[str, Entry], split: str) -> dict[str, Entry]:
    return {name: entry for name, entry in entries.items() if not split or _parsed(name)[0] == split}


def _parsed(name: str) -> tuple[str, str]:
    """The split that an array's name gives, and the rest of the name: ("train", "x") for X_train."""
    for form in _SPLIT_FORMS:
        if found := re.fullmatch(form, name.lower()):
            return split_name(found["split"]), found["stem"].strip("_ ./-")
    return "", re.split(r"[./]", name.lower())[-1]
