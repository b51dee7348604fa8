"""Short Fourier transforms as straight-line C, on vectors of real parts and of imaginary parts."""

import cmath
from collections.abc import Sequence
from math import cos, isclose, sin, tau
from typing import NamedTuple

from ....graph.fourier import prime_factors


class Pair(NamedTuple):
    """A complex value, as two C expressions."""

    real: str
    imaginary: str

    def times_minus_i(self) -> "Pair":
        return Pair(self.imaginary, f"(-{self.real})")


def butterfly(radix: int) -> list[str]:
    """Statements that replace the array `pair x[radix]` with its transform.

    The compiler drops what leads only to results that nothing reads, and what only adds zeros.
    """
    writer = _Writer()
    results = writer.transform([writer.pair(f"x[{i}].re", f"x[{i}].im") for i in range(radix)])
    return [*writer.lines, *(f"x[{i}] = (pair){{{re}, {im}}};" for i, (re, im) in enumerate(results))]


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []

    def pair(self, real: str, imaginary: str) -> Pair:
        name = f"t{len(self.lines)}"
        self.lines.append(f"const pair {name} = {{{real}, {imaginary}}};")
        return Pair(f"{name}.re", f"{name}.im")

    def sum_and_difference(self, a: Pair, b: Pair) -> list[Pair]:
        return [self.pair(f"{a.real} {op} {b.real}", f"{a.imaginary} {op} {b.imaginary}") for op in "+-"]

    def weighted_sum(self, values: Sequence[Pair], weights: Sequence[float]) -> Pair:
        real, imaginary = (
            " + ".join(f"{value} * {_number(weight)}" for value, weight in zip(part, weights, strict=True))
            for part in zip(*values, strict=True)
        )
        return self.pair(real, imaginary)

    def turned(self, value: Pair, turns: float) -> Pair:
        """Times the twiddle factor exp(-2 pi i * turns). Quarter turns need no multiplication."""
        if isclose(4 * turns, quarters := round(4 * turns)):
            for _ in range(quarters % 4):
                value = value.times_minus_i()
            return value
        root = cmath.exp(-1j * tau * turns)
        return self.weighted_sum([value, value.times_minus_i()], [root.real, -root.imag])

    def transform(self, x: Sequence[Pair]) -> list[Pair]:
        size = len(x)
        if size <= 2:
            return self.sum_and_difference(*x) if size == 2 else list(x)
        rows = 4 if size % 4 == 0 and size > 4 else prime_factors(size)[0]
        if rows == size:
            return self._prime(x)
        # Cooley and Tukey's split
        columns = [self.transform(x[column :: size // rows]) for column in range(size // rows)]
        by_row = [
            self.transform([self.turned(own[row], row * column / size) for column, own in enumerate(columns)])
            for row in range(rows)
        ]
        return [by_row[k % rows][k // rows] for k in range(size)]

    def _prime(self, x: Sequence[Pair]) -> list[Pair]:
        """Samples n and -n meet the same cosine and opposite sines, and so do bins k and -k."""
        size, half = len(x), range(1, len(x) // 2 + 1)
        sums, differences = zip(*(self.sum_and_difference(x[n], x[-n]) for n in half), strict=True)
        bins = {0: self.weighted_sum([x[0], *sums], [1.0] * (len(half) + 1))}
        for k in half:
            even = self.weighted_sum([x[0], *sums], [1.0, *(cos(tau * k * n / size) for n in half)])
            odd = self.weighted_sum(differences, [sin(tau * k * n / size) for n in half])
            bins[k], bins[size - k] = self.sum_and_difference(even, odd.times_minus_i())
        return [bins[k] for k in range(size)]


def _number(value: float) -> str:
    return f"{value:.9e}f"
