"""Raw ADC captures from TI's DCA1000 board."""

from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from .dca1000_cfg import Capture, read_cfg
from .reading import Reading, pick_channel
from .recording import Array, Recording, as_complex, stored


def read_dca1000(path: Path, reading: Reading) -> Recording:
    """(frames, chirps, receivers, samples), without the receivers' axis if `reading.channel` picks one."""
    capture, frames, origin = _layout(path, reading)
    size, frame_bytes = path.stat().st_size, 2 * capture.frame_words
    if size % frame_bytes or size < frames * frame_bytes:
        expected = max(frames, -(-size // frame_bytes)) * frame_bytes
        raise InputError(
            f"{path}: has {size:,} bytes, but {origin} implies {expected:,} ({frame_bytes:,} a frame: "
            f"{capture.chirps} chirps, {capture.receivers} receivers, {capture.samples} samples); "
            "it is cut off, or the .cfg belongs to another capture"
        )
    q_first = is_q_first(capture, reading)
    words = stored(path, (size // frame_bytes, capture.frame_words), "<i2")
    recording = replace(
        words.mapped(lambda piece: decode_frames(piece, capture, q_first)), settled={"capture": capture}
    )
    return recording if reading.channel is None else pick_channel(recording, reading.channel, axis=2)


def is_q_first(capture: Capture, reading: Reading) -> bool:
    """The user's word overrides the .cfg file's."""
    return reading.iq_order == "qi" if reading.iq_order in ("iq", "qi") else capture.q_first


def _layout(path: Path, reading: Reading) -> tuple[Capture, int, str]:
    """The layout, the frames to expect, and where they came from."""
    own = [cfg for suffix in (".cfg", ".CFG") if (cfg := path.with_suffix(suffix)).is_file()][:1]
    if reading.capture and not own:
        return reading.capture, 0, "the .cfg given"
    beside = own or [cfg for cfg in path.parent.glob("*.[cC][fF][gG]") if not cfg.name.startswith(".")]
    if len(beside) != 1:
        found = ", ".join(sorted(cfg.name for cfg in beside)[:6]) or "none"
        raise InputError(
            f"{path}: a DCA1000 capture needs its one .cfg beside it (found: {found}); "
            "name it with --cfg (or, to stream raw frames, give --encoding)"
        )
    capture, frames = read_cfg(beside[0])
    if reading.capture not in (None, capture):
        raise InputError(
            f"{path}: {beside[0].name} describes other frames than the .cfg that was given or trained with; "
            "name it with --cfg, or remove it"
        )
    return capture, frames, beside[0].name


def decode_frames(words: Array, capture: Capture, q_first: bool) -> Array:
    """(n, frame_words) -> (n, chirps, receivers, samples)"""
    spare_bits = 16 - capture.bits  # a narrower ADC's sign is not extended
    words = words << spare_bits >> spare_bits
    if capture.is_complex:
        # Each lane sends one part and then the other: I0 I1 Q0 Q1 on two lanes, I0..I3 Q0..Q3 on four.
        parts = words.reshape(-1, 2, 4 if capture.interleaved else 2)
        words = as_complex(parts[:, int(q_first)], parts[:, int(not q_first)])
    if capture.interleaved:
        return words.reshape(-1, capture.chirps, capture.samples, capture.receivers).swapaxes(2, 3)
    return words.reshape(-1, capture.chirps, capture.receivers, capture.samples)
