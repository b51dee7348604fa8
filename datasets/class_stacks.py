"""One stack of samples for each class, as in tank.npy with truck.npy, or tank/all.npy."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..recordings.readers import Reading
from ..recordings.stacks import FEW, Shape, is_matlab
from ..system.errors import InputError
from .archive import Archive, Part, entries_in, is_archive, samples_entry
from .archive_names import label_arrays, split_and_stem
from .rows import MAX_ROWS, Row, is_split, printable, tidy

_NUMBERED_CLASS = ("class", "label")  # class0.npy names a class, and chip0.npy does not


def open_class_files(root: Path, files: Sequence[Path], reading: Reading) -> Archive | None:
    """Files that are named for their classes, at the top or in a folder for each split. Else None."""
    folders = {file.parent for file in files}
    in_splits = len(folders) > 1 and all(each.parent == root and is_split(each.name) for each in folders)
    if not (in_splits or folders == {root}) or not all(map(is_archive, files)):
        return None
    rows = [_named_row(file, file.parent.name if in_splits else "") for file in files]
    labels = {row.label for row in rows}
    words = {re.sub(r"[\d\W_]", "", label).lower() for label in labels}
    are_classes = 2 * len(words) > len(labels) > 1 or (len(labels) > 1 and words <= set(_NUMBERED_CLASS))
    if not are_classes or any(map(is_split, (file.stem for file in files))):
        return None
    return unstacked(rows, reading)


def unstacked(files: Sequence[Row], reading: Reading) -> Archive | None:
    """A row for each sample in these files. None unless all are stacks of samples of one shape."""
    shapes = []
    for file in files:
        if not (shape := _stack_shape(file.path, reading)):
            return None
        shapes.append(shape)
    if (axis := _counting_axis(files[0].path, shapes, reading)) is None:
        return None
    parts = [Part(file.path, "", shape[axis], (), axis) for file, shape in zip(files, shapes, strict=True)]
    if sum(part.size for part in parts) > MAX_ROWS:
        raise InputError(f"{files[0].path}: it and the other stacks hold more than {MAX_ROWS:,} samples")
    rows = (
        replace(file, index=place)
        for file, part in zip(files, parts, strict=True)
        for place in range(part.size)
    )
    return Archive(tuple(rows), tuple(file.path for file in files), tuple(parts))


def _named_row(file: Path, folder_split: str) -> Row:
    split, stem = split_and_stem(file.stem)
    label = tidy(stem if split else file.stem)
    return Row(file, {"path": printable(file.name), "label": label, "split": folder_split or split})


def _stack_shape(path: Path, reading: Reading) -> Shape | None:
    if not is_archive(path):
        return None
    try:
        entries = entries_in(path)
        shape = samples_entry(Part(path, "", 0, ()), entries, reading)[1].shape
    except InputError:  # reported when the file is read as one sample
        return None
    return shape if len(shape) > 1 and not label_arrays(list(entries), None) else None


def _counting_axis(first: Path, shapes: Sequence[Shape], reading: Reading) -> int | None:
    """The axis that counts samples: the user's, one along which the files differ, or the customary one."""
    shape = shapes[0]
    last = len(shape) - 1
    if reading.stack_axis is not None:
        axes = [reading.stack_axis % len(shape)] if -len(shape) <= reading.stack_axis <= last else []
    elif len(set(shapes)) > 1:
        axes = [0, last]
    elif len(set(shape)) == 1 == last:  # a square is a chip
        axes = []
    elif last == 2 and len(set(shape)) == 2 and shape[1] in shape[::2]:  # the equal sides are a chip's
        axes = [last if shape[0] == shape[1] else 0]
    else:
        axes = [last if is_matlab(str(first)) else 0]
    for axis in axes:
        sample_shapes = {(*each[:axis], *each[axis + 1 :]) for each in shapes}
        # A few along an axis are the channels of one sample, and pairs are a recording's I and Q.
        if len(sample_shapes) == 1 and sample_shapes != {(2,)} and max(each[axis] for each in shapes) > FEW:
            return axis
    return None
