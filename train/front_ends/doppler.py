"""Windows of a long recording -> Doppler against time, with the static clutter removed."""

import math
import statistics
from itertools import chain
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from scipy.signal.windows import hann
from torch import Tensor, nn

from ...recordings.samples import InputSpec
from ...recordings.windows import Windowing
from ...system.errors import InputError
from ...system.spelling import option, setting
from ..settings import Settings
from ..survey import Recorded, Survey
from ..task import Task
from .levels import bounded, nonzero, root_mean_square, some_of

_FRAMES, _SEGMENTS = 256, 64  # in a window, unless `length` says otherwise
_MOST_SWEEPS = 1024
_SHORTEST_SEGMENT = 8
_MOST_POWER = 2**14  # a quarter of float16's range


class Doppler(Settings):
    """Frames of (sweeps, ...) give a spectrum each. A plain signal is cut into half-overlapping segments."""

    kind: Literal["doppler"]
    length: int | None = Field(default=None, ge=2, le=2**20)  # of a window, in frames or samples
    hop: int | None = Field(default=None, ge=1)  # an eighth of the length if not given
    segment: int = Field(default=128, ge=_SHORTEST_SEGMENT, le=_MOST_SWEEPS, multiple_of=2)
    range_bins: int | None = Field(
        default=None, ge=1, le=1024
    )  # FMCW: transform the last axis, keep this many
    cells: Literal["sum", "keep"] = "sum"  # "keep" gives a range-Doppler map, a channel for each cell
    dynamic_range_db: float = Field(default=30.0, gt=0, le=80)

    def input_spec(self, survey: Survey) -> tuple[InputSpec, list[str]]:
        first = survey.rows[0]
        if survey.guessed_stack:
            raise InputError(
                f"{survey.guessed_stack}: may be one long recording or a stack of them; save a long one as "
                f"several files, or name the axis that counts recordings with {option('stack_axis')}"
            )
        if first.is_stack:
            raise InputError(
                f"{first.source}: is one recording for this recipe; "
                f"give {option('time_axis')}, not {option('stack_axis')}"
            )
        pairs = not first.is_complex and len(first.shape) > 1 and first.shape[-1] == 2
        _, *frame = _time_first(first, pairs)
        is_iq = first.is_complex or (pairs and survey.iq_order != "none")
        if len(frame) >= 2 and not 4 <= frame[0] <= _MOST_SWEEPS:
            raise InputError(
                f"{first.source}: shape {first.shape} is not (frames, sweeps, ...) with 4 to "
                f"{_MOST_SWEEPS} sweeps; {option('time_axis')} names the axis of frames"
            )
        if self.range_bins and (not frame or self.range_bins > frame[-1]):
            raise InputError(
                f"{first.source}: shape {first.shape} has no last axis of {self.range_bins} samples; "
                "lower front_end.range_bins, or leave it out"
            )
        length = self._length(survey, pairs, framed=len(frame) >= 2)
        spec = InputSpec(
            (length, *frame, 2) if pairs and not is_iq else (length, *frame),
            "complex64" if is_iq else "float32",
            window=Windowing(length, self.hop or max(1, length // 8)),
        )
        return spec, survey.pair_assumption(is_iq)

    def _length(self, survey: Survey, pairs: bool, framed: bool) -> int:
        """The default shrinks to fit the shortest recording, unless that is far shorter than the others."""
        lengths = [_time_first(row, pairs)[0] for row in survey.rows]
        shortest, row = min(zip(lengths, survey.rows, strict=True), key=lambda pair: pair[0])
        step = 1 if framed else self.segment // 2
        usual = min(statistics.median_low(lengths), _FRAMES if framed else (_SEGMENTS + 1) * step)
        holds = (
            f"{row.source}: shape {row.shape} has {shortest:,} {'frames' if framed else 'samples'} in time"
        )
        if not framed and shortest < self.segment:
            raise InputError(
                f"{holds}, less than a segment of {self.segment}; {_way_to_fit(row, shortest, usual)}"
            )
        if shortest < (self.length // step * step if self.length else usual // 2):
            raise InputError(
                f"{holds}, but a window has {self.length or usual:,}; "
                f"leave it out, or give {setting('front_end.length', shortest)}"
            )
        length = self.length or min(shortest, usual)
        if not framed and length < self.segment:
            raise InputError(
                f"a window of {length} samples is less than a segment; "
                f"give {setting('front_end.length', self.segment)} or more, or lower front_end.segment"
            )
        return length // step * step

    def fit(self, task: Task, seed: int) -> tuple[nn.Module, dict[str, Any]]:
        # A mover may be far below the clutter, so the spectra get as much gain as float16 allows. It must
        # hold lines twice as strong as in training, and noise three times as strong as the recordings.
        windows, plain = some_of(task.training.x), DopplerMap(self, task.spec)
        noise = np.random.default_rng(0).standard_normal(windows[:1].shape, np.float32)
        with torch.no_grad():
            peak = max(
                float(plain.power(torch.from_numpy(window[None])).max())
                for window in chain((2 * window for window in windows), 3 * root_mean_square(windows) * noise)
            )
        gain = 2.0 ** math.floor(math.log2(_MOST_POWER / peak) / 2) if peak else 1.0
        return DopplerMap(self, task.spec, bounded(gain)), {}


def _time_first(row: Recorded, pairs: bool) -> tuple[int, ...]:
    """(time, *frame), without the pair."""
    shape = row.shape[:-1] if pairs and not row.is_complex else row.shape
    return shape[1:] if len(shape) == 2 and shape[0] == 1 else shape or (1,)


def _way_to_fit(row: Recorded, length: int, usual: int) -> str:
    if max(row.shape) > 4 * length:
        longest = row.shape.index(max(row.shape))
        return f"if time runs along its longest axis, give {option('time_axis', longest)}"
    if length < usual // 2:
        return "leave it out"
    if length < _SHORTEST_SEGMENT:
        return "the recipe tabular takes samples of any size"
    segment = max(_SHORTEST_SEGMENT, length // 8 * 2)
    return (
        f"give {setting('front_end.segment', segment)}, "
        "or use the recipe echo, which takes a short signal whole"
    )


def _has_real_pair(spec: InputSpec) -> bool:
    return spec.dtype == "float32" and len(spec.shape) > 1 and spec.shape[-1] == 2


def _is_framed(spec: InputSpec) -> bool:
    return len(spec.shape) - _has_real_pair(spec) > 2


class DopplerMap(nn.Module):
    """(n, *float_shape) -> (n, cells or 1, time, Doppler bins): from 0 up to 1 at the window's peak."""

    def __init__(self, design: Doppler, spec: InputSpec, gain: float = 1.0) -> None:
        super().__init__()
        length, *frame = spec.shape
        self.framed, self.keep = _is_framed(spec), design.cells == "keep"
        self.sweeps = frame[0] if self.framed else design.segment
        self.steps = length if self.framed else length // (self.sweeps // 2) - 1
        self.cells, self.parts = math.prod(frame[self.framed :]), 2 if spec.dtype == "complex64" else 1
        self.span = 10 ** (design.dynamic_range_db / 10)
        self.ranges: nn.Linear | None = None
        if design.range_bins:
            receivers = 1 + _has_real_pair(spec)  # which lie side by side in each sample of a chirp
            samples = frame[-receivers]
            transform = np.kron(_windowed_dft(samples, np.arange(design.range_bins)), np.eye(receivers))
            self.ranges = _layer(transform, self.parts, interleaved=True)
            self.cells, self.parts = self.cells // samples * design.range_bins, 2
        bins = (
            np.arange(self.sweeps) - self.sweeps // 2 if self.parts == 2 else np.arange(self.sweeps // 2 + 1)
        )
        # Taking the mean out of each row of the transform removes what does not move.
        transform = _windowed_dft(self.sweeps, bins) * gain
        self.spectrum = _layer(
            transform - transform.mean(axis=1, keepdims=True), self.parts, interleaved=False
        )

    def forward(self, windows: Tensor) -> Tensor:
        power = self.power(windows)
        peak = nonzero(power.amax((1, 2, 3), keepdim=True))
        return (power / peak * self.span + 1).log() * (1 / math.log1p(self.span))

    def power(self, windows: Tensor) -> Tensor:
        count, width = len(windows), self.cells * self.parts
        if self.ranges:
            windows = self.ranges(windows.reshape(-1, self.ranges.in_features))
        if not self.framed:
            halves = windows.reshape(count, self.steps + 1, -1)
            windows = torch.cat([halves[:, :-1], halves[:, 1:]], 2)
        sweeps = windows.reshape(-1, self.sweeps, width)
        # The mean goes anyway. Without the first sweep a still scene is exactly zero, not rounding noise.
        moving = (sweeps - sweeps[:, :1]).reshape(-1, self.sweeps, self.cells, self.parts)
        spectra = self.spectrum(moving.transpose(1, 2).reshape(-1, self.sweeps * self.parts))
        channels = self.cells if self.keep else 1
        squares = (spectra * spectra).reshape(count * self.steps * channels, -1, spectra.shape[1] // 2)
        return squares.sum(1).reshape(count, self.steps, channels, -1).transpose(1, 2)


def _windowed_dft(size: int, bins: NDArray[np.int64]) -> NDArray[np.complex128]:
    """(bins, size)"""
    window = hann(size + 2)[1:-1]
    return np.exp(-2j * np.pi * np.outer(bins, np.arange(size)) / size) * window / window.sum()


def _layer(transform: NDArray[Any], parts: int, interleaved: bool) -> nn.Linear:
    """A fixed layer from real or (I, Q) values to (I, Q) pairs, or else to all I and then all Q."""
    columns = np.stack([transform, 1j * transform][:parts], axis=2).reshape(len(transform), -1)
    weight = np.stack([columns.real, columns.imag], axis=int(interleaved)).reshape(-1, columns.shape[1])
    layer = nn.utils.skip_init(nn.Linear, weight.shape[1], len(weight), bias=False)
    layer.weight = nn.Parameter(torch.tensor(weight, dtype=torch.float32), requires_grad=False)
    return layer
