"""Where a DCA1000's packets lie in a file: one of TI's recorder, or a pcap or pcapng of the network."""

import re
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ...system.errors import InputError
from ..sensors.dca1000_packets import PAYLOAD_BYTES, UDP_HEADER, is_possible
from .recording import PIECE_BYTES, Array, Recording

# As on the network, but with the size of the payload after the packet's number.
_RECORDER_HEADER = struct.Struct("<IIIH")
_PCAP_ORDERS = {
    b"\xd4\xc3\xb2\xa1": "<",
    b"\x4d\x3c\xb2\xa1": "<",
    b"\xa1\xb2\xc3\xd4": ">",
    b"\xa1\xb2\x3c\x4d": ">",
}
_PCAPNG = b"\x0a\x0d\x0d\x0a"
_PCAPNG_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_PCAP_HEADER_BYTES, _PCAP_RECORD_BYTES = 24, 16
_LONGEST_RECORD = 2**18 + 1024  # libpcap's largest snapshot, and its header
_SEARCHED_BYTES = 2**14  # at a time, for the next header after damage
_JUDGED_BYTES = 128  # of a record: all headers down to the card's own, behind any link layer's
# IPv4 without options and not a fragment, then UDP: its length, the source and the port, and UDP's length.
_DATAGRAM = re.compile(rb"\x45.(..)..[\0\x40]\0.\x11..(.{4}).{6}(..)(..)..", re.DOTALL)
_IP_BYTES, _UDP_BYTES = 20, 8
_PACKET = np.dtype([(name, np.int64) for name in ("number", "sent_before", "start", "size", "flow")])


class _Framing(NamedTuple):
    """How a file's records follow each other."""

    first: int
    length: Callable[[bytes], int]  # of the record that begins with these bytes; 0 if none does
    length_field: int  # where a header has that length, or most of it, in 32 bits
    byte_order: str


class _BufferedBytes:
    """A file's bytes by position, read a piece at a time."""

    def __init__(self, saved: Recording) -> None:
        self._saved, self._start, self._piece = saved, 0, b""

    def at(self, start: int, count: int = _JUDGED_BYTES) -> bytes:
        if not self._start <= start <= self._start + len(self._piece) - count:
            self._start, self._piece = start, self._saved[start : start + PIECE_BYTES].tobytes()
        return self._piece[start - self._start : start - self._start + count]


def saved_packets(saved: Recording, is_pcap: bool) -> Array | None:
    """(bytes,) of uint8 -> a row for each data packet, by their numbers. None if it has no headers."""
    if framing := _network_framing(saved, is_pcap):
        found = _in_datagrams(_records(saved, framing))
    elif _has_recorder_headers(saved):
        found = _of_recorder(_records(saved, _Framing(0, _recorder_length, 4, "<")))
    else:
        return None
    packets = np.fromiter(found, _PACKET)
    if not len(packets):
        raise InputError(f"{saved.source}: holds no data packets of a DCA1000; capture its UDP port 4098")
    flows, counts = np.unique(packets["flow"], return_counts=True)
    packets = packets[packets["flow"] == flows[counts.argmax()]]
    return packets[np.argsort(packets["number"], kind="stable")]


def _network_framing(saved: Recording, is_pcap: bool) -> _Framing | None:
    """If a pcap's own header is damaged or cut away, its first packets show what it said."""
    pcap = {order: _Framing(_PCAP_HEADER_BYTES, partial(_pcap_length, order), 8, order) for order in "<>"}
    pcapng = {order: _Framing(0, partial(_pcapng_length, order), 4, order) for order in "<>"}
    start = saved[:_SEARCHED_BYTES]
    if order := _PCAP_ORDERS.get(start[:4].tobytes()):
        return pcap[order]
    if start[:4].tobytes() == _PCAPNG and (order := _PCAPNG_ORDERS.get(start[8:12].tobytes())):
        return pcapng[order]
    tried = [*pcap.values(), *pcapng.values()] if is_pcap else []
    return next((each for each in tried if any(_in_datagrams(_records(saved.holding(start), each)))), None)


