"""MSTAR's raw chips: a Phoenix header in text, then big-endian float32 magnitudes and phases."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...system.errors import InputError
from .reading import Reading
from .recording import Recording, check_length, stored

MAX_HEADER_BYTES = 2**16


def read_phoenix(path: Path, reading: Reading) -> Recording:
    """(rows, columns) of magnitudes, or of complex values if `reading.phase`."""
    with path.open("rb") as file:
        header, end, _ = file.read(MAX_HEADER_BYTES).partition(b"[EndofPhoenixHeader]")
    if not header.lstrip().startswith(b"[PhoenixHeaderVer"):
        raise InputError(f"{path}: is not an MSTAR file: it does not begin with a Phoenix header")
    if not end:
        raise InputError(f"{path}: is cut off within its Phoenix header")

    def number(name: str, default: int | None = None) -> int:
        if found := re.search(rb"^%b= *(\d{1,30})\s*$" % name.encode(), header, re.MULTILINE):
            return int(found[1])
        if default is None:
            raise InputError(f"{path}: its Phoenix header gives no number for {name}")
        return default

    rows, columns = number("NumberOfRows"), number("NumberOfColumns")
    offset = number("PhoenixHeaderLength") + number("native_header_length", 0)
    size, needed = path.stat().st_size, offset + 8 * rows * columns
    check_length(path, f"a chip of {rows}x{columns}", needed, size)
    if size > needed or offset < len(header) + len(end):
        raise InputError(f"{path}: its Phoenix header is wrong: it implies {needed:,} bytes, not {size:,}")
    planes = stored(path, (2, rows, columns), ">f4", offset)
    magnitude, phase = planes[:].astype(np.float32)
    chip = magnitude * np.exp(1j * phase).astype(np.complex64) if reading.phase else magnitude
    return replace(planes.holding(chip), is_picture=True)
