"""What a model takes as one sample.

Training sees samples as the reading options make them: I before Q, and one channel. A bundle takes them
as the sensor recorded them, and its graph does the rest, so that no way into it can miss an option.
"""

import math
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .cut_samples import CutSamples
from .readers import Reading
from .readers.recording import PIECE_BYTES
from .windows import Windowing

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class InputSpec:
    shape: tuple[int, ...]
    dtype: Literal["float32", "complex64"] = "float32"
    crop: bool = False  # larger input is centre-cropped along the last two axes
    allow_missing: bool = False  # trees on ready-made features: NaN means missing, and any value goes
    reading: Reading = field(default_factory=Reading)  # how the training files were read
    window: Windowing | None = None  # if set, `shape` is (window.length, *frame)
    recorded_size: tuple[int, ...] = ()  # (height, width) of the training chips before the crop, if all alike
    stacked: Literal["first", "last"] | None = None  # the axis along which training files held their stacks
    cut: CutSamples | None = None  # with a window: the lengths that are fitted to it whole
    rate_hz: float | None = None  # with a window: frames a second. Recordings of other rates are resampled.
    decimation: int | None = None  # of a signal: the factor by which its rate exceeds what its band needs
    pads: bool = False  # with `crop`: the training images differed in size, so smaller ones are padded
    # Export sets the rest.
    q_first: bool = False  # the graph exchanges I and Q
    channel_axis: int | None = None  # of `shape`; the graph picks `reading.channel` along it
    dca1000_words: bool = False  # raw int16 comes in the lane order of `reading.capture`
    dead_period: int | None = None  # a sample that repeats after this many floats comes from a dead sensor

    @property
    def float_shape(self) -> tuple[int, ...]:
        """The shape in the graph, the files and C, where I and Q are a last axis of two."""
        return (*self.shape, 2) if self.dtype == "complex64" else self.shape

    @property
    def batch_size(self) -> int:
        """Enough samples to spread a call's cost, and few enough to stay in the cache."""
        return max(1, min(256, PIECE_BYTES // (4 * math.prod(self.float_shape))))

    @property
    def takes_complex(self) -> bool:
        """A stereo file is read as complex values, also where its sides are two real channels."""
        is_stereo = self.channel_axis == len(self.shape) - 1 or self.reading.iq_order == "none"
        return self.dtype == "complex64" or (is_stereo and self.shape[-1] == 2)

    @property
    def cuts_windows(self) -> bool:
        """Whether the data is long recordings. A model of cut samples has its window for streams."""
        return self.window is not None and not (self.cut and self.cut.covers(self.window.length))

    @property
    def window_overlap(self) -> float:
        """The number of windows that hold each frame."""
        return max(1, self.window.length / self.window.hop) if self.window and self.cuts_windows else 1

    @property
    def has_points(self) -> bool:
        """If so, `shape` is (window.length, capacity, 1 + columns): see `recordings.points`."""
        return bool(self.reading.points)

    @cached_property
    def trained(self) -> "InputSpec":
        """The samples as the reading options make them."""
        shape = tuple(size for axis, size in enumerate(self.shape) if axis != self.channel_axis)
        return replace(self, shape=shape, q_first=False, channel_axis=None)

    @property
    def frame(self) -> "InputSpec":
        """One step in time, taken as a sample. Without windows, that is the whole sample."""
        return replace(self, shape=(1, *self.shape[1:]), window=None, cut=None) if self.window else self

    def as_trained(self, floats: Floats) -> Floats:
        """(n, *float_shape) -> a view of (n, *trained.float_shape), as the graph's first nodes make it."""
        picked = floats[self._channel]
        return picked[..., ::-1] if self.q_first else picked

    def as_recorded(self, trained: Floats) -> Floats:
        """The inverse of `as_trained`. The other channels are zeros."""
        return self.with_all_channels(np.ascontiguousarray(trained[..., ::-1]) if self.q_first else trained)

    def with_all_channels(self, picked: Floats) -> Floats:
        if self.channel_axis is None:
            return picked
        floats = np.zeros((len(picked), *self.float_shape), np.float32)
        floats[self._channel] = picked
        return floats

    @property
    def _channel(self) -> tuple[Any, ...]:
        """The index of the chosen channel in a batch."""
        if self.channel_axis is None:
            return (...,)
        return (*[slice(None)] * (1 + self.channel_axis), self.reading.channel)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "InputSpec":
        known = {field.name: saved[field.name] for field in fields(cls) if field.name in saved}
        known |= {name: tuple(saved.get(name, ())) for name in ("shape", "recorded_size")}
        reading = Reading.from_json(saved["reading"])
        window = Windowing(**saved["window"]) if saved["window"] else None
        cut = CutSamples(**saved["cut"]) if saved.get("cut") else None
        return cls(**{**known, "reading": reading, "window": window, "cut": cut})
