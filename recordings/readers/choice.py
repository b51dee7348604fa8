"""Which array to take from a file that holds several."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...system.errors import InputError
from ...system.spelling import option
from .recording import Recording, as_complex

LABEL_NAMES = ("y", "label", "labels", "target", "targets", "class", "classes", "category")  # likeliest first
_MOST_LISTED = 20


class Entry(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    open: Callable[[], Recording]


def choose(path: Path, entries: Mapping[str, Entry], wanted: str | None) -> Recording:
    arrays = {
        name: entry
        for name, entry in entries.items()
        if entry.dtype.kind in "uifc" and math.prod(entry.shape) > 1
    }
    if not arrays and wanted not in entries:
        raise InputError(f"{path}: holds no array of numbers (text, cells and pickled objects are not read)")
    if wanted is None:
        if plausible := _only_plausible(arrays):
            return replace(arrays[plausible].open(), array=plausible if len(arrays) > 1 else None)
        raise InputError(
            f"{path}: holds several arrays, {listed(arrays)}; pick one with {option('array', 'NAME')}"
        )
    if wanted in entries:
        return entries[wanted].open()
    first, *others = (_named(path, arrays, name.strip()).open() for name in wanted.split(",", 1))
    return _joined(first, others[0], wanted) if others else first


def _only_plausible(arrays: Mapping[str, Entry]) -> str | None:
    """The only array; or the only one that is not a real vector (times, labels), if complex or labelled."""
    if len(arrays) == 1:
        return next(iter(arrays))
    rest = [
        name
        for name, entry in arrays.items()
        if entry.dtype.kind == "c" or max(entry.shape) < math.prod(entry.shape)
    ]
    if len(rest) != 1:
        return None
    is_largest = all(math.prod(entry.shape) <= math.prod(arrays[rest[0]].shape) for entry in arrays.values())
    is_labelled = any(name.lower() in LABEL_NAMES and name != rest[0] for name in arrays)
    is_signal = arrays[rest[0]].dtype.kind == "c" or is_labelled
    return rest[0] if is_largest and is_signal else None


def _named(path: Path, arrays: Mapping[str, Entry], wanted: str) -> Entry:
    """By its whole name, or by an ending such as `frame` that only one array has."""
    wanted = wanted.lstrip("/")
    if wanted in arrays:
        return arrays[wanted]
    ending = "/" + wanted.replace(".", "/")
    found = [entry for name, entry in arrays.items() if ("/" + name.replace(".", "/")).endswith(ending)]
    if len(found) != 1:
        raise InputError(
            f"{path}: has {'several arrays' if found else 'no array'} named {wanted!r}; "
            f"it holds {listed(arrays)}; pick one with {option('array', 'NAME')}"
        )
    return found[0]


def _joined(real: Recording, imaginary: Recording, names: str) -> Recording:
    if real.shape != imaginary.shape or "c" in (real.dtype.kind, imaginary.dtype.kind):
        raise InputError(f"{real.source}: {names} are not two real arrays of one shape, I and Q")
    return replace(
        real,
        dtype=as_complex(real[:0], imaginary[:0]).dtype,
        read=lambda start, stop: as_complex(real.read(start, stop), imaginary.read(start, stop)),
    )


def listed(arrays: Mapping[str, Entry]) -> str:
    largest = sorted(arrays, key=lambda name: -math.prod(arrays[name].shape))
    shown = [f"{name!r} {arrays[name].shape}" for name in largest[:_MOST_LISTED]]
    return ", ".join(shown) + (f" and {len(arrays) - len(shown)} more" if len(arrays) > len(shown) else "")
