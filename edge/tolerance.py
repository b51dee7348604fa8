"""When two sets of scores count as the same."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..recordings.samples import Floats


@dataclass(frozen=True)
class Tolerance:
    """Scores a and b agree if |a - b| <= absolute + relative * min(|a|, |b|)."""

    absolute: float
    relative: float = 0.0

    def agreeing(self, found: Floats, expected: Floats) -> NDArray[np.bool_]:
        """(n, scores) twice -> (n,). NaN agrees with nothing."""
        with np.errstate(over="ignore", invalid="ignore"):
            room = self.absolute + self.relative * np.minimum(np.abs(found), np.abs(expected))
            return (np.abs(found - expected) <= room).all(axis=1)
