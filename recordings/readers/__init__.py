"""Recordings on disk -> arrays, the same way for training, prediction and streams."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...system.errors import InputError
from .arranging import arranged, as_numbers, swap_iq
from .cfg_files import with_sensor
from .formats import (
    READERS,
    check_mark,
    check_options,
    format_marked,
    format_of,
    is_document,
    is_hidden,
    is_readable,
)
from .infineon import recording_file, with_configuration
from .reading import DEFAULT_READING, Reading
from .recording import PIECE_BYTES, Array, Recording, blaming

__all__ = [
    "DEFAULT_READING",
    "READERS",
    "Reading",
    "Recording",
    "arranged",
    "as_numbers",
    "check_options",
    "format_marked",
    "format_of",
    "is_document",
    "is_hidden",
    "is_readable",
    "open_recording",
    "options_in",
    "read_array",
    "remember",
    "swap_iq",
]


def open_recording(path: Path, reading: Reading = DEFAULT_READING) -> Recording:
    """The file's values as recorded: no scaling, no cropping. A long one is read as it is sliced."""
    path = recording_file(path)
    if not path.is_file():
        raise InputError(f"{path}: {'is not a regular file' if path.exists() else 'no such file'}")
    if not (entry := format_of(path)):
        raise InputError(f"{path}: unknown file type; readable are {', '.join(sorted(READERS))}")
    if not path.stat().st_size:
        raise InputError(f"{path}: is empty")
    if not entry.marks:  # any bytes would pass for raw samples
        check_mark(path, entry)
    try:
        with blaming(path, f"is not a whole {entry.name} file"):
            recording = as_numbers(entry.read(path, reading))
    except InputError:
        check_mark(path, entry)
        raise
    if reading.time_axis and "time_axis" not in entry.options:
        reading = replace(reading, time_axis=0)
    recording = arranged(with_configuration(path, recording), reading)
    recording = with_sensor(
        recording, path, reading.sensor, bool(reading.points or "points" in recording.settled)
    )
    # Short ones are read now and closed, so that thousands can be open at once.
    is_short = math.prod(recording.shape) * recording.dtype.itemsize <= PIECE_BYTES
    return recording.holding(recording[:]) if is_short else recording


def read_array(path: Path, reading: Reading = DEFAULT_READING) -> Array:
    """All of `open_recording` at once."""
    return open_recording(path, reading)[:]


def remember(path: Path, reading: Reading = DEFAULT_READING) -> Reading:
    """`reading` and what a training file settled itself: its .cfg, columns, sample rate and range."""
    settled = replace(reading, **open_recording(path, reading).settled)
    return replace(settled, sample_rate_hz=reading.sample_rate_hz or settled.sample_rate_hz)


def options_in(reading: Reading) -> dict[str, Any]:
    """The options that would give these settings, as far as `check_options` needs them."""
    given = {name: value for name, value in vars(reading).items() if value != getattr(DEFAULT_READING, name)}
    return {"cfg" if name in ("capture", "sensor") else name: value for name, value in given.items()}
