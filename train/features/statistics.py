"""Summaries that do not depend on exactly when, or where, something happens."""

import numpy as np
import torch
from torch import Tensor, nn

from ...graph.fourier import Transform
from ..fourier import Fourier

_SHORTEST_INTERVAL = 4
_MOST_FREQUENCIES = 32
_STEADY = 1e-4  # under a square root, which is otherwise infinitely steep at zero


class IntervalStatistics(nn.Module):
    """(n, channels, time) -> (n, features)

    The mean, deviation, least and greatest value of each channel, and of its step from one frame to the
    next, over all of time and over each third.
    """

    def __init__(self, values: Tensor) -> None:
        super().__init__()
        self.length = values.shape[2]

    def forward(self, values: Tensor) -> Tensor:
        features = _statistics(values)
        if self.length > 1:
            features += _statistics((values[:, :, 1:] - values[:, :, :-1]).abs())
        if (third := self.length // 3) >= _SHORTEST_INTERVAL:
            features += _statistics(values[:, :, -3 * third :].reshape(len(values), -1, third))
        return torch.cat(features, 1)


def _statistics(values: Tensor) -> list[Tensor]:
    centred = values - values.mean(2, keepdim=True)
    deviation = ((centred * centred).mean(2) + _STEADY**2).sqrt()
    return [values.mean(2), deviation, values.amin(2), values.amax(2)]


class MagnitudeSpectrum(nn.Module):
    """The root of the magnitudes of the lowest frequencies along time, or along rows and columns."""

    def __init__(self, values: Tensor) -> None:
        super().__init__()
        length, height = values.shape[-1], values.shape[2] if values.ndim == 4 else 0
        self.bins = min(length // 2 + 1, _MOST_FREQUENCIES // 2 if height else _MOST_FREQUENCIES)
        self.last = _keeping_power(Transform(length, range(self.bins), power=not height))
        count = min(height, _MOST_FREQUENCIES)
        signed = range(-(count // 2), count - count // 2)
        self.rows = _keeping_power(Transform(height, signed, power=True)) if height else None

    def forward(self, values: Tensor) -> Tensor:
        spectra: Tensor = self.last(values.reshape(-1, values.shape[-1], 1, 1))
        if self.rows is None:
            power = spectra.reshape(*values.shape[:-1], self.bins)
        else:
            power = self.rows(spectra.reshape(-1, values.shape[2], self.bins, 2))
            power = power.reshape(*values.shape[:2], -1, self.bins)
        return (power + _STEADY).sqrt().sqrt()


def _keeping_power(transform: Transform) -> Fourier:
    return Fourier(np.full(transform.size, transform.size**-0.5), transform)
