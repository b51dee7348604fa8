"""Receiver noise on top of recorded samples."""

import numpy as np

from ..edge.samples import Floats


def with_noise(samples: Floats, snr_db: float) -> Floats:
    """White Gaussian noise, `snr_db` below each sample's own mean power. Every call draws the same noise.

    Data without a negative value is taken for magnitudes, and gets complex noise under the magnitude.
    """
    random, axes = np.random.default_rng(0), tuple(range(1, samples.ndim))
    deviation = np.sqrt(
        np.nanmean(np.square(samples), axis=axes, keepdims=True) / np.float32(10 ** (snr_db / 10))
    )
    if (samples < 0).any():
        return samples + deviation * random.standard_normal(samples.shape, np.float32)
    real, imaginary = random.standard_normal((2, *samples.shape), np.float32) * (
        deviation * np.float32(0.5**0.5)
    )
    return np.hypot(samples + real, imaginary)
