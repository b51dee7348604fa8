"""Answers that are the mean of the last few."""

from collections import deque

import numpy as np

from ...recordings.samples import Floats


class Smoother:
    """The mean of the last few probabilities, and of their unknown scores."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._recent: deque[Floats] = deque(maxlen=count - 1)

    def __call__(self, probabilities: Floats, unknown: Floats | None) -> tuple[Floats, Floats | None]:
        if self._count == 1 or not len(probabilities):
            return probabilities, unknown
        rows = probabilities if unknown is None else np.column_stack([probabilities, unknown])
        # Summed anew for each batch, so that rounding cannot build up over a long stream.
        sums = np.cumsum([np.zeros_like(rows[0]), *self._recent, *rows], axis=0, dtype=np.float64)
        ends = np.arange(len(sums) - len(rows), len(sums))
        starts = np.maximum(0, ends - self._count)
        means = ((sums[ends] - sums[starts]) / (ends - starts)[:, None]).astype(np.float32)
        self._recent.extend(row.copy() for row in rows[-self._count :])
        return (means, None) if unknown is None else (means[:, :-1], means[:, -1])
