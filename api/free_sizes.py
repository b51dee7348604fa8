"""Sizes for a model's dynamic axes, from the user's `input_shape` or from the data."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import prod
from pathlib import Path

from ..datasets.archive import entries_in, is_archive
from ..datasets.archive_names import split_and_stem
from ..graph.model import Shape
from ..importers.onnx_inputs import Sizes
from ..recordings.readers import Reading
from ..recordings.readers.several_inputs import entries_of, named_entries, names_in_data, real_shape
from ..system.errors import InputError
from ..system.spelling import current_spelling, option
from .arguments import listed, path_of, whole_number
from .data import DataArgument, data_of, named_inputs
from .torch_modules import sample_shape

InputShape = int | Sequence[int] | Mapping[str, Sequence[int]]

_MOST_VALUES = 2**26  # in a sample


def settled(
    path: Path,
    given: InputShape | None,
    in_data: Callable[[Sequence[str]], Sequence[Shape]] | None,
    declared: Mapping[str, Sizes | None],
) -> dict[str, Shape]:
    """`in_data` gives the shapes of a first sample for the inputs of these names."""
    shapes = _by_name(path, given, list(declared))
    free = [
        name for name, sizes in declared.items() if name not in shapes and (sizes is None or None in sizes)
    ]
    if free and not in_data:
        example = tuple(size or 64 for size in declared[free[0]] or (64,))
        raise InputError(
            f"{path}: its input {free[0]} has dynamic axes, {_spelled(declared[free[0]])}; give one sample's "
            f"shape, such as {_shape_option(free[0] if len(declared) > 1 else '', example)}. "
            f"Without {option('hop')}, {option('data')} can also supply it"
        )
    if free and in_data:
        shapes |= {
            name: shape for name, shape in zip(declared, in_data(list(declared)), strict=True) if name in free
        }
    return {name: _filled(path, name, sizes, shapes.get(name)) for name, sizes in declared.items()}


def only_shape(path: Path, given: InputShape | None) -> Shape:
    """Of a module with one argument. Empty if none is given. A batch size of None becomes -1."""
    if isinstance(given, Mapping):
        raise InputError(f"{path}: has one input, so {option('input_shape')} is a tuple of sizes, not a dict")
    sizes: list[int | None] = listed(given)
    return _sizes(-1 if size is None else size for size in sizes)


def shapes_in_data(
    data: DataArgument, reading: Reading, label_column: str | None, names: Sequence[str]
) -> list[Shape]:
    """Of the first sample. Several inputs are arrays of their names, which count the samples first."""
    if len(names) == 1:
        return [sample_shape(data_of(data, reading, label_column, labelled=False), reading, label_column)]
    names = names_in_data(reading, names)
    if isinstance(data, str | os.PathLike):
        if not is_archive(path := path_of(data, "data")):
            raise InputError(f"{path}: is not one file of named arrays, so give {option('input_shape')} too")
        entries = entries_in(path)
        entries = {split_and_stem(name)[1]: entry for name, entry in entries.items()} | entries
    else:
        entries = entries_of("data", named_inputs(data, names) or {})
    return [real_shape(entry)[1:] for entry in named_entries("data", entries, names)]


def _shape_option(name: str, shape: Shape) -> str:
    if not name:
        return option("input_shape", shape)
    is_python = current_spelling() == "python"
    return option("input_shape", {name: shape} if is_python else f"{name}={','.join(map(str, shape))}")


def _by_name(path: Path, given: InputShape | None, names: list[str]) -> dict[str, Shape]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        given = {names[0] if len(names) == 1 else "": listed(given)}
    if not set(given) <= set(names):
        raise InputError(
            f"{path}: {option('input_shape')} must name each input that it is for: {', '.join(names)}"
        )
    return {name: _sizes(shape) for name, shape in given.items()}


def _sizes(shape: int | Iterable[int]) -> Shape:
    sizes: list[int] = listed(shape)
    return tuple(whole_number(size, "input_shape") for size in sizes)


def _filled(path: Path, name: str, sizes: Sizes | None, shape: Shape | None) -> Shape:
    """People write a shape with or without the batch, and data often lacks a single channel."""
    if shape is None:
        return tuple(size or 0 for size in sizes or ())
    if min(shape, default=1) < 1 or prod(shape) > _MOST_VALUES:
        raise InputError(
            f"{path}: a sample must have 1 to {_MOST_VALUES:,} values, and not the shape {shape}"
        )
    if sizes is None:
        return shape
    with_channel = [(1, *shape), (*shape, 1)]
    for form in (shape, *([shape[1:]] if shape[:1] == (1,) else []), *with_channel):
        fits = len(form) == len(sizes) and all(
            size in (None, own) for size, own in zip(sizes, form, strict=True)
        )
        if fits:
            return form
    raise InputError(f"{path}: its input {name} takes samples of shape {_spelled(sizes)}, not {shape}")


def _spelled(sizes: Sizes | None) -> str:
    return "(?)" if sizes is None else f"({', '.join(str(size or '?') for size in sizes)})"
