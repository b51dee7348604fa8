"""The files that are left of one capture -> the bytes of the frames that the radar sent."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...system.errors import InputError
from ..sensors.dca1000_packets import PAYLOAD_BYTES, Assembler
from .recording import Array, Recording, stored
from .spans import as_frames, concatenated, excerpts

_PART = re.compile(
    r"(?P<capture>.*)(?P<mode>_Raw_)(?P<number>0|[1-9]\d{0,5})(?P<suffix>\.bin)", re.IGNORECASE
)
_LOG = "_Raw_LogFile.csv"
_MAX_LOG_BYTES = 2**24
PCAP_SUFFIXES = (".pcap", ".pcapng")


class Sent(NamedTuple):
    content: Recording  # (bytes,) of uint8: the frames that came whole, end to end
    size: int  # of all that was sent, as far as the files show it
    numbers: Array | None = None  # of the frames in `content`, unless they are all there
    had_headers: bool = False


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


def sent_bytes(path: Path, frame_bytes: int) -> Sent:
    """From all parts of the capture, in order, and without packet headers."""
    from .packet_files import saved_packets

    if (previous := previous_part(path.name)) and path.with_name(previous).is_file():
        raise InputError(f"{path}: goes on from {previous}; name only the first file of a capture")
    saved = concatenated([stored(part, (part.stat().st_size,), np.uint8) for part in parts_of(path)])
    is_pcap = path.suffix.lower() in PCAP_SUFFIXES
    if (packets := saved_packets(saved, is_pcap)) is not None:
        return _assembled(saved, packets, frame_bytes, is_from_start=not is_pcap)
    if is_pcap:
        raise InputError(f"{path}: is no pcap or pcapng file; save the packets with tcpdump or Wireshark")
    return _without_zero_fill(path, saved, frame_bytes)


def _part_name(part: re.Match[str], number: int) -> str:
    return f"{part['capture']}{part['mode']}{number}{part['suffix']}"


def _assembled(saved: Recording, packets: Array, frame_bytes: int, is_from_start: bool) -> Sent:
    _check_one_capture(saved, packets)
    assembler: Assembler[range] = Assembler(frame_bytes, is_from_start)
    numbers, pieces = [], []
    for whole in assembler.frames_in(
        (number, sent_before, range(start, start + size))
        for number, sent_before, start, size, _ in map(np.void.item, packets)
    ):
        numbers.append(whole.number)
        pieces.append(np.array([(piece.start, len(piece)) for piece in whole.pieces]))
    size = assembler.frames * frame_bytes
    # The card sends a short packet only after the radar's last frame, so another end means another layout.
    _, sent_before, _, last_size, _ = packets[-1].item()
    if len(packets) > 1 and last_size < packets["size"][-2] == sent_before - packets["sent_before"][-2]:
        size -= -(sent_before + last_size) % frame_bytes
    if not numbers and not size % frame_bytes:
        raise InputError(
            f"{saved.source}: holds no whole frame of {frame_bytes:,} bytes, so packets were lost from each; "
            "record again with a longer packet delay"
        )
    content = excerpts(saved, *np.concatenate(pieces).T) if pieces else saved
    return Sent(content, size, np.array(numbers), had_headers=True)


def _check_one_capture(saved: Recording, packets: Array) -> None:
    """The card counts from 1 again whenever it is started, so two captures' packets would be mixed."""
    firsts = packets[(packets["number"] == 1) & (packets["size"] == packets["size"].max())]
    if len({saved[start : start + size].tobytes() for _, _, start, size, _ in firsts.tolist()}) > 1:
        raise InputError(f"{saved.source}: holds several captures; save each in a file of its own")


def _without_zero_fill(path: Path, saved: Recording, frame_bytes: int) -> Sent:
    """The recorder writes zeros for lost packets, and no ADC gives so many. Its log says how many to find."""
    count, rest = divmod(len(saved), frame_bytes)
    # A recorder that is stopped ends after a packet, wherever that is in a frame. Other ends are wrong.
    if not count or (rest and len(saved) % PAYLOAD_BYTES):
        return Sent(saved, len(saved))
    log = path.with_name(capture_name(path) + _LOG)
    logged = _zero_filled_packets(log)
    zeros = np.empty(0, int) if logged == 0 else _empty_payloads(saved)
    is_silence = not logged and len(zeros) == len(saved) // PAYLOAD_BYTES
    if is_silence or not (logged or len(zeros) or rest):
        return Sent(saved, len(saved))
    firsts = frame_bytes * np.arange(count)
    begun_before_end = np.searchsorted(zeros, firsts + frame_bytes)
    ended_before_start = np.searchsorted(zeros + PAYLOAD_BYTES, firsts, "right")
    numbers = np.flatnonzero(begun_before_end == ended_before_start)
    if len(zeros) < (logged or 0) or not len(numbers):
        raise InputError(
            f"{path}: {logged or len(zeros):,} packets were lost and filled with zeros, and no frame is "
            "known to be whole; record again with a longer packet delay"
        )
    whole = excerpts(saved, firsts[numbers], np.full(len(numbers), frame_bytes))
    return Sent(whole, (count + bool(rest)) * frame_bytes, numbers)


def _empty_payloads(saved: Recording) -> Array:
    """The byte offsets of the payloads that are all zeros."""
    payloads = as_frames(saved, (PAYLOAD_BYTES // 8,), np.uint64).pieces()
    peaks = np.concatenate([np.empty(0, np.uint64), *(piece.max(axis=1) for piece in payloads)])
    return PAYLOAD_BYTES * np.flatnonzero(peaks == 0)


def _zero_filled_packets(log: Path) -> int | None:
    """None if the log was not kept, or the recorder was killed before it wrote its summary."""
    if not log.is_file():
        return None
    with log.open("rb") as file:
        counts = re.findall(rb"Number of zero filled packets - (\d{1,18})", file.read(_MAX_LOG_BYTES))
    return int(counts[-1]) if counts else None
