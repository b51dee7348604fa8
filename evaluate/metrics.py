"""How good a set of answers is."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Labels = NDArray[np.integer[Any]]


def accuracies(predicted: Labels, truth: Labels) -> dict[str, float]:
    """Shares from 0 to 1. Balanced accuracy is the mean recall of the classes that occur."""
    right = predicted == truth
    recalls = [right[truth == label].mean() for label in np.unique(truth)]
    return {"accuracy": float(right.mean()), "balanced_accuracy": float(np.mean(recalls))}
