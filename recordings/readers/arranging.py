"""A recording as numbers, with its axes and its I and Q in the order that the options give."""

from dataclasses import replace

import numpy as np

from ...system.errors import InputError
from ...system.spelling import option
from .reading import Reading
from .recording import Array, Recording, as_complex

_PART_NAMES = (("real", "imag"), ("re", "im"), ("r", "i"), ("i", "q"), ("real", "imaginary"))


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


def arranged(recording: Recording, reading: Reading) -> Recording:
    """With its axes, and I and Q, in the order that the options give, and with its rate."""
    if "points" in recording.settled:
        return recording
    recording = replace(recording, rate_hz=recording.settled.get("sample_rate_hz", reading.sample_rate_hz))
    if reading.time_axis and recording.ndim > 1:
        recording = _axis_first(recording, reading.time_axis, "time_axis")
    if reading.stack_axis is not None:
        recording = replace(_axis_first(recording, reading.stack_axis, "stack_axis"), is_stack=True)
    if reading.points:
        from .points import as_clouds

        return as_clouds(recording, reading)
    # A DCA1000 capture's order is counted from its lanes, so its reader has seen to that.
    if reading.iq_order == "none" or (reading.iq_order == "qi" and "capture" not in recording.settled):
        recording = recording.mapped(swap_iq if reading.iq_order == "qi" else _as_pairs)
    return recording


def swap_iq(values: Array) -> Array:
    """Exchange I and Q in complex values, or along a last axis of two. Other values stay as they are."""
    if values.dtype.kind == "c":
        return as_complex(values.imag, values.real)
    return values[..., ::-1] if values.ndim > 1 and values.shape[-1] == 2 else values


def _as_pairs(values: Array) -> Array:
    return np.stack([values.real, values.imag], axis=-1) if values.dtype.kind == "c" else values


def _axis_first(recording: Recording, axis: int, keyword: str) -> Recording:
    if not -recording.ndim <= axis < recording.ndim:
        raise InputError(
            f"{recording.source}: shape {recording.shape} has no axis {axis} for {option(keyword)}"
        )
    if not axis % recording.ndim:
        return recording
    return replace(recording.holding(np.moveaxis(recording[:], axis, 0)), columns=())
