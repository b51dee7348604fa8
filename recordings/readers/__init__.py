"""Recordings on disk -> arrays, the same way for training, prediction and streams."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...system.errors import InputError
from .reading import Reading
from .recording import PIECE_BYTES, Array, Recording, as_complex, blaming

__all__ = ["READERS", "Reading", "Recording", "is_readable", "open_recording", "read_array", "remember"]


class Format(NamedTuple):
    name: str
    suffixes: str
    reader: str  # module.function, imported when a file needs it
    marks: tuple[bytes, ...] = ()  # how its files begin
    options: tuple[str, ...] = ()  # the settings that bear on it, besides those for every format

    def read(self, path: Path, reading: Reading) -> Recording:
        module, function = self.reader.split(".")
        return getattr(import_module(f".{module}", __name__), function)(path, reading)


_NUMBERED = ".000"  # stands for any suffix of three or four digits
_ARRAYS = ("array", "time_axis")
FORMATS = (
    Format(".npy", ".npy", "arrays.read_npy", (b"\x93NUMPY",), ("time_axis",)),
    Format(".npz", ".npz", "arrays.read_npz", (b"PK\x03\x04",), _ARRAYS),
    Format("MATLAB", ".mat", "matlab.read_matlab", (b"MATLAB ",), _ARRAYS),
    Format("HDF5", ".h5 .hdf5 .hdf", "hdf5.read_hdf5", (b"\x89HDF",), _ARRAYS),
    Format("CSV", ".csv .tsv .txt .dat", "columns.read_columns", (), ("columns", "time_axis")),
    Format("Excel", ".xlsx", "columns.read_columns", (b"PK\x03\x04",), ("columns", *_ARRAYS)),
    Format(
        "picture",
        ".bmp .jpeg .jpg .png .tif .tiff",
        "images.read_image",
        (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*"),
    ),
    Format("WAV", ".wav", "wav.read_wav", (b"RIFF", b"RF64"), ("channel", "full_scale", "sample_rate_hz")),
    Format("SigMF", ".sigmf .sigmf-meta .sigmf-data", "sigmf.read_sigmf", (), ("channel", "sample_rate_hz")),
    Format("MSTAR", _NUMBERED, "phoenix.read_phoenix", (b"\n[PhoenixHeader", b"[PhoenixHeader"), ("phase",)),
    Format("DCA1000", ".bin", "dca1000.read_dca1000", (), ("cfg", "channel")),
)
READERS = {suffix: entry for entry in FORMATS for suffix in entry.suffixes.split()}
_AS_IS = Reading()
# Version 7.3 of MATLAB's format is HDF5, and a workbook is a ZIP file as an .npz is.
_SAME_MARKS = ({"MATLAB", "HDF5"}, {".npz", "Excel"})
_DESKTOP_NAMES = ("__macosx", "@eadir", "thumbs.db", "desktop.ini")  # Finder's zip, a NAS and Windows
_DOCUMENTS = re.compile(
    r"readme(\..*)?|manifest\.(csv|tsv|txt|xlsx)|(licen[cs]e|copying|notes?|changelog)(\.txt)?"
    r"|.*_raw_logfile\.csv"  # of TI's recorder
)
_PART_NAMES = (("real", "imag"), ("re", "im"), ("r", "i"), ("i", "q"), ("real", "imaginary"))


def format_of(path: Path) -> Format | None:
    suffix = path.suffix.lower()
    return READERS.get(_NUMBERED if re.fullmatch(r"\.\d{3,4}", suffix) else suffix)


def format_marked(start: bytes) -> Format | None:
    """The format whose files begin like this."""
    return next((entry for entry in FORMATS if start.startswith(entry.marks)), None)


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _DESKTOP_NAMES


def is_document(name: str) -> bool:
    return _DOCUMENTS.fullmatch(name.lower()) is not None


def is_readable(path: Path) -> bool:
    """Whether its name alone says that a file is a recording. `walk` looks into those in doubt."""
    # A SigMF pair counts once, by its metadata.
    is_doubtful = path.suffix.lower() in (".txt", ".dat", ".xlsx", ".sigmf-data")
    return not (is_doubtful or is_hidden(path.name) or is_document(path.name)) and format_of(path) is not None


def open_recording(path: Path, reading: Reading = _AS_IS) -> Recording:
    """The file's values as recorded: no scaling, no cropping. A long one is read as it is sliced."""
    if not path.is_file():
        raise InputError(f"{path}: {'is not a regular file' if path.exists() else 'no such file'}")
    if not (entry := format_of(path)):
        raise InputError(f"{path}: unknown file type; readable are {', '.join(sorted(READERS))}")
    if not path.stat().st_size:
        raise InputError(f"{path}: is empty")
    if not entry.marks:  # any bytes would pass for raw samples
        _check_mark(path, entry)
    try:
        with blaming(path, f"is not a whole {entry.name} file"):
            recording = as_numbers(entry.read(path, reading))
    except InputError:
        _check_mark(path, entry)
        raise
    if reading.time_axis and "time_axis" not in entry.options:
        reading = replace(reading, time_axis=0)
    recording = arranged(recording, reading)
    # Short ones are read now and closed, so that thousands can be open at once.
    is_short = math.prod(recording.shape) * recording.dtype.itemsize <= PIECE_BYTES
    return recording.holding(recording[:]) if is_short else recording


