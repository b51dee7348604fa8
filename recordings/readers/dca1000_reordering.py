"""TI's command-line recorder shuffles the card's words, unless `reorderEnable` is 0 in its JSON file.

It takes two words from each lane, real or complex, and puts them side by side: I0 I1 Q0 Q1 becomes
I0 Q0 I1 Q1. With `MSBToggle` it also inverts their top bits. Neither the capture nor its log says so.
"""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...system.errors import InputError
from ...system.spelling import option
from .cfg_files import nearest_files
from .dca1000_cfg import Capture
from .recording import Array, Recording

_TOP_BIT = np.int16(-(2**15))
_FAR_FROM_ZERO = 0x6000
_MAX_JSON_BYTES = 2**13
_RECORDERS = re.compile(rb'"DCA1000Config".*"dataFormatConfig"', re.DOTALL)
_TURNED_OFF = re.compile(rb'"reorderEnable"\s*:\s*"?0')
_JUDGED_CHIRPS, _FEWEST_SAMPLES = 16, 32
_FLOOR_STEPS, _FLOOR_SHARE = 16, 1e-4  # a power below these, in squared ADC steps and of the mean, is none
_ECHO_FLATNESS = -1.2  # log of geometric over plain mean. White noise has 0, or -0.58 if chirps are alike
_CLEAR_NATS = 16  # of log power, over all range bins

Decode = Callable[[Array], Array]


def as_sent(path: Path, words: Recording, capture: Capture, decode: Decode, told: bool | None) -> Recording:
    """(frames, frame_words) in the card's order. The user's option decides, else the echoes, else JSON."""
    if told is False or capture.frame_words % (2 * capture.lanes):
        return words
    first = words[:1]
    is_toggled = np.mean(np.abs(first.astype(np.int32)) > _FAR_FROM_ZERO) > 0.9

    def restored(piece: Array) -> Array:
        by_lane = piece.reshape(-1, capture.lanes, 2).swapaxes(1, 2).reshape(piece.shape)
        return by_lane ^ _TOP_BIT if is_toggled else by_lane

    shown = _is_second_sharper(decode(first)[0], decode(restored(first))[0])
    if told and shown is False:
        raise InputError(
            f"{path}: its echoes show that the recorder did not reorder it, though that was given or "
            f"trained with; give {option('reordered', False)}"
        )
    is_reordered = told or (_is_asked_for_near(path) if shown is None else shown)
    return words.mapped(restored) if is_reordered else words


def _is_second_sharper(first: Array, second: Array) -> bool | None:
    """An echo is one line in a chirp's spectrum, and a wrong order splits it. None without clear echoes."""
    if first.shape[-1] < _FEWEST_SAMPLES:
        return None
    power = np.stack([_range_spectrum(first), _range_spectrum(second)])
    power += _FLOOR_STEPS + _FLOOR_SHARE * power.mean(axis=1).min()
    levels = np.log(power).sum(axis=1)
    sharper = power[levels.argmin()]
    has_echoes = np.log(sharper / sharper.mean()).mean() < _ECHO_FLATNESS
    return bool(levels[1] < levels[0]) if has_echoes and np.ptp(levels) > _CLEAR_NATS else None


def _range_spectrum(frame: Array) -> Array:
    """The mean power in each bin, without the ADC's offset."""
    chirps, taper = frame[:_JUDGED_CHIRPS], np.hanning(frame.shape[-1])
    spectra = np.fft.fft((chirps - chirps.mean(axis=-1, keepdims=True)) * taper)
    return np.mean(np.abs(spectra) ** 2, axis=(0, 1)) / np.sum(taper**2)


def _is_asked_for_near(path: Path) -> bool:
    """Whether a nearby JSON file of the recorder has reorderEnable on. mmWave Studio's own are ignored."""
    found = nearest_files(path.parent, ".json", lambda file: _RECORDERS.search(_start_of(file)) is not None)
    asked = {not _TURNED_OFF.search(_start_of(file)): file.name for file in found}
    if len(asked) > 1:
        raise InputError(
            f"{path}: {asked[True]} has reorderEnable on and {asked[False]} has it off; "
            f"give {option('reordered', True)} or {option('reordered', False)}"
        )
    return True in asked


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MAX_JSON_BYTES)
