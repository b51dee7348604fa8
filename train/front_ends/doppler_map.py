"""Windows -> Doppler against time, as the modules that go into the graph."""

import math
from dataclasses import dataclass

import torch
from scipy.signal import firwin
from torch import Tensor, nn

from ...graph.fourier import Transform
from ...recordings.samples import InputSpec
from ..fourier import Fourier, hann_window
from ..framewise import Framewise
from .levels import nonzero

# The low-pass filter spans this many decimated samples. What it lets alias into the lowest 0.8 of the new
# band is 50 dB down.
FILTER_SPAN, _CUTOFF, _KAISER_BETA = 16, 0.95, 5.0


@dataclass(frozen=True)
class Segments:
    """How a plain signal becomes spectra: it is decimated, and cut into half-overlapping segments."""

    size: int  # in decimated samples
    decimation: int = 1

    def count(self, samples: int) -> int:
        """Of whole segments in so many samples as recorded."""
        return (samples // self.decimation - self._lost) // (self.size // 2) - 1

    def samples(self, count: int) -> int:
        """The inverse of `count`."""
        return ((count + 1) * (self.size // 2) + self._lost) * self.decimation

    @property
    def _lost(self) -> int:
        return FILTER_SPAN - 1 if self.decimation > 1 else 0


def has_real_pair(spec: InputSpec) -> bool:
    return spec.dtype == "float32" and len(spec.shape) > 1 and spec.shape[-1] == 2


def has_sweeps(spec: InputSpec) -> bool:
    """Else it is a plain signal. So are frames of one sweep, whose slow time is the frames."""
    return len(spec.shape) - has_real_pair(spec) > 2 and spec.shape[1] > 1


class DopplerMap(nn.Module):
    """(n, *float_shape) -> (n, cells or 1, time, Doppler bins): from 0 up to 1 at the peak."""

    def __init__(
        self,
        spec: InputSpec,
        segments: Segments | None,
        range_bins: int | None,
        keeps_cells: bool,
        dynamic_range_db: float,
        gain: float = 1.0,
        peak: float | None = None,
    ) -> None:
        """Without `segments`, each frame gives a spectrum over its sweeps.

        `peak` is a power that stands in for each window's own, so that the map keeps the level.
        """
        super().__init__()
        length, *frame = spec.shape
        self.segments, self.peak = segments, peak
        self.sweeps = segments.size if segments else frame[0]
        self.steps = segments.count(length) if segments else length
        self.cells = math.prod(frame if segments else frame[1:])
        self.parts = 2 if spec.dtype == "complex64" else 1
        self.span = 10 ** (dynamic_range_db / 10)
        self.ranges: Fourier | None = None
        if range_bins:
            receivers = 1 + has_real_pair(spec)  # which lie side by side in each sample of a chirp
            samples = frame[-receivers]
            self.chirp = (samples, receivers, self.parts)
            self.ranges = Fourier(hann_window(samples), Transform(samples, range(range_bins)))
            self.cells, self.parts = self.cells // samples * range_bins, 2
        self.channels = self.cells if keeps_cells else 1
        self.decimator = Decimator(segments.decimation) if segments and segments.decimation > 1 else None
        half = self.sweeps // 2
        bins = range(-half, self.sweeps - half) if self.parts == 2 else range(half + 1)
        of_movers = Transform(self.sweeps, bins, power=True, less_first=True, less_mean=True)
        self.spectrum = Fourier(hann_window(self.sweeps) * gain, of_movers)

    def forward(self, windows: Tensor) -> Tensor:
        return self._scaled(self.power(windows))

    def power(self, windows: Tensor) -> Tensor:
        count, values = len(windows), self._by_range(windows)
        if self.segments:
            signals = values.reshape(count, -1, self.cells * self.parts)[
                :, : self.segments.samples(self.steps)
            ]
            halves = (self.decimator(signals) if self.decimator else signals).reshape(
                count, self.steps + 1, -1
            )
            values = torch.cat([halves[:, :-1], halves[:, 1:]], 2)
        return self._spectra(values).reshape(count, self.steps, self.channels, -1).transpose(1, 2)

    def _by_range(self, values: Tensor) -> Tensor:
        return self.ranges(values.reshape(-1, *self.chirp)) if self.ranges else values

    def _spectra(self, values: Tensor) -> Tensor:
        """The sweeps of any number of steps -> power, as (steps, channels, Doppler bins, 1)."""
        power: Tensor = self.spectrum(values.reshape(-1, self.sweeps, self.cells, self.parts))
        return (power.sum(2, keepdim=True) if self.channels < self.cells else power).transpose(1, 2)

    def _scaled(self, power: Tensor) -> Tensor:
        peak = self.peak or nonzero(power.amax((1, 2, 3), keepdim=True))
        return decibels(power, peak, self.span)


class DopplerOfFrames(DopplerMap, Framewise):
    """Without segments, a frame's spectrum is the same in every window."""

    def each_frame(self, frames: Tensor) -> Tensor:
        return self._spectra(self._by_range(frames)).reshape(len(frames), self.channels, -1)

    def over_window(self, features: Tensor) -> Tensor:
        return self._scaled(features.transpose(1, 2))


class Decimator(nn.Module):
    """(n, samples, channels) -> (n, samples / factor - FILTER_SPAN + 1, channels), low-pass filtered.

    In polyphase form: each place within `factor` samples is a channel of one short convolution.
    """

    def __init__(self, factor: int) -> None:
        super().__init__()
        taps = firwin(FILTER_SPAN * factor, _CUTOFF / factor, window=("kaiser", _KAISER_BETA))
        weight = torch.tensor(taps.reshape(FILTER_SPAN, factor).T[None, :, :, None], dtype=torch.float32)
        self.low_pass = nn.utils.skip_init(nn.Conv2d, factor, 1, (FILTER_SPAN, 1), bias=False)
        self.low_pass.weight = nn.Parameter(weight.contiguous(), requires_grad=False)

    def forward(self, signals: Tensor) -> Tensor:
        moving = signals - signals[:, :1]  # strong clutter would leave its rounding errors in the sums
        phases = moving.reshape(len(signals), -1, self.low_pass.in_channels, signals.shape[2])
        return self.low_pass(phases.transpose(1, 2)).flatten(1, 2)


def decibels(power: Tensor, peak: Tensor | float, span: float) -> Tensor:
    """1 at the `peak`, falling softly to 0 for what is `span` times weaker."""
    return (power / peak * span + 1).log() * (1 / math.log1p(span))
