"""How good out-of-fold logits are, alone and in a weighted sum. Every class weighs the same."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from ...datasets.scores import Labels, balanced_accuracy
from ...recordings.samples import Floats

_LEAST_WEIGHT = 1e-3
_BRIER_PER_ERROR = 1.5  # of a calibrated model, roughly
_CLEAR_DEVIATIONS = 1.5
_LUCK, _LEAST_LUCK = 0.35, 0.01  # the first over the root of the number of errors
# Members are pulled towards equal say, which holds better on new data than a close fit.
_EVENNESS, _EVENNESS_ROWS = 0.01, 10


@dataclass(frozen=True)
class Score:
    weights: tuple[float, ...]  # of the members' logits; they calibrate the sum too
    balanced_accuracy: float
    # The mean of the balanced error and the Brier score, which is smoother. It tells candidates apart that
    # have the same few errors, and picks less often by luck.
    loss: float
    rows: float  # as many independent ones would tell as much

    @property
    def luck(self) -> float:
        """The share by which a similar model's loss is often lower by chance."""
        return max(_LEAST_LUCK, _LUCK / math.sqrt(1 + self.rows * self.loss))

    def is_clearly_worse(self, other: "Score") -> bool:
        """Than a model that makes errors of its own."""
        return self.loss - other.loss > self.margin(other)

    def margin(self, other: "Score") -> float:
        """Of error, for the difference between the two losses."""
        return _CLEAR_DEVIATIONS * math.sqrt((self.loss + other.loss) / self.rows)


@dataclass(frozen=True)
class Scorer:
    labels: Labels
    independent_rows: float  # fewer than the labels where windows overlap

    def __getitem__(self, rows: NDArray[Any]) -> "Scorer":
        labels = self.labels[rows]
        return Scorer(labels, min(len(labels), self.independent_rows))

    def score(self, members: Sequence[Floats]) -> Score:
        """Each member is (rows, classes)."""
        labels, logits = self.labels, np.stack(members).astype(np.float64)
        logits -= logits.mean(2, keepdims=True)
        spreads = np.maximum(logits.std((1, 2)), 1e-9)
        shares = 1 / np.bincount(labels)[labels] / len(np.unique(labels))
        wanted = np.eye(logits.shape[2])[labels]
        rows = min(self.independent_rows, 1 / float(shares @ shares))  # a rare class decides much with few
        weights = _likeliest_weights(logits / spreads[:, None, None], wanted, shares, rows) / spreads
        total = np.tensordot(weights, logits, 1)
        accuracy = balanced_accuracy(total.argmax(1), labels)
        brier = float(shares @ np.square(softmax(total, axis=1) - wanted).sum(1))
        loss = (1 - accuracy + brier / _BRIER_PER_ERROR) / 2
        return Score(tuple(float(f"{weight:.3g}") for weight in weights), accuracy, loss, rows)


def _likeliest_weights(
    logits: NDArray[np.float64], wanted: NDArray[np.float64], shares: NDArray[np.float64], rows: float
) -> NDArray[np.float64]:
    doubt = 1 / (rows + 2)  # a row of right answers is no reason for certainty
    targets = wanted * (1 - doubt) + doubt / wanted.shape[1]

    evenness = _EVENNESS + _EVENNESS_ROWS / rows

    def loss_and_slope(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        log_scores = log_softmax(np.tensordot(weights, logits, 1), axis=1)
        errors = shares[:, None] * (np.exp(log_scores) - targets)
        uneven = weights - weights.mean()
        loss = -shares @ (targets * log_scores).sum(1) + evenness / 2 * uneven @ uneven
        return loss, np.tensordot(logits, errors, 2) + evenness * uneven

    start, bounds = np.full(len(logits), 2 / len(logits)), [(_LEAST_WEIGHT, None)] * len(logits)
    return np.asarray(minimize(loss_and_slope, start, jac=True, bounds=bounds, tol=1e-5).x)
