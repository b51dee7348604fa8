"""Whether a runtime computed the model."""

import numpy as np

from radaredge.recordings.samples import Floats

_MOST_ERROR = {"fp32": 0.01, "fp16": 0.05, "int8": 0.15}


def error(found: Floats, expected: Floats) -> float:
    """The logits' error over their spread, since an untrained network's probabilities are all alike."""
    if found.shape != expected.shape:
        return np.inf
    found, expected = (np.log(np.maximum(scores, 1e-4)) for scores in (found, expected))
    return float(np.std(found - expected) / np.std(expected))


def is_right(found: Floats, expected: Floats, precision: str) -> bool:
    return error(found, expected) <= _MOST_ERROR[precision]