def _records(saved: Recording, framing: _Framing) -> Iterator[tuple[int, int, bytes]]:
    """Each whole record's position, length and first bytes.

    A record is whole if the next begins where it ends, or a whole number of records later: then only that
    one's header was damaged. Otherwise bytes were lost or added within it.
    """
    content, start, end = _BufferedBytes(saved), framing.first, len(saved)
    length = framing.length(head := content.at(start))
    while start < end:
        following = start + length
        next_length = framing.length(next_head := content.at(following))
        if not next_length and following != end:
            following = _next_record(content, start + 1, end, framing)
            next_length = framing.length(next_head := content.at(following))
        if length and not (following - start) % length and following <= end:
            yield start, length, head
        start, head, length = following, next_head, next_length


def _next_record(content: _BufferedBytes, start: int, end: int, framing: _Framing) -> int:
    """The next header that leads to another, or to the end. One alone may be samples that look like it."""
    for first in range(start, end, _SEARCHED_BYTES):
        piece = content.at(first + framing.length_field, _SEARCHED_BYTES + 3).ljust(4, b"\0")
        fields: Array = np.ndarray(len(piece) - 3, f"{framing.byte_order}u4", piece, strides=(1,))
        for place in (first + np.flatnonzero((fields > 0) & (fields < _LONGEST_RECORD))).tolist():
            length = framing.length(content.at(place))
            if length and (place + length == end or framing.length(content.at(place + length))):
                return place
    return end


def _recorder_length(head: bytes) -> int:
    if len(head) < _RECORDER_HEADER.size:
        return 0
    number, size, low, high = _RECORDER_HEADER.unpack_from(head)
    return _RECORDER_HEADER.size + size if is_possible(number, low + (high << 32), size) else 0


def _pcap_length(order: str, head: bytes) -> int:
    if len(head) < _PCAP_RECORD_BYTES:
        return 0
    fraction_ns, kept, sent = struct.unpack_from(f"{order}4xIII", head)
    return _PCAP_RECORD_BYTES + kept if fraction_ns <= 10**9 and 0 < kept <= sent < _LONGEST_RECORD else 0


def _pcapng_length(order: str, head: bytes) -> int:
    kind, length = struct.unpack_from(f"{order}II", head.ljust(8, b"\0"))
    is_block = head.startswith(_PCAPNG) or 0 < kind < 256
    return length if is_block and 12 <= length < _LONGEST_RECORD and not length % 4 else 0


def _has_recorder_headers(saved: Recording) -> bool:
    """Samples do not by chance begin with two headers, nor hold one whose three fields agree exactly."""
    start = saved[:_SEARCHED_BYTES].tobytes()
    if (length := _recorder_length(start)) and (length == len(saved) or _recorder_length(start[length:])):
        return True
    headers = re.findall(b"(?s).{4}%s.{6}" % re.escape(struct.pack("<I", PAYLOAD_BYTES)), start)
    return any(
        0 < low + (high << 32) == (number - 1) * size
        for number, size, low, high in map(_RECORDER_HEADER.unpack, headers)
    )


def _of_recorder(records: Iterable[tuple[int, int, bytes]]) -> Iterator[tuple[int, ...]]:
    for start, _, head in records:
        number, size, low, high = _RECORDER_HEADER.unpack_from(head)
        yield number, low + (high << 32), start + _RECORDER_HEADER.size, size, 0


def _in_datagrams(records: Iterable[tuple[int, int, bytes]]) -> Iterator[tuple[int, ...]]:
    """The IP header is searched for, so Ethernet, a VLAN and Linux's `any` device are all alike."""
    for start, length, head in records:
        found = _DATAGRAM.search(head)
        if not found or found.end() + UDP_HEADER.size > len(head):
            continue
        ip_bytes, source, port, udp_bytes = (int.from_bytes(field, "big") for field in found.groups())
        number, low, high = UDP_HEADER.unpack_from(head, found.end())
        first, size = found.end() + UDP_HEADER.size, udp_bytes - _UDP_BYTES - UDP_HEADER.size
        is_whole = ip_bytes == _IP_BYTES + udp_bytes and first + size <= length
        if is_whole and is_possible(number, sent_before := low + (high << 32), size):
            yield number, sent_before, start + first, size, source << 16 | port
