"""Balanced accuracy, the metric by which models are chosen."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Labels = NDArray[np.integer[Any]]


def balanced_accuracy(predicted: Labels, truth: Labels) -> float:
    """The mean recall of the classes that occur in `truth`."""
    counts = np.bincount(truth)
    return float(np.mean(np.bincount(truth, predicted == truth)[counts > 0] / counts[counts > 0]))
