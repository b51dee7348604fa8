"""The power spectrum of a whole signal."""

import numpy as np
from scipy.fft import next_fast_len
from scipy.signal.windows import hann
from torch import Tensor, nn

from ...graph.fourier import Transform
from ..fourier import Fourier


class PowerSpectrum(nn.Module):
    """(n, length, parts) -> (n, bins): |FFT|^2 under a Hann window or none; a tone of 1 / `gain` gives one.

    `parts` is two for I and Q. A real signal has one, and gives only its non-negative frequencies.
    """

    def __init__(
        self, length: int, parts: int, gain: float = 1.0, tapered: bool = True, padding: int = 1
    ) -> None:
        super().__init__()
        size = next_fast_len(length * padding, real=True)  # padded with zeros, so that it has small factors
        self.bins = size if parts == 2 else size // 2 + 1
        window = hann(length, sym=False) if tapered else np.ones(length)
        self.power = Fourier(window * gain / window.sum(), Transform(size, range(self.bins), power=True))

    def forward(self, signals: Tensor) -> Tensor:
        power: Tensor = self.power(signals[:, :, None])
        return power.flatten(1)
