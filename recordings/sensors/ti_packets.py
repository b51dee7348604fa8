"""One packet from the data port of TI's demos -> its points.

A packet is a header and then records of type, length and value (TLVs), padded to a multiple of 32 bytes.
Its values have no checksum, so every length must add up, and every value be one that a radar could give.
"""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAGIC = bytes([2, 1, 4, 3, 6, 5, 8, 7])
COLUMNS = ("x", "y", "z", "velocity", "intensity", "noise")  # zeros where a demo does not send one
# Without a .cfg, SDK 2's Doppler is in bins. Its other name keeps it from a model of metres a second.
_COLUMNS_IN_BINS = ("x", "y", "z", "doppler_bin", "intensity", "noise")
SHORTEST = 36  # bytes of a packet
LONGEST = 2**20

# The SDK's major version, the packet's length, the frame's number, and the counts of points and of TLVs.
_HEADER = struct.Struct("<11xBI4xI4x2I")
_PAIR = struct.Struct("<2I")
_PADDED_TO = 32
_MOST_TLVS = 64
_LARGEST = np.array([1e3, 1e3, 1e3, 1e3, 1e6, 1e6], np.float32)  # of each column

_CARTESIAN, _SIDE_INFO, _LOW_POWER, _SPHERICAL, _COMPRESSED = 1, 7, 301, 1000, 1020
_TYPES = range(1, 2**16)
_OLDER_COMPRESSED, _OLDER_TYPES = 6, range(6, 13)

_SDK_2_POINT = np.dtype([("range_bin", "<u2"), ("doppler_bin", "<i2"), ("peak", "<u2"), ("xyz", "<i2", 3)])
_LOW_POWER_POINT = np.dtype([("xyz", "<i2", 3), ("doppler", "<i2"), ("snr", "u1"), ("noise", "u1")])
_COMPRESSED_POINT = np.dtype(
    [("elevation", "i1"), ("azimuth", "i1"), ("doppler", "<i2"), ("range", "<u2"), ("snr", "<u2")]
)

Bytes = bytes | bytearray
Columns = Sequence[NDArray[Any]]


class Packet(NamedTuple):
    number: int  # the sensor's own count of frames
    subframe: int
    points: NDArray[np.float32]  # (points, columns)
    columns: tuple[str, ...]
    padding: bytes


class _Layout(NamedTuple):
    """What a header and the heads of the TLVs say."""

    sdk: int
    number: int
    subframe: int
    point_count: int
    tlvs: dict[int, slice]  # where the value of each type lies
    padding: slice


def stated_length(start: Bytes) -> int:
    """The packet's length according to its header. `start` holds at least SHORTEST bytes."""
    length: int = _HEADER.unpack_from(start)[1]
    return length


def may_begin_packet(start: Bytes) -> bool:
    """Whether the lengths in these bytes agree so far. If not, the rest need not be waited for."""
    try:
        return _layout(start) is not None
    except struct.error:
        return True


def decode(packet: Bytes, velocity_step: float | None) -> Packet | None:
    """None if it is damaged. `velocity_step` is the metres a second of SDK 2's Doppler bins."""
    try:
        if not (layout := _layout(packet)):
            return None
        with np.errstate(all="ignore"):  # a damaged unit may be anything
            points = _cloud(_columns(packet, layout, velocity_step or 1.0))
    except (ValueError, struct.error):
        return None
    # As in TI's own parser, the length of the people tracker's TLV counts its points.
    if len(points) != layout.point_count and _COMPRESSED not in layout.tlvs:
        return None
    columns = _COLUMNS_IN_BINS if layout.sdk < 3 and not velocity_step else COLUMNS
    return Packet(layout.number, layout.subframe, points, columns, bytes(packet[layout.padding]))


def _layout(content: Bytes) -> _Layout | None:
    """By the first layout whose lengths add up. Raises struct.error where `content` ends too soon to tell."""
    sdk, length, number, point_count, tlv_count = _HEADER.unpack_from(content)
    if not SHORTEST <= length <= LONGEST:
        return None
    # The number of the sub-frame, in bytes 36 to 39, came with SDK 1.2 and never to the xWR14xx.
    for header_bytes in (40, 36) if sdk < 3 else (40,):
        if (tlvs := _tlvs(content, header_bytes, length, tlv_count)) is not None:
            subframe = int.from_bytes(content[36:header_bytes], "little")
            used = max((where.stop for where in tlvs.values()), default=header_bytes)
            return _Layout(sdk, number, subframe, point_count, tlvs, slice(used, length))
    return _older_tracker_layout(content, sdk, length) if length >= 48 else None


