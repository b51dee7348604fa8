"""The Fourier operator: a windowed discrete Fourier transform, of which only some bins are kept.

It takes (outer, length, inner, parts), where `parts` is one for real values and two for I and Q, and
transforms along `length`. It gives (outer, bins, inner, 2), or as power (outer, bins, inner, 1).

Its second operand is constant: the weights, as (period, length, inner or 1, parts). They are a window, and if
complex also turn the phase. They repeat along `outer`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Complexes = NDArray[np.complex128]


@dataclass(frozen=True)
class Transform:
    """A Fourier node's attributes."""

    size: int  # the signal is padded with zeros to this length
    bins: range  # in steps of one; they wrap around, so -1 is the highest
    power: bool = False  # the squared magnitude
    # Before the weights. Without its first sample a constant signal is exactly zero, not rounding noise.
    less_first: bool = False
    less_mean: bool = False
    places: tuple[float, ...] = ()  # of the samples, unless they lie at 0, 1, 2...: those of antennas, say

    def matrix(self, length: int) -> Complexes:
        """(bins, length), without the weights."""
        turns = np.outer(self.bins, self.places or np.arange(length)) % self.size
        return np.asarray(np.exp(-2j * np.pi * turns / self.size))


def prime_factors(number: int) -> list[int]:
    factor = next((factor for factor in range(2, int(number**0.5) + 1) if number % factor == 0), None)
    return [factor, *prime_factors(number // factor)] if factor else [number]


def as_pairs(values: NDArray[Any]) -> NDArray[np.float32]:
    """With a last axis of parts."""
    parts = [values.real, values.imag] if np.iscomplexobj(values) else [values]
    return np.stack(parts, -1).astype(np.float32)


def from_pairs(pairs: NDArray[np.float32]) -> NDArray[Any]:
    return np.asarray(pairs @ np.array([1.0, 1j] if pairs.shape[-1] == 2 else [1.0]))
