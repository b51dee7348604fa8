"""The Fourier operator: a windowed discrete Fourier transform, of which only some bins are kept.

It takes (outer, length, inner, parts), where `parts` is one for real values and two for I and Q, and
transforms along `length`. It gives (outer, bins, inner, 2), or as power (outer, bins, inner, 1).

Its second operand is constant: the weights, as (period, length, inner or 1, parts). They are a window, and if
complex also turn the phase. They repeat along `outer`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Complexes = NDArray[np.complex128]


@dataclass(frozen=True)
class Transform:
    """A Fourier node's attributes."""

    size: int  # the signal is padded with zeros to this length
    bins: range  # in steps of one; they wrap around, so -1 is the highest
    power: bool = False  # the squared magnitude
    # Before the weights. Without its first sample a constant signal is exactly zero, not rounding noise.
    less_first: bool = False
    less_mean: bool = False
    places: tuple[float, ...] = ()  # of the samples, unless they lie at 0, 1, 2...: those of antennas, say

    def matrix(self, length: int) -> Complexes:
        """(bins, length), without the weights."""
        turns = np.outer(self.bins, self.places or np.arange(length)) % self.size
        return np.asarray(np.exp(-2j * np.pi * turns / self.size))


def as_pairs(values: NDArray[Any]) -> NDArray[np.float32]:
    """With a last axis of parts."""
    parts = [values.real, values.imag] if np.iscomplexobj(values) else [values]
    return np.stack(parts, -1).astype(np.float32)


def from_pairs(pairs: NDArray[np.float32]) -> NDArray[Any]:
    return np.asarray(pairs @ np.array([1.0, 1j] if pairs.shape[-1] == 2 else [1.0]))


def fourier(attrs: Mapping[str, Any], x: Tensor, weights: Tensor) -> Tensor:
    transform, (outer, length, inner, _) = Transform(**attrs), x.shape
    if transform.less_first:
        x = x - x[:, :1]
    if transform.less_mean:
        x = x - x.mean(1, keepdim=True)
    signals = (_numbers(x).unflatten(0, (-1, len(weights))) * _numbers(weights)).reshape(outer, length, inner)
    if transform.places:
        spectra = torch.from_numpy(transform.matrix(length)).to(x.device, torch.cfloat) @ signals.cfloat()
    else:
        spectra = _kept_bins(transform, signals)
    if transform.power:
        return (spectra.real * spectra.real + spectra.imag * spectra.imag)[..., None]
    return torch.view_as_real(spectra)


def _numbers(pairs: Tensor) -> Tensor:
    return torch.complex(pairs[..., 0], pairs[..., 1]) if pairs.shape[-1] == 2 else pairs[..., 0]


def _kept_bins(transform: Transform, signals: Tensor) -> Tensor:
    size, bins = transform.size, transform.bins
    is_half = not signals.is_complex() and bins.start >= 0 and bins.stop <= size // 2 + 1
    spectra: Tensor = (torch.fft.rfft if is_half else torch.fft.fft)(signals, size, 1)
    if bins.start >= 0 and bins.stop <= size:
        return spectra[:, bins.start : bins.stop]
    return spectra.index_select(1, torch.arange(bins.start, bins.stop, device=signals.device) % size)
