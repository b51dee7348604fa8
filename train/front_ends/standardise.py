"""Z-scores of a vector of features."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from ...recordings.samples import Floats

_MOST_DEVIATIONS = 4.0  # all features share one int8 scale, which an outlier would stretch


class Standardise(nn.Module):
    """Each feature in deviations from its mean over the training rows."""

    centre: Tensor
    gain: Tensor

    def __init__(self, features: Floats, exact: bool = False, term_sizes: ArrayLike = 0) -> None:
        """`exact` features come from the user, in any unit, and not from float arithmetic of ours.

        A feature whose terms cancel, as a skewness's do, has rounding errors that go with `term_sizes`.
        """
        super().__init__()
        centre, deviation = features.mean(0, np.float64), features.std(0, np.float64)
        # A feature that hardly varies has only its rounding errors to be magnified.
        size = np.maximum(np.abs(centre), term_sizes)
        floor = np.where(np.ptp(features, 0), 1e-30, np.inf) if exact else 0.02 * size + 1e-4
        deviation = np.maximum(deviation, floor)
        self.register_buffer("centre", torch.tensor(centre, dtype=torch.float32))
        self.register_buffer("gain", torch.tensor(1 / deviation, dtype=torch.float32))

    def forward(self, features: Tensor) -> Tensor:
        return ((features - self.centre) * self.gain).clamp(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
