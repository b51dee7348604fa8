"""The Fourier operator in torch, for the executor and for training."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .fourier import Transform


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
