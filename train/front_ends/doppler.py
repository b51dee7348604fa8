"""Windows of a long recording -> Doppler against time, with the static clutter removed."""

import math
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from scipy.signal.windows import hann
from torch import Tensor, nn

from ...edge.errors import InputError
from ...edge.samples import InputSpec
from ...edge.windows import Windowing
from ..settings import Settings
from ..task import Task
from .chips import TINY

_FRAMES, _SEGMENTS = 256, 64  # in a window, unless `length` says otherwise
_MOST_SWEEPS = 1024


class Doppler(Settings):
    """Frames of (sweeps, ...) give a spectrum each. A plain signal is cut into half-overlapping segments."""

    kind: Literal["doppler"]
    length: int | None = Field(default=None, ge=2, le=2**20)  # of a window, in frames or samples
    hop: int | None = Field(default=None, ge=1)  # an eighth of the length if not given
    segment: int = Field(default=128, ge=8, le=_MOST_SWEEPS, multiple_of=2)
    range_bins: int | None = Field(
        default=None, ge=1, le=1024
    )  # FMCW: transform the last axis, keep this many
    cells: Literal["sum", "keep"] = "sum"  # "keep" gives a range-Doppler map, a channel for each cell
    dynamic_range_db: float = Field(default=30.0, gt=0, le=80)

    def input_spec(self, sample: NDArray[Any], source: str) -> InputSpec:
        pairs = sample.dtype.kind != "c" and sample.ndim > 1 and sample.shape[-1] == 2
        shape = sample.shape[:-1] if pairs else sample.shape
        recorded, *frame = shape[1:] if len(shape) == 2 and shape[0] == 1 else shape or (1,)
        half = self.segment // 2
        if len(frame) < 2:
            length = (self.length or min(recorded, (_SEGMENTS + 1) * half)) // half * half
        else:
            length = self.length or min(recorded, _FRAMES)
        if len(frame) < 2 and length < self.segment:
            raise InputError(
                f"{source}: a window of {length} samples is less than a segment; lower front_end.segment"
            )
        if len(frame) >= 2 and not 4 <= frame[0] <= _MOST_SWEEPS:
            raise InputError(
                f"{source}: shape {sample.shape} is not (frames, sweeps, ...) with 4 to {_MOST_SWEEPS} sweeps"
            )
        if self.range_bins and (not frame or self.range_bins > frame[-1]):
            raise InputError(
                f"{source}: shape {sample.shape} has no last axis of {self.range_bins} samples for range_bins"
            )
        dtype: Literal["complex64", "float32"] = (
            "complex64" if pairs or sample.dtype.kind == "c" else "float32"
        )
        return InputSpec((length, *frame), dtype, window=Windowing(length, self.hop or max(1, length // 8)))

    def fit(self, task: Task, seed: int) -> tuple[nn.Module, dict[str, Any]]:
        return DopplerMap(self, task.spec), {}


class DopplerMap(nn.Module):
    """(n, *float_shape) -> (n, cells or 1, time, Doppler bins): from 0 up to 1 at the window's peak."""

    def __init__(self, design: Doppler, spec: InputSpec) -> None:
        super().__init__()
        length, *frame = spec.shape
        self.framed, self.keep = len(frame) >= 2, design.cells == "keep"
        self.sweeps = frame[0] if self.framed else design.segment
        self.steps = length if self.framed else length // (self.sweeps // 2) - 1
        self.cells, self.parts = math.prod(frame[self.framed :]), 2 if spec.dtype == "complex64" else 1
        self.gain = 10 ** (design.dynamic_range_db / 10)
        self.ranges: nn.Linear | None = None
        if design.range_bins:
            transform = _windowed_dft(frame[-1], np.arange(design.range_bins))
            self.ranges = _layer(transform, self.parts, interleaved=True)
            self.cells, self.parts = self.cells // frame[-1] * design.range_bins, 2
        bins = (
            np.arange(self.sweeps) - self.sweeps // 2 if self.parts == 2 else np.arange(self.sweeps // 2 + 1)
        )
        # Taking the mean out of each row of the transform removes what does not move.
        transform = _windowed_dft(self.sweeps, bins)
        self.spectrum = _layer(
            transform - transform.mean(axis=1, keepdims=True), self.parts, interleaved=False
        )

    def forward(self, windows: Tensor) -> Tensor:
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
        power = squares.sum(1).reshape(count, self.steps, channels, -1).transpose(1, 2)
        peak = power.amax((1, 2, 3), keepdim=True).clamp(min=TINY)
        return (power * (self.gain / peak) + 1).log() * (1 / math.log1p(self.gain))


def _windowed_dft(size: int, bins: NDArray[np.int64]) -> NDArray[np.complex128]:
    """(bins, size)"""
    window = hann(size + 2)[1:-1]
    return np.exp(-2j * np.pi * np.outer(bins, np.arange(size)) / size) * window / window.sum()


def _layer(transform: NDArray[np.complex128], parts: int, interleaved: bool) -> nn.Linear:
    """A fixed layer from real or (I, Q) values to (I, Q) pairs, or else to all I and then all Q."""
    columns = np.stack([transform, 1j * transform][:parts], axis=2).reshape(len(transform), -1)
    weight = np.stack([columns.real, columns.imag], axis=int(interleaved)).reshape(-1, columns.shape[1])
    layer = nn.utils.skip_init(nn.Linear, weight.shape[1], len(weight), bias=False)
    layer.weight = nn.Parameter(torch.tensor(weight, dtype=torch.float32), requires_grad=False)
    return layer
