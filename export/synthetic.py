"""Made-up samples that owe the user's recordings nothing but orders of magnitude and a sign."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from ..recordings.samples import Floats

_NOISY = 12
_HALF_MAX = float(np.finfo(np.float16).max)
_UNLIKE = 16  # columns whose sizes are further apart than this factor have units of their own


@dataclass(frozen=True)
class CoarseStatistics:
    """All that the search for test vectors knows of the data. No label goes into it."""

    centre: Floats  # one number, or for a table one for each column; a multiple of the spread
    spread: Floats  # a power of two
    is_nonnegative: bool

    @classmethod
    def of(cls, calibration: Floats) -> "CoarseStatistics":
        known = np.ma.masked_invalid(calibration.reshape(-1, calibration.shape[-1]).astype(np.float64))
        level, is_nonnegative = _level(calibration), bool(known.count() and known.min() >= 0)
        means, deviations = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        varying = deviations > 0
        if not varying.any() or np.hypot(means, deviations).max() <= _UNLIKE * deviations[varying].min():
            return cls(np.zeros(1, np.float32), np.full(1, level, np.float32), is_nonnegative)
        spread = _nearest_power(np.where(varying, deviations, deviations[varying].min()))
        centre = np.round(means / (2 * spread)) * 2 * spread
        return cls(centre.astype(np.float32), spread.astype(np.float32), is_nonnegative)

    def samples(self, standardised: Tensor) -> Tensor:
        """Rounded to float16, as a GPU will round them, unless that is too coarse or too narrow for the data.

        Gradients pass straight through.
        """
        centre, spread = torch.from_numpy(self.centre), torch.from_numpy(self.spread)
        samples = centre + standardised * spread
        samples = samples.abs() if self.is_nonnegative else samples
        fits = (spread >= 2**-14) & (centre.abs() <= 512 * spread) & (centre.abs() + spread <= _HALF_MAX)
        # Front ends subtract values from each other, and the differences must fit too.
        reach = _HALF_MAX if self.is_nonnegative else _HALF_MAX / 2
        within_reach = samples.detach().clamp(centre - reach, centre + reach)
        halves = within_reach.clamp(-_HALF_MAX, _HALF_MAX).half().float()
        return torch.where(fits, halves + (samples - samples.detach()), samples)


def _nearest_power(sizes: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(2.0 ** np.round(np.log2(sizes)), np.float64)


def _level(calibration: Floats) -> float:
    values = calibration[np.isfinite(calibration)].astype(np.float64)
    return float(_nearest_power(np.sqrt(np.mean(values**2)))) if values.any() else 1.0


def random_waves(count: int, shape: tuple[int, ...], random: np.random.Generator) -> Floats:
    """(count, *shape), each of unit power: a cluster of tones under an envelope, in more or less noise."""
    is_complex = len(shape) > 1 and shape[-1] == 2
    axes = shape[:-1] if is_complex else shape
    waves = np.empty((count, *shape), np.float32)
    for wave in waves:
        field = np.ones((), np.complex64)
        for size in axes:
            field = np.multiply.outer(field, _tones(size, random))
        signal = np.stack([field.real, field.imag], axis=-1) if is_complex else field.real
        noise = random.standard_normal(shape, np.float32) * 10 ** random.uniform(-2, 0.5)
        wave[...] = signal / (np.sqrt(np.mean(signal**2)) + 1e-30) + noise
        wave /= np.sqrt(np.mean(wave**2))
    return waves


def _tones(size: int, random: np.random.Generator) -> NDArray[np.complex64]:
    count, bandwidth = int(2 ** random.uniform(0, 5)), size ** random.random()
    middle = random.choice([0, int(random.integers(size))])
    spectrum = np.zeros(size, np.complex64)
    bins = np.rint(middle + bandwidth * random.uniform(-0.5, 0.5, count)).astype(int) % size
    spectrum[bins] = random.normal(size=count) + 1j * random.normal(size=count)
    offsets = (np.arange(size) / size - random.uniform(0.2, 0.8)) / 10 ** random.uniform(-1.3, 1.3)
    return (np.fft.ifft(spectrum, norm="forward") * np.exp(-(offsets**2))).astype(np.complex64)


def synthetic_samples(calibration: Floats) -> Floats:
    """(n, *sample): zeros, a flat sample, an impulse, a ramp, then noise of several strengths."""
    shape, values, level = calibration.shape[1:], calibration[np.isfinite(calibration)], _level(calibration)
    size, random = int(np.prod(shape)), np.random.default_rng(0)
    impulse = np.zeros(size)
    impulse[size // 2 + shape[-1] // 2 if len(shape) > 1 and size > 2 * shape[-1] else size // 2] = 8
    noise = random.normal(size=(_NOISY, size)) * np.geomspace(0.25, 2, _NOISY)[:, None]
    if values.size and values.min() >= 0:
        noise = np.abs(noise)
    rows = np.vstack([np.zeros(size), np.ones(size), impulse, np.linspace(0, 2, size), noise])
    # A GPU rounds its input to float16, which must neither change a vector nor overflow on 16-bit counts.
    rows = rows.astype(np.float16).astype(np.float64)
    level = min(level, 2.0**12) if level <= 2**16 else level
    return (rows * level).astype(np.float32).reshape(-1, *shape)
