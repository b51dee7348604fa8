"""A folder for each class. Folders named for splits may stand above the classes or below them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from ..recordings.readers.infineon import is_sensor_folder
from ..recordings.readers.walk import Found
from ..system.errors import InputError
from .rows import (
    MAX_ROWS,
    Row,
    folded,
    is_split,
    natural_order,
    printable,
    split_name,
    tidy,
)

NO_CLASS = "a recording outside the class folders"

Folders = tuple[str, ...]  # from the top down to a file
Layout = Callable[[Folders], dict[str, str] | None]  # -> the label and the split; None outside the classes


def read_class_folders(root: Path, files: Sequence[Path], labelled: bool) -> tuple[list[Row], list[Found]]:
    """The rows, and the recordings that are in no class. Unless `labelled`, there may be no classes."""
    if len(files) > MAX_ROWS:
        raise InputError(f"{root}: holds more than {MAX_ROWS:,} samples")
    depth = len(root.parts)
    names = {path: "/".join(path.parts[depth:]) for path in files}
    # The folder that Infineon's recorder makes for a sensor is part of the recording, and no class.
    folders = {path: path.parts[depth : -2 if is_sensor_folder(path.parent.name) else -1] for path in files}
    layout = _layout(root, set(folders.values()))
    cells = {place: layout(place) for place in set(folders.values())}
    outside = [path for path in files if cells[folders[path]] is None]
    if not labelled and 2 * len(outside) > len(files):
        cells, outside = {place: {"label": "", "split": _split_in(place)} for place in cells}, []

    def order(path: Path) -> tuple[Folders, list[str | int]]:
        is_split_first = (cells[folders[path]] or {}).get("split") and is_split(folders[path][0])
        return folders[path][: 2 if is_split_first else 1], natural_order(names[path])

    rows = [
        Row(path, {"path": printable(names[path]), **columns})
        for path in sorted(files, key=order)
        if (columns := cells[folders[path]]) is not None
    ]
    return rows, [Found(path, NO_CLASS) for path in outside]


def _layout(root: Path, places: set[Folders]) -> Layout:
    below: dict[str, set[str]] = defaultdict(set)  # each top folder's own folders
    for place in filter(None, places):
        below[place[0]].update(place[1:2])
    splits = _split_folders(below)
    seconds = set().union(*below.values())
    if len(splits) > 1 and all(place[2:] and place[0] == place[1] in splits for place in places if place):
        inner = _layout(root, {place[1:] for place in places})  # train/train/car, as train.zip is unpacked
        return lambda place: inner(place[1:])
    if splits.keys() != below.keys() and all(map(is_split, seconds)):
        splits = {}  # car/train, car/test, train/train and train/test; or car and train alone
    if not splits or (len(below) == 1 and not seconds):
        return _classes_first(root, places)
    classes = set().union(*(below[name] for name in splits))
    others = sorted(below.keys() - splits.keys())
    if others and not classes:
        return _classes_first(root, places)
    if others and len(set(splits.values())) == 1:
        (name, *_), other = splits, others[0]
        raise InputError(
            f"{root}: {name!r} may be a class like {other!r}, or a split with a folder for each class. "
            f"If it is a class, rename it; if it is a split, move {other!r} under a folder, or rename it, "
            "so that the top has only train, validation and test"
        )
    if other := next((name for name in others if below[name] & classes), ""):
        raise InputError(
            f"{root}: {other!r} holds class folders, but its name is no split's; rename it to train, "
            "validation or test, move its files into one of those, or move it away"
        )
    return lambda place: (
        {"label": tidy(place[1]), "split": splits[place[0]]} if place[1:] and place[0] in splits else None
    )


def _split_folders(below: Mapping[str, set[str]]) -> dict[str, str]:
    """The top folders that are named for splits, and their cells in the split column."""
    # Such as TRAIN_17DEG with TEST_15DEG. A freight_train among other classes is no split.
    words = {name: _split_in(re.findall(r"[a-z]+?(?=set|data|[^a-z]|$)", folded(name))) for name in below}
    if all(words.values()) and len(set(map(split_name, words.values()))) > 1:
        return {name: name if is_split(name) else word for name, word in words.items()}
    return {name: name for name in below if is_split(name)}


def _classes_first(root: Path, places: set[Folders]) -> Layout:
    splits = {place: _split_in(place[1:]) for place in places if place}
    # Where only the held-out files have a folder of their own, the others are for training.
    training = sorted(place for place, split in splits.items() if split_name(split) == "train")
    if training and (unmarked := sorted(place for place, split in splits.items() if not split)):
        raise InputError(
            f"{root}: {'/'.join(training[0])!r} names a split, but {'/'.join(unmarked[0])!r} has recordings "
            "in none; move them into train, validation or test, or rename the folder if it is no split"
        )
    if not any(splits.values()):
        return lambda place: {"label": tidy(place[0])} if place else None
    return lambda place: {"label": tidy(place[0]), "split": splits[place]} if place else None


def _split_in(names: Iterable[str]) -> str:
    return next(filter(is_split, names), "")
