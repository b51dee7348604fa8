"""The rows of an archive: which array holds the labels, and which others are columns."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..recordings.readers import Reading
from ..recordings.readers.choice import Entry, listed
from ..recordings.readers.recording import blaming
from ..system.errors import InputError
from ..system.spelling import option
from .archive import Archive, Part, candidates, samples_entry, unlabelled_count
from .archive_labels import cells_of, is_vector, labels_of
from .archive_names import CLASS_LISTS, ROLES, label_arrays, of_split, split_and_stem
from .archive_splits import picked_splits, pickers
from .rows import Row, names_splits, rows_of


def list_archive(
    source: Path,
    entries: Mapping[str, Entry],
    files: Mapping[str, Path],
    label_column: str | None,
    labelled: bool,
    reading: Reading,
) -> Archive:
    """`files` is empty unless each array has a file of its own."""
    if files and reading.inputs:
        raise InputError(f"{source}: save the arrays of a model of several inputs together, in one .npz file")
    rows: list[Row] = []
    parts: list[Part] = []
    used: set[str] = set()
    picking = pickers(entries)
    entries = {name: entry for name, entry in entries.items() if name not in picking}
    label_names = _labels_by_split(source, entries, label_column, labelled)
    for split, label_name in label_names.items():
        own = of_split(entries, split)
        if label_name:
            names = _class_list(entries, label_name)
            with blaming(source, "is damaged"):
                labels = labels_of(source, label_name, entries, names)
            used |= {label_name, names}
        else:
            _, entry = samples_entry(Part(source, split, 0, ()), own, reading)
            labels = [""] * unlabelled_count(source, entry, reading)
        part = Part(source, split, len(labels), (label_name, *picking))
        if files:
            used.add(name := samples_entry(part, own, reading)[0])
            part = part._replace(path=files[name])
        else:
            candidates(part, own)
        columns = dict(_columns(part, own))
        used |= {name for name in own if split_and_stem(name)[1] in columns}
        columns = _roles_under_other_names(columns) | columns | {"label": labels}
        if len(label_names) > 1:  # X_train alone is all the data there is
            columns["split"] = [split] * part.size
        elif picking and not split and "split" not in columns:
            columns["split"] = picked_splits(part, picking)
            used |= set(picking)
        first = sum(other.size for other in parts if other.path == part.path)
        rows += rows_of(part.path, columns, first)
        parts.append(part)
    read = tuple(files[name] for name in files if name in used) or (source,)
    unused = () if files else _unlabelled_splits(entries, label_names)  # a folder tells of its unread files
    return Archive(tuple(rows), read, tuple(parts), tuple(f"{source}[{name}]" for name in unused))


def _unlabelled_splits(entries: Mapping[str, Entry], label_names: Mapping[str, str]) -> list[str]:
    """The arrays of samples whose split has no labels, such as X_test without y_test."""
    return [
        name
        for name, entry in entries.items()
        if split_and_stem(name)[0] not in ("", *label_names)
        and "" not in label_names
        and entry.shape
        and (split_and_stem(name)[1] == "x" or not is_vector(entry))
    ]


def _labels_by_split(
    source: Path, entries: Mapping[str, Entry], label_column: str | None, labelled: bool
) -> dict[str, str]:
    """The name of the array of labels for each split, or for "". It is "" where there are no labels."""
    named = label_arrays(list(entries), label_column)
    vectors = [
        name for name, entry in entries.items() if is_vector(entry) and split_and_stem(name)[1] not in ROLES
    ]
    # A bundle remembers its table's label column, which arrays need not have.
    if label_column and not named and len(vectors) > 1:
        raise InputError(
            f"{source}: has no array {label_column!r} for {option('label_column')}, only {listed(entries)}"
        )
    if named := named or label_arrays(list(entries), None):
        return {"": named[""]} if "" in named else named
    if len(vectors) == 1 and len(entries) > 1 and _repeats(source, entries[vectors[0]]):
        return {"": vectors[0]}
    if labelled:
        raise InputError(
            f"{source}: cannot tell which array holds the labels, of {listed(entries)}; "
            f"name it y (or save y.npy beside an .npy file), or give {option('label_column', 'NAME')}"
        )
    splits = {split_and_stem(name)[0] for name, entry in entries.items() if not is_vector(entry)}
    return dict.fromkeys(sorted(splits) if splits and "" not in splits else [""], "")


def _repeats(source: Path, vector: Entry) -> bool:
    """Whether its values repeat, as labels do, and times and sample numbers do not."""
    with blaming(source, "is damaged"):
        cells = cells_of(vector)
    return 2 <= len(set(cells)) <= len(cells) / 2


def _class_list(entries: Mapping[str, Entry], label_name: str) -> str:
    """The array that names the classes. One with a name for each sample is a column."""
    count = max(entries[label_name].shape, default=1)
    lists = (
        name
        for name, entry in entries.items()
        if split_and_stem(name)[1] in CLASS_LISTS
        and entry.dtype.kind in "OSU"
        and math.prod(entry.shape) < count
    )
    return next(lists, "")


def _columns(part: Part, entries: Mapping[str, Entry]) -> Iterator[tuple[str, list[str]]]:
    for name, entry in entries.items():
        column = split_and_stem(name)[1]
        fits = math.prod(entry.shape) == part.size and part.size in entry.shape
        if column in ROLES and not fits:
            raise InputError(
                f"{part.path}: {name} has shape {entry.shape}, not one value for each of {part.size} samples"
            )
        if fits and column != "x" and name not in part.not_samples:
            try:
                with blaming(part.path, "is damaged"):
                    yield column, cells_of(entry)
            except InputError:
                if column in ROLES:  # any other column that is a pickle is merely not there to select by
                    raise


def _roles_under_other_names(columns: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """The columns `split` and `group`, where they are called `set`, say, or scikit-learn's `groups`."""
    split = next((name for name, cells in columns.items() if names_splits(name, cells)), "split")
    return {role: columns[name] for role, name in (("split", split), ("group", "groups")) if name in columns}
