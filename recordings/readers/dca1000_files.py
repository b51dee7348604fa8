"""The files that TI's recorder leaves for one capture -> the bytes that the radar sent."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...system.errors import InputError
from .recording import PIECE_BYTES, Recording, check_length, stored
from .spans import concatenated, excerpts

_PART = re.compile(
    r"(?P<capture>.*)(?P<mode>_Raw_)(?P<number>0|[1-9]\d{0,5})(?P<suffix>\.bin)", re.IGNORECASE
)
_LOG = "_Raw_LogFile.csv"
_MAX_LOG_BYTES = 2**24
# A packet's number from 1, the size of its payload, and in six bytes the size of all payloads before it.
_HEADER = struct.Struct("<IIIH")
_MOST_PAYLOAD_BYTES = 1472  # what a UDP packet on Ethernet can hold


def previous_part(name: str) -> str | None:
    """The recorder goes on in _Raw_1.bin when _Raw_0.bin is full, in the middle of a frame."""
    part = _PART.fullmatch(name)
    return _part_name(part, int(part["number"]) - 1) if part and int(part["number"]) else None


def capture_name(path: Path) -> str:
    """The file's name as the user chose it, without what the recorder adds."""
    part = _PART.fullmatch(path.name)
    return part["capture"] if part else path.stem


def parts_of(path: Path) -> list[Path]:
    parts = [path]
    if part := _PART.fullmatch(path.name):
        number = int(part["number"])
        while (following := path.with_name(_part_name(part, number + len(parts)))).is_file():
            parts.append(following)
    return parts


def sent_bytes(path: Path) -> Recording:
    """(bytes,) of uint8, from all parts of the capture and without packet headers."""
    if (previous := previous_part(path.name)) and path.with_name(previous).is_file():
        raise InputError(f"{path}: goes on from {previous}; name only the first file of a capture")
    _check_log(path)
    saved = concatenated([stored(part, (part.stat().st_size,), np.uint8) for part in parts_of(path)])
    return _payloads(saved) if _has_headers(saved) else saved


def _part_name(part: re.Match[str], number: int) -> str:
    return f"{part['capture']}{part['mode']}{number}{part['suffix']}"


def _check_log(path: Path) -> None:
    """The recorder writes zeros for lost packets, and only its log tells them from samples."""
    log = path.with_name(capture_name(path) + _LOG)
    if log.is_file():
        with log.open("rb") as file:
            lost = re.findall(rb"Number of zero filled packets - (\d+)", file.read(_MAX_LOG_BYTES))
        if lost and int(lost[-1]):
            raise InputError(
                f"{path}: {int(lost[-1]):,} packets were lost and are zeros now, as {log.name} says; "
                "record again with a longer packet delay, or remove the log to accept the zeros"
            )


def _has_headers(saved: Recording) -> bool:
    """Samples do not by chance look like two headers, the second where the first says."""
    start = 0
    for _ in range(2):
        if len(header := saved[start : start + _HEADER.size]) < _HEADER.size:
            return start == len(saved)
        number, size, low, high = _HEADER.unpack(header.tobytes())
        if not 0 < size <= _MOST_PAYLOAD_BYTES or not 0 <= number - 1 <= low + (high << 32):
            return False
        if low + (high << 32) > (number - 1) * _MOST_PAYLOAD_BYTES:
            return False
        start += _HEADER.size + size
    return True


def _payloads(saved: Recording) -> Recording:
    """In the order in which they were sent, and each once."""
    packets = np.fromiter(_packets(saved), np.dtype((np.int64, 3)))
    sent, starts, sizes = packets[np.unique(packets[:, 0], return_index=True)[1]].T
    if (gaps := np.flatnonzero(sent != np.cumsum(sizes) - sizes)).size:
        raise InputError(
            f"{saved.source}: packets were lost, the first after {sizes[: gaps[0]].sum():,} bytes; "
            "record again with a longer packet delay, or fill the gaps with TI's Packet_Reorder_Zerofill"
        )
    return excerpts(saved, starts, sizes)


def _packets(saved: Recording) -> Iterator[tuple[int, int, int]]:
    """Each payload's place among the bytes sent, its place in `saved`, and its size."""
    start = 0
    while start < len(saved):
        piece, first = saved[start : start + PIECE_BYTES].tobytes(), start
        check_length(saved.source, "its last packet", start + _HEADER.size, len(saved))
        while start + _HEADER.size <= first + len(piece):
            _, size, low, high = _HEADER.unpack_from(piece, start - first)
            if not 0 < size <= _MOST_PAYLOAD_BYTES:
                raise InputError(f"{saved.source}: is damaged: there is no packet header at byte {start:,}")
            yield low + (high << 32), start + _HEADER.size, size
            start += _HEADER.size + size
    check_length(saved.source, "its last packet", start, len(saved))
