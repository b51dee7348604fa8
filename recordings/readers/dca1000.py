"""Raw ADC captures from TI's DCA1000 board."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ...system.errors import InputError
from ...system.spelling import option
from ..sensors import ti_cfg
from ..sensors.configuration import read_cfg_text
from .cfg_files import files_with_suffix, nearest_files
from .dca1000_cfg import Capture, capture_of
from .dca1000_files import capture_name, sent_bytes
from .dca1000_reordering import as_sent
from .reading import Reading, pick_channel
from .recording import Array, Recording, as_complex
from .spans import as_frames, with_gaps

_FEW_FRAMES, _MOST_SENT_FOR_ONE = 1000, 100


def read_dca1000(path: Path, reading: Reading) -> Recording:
    """(frames, chirps, receivers, samples), without the receivers' axis if `reading.channel` picks one."""
    capture, least_frames, origin, text = _layout(path, reading)
    frame_bytes = 2 * capture.frame_words
    content, size, numbers, had_headers = sent_bytes(path, frame_bytes)
    if numbers is not None and not size % frame_bytes:
        size = max(size, least_frames * frame_bytes)  # the last frames may be lost as any others are
    expected = (capture.frames or -(-size // frame_bytes)) * frame_bytes
    if size % frame_bytes or not least_frames * frame_bytes <= size <= expected:
        cause = "it holds several captures" if size > expected else "it is cut off"
        raise InputError(
            f"{path}: has {size:,} bytes, but {origin} implies {expected:,} ({frame_bytes:,} a frame: "
            f"{capture.chirps} chirps, {capture.receivers} receivers, {capture.samples} samples); "
            f"{cause}, or the .cfg belongs to another capture"
        )
    decode = partial(decode_frames, capture=capture, q_first=is_q_first(capture, reading))
    words = as_frames(content, (capture.frame_words,), "<i2")
    if len(words) and not had_headers:  # the recorder reorders only while it takes them out
        words = as_sent(path, words, capture, decode, reading.reordered)
    # Other captures with this layout may be of any length.
    layout = replace(capture, frames=0, was_found=not reading.capture or reading.capture.was_found)
    settled: dict[str, Any] = {"capture": layout}
    if text:
        settled["sensor"] = ti_cfg.configuration_of(text, origin, raw=True)
    recording = replace(words.mapped(decode), settled=settled)
    if numbers is not None:
        _check_enough(path, len(numbers), size // frame_bytes)
        recording = with_gaps(recording, numbers, size // frame_bytes)
    return recording if reading.channel is None else pick_channel(recording, reading.channel, axis=2)


def _check_enough(path: Path, whole: int, sent: int) -> None:
    """Lost frames keep their places, so a few packets could otherwise stand for years of them."""
    if sent > max(_FEW_FRAMES, _MOST_SENT_FOR_ONE * whole):
        raise InputError(
            f"{path}: only {whole:,} of {sent:,} frames are whole; record again with a longer packet delay"
        )


def is_q_first(capture: Capture, reading: Reading) -> bool:
    """The user's word overrides the .cfg file's."""
    return reading.iq_order == "qi" if reading.iq_order in ("iq", "qi") else capture.q_first


def _layout(path: Path, reading: Reading) -> tuple[Capture, int, str, str]:
    """The layout, the fewest frames to accept, where they came from, and the .cfg's text if it is at hand."""
    given = reading.sensor.text if reading.sensor and ti_cfg.is_ti_cfg(reading.sensor.text) else ""
    if given and not reading.capture:
        capture_of(given, "the .cfg given")  # says why it describes no capture
    names = (stem + suffix for stem in (path.stem, capture_name(path)) for suffix in (".cfg", ".CFG"))
    own = [cfg for name in names if (cfg := path.with_name(name)).is_file()][:1]
    if reading.capture and not reading.capture.was_found and not own:
        return reading.capture, 0, "the .cfg given", given
    beside = own or files_with_suffix(path.parent, ".cfg")
    if not beside:
        beside = nearest_files(path.parent, ".cfg", _is_for_a_collection)
    if len(beside) != 1 and reading.capture:
        return reading.capture, 0, "the .cfg of the training files", given
    if len(beside) != 1:
        found = ", ".join(sorted(cfg.name for cfg in beside)[:6]) or "none"
        raise InputError(
            f"{path}: a DCA1000 capture needs its one .cfg beside it or above it (found: {found}); "
            f"name it with {option('cfg')} (or, to stream raw frames, give {option('encoding')})"
        )
    capture = capture_of(text := read_cfg_text(beside[0]), beside[0])
    if reading.capture not in (None, capture):
        raise InputError(
            f"{path}: {beside[0].name} describes other frames than the .cfg that was given or trained with; "
            f"name it with {option('cfg')}, or remove it"
        )
    return capture, capture.frames if own or not reading.capture else 0, beside[0].name, text


def _is_for_a_collection(cfg: Path) -> bool:
    """Neither another program's, such as setup.cfg, nor the own one of a recording beside it."""
    with suppress(InputError):
        is_anothers = any(cfg.with_name(cfg.stem + end).exists() for end in (".bin", "_Raw_0.bin", ".npy"))
        return not is_anothers and ti_cfg.is_ti_cfg(read_cfg_text(cfg))
    return False


def decode_frames(words: Array, capture: Capture, q_first: bool) -> Array:
    """(n, frame_words) -> (n, chirps, receivers, samples)"""
    spare_bits = 16 - capture.bits  # a narrower ADC's sign is not extended
    words = words << spare_bits >> spare_bits
    if capture.is_complex:
        # Each lane sends one part and then the other: I0 I1 Q0 Q1 on two lanes, I0..I3 Q0..Q3 on four.
        parts = words.reshape(-1, 2, capture.lanes)
        words = as_complex(parts[:, int(q_first)], parts[:, int(not q_first)])
    if capture.interleaved:
        return words.reshape(-1, capture.chirps, capture.samples, capture.receivers).swapaxes(2, 3)
    return words.reshape(-1, capture.chirps, capture.receivers, capture.samples)