def arranged(recording: Recording, reading: Reading) -> Recording:
    """With its axes, and I and Q, in the order that the options give."""
    if reading.time_axis and recording.ndim > 1:
        recording = _axis_first(recording, reading.time_axis, "--time-axis")
    if reading.stack_axis is not None:
        recording = replace(_axis_first(recording, reading.stack_axis, "--stack-axis"), is_stack=True)
    # A DCA1000 capture's order is counted from its lanes, so its reader has seen to that.
    if reading.iq_order == "none" or (reading.iq_order == "qi" and "capture" not in recording.settled):
        recording = recording.mapped(swap_iq if reading.iq_order == "qi" else _as_pairs)
    return recording


def read_array(path: Path, reading: Reading = _AS_IS) -> Array:
    """All of `open_recording` at once."""
    return open_recording(path, reading)[:]


def remember(path: Path, reading: Reading = _AS_IS) -> Reading:
    """`reading` and what a training file settled itself: its .cfg, columns, sample rate and range."""
    return replace(reading, **open_recording(path, reading).settled)


def check_options(options: Mapping[str, Any], paths: Iterable[Path]) -> None:
    """Refuse a user's option that bears on none of these files. Only their names are looked at."""
    idle = {name for name, value in options.items() if value is not None}
    idle &= {name for entry in FORMATS for name in entry.options}
    first = None
    for path in paths if idle else ():
        if not (entry := format_of(path)):
            return  # opening it says more
        first, idle = first or path, idle - set(entry.options)
        if not idle:
            return
    if first:
        name = min(idle)
        formats = ", ".join(entry.name for entry in FORMATS if name in entry.options)
        flag = name.removesuffix("_hz").replace("_", "-")
        raise InputError(f"{first}: --{flag} does not apply to it, only to {formats} files; leave it out")


def options_in(reading: Reading) -> dict[str, Any]:
    """The options that would give these settings, as far as `check_options` needs them."""
    given = {name: value for name, value in vars(reading).items() if value != getattr(_AS_IS, name)}
    return {"cfg" if name == "capture" else name: value for name, value in given.items()}


def swap_iq(values: Array) -> Array:
    """Of complex values, or of a last axis of two. Other values have no I and Q, and stay as they are."""
    if values.dtype.kind == "c":
        return as_complex(values.imag, values.real)
    return values[..., ::-1] if values.ndim > 1 and values.shape[-1] == 2 else values


def _as_pairs(values: Array) -> Array:
    return np.stack([values.real, values.imag], axis=-1) if values.dtype.kind == "c" else values


def _axis_first(recording: Recording, axis: int, option: str) -> Recording:
    if not -recording.ndim <= axis < recording.ndim:
        raise InputError(f"{recording.source}: shape {recording.shape} has no axis {axis} for {option}")
    if not axis % recording.ndim:
        return recording
    return replace(recording.holding(np.moveaxis(recording[:], axis, 0)), columns=())


def as_numbers(recording: Recording) -> Recording:
    """Compounds of two parts become complex. Anything else but numbers is refused."""
    if not recording.shape or min(recording.shape) < 1:
        raise InputError(f"{recording.source}: holds no samples (its shape is {recording.shape})")
    fields = {name.lower(): name for name in recording.dtype.names or ()}
    if parts := next((pair for pair in _PART_NAMES if set(pair) == fields.keys()), None):
        real, imaginary = (fields[part] for part in parts)
        recording = recording.mapped(lambda piece: as_complex(piece[real], piece[imaginary]))
    if recording.dtype.kind not in "buifc":
        raise InputError(f"{recording.source}: holds {recording.dtype} values, not numbers")
    return recording


def _check_mark(path: Path, expected: Format) -> None:
    with blaming(path, "cannot be read"), path.open("rb") as file:
        found = format_marked(file.read(16))
    if found not in (None, expected) and {found.name, expected.name} not in _SAME_MARKS:
        raise InputError(
            f"{path}: is named {path.suffix}, but its content is {found.name} ({found.suffixes}); rename it"
        ) from None
