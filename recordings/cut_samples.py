"""Samples that were cut to an event, such as a gesture, and so differ in length. Each fills one window."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Fitting = Literal["pad", "stretch"]


@dataclass(frozen=True)
class CutSamples:
    """Whatever has `shortest` to `longest` frames is one sample. A longer recording is cut into windows."""

    shortest: int
    longest: int
    # "pad" keeps the pace: it centres a short sample in the window. "stretch" resamples it to the
    # window's length. Both squeeze a longer sample, so that nothing is cropped.
    fitting: Fitting = "pad"

    def covers(self, frames: int) -> bool:
        return self.shortest <= frames <= self.longest

    def fitted(self, samples: NDArray[np.float32], length: int, has_phase: bool) -> NDArray[np.float32]:
        """(n, frames, ...) -> (n, length, ...). Values with a phase have I and Q as their last axis."""
        is_padded = self.fitting == "pad" and samples.shape[1] <= length
        with np.errstate(all="ignore"):  # infinity is reported later, with the sample's name
            return (_padded if is_padded else _stretched)(samples, length, has_phase)

    def fitted_clouds(self, samples: NDArray[np.float32], length: int) -> NDArray[np.float32]:
        """As `fitted`, for point clouds. They cannot be averaged, so the padding is empty frames."""
        lack = length - samples.shape[1]
        if self.fitting == "pad" and lack >= 0:
            return np.pad(samples, [(0, 0), (lack // 2, lack - lack // 2), (0, 0), (0, 0)])
        return _stretched(samples, length, has_phase=True)


def _padded(samples: NDArray[np.float32], length: int, has_phase: bool) -> NDArray[np.float32]:
    """Pad with the mean frame. Zeros would be outliers, and a repeated edge frame repeats its noise."""
    mean = samples.mean(1, keepdims=True)
    if has_phase:  # a turning phase cancels in the mean, so the magnitude is averaged by itself
        phase = np.arctan2(mean[..., 1], mean[..., 0])
        magnitude = np.linalg.norm(samples, axis=-1).mean(1, keepdims=True)
        mean = np.stack([magnitude * np.cos(phase), magnitude * np.sin(phase)], -1)
    padded, first = mean.repeat(length, 1), (length - samples.shape[1]) // 2
    padded[:, first : first + samples.shape[1]] = samples
    return padded


def _stretched(samples: NDArray[np.float32], length: int, has_phase: bool) -> NDArray[np.float32]:
    times = np.linspace(0, samples.shape[1] - 1, length)
    if has_phase:  # between two frames of opposite phase, interpolation would put a magnitude of zero
        return samples[:, times.round().astype(int)]
    before, after = samples[:, np.floor(times).astype(int)], samples[:, np.ceil(times).astype(int)]
    share = (times % 1).astype(np.float32).reshape(-1, *[1] * (samples.ndim - 2))
    return before + (after - before) * share
