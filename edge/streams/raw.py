"""Frames without a header: what their bytes mean to one bundle. The runner is built from the same facts."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...recordings.input_spec import Floats, InputSpec
from ...recordings.readers import swap_iq
from ...recordings.readers.dca1000 import decode_frames
from ...recordings.readers.recording import PIECE_BYTES, Array, check_size
from ...recordings.samples import fit
from ...system.errors import InputError
from ...system.spelling import option

TEXT = "text"
ENCODINGS = ("float32", "float64", "int8", "uint8", "int16", "uint16", "int32", TEXT)
SMOOTHER_BY = 0.95  # how much less the rows of chips must differ at another width, for that to be theirs


@dataclass(frozen=True)
class Framing:
    """Little-endian values in C order, or a line of text for each frame."""

    spec: InputSpec  # of one frame
    encoding: str
    shape: tuple[int, ...]  # as sent, with I and Q as a last axis
    swapped: bool = False  # I and Q come in the other order than the model's
    is_shape_given: bool = False

    @property
    def frame_bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.encoding).itemsize

    @property
    def fits_int16(self) -> bool:
        """Whether the numbers that the model takes are the int16 that are sent."""
        if self.encoding != "int16" or self.swapped or self.is_shape_given:
            return False
        return scaling(self.spec, self.encoding) == (0, 1)

    def decode_int16(self, content: bytes) -> NDArray[np.int16]:
        """Whole frames, if it `fits_int16`."""
        words, capture = np.frombuffer(content, np.int16), self.spec.reading.capture
        if capture and self.spec.dca1000_words:
            words = words.reshape(-1, len(self._word_order)).take(self._word_order, axis=1, mode="wrap")
            spare_bits = 16 - capture.bits
            words = words << spare_bits >> spare_bits if spare_bits else words
        return words.reshape(-1, *self.shape)

    @cached_property
    def _word_order(self) -> NDArray[np.intp]:
        return np.array(word_order(self.spec))

    def decode(self, content: bytes) -> Floats:
        """Whole frames."""
        values = np.frombuffer(content, np.dtype(self.encoding).newbyteorder("<"))
        offset, gain = scaling(self.spec, self.encoding)
        capture = self.spec.reading.capture
        if capture and self.spec.dca1000_words and self.encoding == "int16" and not self.is_shape_given:
            values = _as_floats(
                decode_frames(values.reshape(-1, capture.frame_words), capture, capture.q_first)
            )
        elif (offset, gain) != (0, 1):
            values = (values.astype(np.float32) - np.float32(offset)) * np.float32(gain)
        return self.fitted(values)

    def fitted(self, values: ArrayLike) -> Floats:
        floats = fit(np.reshape(values, (-1, *self.shape)), self.spec, "the frame")
        return np.ascontiguousarray(swap_iq(floats)) if self.swapped else floats

    def check_file(self, name: str, size: int, start: bytes) -> None:
        """Frames of another size would each get a confident answer. `start` is the file's first piece."""
        if self._holds_uncropped_chips(size, start):
            recorded, crop = (
                "x".join(map(str, sides)) for sides in (self.spec.recorded_size, self.shape[-2:])
            )
            raise InputError(
                f"{name}: looks like chips of {recorded}, not of {crop}; "
                f"give their size with {option('frame_shape')}"
            )
        if size % self.frame_bytes:
            raise InputError(
                f"{name}: has {size:,} bytes, which is not whole frames of {self.frame_bytes:,} bytes "
                f"({self.encoding} of shape {self.shape}); "
                f"see {option('encoding')} and {option('frame_shape')}"
            )

    def _holds_uncropped_chips(self, size: int, start: bytes) -> bool:
        """Nine chips of 64x64 are also sixteen of 48x48. Rows continue each other only at the true width."""
        recorded, crop = self.spec.recorded_size, self.shape[-2:]
        if self.is_shape_given or not recorded or recorded[1] <= crop[1] or not size:
            return False
        if size % (self.frame_bytes // math.prod(crop) * math.prod(recorded)):
            return False
        values = np.frombuffer(start[:PIECE_BYTES], np.dtype(self.encoding).newbyteorder("<")).astype(float)
        with np.errstate(all="ignore"):
            wide, narrow = (
                np.abs(values[width:] - values[:-width]).mean() for width in (recorded[1], crop[1])
            )
        return bool(wide < SMOOTHER_BY * narrow)


def framing(spec: InputSpec, encoding: str, shape: tuple[int, ...] | None, swapped: bool = False) -> Framing:
    """`shape` is for chips that are sent larger than the model's crop, or a channel that is sent alone."""
    if encoding not in ENCODINGS:
        raise InputError(f"{option('encoding')} is one of {', '.join(ENCODINGS)}, not {encoding!r}")
    frame = spec.frame
    sent = frame.float_shape if shape is None else (*shape, 2) if spec.dtype == "complex64" else shape
    check_size(option("frame_shape"), sent, np.float64)
    fit(np.empty((0, *sent)), frame, option("frame_shape"))
    return Framing(frame, encoding, sent, swapped, shape is not None)


def scaling(spec: InputSpec, encoding: str) -> tuple[float, float]:
    """(offset, gain) that bring a sound card's whole numbers to the range of the training WAV files."""
    dtype = np.dtype(encoding)
    if not spec.reading.full_scale or dtype.kind == "f":
        return 0.0, 1.0
    own_scale = 2.0 ** (8 * dtype.itemsize - 1)
    return own_scale if dtype.kind == "u" else 0.0, spec.reading.full_scale / own_scale


def word_order(spec: InputSpec) -> list[int]:
    """For each value of a DCA1000's chirp, the place of its int16 word. Other frames are in order."""
    if not (spec.dca1000_words and spec.reading.capture):
        return [0]
    chirp = replace(spec.reading.capture, chirps=1, bits=16)
    places = decode_frames(np.arange(chirp.frame_words)[None], chirp, chirp.q_first)
    return _as_floats(places).astype(int).ravel().tolist()


def _as_floats(values: Array) -> Floats:
    return np.ascontiguousarray(values, np.complex64 if values.dtype.kind == "c" else np.float32).view(
        np.float32
    )