def _older_tracker_layout(content: Bytes, sdk: int, length: int) -> _Layout | None:
    """People counting before the Radar Toolbox: a longer header with no count of points, and other types."""
    number, subframe, tlv_count = struct.unpack_from("<20x2I16xH", content)
    tlvs = _tlvs(content, 48, length, tlv_count, _OLDER_TYPES, counted_head=_PAIR.size)
    if tlvs is None or (not tlvs and length != 48):  # it sends no padding
        return None
    points = {_COMPRESSED: tlvs[_OLDER_COMPRESSED]} if _OLDER_COMPRESSED in tlvs else {}
    return _Layout(sdk, number, subframe, 0, points, padding=slice(0))


def _tlvs(
    content: Bytes, place: int, end: int, count: int, types: range = _TYPES, counted_head: int = 0
) -> dict[int, slice] | None:
    """None unless they fill `place` to `end`. `counted_head` is how much of a stated length is no value."""
    if count > _MOST_TLVS:
        return None
    tlvs = {}
    for _ in range(count):
        if (start := place + _PAIR.size) > end:
            return None
        kind, length = _PAIR.unpack_from(content, place)
        if kind not in types or kind in tlvs or length < counted_head:
            return None
        place = start + length - counted_head
        tlvs[kind] = slice(start, place)
    return tlvs if end in (place, place + -place % _PADDED_TO) else None


def _columns(packet: Bytes, layout: _Layout, velocity_step: float) -> Columns:
    tlvs = {kind: packet[where] for kind, where in layout.tlvs.items() if where.stop > where.start}
    if _CARTESIAN in tlvs and layout.sdk < 3:
        return _sdk_2(tlvs[_CARTESIAN], velocity_step)
    if _CARTESIAN in tlvs:
        return (*_floats(tlvs[_CARTESIAN]), *_side_info(tlvs))
    if _SPHERICAL in tlvs:
        distance, azimuth, elevation, velocity = _floats(tlvs[_SPHERICAL])
        return (*_cartesian(distance, azimuth, elevation), velocity, *_side_info(tlvs))
    if _COMPRESSED in tlvs:
        return _compressed(tlvs[_COMPRESSED])
    if _LOW_POWER in tlvs:
        return _low_power(tlvs[_LOW_POWER])
    return ()


def _cloud(columns: Columns) -> NDArray[np.float32]:
    points = np.zeros((len(columns[0]) if columns else 0, len(COLUMNS)), np.float32)
    if columns:
        points.T[: len(columns)] = np.array(columns)  # which refuses columns of unlike lengths
    if not (np.abs(points) <= _LARGEST).all():
        raise ValueError("a value is out of any radar's reach, or is NaN")
    return points


def _floats(value: Bytes) -> NDArray[np.float32]:
    return np.frombuffer(value, "<f4").reshape(-1, 4).T


def _side_info(tlvs: dict[int, Bytes]) -> Columns:
    """SNR and noise, left in the tenths of a dB in which they are sent."""
    return tuple(np.frombuffer(tlvs[_SIDE_INFO], "<i2").reshape(-1, 2).T) if _SIDE_INFO in tlvs else ()


def _sdk_2(value: Bytes, velocity_step: float) -> Columns:
    count, fraction_bits = struct.unpack_from("<2H", value)
    points = np.frombuffer(value, _SDK_2_POINT, offset=4)
    if count != len(points) or fraction_bits > 15:
        raise ValueError("the points' descriptor is wrong")
    return (*points["xyz"].T / 2**fraction_bits, points["doppler_bin"] * velocity_step, points["peak"])


def _compressed(value: Bytes) -> Columns:
    elevation_unit, azimuth_unit, doppler_unit, range_unit, snr_unit = struct.unpack_from("<5f", value)
    points = np.frombuffer(value, _COMPRESSED_POINT, offset=20)
    azimuth, elevation = points["azimuth"] * azimuth_unit, points["elevation"] * elevation_unit
    xyz = _cartesian(points["range"] * range_unit, azimuth, elevation)
    return (*xyz, points["doppler"] * doppler_unit, points["snr"] * snr_unit)


def _low_power(value: Bytes) -> Columns:
    # The units are followed by the counts of points in major and in minor motion.
    xyz_unit, doppler_unit, snr_unit, noise_unit = struct.unpack_from("<4f", value)
    points = np.frombuffer(value, _LOW_POWER_POINT, offset=20)
    xyz, velocity = points["xyz"].T * xyz_unit, points["doppler"] * doppler_unit
    return (*xyz, velocity, points["snr"] * snr_unit, points["noise"] * noise_unit)


def _cartesian(distance: NDArray[Any], azimuth: NDArray[Any], elevation: NDArray[Any]) -> Columns:
    """y points away from the sensor, and z up. The angles are in radians."""
    level = distance * np.cos(elevation)
    return level * np.sin(azimuth), level * np.cos(azimuth), distance * np.sin(elevation)
