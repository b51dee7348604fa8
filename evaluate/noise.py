"""Receiver noise on top of recorded samples."""

import numpy as np

from ..recordings.samples import MAX_MAGNITUDE, Floats


def with_noise(samples: Floats, snr_db: float, seed: int = 0, signed: bool = False) -> Floats:
    """White Gaussian noise, `snr_db` below each sample's own mean power.

    Unless it is known to be `signed`, data without a negative value is taken for magnitudes, and gets
    complex noise under the magnitude.
    """
    random, axes = np.random.default_rng(seed), tuple(range(1, samples.ndim))
    # A table for trees may have missing cells, which stay missing.
    present = np.isfinite(samples)
    energy = np.square(np.where(present, samples, 0), dtype=np.float64).sum(axis=axes, keepdims=True)
    power = energy / np.maximum(1, present.sum(axis=axes, keepdims=True))
    deviation = np.sqrt(power / 10 ** (snr_db / 10)).astype(np.float32)
    if signed or (samples < 0).any():
        noisy = samples + deviation * random.standard_normal(samples.shape, np.float32)
    else:
        real, imaginary = random.standard_normal((2, *samples.shape), np.float32) * (
            deviation * np.float32(0.5**0.5)
        )
        noisy = np.hypot(samples + real, imaginary)
    return np.where(np.abs(samples) <= MAX_MAGNITUDE, noisy.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE), noisy)
