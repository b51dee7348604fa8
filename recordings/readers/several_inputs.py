"""Data for a model of several inputs. Each input's array is flattened, and all are joined into one sample."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from ...system.errors import InputError
from ...system.spelling import option
from .arranging import as_numbers
from .choice import Entry, choose
from .reading import Reading
from .recording import Array, Recording, held

Shape = tuple[int, ...]


def samples_among(path: Path, entries: Mapping[str, Entry], reading: Reading) -> Recording:
    """The samples in a file of named arrays: the model's inputs joined, or else the one array chosen."""
    return joined(path, entries, reading).open() if reading.inputs else choose(path, entries, reading.array)


def names_in_data(reading: Reading, names: Sequence[str]) -> list[str]:
    """The name of each input's array: the input's own, unless the option `array` lists others."""
    given = [name.strip() for name in reading.array.split(",")] if reading.array else list(names)
    if len(given) != len(names):
        raise InputError(f"{option('array')} must name an array for each of the inputs {', '.join(names)}")
    return given


def named_entries(source: object, entries: Mapping[str, Entry], names: Sequence[str]) -> list[Entry]:
    """The entries of these names, in that order. Case matters only where it tells two apart."""
    by_name = {name.lower(): entry for name, entry in entries.items()} | dict(entries)
    found = [by_name.get(name) or by_name.get(name.lower()) for name in names]
    if None in found:
        raise InputError(
            f"{source}: needs an array for each of the model's inputs, {', '.join(names)}, and holds "
            f"{', '.join(entries)}; name them in the model's order as {option('array', 'A,B')}"
        )
    return [entry for entry in found if entry]


def joined(source: object, entries: Mapping[str, Entry], reading: Reading) -> Entry:
    """(*leading axes, the values of all inputs). Leading axes, such as samples or time, must agree."""
    names, shapes = zip(*reading.inputs, strict=True)
    names = tuple(names_in_data(reading, names))
    parts = named_entries(source, entries, names)
    leads = {_leading_axes(source, *each) for each in zip(names, parts, shapes, strict=True)}
    if len({tuple(size for size in lead if size != 1) for lead in leads}) > 1:
        listed = ", ".join(f"{name} {part.shape}" for name, part in zip(names, parts, strict=True))
        raise InputError(f"{source}: its inputs do not have equally many samples: {listed}")
    lead = min(leads, key=len)
    shape = (*lead, sum(map(prod, shapes)))

    def open_all() -> Recording:
        recordings = [_opened(part) for part in parts]
        if not lead or any(len(recording) != lead[0] for recording in recordings):
            return held(source, _side_by_side([recording[:] for recording in recordings], lead))

        def read(start: int, stop: int) -> Array:
            return _side_by_side([part.read(start, stop) for part in recordings], (stop - start, *lead[1:]))

        return replace(recordings[0], shape=shape, dtype=np.dtype(np.float32), read=read)

    return Entry(shape, np.dtype(np.float32), open_all)


def _opened(entry: Entry) -> Recording:
    recording = entry.open()
    if not recording.ndim:  # a scalar in an .npz file
        return recording.holding(recording.read(0, 1))
    return as_numbers(recording) if recording.dtype.names else recording  # HDF5's complex values are pairs


def real_shape(entry: Entry) -> Shape:
    """Its shape, with I and Q as a last axis if it is complex."""
    return (*entry.shape, 2) if entry.dtype.kind == "c" else entry.shape


def _leading_axes(source: object, name: str, entry: Entry, wanted: Shape) -> Shape:
    """The axes before the input's own shape. The data may lack the input's axes of size one."""
    shape = real_shape(entry)
    for form in (wanted, tuple(size for size in wanted if size != 1)):
        count = len(shape) - len(form)
        if count >= 0 and shape[count:] == form and entry.dtype.kind in "buifc":
            return shape[:count]
    raise InputError(
        f"{source}: {name} has shape {entry.shape}, but that input takes numbers of shape {wanted}"
    )


def _side_by_side(arrays: Sequence[Array], lead: Shape) -> Array:
    reals = (np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array for array in arrays)
    with np.errstate(over="ignore"):  # infinity is reported later, with the sample's name
        return np.concatenate([array.reshape(*lead, -1) for array in reals], axis=-1, dtype=np.float32)


def entries_of(source: object, arrays: Mapping[str, Any]) -> dict[str, Entry]:
    """Arrays in memory, as a file would list them."""
    entries = {}
    for name, values in arrays.items():
        try:
            array = np.atleast_1d(np.asarray(values))
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{source}: {name} is not an array of one shape ({error})") from None
        entries[str(name)] = Entry(array.shape, array.dtype, partial(held, source, array))
    return entries


def joined_arrays(source: object, arrays: Mapping[str, Any], reading: Reading) -> Array:
    return joined(source, entries_of(source, arrays), reading).open()[:]
