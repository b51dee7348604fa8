"""Winograd's minimal filtering: a few neighbouring outputs of a filter from fewer multiplications.

    outputs = finish @ ((blend @ inputs) * (taps @ filter)) / divisor

`blend`, `taps` and `finish` are the input, filter and output transforms, usually written Bᵀ, G and Aᵀ.
This holds the matrices for one axis, from the Toom-Cook construction. An image nests those of its two axes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from math import lcm

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]

# The first few of these, and infinity. More would save more, but cost digits.
_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)
_WHOLE_POINTS = 5
_QUIET_FIVE = (0, 0.625, -0.625, 1.5, -1.5)  # with half the rounding error of the five whole points
_MOST_OUTPUTS = 6
_MOST_GROWTH = 16  # of an int8 weight along one axis, so that it fits 16 bits after two


@dataclass(frozen=True, eq=False)
class Transform:
    blend: Matrix  # (products, inputs)
    taps: Matrix  # (products, taps of the filter)
    finish: Matrix  # (outputs, products)
    divisor: int = 1  # 1 unless all entries are whole numbers

    @property
    def outputs(self) -> int:
        return len(self.finish)

    @property
    def products(self) -> int:
        return len(self.blend)

    @property
    def noise(self) -> float:
        """The rounding error of the worst output over that of a plain sum, on random numbers."""
        sizes = (self.blend**2).sum(axis=1) * (self.taps**2).sum(axis=1)
        return float(np.sqrt(self.finish**2 @ sizes).max()) / self.taps.shape[1] / self.divisor


@cache
def transforms(taps: int, stride: int, whole: bool) -> tuple[Transform, ...]:
    """The ways to filter along one axis. With `whole`, only those that integers can compute exactly."""
    points = (_WHOLE_POINTS if whole else len(_POINTS)) + 1
    found = (
        _joined(list(_pieces(taps, stride, longest)), outputs, stride, whole)
        for outputs in range(1, 1 + (_MOST_OUTPUTS if taps > stride else 1))
        for longest in range(1, min(taps, points + 1 - outputs) + 1)
    )
    distinct = {(transform.outputs, transform.products): transform for transform in reversed(list(found))}
    useful = [one for one in distinct.values() if one.outputs == 1 or one.products < one.outputs * taps]
    return tuple(map(_in_whole_numbers, useful) if whole else useful)


def _pieces(taps: int, stride: int, longest: int) -> Iterator[NDArray[np.intp]]:
    """A strided filter is the sum of a plain one for each phase, and a long one the sum of short ones."""
    for phase in range(min(stride, taps)):
        own = np.arange(phase, taps, stride)
        yield from np.array_split(own, -(-len(own) // longest))


def _joined(pieces: list[NDArray[np.intp]], outputs: int, stride: int, whole: bool) -> Transform:
    taps = sum(map(len, pieces))
    of_inputs, of_taps = np.eye((outputs - 1) * stride + taps), np.eye(taps)
    parts = [(piece, _toom_cook(outputs, len(piece), whole)) for piece in pieces]
    return Transform(
        np.vstack([part.blend @ of_inputs[piece[0] :: stride][: part.products] for piece, part in parts]),
        np.vstack([part.taps @ of_taps[piece] for piece, part in parts]),
        np.hstack([part.finish for _, part in parts]),
    )


def _toom_cook(outputs: int, taps: int, whole: bool) -> Transform:
    if taps == 1:
        return Transform(np.eye(outputs), np.ones((outputs, 1)), np.eye(outputs))
    if outputs == 1:
        return Transform(np.eye(taps), np.eye(taps), np.ones((1, taps)))
    count = outputs + taps - 2
    points = np.array(_QUIET_FIVE if count == len(_QUIET_FIVE) and not whole else _POINTS[:count], np.float64)

    def powers(count: int) -> Matrix:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    # Lagrange's polynomials. Their denominators go to the filter, which is transformed only once.
    others = [np.delete(points, i) for i in range(len(points))]
    numerators = [np.append(np.atleast_1d(np.poly(roots))[::-1], 0) for roots in others]
    denominators = [np.prod(point - roots) for point, roots in zip(points, others, strict=True)]
    blend = np.vstack([*numerators, np.poly(points)[::-1]])
    return Transform(blend, powers(taps) / np.c_[[*denominators, 1]], powers(outputs).T)


def _in_whole_numbers(transform: Transform) -> Transform:
    divisor = lcm(*np.rint(1 / np.abs(transform.taps[transform.taps != 0])).clip(1).astype(int).tolist())
    taps, finish = np.rint(transform.taps * divisor), transform.finish.copy()
    for row, column in zip(taps, finish.T, strict=True):
        while np.abs(row).sum() > _MOST_GROWTH and not (row % 2).any():
            row /= 2
            column *= 2
    return Transform(transform.blend, taps, finish, divisor)


def butterflies(matrix: Matrix) -> list[Matrix]:
    """Sparser factors of a matrix, in the order in which they apply.

    The points come in pairs of opposite sign, whose rows or columns differ only in some signs.
    """
    rest, first = _paired_columns(matrix)
    middle, last = _paired_columns(rest.T)
    return [first, middle.T, last.T]


def _paired_columns(matrix: Matrix) -> tuple[Matrix, Matrix]:
    """(rest, pairs), whose product is the matrix. `pairs` takes the sum and the difference of each pair."""
    rest, pairs = matrix.copy(), np.eye(matrix.shape[1])
    for i in range(matrix.shape[1] - 1):
        a, b = rest[:, i].copy(), rest[:, i + 1].copy()
        if np.count_nonzero(a) > 1 and np.array_equal(np.abs(a), np.abs(b)):
            rest[:, i], rest[:, i + 1] = (a + b) / 2, (a - b) / 2
            pairs[i : i + 2] = [pairs[i] + pairs[i + 1], pairs[i] - pairs[i + 1]]
    return rest, pairs


def operations(matrix: Matrix) -> int:
    """The additions and multiply-adds that apply it to one vector."""
    rows = (row[row != 0] for factor in butterflies(matrix) for row in factor)
    return sum(len(row) - bool((row == 1).any()) for row in rows)
