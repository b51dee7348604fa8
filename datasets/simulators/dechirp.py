"""What a linear-FM radar samples after mixing an echo with its own sweep."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LIGHT_M_S = 299_792_458.0

Reals = NDArray[np.float64]
Complexes = NDArray[np.complex128]


@dataclass(frozen=True)
class Sweep:
    carrier_hz: float  # at the middle of the sweep
    bandwidth_hz: float
    duration_s: float
    sample_rate_hz: float

    @property
    def samples(self) -> int:
        return round(self.duration_s * self.sample_rate_hz)


def beat_signal(sweep: Sweep, ranges_m: Reals, amplitudes: Reals | Complexes) -> Complexes:
    """(..., scatterers) twice -> (..., samples). A scatterer at range R lands in FFT bin R * 2B / c."""
    slope_hz_s = sweep.bandwidth_hz / sweep.duration_s
    time_s = (np.arange(sweep.samples) - sweep.samples / 2) / sweep.sample_rate_hz
    delay_s = 2 * ranges_m[..., None] / LIGHT_M_S
    turns = delay_s * (sweep.carrier_hz + slope_hz_s * (time_s - delay_s / 2))
    return (amplitudes[..., None] * np.exp(2j * np.pi * turns)).sum(-2)


def complex_noise(shape: tuple[int, ...], rng: np.random.Generator) -> Complexes:
    """Circular Gaussian, with a mean power of one."""
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / np.sqrt(2)


def with_noise(signal: Complexes, snr_db: float, rng: np.random.Generator) -> NDArray[np.complex64]:
    """The SNR is per sample, before any FFT, and against this signal's own mean power."""
    noise_power = np.mean(np.abs(signal) ** 2) / 10 ** (snr_db / 10)
    return (signal + np.sqrt(noise_power) * complex_noise(signal.shape, rng)).astype(np.complex64)
