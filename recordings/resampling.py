"""A signal at another sample rate than the model's. Training, `predict` and `stream` all resample it here."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from ..system.errors import InputError
from ..system.spelling import option
from .readers.recording import Array, Recording

_SAME_RATE = 1e-3  # rates this close put each Doppler line in the same bin
_LARGEST_TERM = 2048  # of the ratio of two rates. All the usual audio rates are exact with it.
_MOST_UPSAMPLING = 64
# The anti-aliasing filter is a sinc with this many lobes on each side, under a Kaiser window. It is flat up
# to 0.85 of the lower Nyquist frequency, and 80 dB down from that frequency on.
_LOBES, _CUTOFF, _KAISER_BETA = 36, 0.925, 8.0


def rates_differ(rate_hz: float | None, other_hz: float | None) -> bool:
    """False if either rate is unknown."""
    return bool(rate_hz and other_hz and abs(rate_hz / other_hz - 1) > _SAME_RATE)


def check_rate(source: object, rate_hz: float | None, wanted_hz: float | None) -> None:
    """For a model that does not resample. At another rate, every Doppler line would lie in another bin."""
    if rates_differ(rate_hz, wanted_hz):
        raise InputError(
            f"{source}: is sampled at {rate_hz:.10g} Hz, not at {wanted_hz:.10g} Hz as "
            f"the training files are; resample it, or accept it with {option('sample_rate_hz', rate_hz)}"
        )


class Resampler:
    """Polyphase resampling along the first axis. The output does not depend on how the input is divided."""

    def __init__(self, source: object, from_hz: float, to_hz: float) -> None:
        if not 1 / _LARGEST_TERM <= to_hz / from_hz <= _MOST_UPSAMPLING:
            raise InputError(
                f"{source}: its rate of {from_hz:.10g} Hz is too far from the model's {to_hz:.10g} Hz "
                f"to be resampled; check the file and {option('sample_rate_hz')}"
            )
        try:
            from scipy.signal import firwin
        except ModuleNotFoundError:
            raise InputError(
                f"{source}: resampling it to {to_hz:.10g} Hz needs scipy; "
                "install radaredge with its [formats] extra"
            ) from None
        ratio = Fraction(min(from_hz, to_hz) / max(from_hz, to_hz)).limit_denominator(_LARGEST_TERM)
        self._up, self._down = (ratio if to_hz < from_hz else 1 / ratio).as_integer_ratio()
        slower = max(self._up, self._down)
        self._taps = firwin(2 * _LOBES * slower + 1, _CUTOFF / slower, window=("kaiser", _KAISER_BETA))
        # The filter's phases differ a little in gain, which would turn strong static clutter into tones.
        for phase in range(self._up):
            self._taps[phase :: self._up] /= self._up * self._taps[phase :: self._up].sum()
        self._reach = math.ceil(_LOBES * slower / self._up)  # in input frames, to each side

    def output_length(self, frames: int) -> int:
        return -(-frames * self._up // self._down)

    def ready_length(self, frames: int) -> int:
        """How many output frames are final once `frames` input frames have come."""
        return max(0, (frames - self._reach - 1) * self._up // self._down)

    def needed(self, start: int, stop: int) -> slice:
        """The input for this part of the output. It begins where frames of the two coincide."""
        periods = max(0, (start * self._down // self._up - self._reach) // self._down)
        return slice(periods * self._down, stop * self._down // self._up + self._reach + 1)

    def output(self, needed: Array, start: int, stop: int) -> Array:
        """Its frames from `start` to `stop`, given the `needed` input or as much of that as there is."""
        from scipy.signal import resample_poly

        exact = needed.astype(np.result_type(needed.dtype, np.float64))
        frames = resample_poly(exact, self._up, self._down, window=self._taps, padtype="edge")
        first = self.output_length(self.needed(start, stop).start)
        with np.errstate(over="ignore"):
            return frames[start - first : stop - first].astype(_floating(needed.dtype))


class LiveResampler:
    """Takes frames as they come, and keeps only those that later output needs."""

    def __init__(self, resampler: Resampler) -> None:
        self._resampler = resampler
        self._kept: list[Array] = []
        self._kept_from = self._received = self._given = 0

    def push(self, frames: Array) -> Iterator[Array]:
        self._kept.append(frames)
        self._received += len(frames)
        yield from self._give(self._resampler.ready_length(self._received))

    def finish(self) -> Iterator[Array]:
        """The rest of the output, where the input ends or breaks off. Later frames start afresh."""
        yield from self._give(self._resampler.output_length(self._received))
        self._kept = []
        self._kept_from = self._received = self._given = 0

    def _give(self, stop: int) -> Iterator[Array]:
        if stop > self._given:
            joined = np.concatenate(self._kept)
            frames = self._resampler.output(joined, self._given, stop)
            keep_from = self._resampler.needed(stop, stop).start
            self._kept = [joined[keep_from - self._kept_from :]]
            self._kept_from, self._given = keep_from, stop
            yield frames


def resampled(recording: Recording, rate_hz: float | None) -> Recording:
    """`recording` at `rate_hz` along its first axis, or as it is if either rate is unknown."""
    if not (rate_hz and recording.rate_hz and rates_differ(recording.rate_hz, rate_hz)):
        return recording
    resampler = Resampler(recording.source, recording.rate_hz, rate_hz)
    return replace(
        recording,
        shape=(resampler.output_length(len(recording)), *recording.shape[1:]),
        dtype=_floating(recording.dtype),
        read=lambda start, stop: resampler.output(recording[resampler.needed(start, stop)], start, stop),
        rate_hz=rate_hz,
    )


def _floating(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.complex64 if dtype.kind == "c" else np.float32)
