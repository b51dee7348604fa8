"""Probabilities that mean something, and the accuracy that a change in them costs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from ..datasets.scores import Labels, balanced_accuracy
from ..edge.samples import Floats

_TEMPERATURES = (0.25, 4.0)
_LUCKY_LABELS = 3
_ENOUGH_LABELS = 5  # a budget of fewer labels than this cannot be judged by counting them


def as_logits(scores: Floats, kind: str) -> NDArray[np.float64]:
    wide = scores.astype(np.float64)
    return wide if kind == "logits" else np.log(np.maximum(wide, 1e-38))


def fit_temperature(logits: NDArray[np.float64], labels: Labels) -> float:
    """The divisor of the logits that makes the labels most likely. Every class weighs the same."""
    count, classes = logits.shape
    # n right answers in a row justify a confidence of (n + 1) / (n + 2), not certainty.
    doubt = 1 / (count + 2)
    targets = np.where(np.arange(classes) == labels[:, None], 1 - doubt, doubt / (classes - 1))
    weights = _class_weights(labels)
    found = minimize_scalar(
        lambda temperature: -weights @ (targets * log_softmax(logits / temperature, axis=1)).sum(axis=1),
        bounds=_TEMPERATURES,
        method="bounded",
    )
    return round(float(found.x), 3)


def _class_weights(labels: Labels) -> NDArray[np.float64]:
    weights = 1 / np.bincount(labels)[labels]
    return weights / weights.sum()


@dataclass(frozen=True)
class Yardstick:
    """The float model on validation rows, against which a variant's loss is measured."""

    scores: Floats
    labels: Labels
    kind: str  # of the scores: "probabilities" or "logits"
    temperature: float  # that makes them calibrated

    @classmethod
    def of(cls, scores: Floats, labels: Labels, kind: str) -> "Yardstick":
        return cls(scores, labels, kind, fit_temperature(as_logits(scores, kind), labels))

    def divergence_points(self, found: Floats, expected: Floats) -> float:
        """100 times the mean Kullback-Leibler divergence.

        If probabilities are calibrated, small random changes in the logits cost about half of that in
        points of accuracy. The other half is a margin.
        """
        exact, changed = (
            log_softmax(as_logits(scores, self.kind) / self.temperature, axis=1)
            for scores in (expected, found)
        )
        return max(0.0, float((np.exp(exact) * (exact - changed)).sum(axis=1).mean() * 100))

    def counts_labels(self, max_drop_points: float) -> bool:
        rarest = np.unique(self.labels, return_counts=True)[1]
        return bool(rarest.min() * len(rarest) * max_drop_points / 100 >= _ENOUGH_LABELS)

    def drop_points(self, found: Floats, max_drop_points: float) -> float:
        """Balanced accuracy lost: counted where there are enough rows, else estimated by divergence."""
        if not self.counts_labels(max_drop_points):
            # Divergence misses near ties. A few changed labels are luck, but of the rest half may be losses.
            changed = int((found.argmax(axis=1) != self.scores.argmax(axis=1)).sum())
            return max(
                self.divergence_points(found, self.scores), (changed - _LUCKY_LABELS) / len(found) * 50
            )
        before, after = (
            balanced_accuracy(scores.argmax(axis=1), self.labels) for scores in (self.scores, found)
        )
        return (before - after) * 100
