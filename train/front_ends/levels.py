"""What keeps a front end within float16's range, in which GPUs run all of the graph."""

import math

import numpy as np
import torch
from torch import Tensor

from ...edge.samples import Floats

_MOST_ROWS = 1024
_MOST_GAIN_EXPONENT = 7  # of four: float16 holds the gain, and float32 the square of any input times it


def gain_to(level: float, samples: Floats) -> float:
    """The power of four that brings the samples' root mean square nearest to `level`.

    Such a gain changes no bit of a float32 result that is normalised later, even under a square root.
    """
    some = samples[:: math.ceil(len(samples) / _MOST_ROWS)].reshape(-1)
    power = float(np.einsum("i,i", some, some, dtype=np.float64)) / some.size
    exponent = round(math.log(level / math.sqrt(power), 4)) if power else 0
    return 4.0 ** max(-_MOST_GAIN_EXPONENT, min(_MOST_GAIN_EXPONENT, exponent))


def amplified(values: Tensor, gain: float) -> Tensor:
    return values if gain == 1 else values * gain


def nonzero(divisor: Tensor) -> Tensor:
    """Zero becomes 1e-4, and values above 1e-32 stay as they are. None may be negative.

    A plain floor of 1e-32 is zero in float16, and one that float16 holds would distort faint float32 input.
    A comparison would do, but export checks front ends that have one less strictly.
    """
    return torch.maximum(divisor, 1e-4 - divisor.sqrt().sqrt().sqrt())
