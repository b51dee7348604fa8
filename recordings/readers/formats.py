"""The table of file formats, and what a file's name and first bytes say. A new reader is a row here."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from ...system.errors import InputError
from ...system.spelling import option
from ..sensors.ti_packets import MAGIC
from .choice import Entry
from .reading import Reading
from .recording import Recording, blaming


class Format(NamedTuple):
    name: str
    suffixes: str
    reader: str  # module.function, imported when a file needs it
    marks: tuple[bytes, ...] = ()  # the magic bytes with which its files begin
    options: tuple[str, ...] = ()  # the settings that bear on it, besides those for every format
    lister: str = ""  # module.function, if its files hold arrays by name and so can be a whole collection

    def read(self, path: Path, reading: Reading) -> Recording:
        return _imported(self.reader)(path, reading)

    def entries(self, path: Path) -> dict[str, Entry]:
        return _imported(self.lister)(path)


def _imported(name: str) -> Any:
    module, function = name.split(".")
    return getattr(import_module(f".{module}", __package__), function)


_NUMBERED = ".000"  # stands for any suffix of three or four digits
_OVER_TIME = ("cfg", "time_axis", "sample_rate_hz")
_RAW_CAPTURE = ("cfg", "channel", "sample_rate_hz")
_ARRAYS = ("array", *_OVER_TIME)
FORMATS = (
    Format(".npy", ".npy", "arrays.read_npy", (b"\x93NUMPY",), _OVER_TIME, "arrays.npy_entries"),
    Format(".npz", ".npz", "arrays.read_npz", (b"PK\x03\x04",), _ARRAYS, "arrays.npz_entries"),
    Format("MATLAB", ".mat", "matlab.read_matlab", (b"MATLAB ",), _ARRAYS, "matlab.matlab_entries"),
    Format("HDF5", ".h5 .hdf5 .hdf", "hdf5.read_hdf5", (b"\x89HDF",), _ARRAYS, "hdf5.hdf5_entries"),
    Format("CSV", ".csv .tsv .txt .dat", "columns.read_columns", (), ("columns", *_OVER_TIME)),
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
    Format("DCA1000", ".bin", "dca1000.read_dca1000", (), (*_RAW_CAPTURE, "reordered")),
    Format("pcap", ".pcap .pcapng", "dca1000.read_dca1000", (), _RAW_CAPTURE),
)
READERS = {suffix: entry for entry in FORMATS for suffix in entry.suffixes.split()}
# It shares its suffixes, and may be cut anywhere, so it is known by a packet's start among its first bytes.
TI_CAPTURE = Format(
    "TI UART", ".dat .bin .raw .log", "ti_capture.read_ti_capture", (), ("cfg", "columns", "sample_rate_hz")
)
_SEARCHED_BYTES = 2**17
# Version 7.3 of MATLAB's format is HDF5, and a workbook is a ZIP file as an .npz is.
_SAME_MARKS = ({"MATLAB", "HDF5"}, {".npz", "Excel"})
_DESKTOP_NAMES = ("__macosx", "@eadir", "thumbs.db", "desktop.ini")  # Finder's zip, a NAS and Windows
_DOCUMENTS = re.compile(
    r"readme(\..*)?|manifest\.(csv|tsv|txt|xlsx)|(licen[cs]e|copying|notes?|changelog)(\.txt)?"
    r"|.*_raw_logfile\.csv"  # of TI's recorder
)


def format_of(path: Path) -> Format | None:
    suffix = path.suffix.lower()
    if suffix in TI_CAPTURE.suffixes.split() and _has_ti_packets(path):
        return TI_CAPTURE
    return READERS.get(_NUMBERED if re.fullmatch(r"\.\d{3,4}", suffix) else suffix)


def _has_ti_packets(path: Path) -> bool:
    with suppress(OSError):  # opening it says more
        if path.is_file():
            with path.open("rb") as file:
                return MAGIC in file.read(_SEARCHED_BYTES)
    return False


def format_marked(start: bytes) -> Format | None:
    """The format whose files begin like this."""
    return next((entry for entry in FORMATS if start.startswith(entry.marks)), None)


def states_rate(path: Path) -> bool:
    """Whether its format has a place for the sample rate."""
    return (entry := format_of(path)) is not None and entry.name in ("WAV", "SigMF")


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _DESKTOP_NAMES


def is_document(name: str) -> bool:
    return _DOCUMENTS.fullmatch(name.lower()) is not None


def is_readable(path: Path) -> bool:
    """Whether its name or its mark says that a file is a recording. `walk` looks into those in doubt."""
    if is_hidden(path.name) or is_document(path.name) or not (entry := format_of(path)):
        return False
    # A SigMF pair counts once, by its metadata.
    return entry is TI_CAPTURE or path.suffix.lower() not in (".txt", ".dat", ".xlsx", ".sigmf-data")


def check_mark(path: Path, expected: Format) -> None:
    with blaming(path, "cannot be read"), path.open("rb") as file:
        found = format_marked(file.read(16))
    if found not in (None, expected) and {found.name, expected.name} not in _SAME_MARKS:
        raise InputError(
            f"{path}: is named {path.suffix}, but its content is {found.name} ({found.suffixes}); rename it"
        ) from None


def check_options(options: Mapping[str, Any], paths: Iterable[Path]) -> None:
    """Refuse a user's option that bears on none of these files."""
    unused = _given(options)
    first = None
    for path in paths if unused else ():
        if not (entry := format_of(path)):
            return  # opening it says more
        first, unused = first or path, unused - set(entry.options)
        if not unused:
            return
    if first:
        raise _does_not_apply(first, min(unused))


def check_options_in_memory(options: Mapping[str, Any], source: Path, applicable: Iterable[str]) -> None:
    if unused := _given(options) - set(applicable):
        raise _does_not_apply(source, min(unused))


def _given(options: Mapping[str, Any]) -> set[str]:
    """The options that were given, out of those that apply only to some formats."""
    return {name for entry in FORMATS for name in entry.options if options.get(name) is not None}


def _does_not_apply(source: Path, keyword: str) -> InputError:
    formats = ", ".join(entry.name for entry in FORMATS if keyword in entry.options)
    return InputError(
        f"{source}: {option(keyword)} does not apply to it, only to {formats} files; leave it out"
    )
