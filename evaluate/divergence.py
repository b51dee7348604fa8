"""Probabilities that mean something, and the accuracy that a change in them costs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from ..datasets.scores import Labels, balanced_accuracy
from ..graph.run import Run
from ..recordings.samples import Floats
from .independence import class_weights
from .metrics import answers_of

_TEMPERATURES = (0.25, 4.0)
_RULED_OUT = -1e30  # stands for a logit of minus infinity
_LUCKY_LABELS = 3
_ENOUGH_LABELS = 5  # a budget of fewer labels than this cannot be judged by counting alone


def as_logits(scores: Floats, kind: str) -> NDArray[np.float64]:
    wide = scores.astype(np.float64)
    return np.maximum(wide, _RULED_OUT) if kind == "logits" else np.log(np.maximum(wide, 1e-38))


def fit_temperature(logits: NDArray[np.float64], labels: Labels) -> float:
    """The divisor of the logits that makes the labels most likely. Every class weighs the same."""
    count, classes = logits.shape
    # n right answers in a row justify a confidence of (n + 1) / (n + 2), not certainty.
    doubt = 1 / (count + 2)
    targets = np.where(np.arange(classes) == labels[:, None], 1 - doubt, doubt / (classes - 1))
    weights = class_weights(labels)
    found = minimize_scalar(
        lambda temperature: -weights @ (targets * log_softmax(logits / temperature, axis=1)).sum(axis=1),
        bounds=_TEMPERATURES,
        method="bounded",
    )
    return round(float(found.x), 3)


@dataclass(frozen=True)
class FloatBaseline:
    """The float model on validation rows, against which a variant's loss is measured."""

    scores: Floats
    labels: Labels | None
    kind: str  # of the scores: "probabilities" or "logits"
    temperature: float  # that makes them calibrated

    @classmethod
    def of(cls, scores: Floats, labels: Labels | None, kind: str) -> "FloatBaseline":
        temperature = 1.0 if labels is None else fit_temperature(as_logits(scores, kind), labels)
        return cls(scores, labels, kind, temperature)

    @classmethod
    def of_run(cls, run: Run) -> "FloatBaseline":
        labels = run.samples.validation_labels if run.origin.labelled else None
        return cls.of(run.samples.validation_scores, labels, run.scores)

    def divergence_points(self, found: Floats, expected: Floats) -> float:
        """100 times the mean Kullback-Leibler divergence.

        If probabilities are calibrated, small random changes in the logits cost about half of that in
        points of accuracy. The other half is a margin.
        """
        with np.errstate(invalid="ignore"):
            exact, changed = (
                log_softmax(as_logits(scores, self.kind) / self.temperature, axis=1)
                for scores in (expected, found)
            )
            divergences = (np.exp(exact) * (exact - changed)).sum(axis=1)
        # A row that has lost its answer is a whole row lost.
        return max(0.0, float(np.where(np.isfinite(divergences), divergences, 1).mean() * 100))

    def counts_labels(self, max_drop_points: float) -> bool:
        """Whether there are so many rows that the measured loss is enough to go by."""
        counts = [len(self.scores)] if self.labels is None else np.unique(self.labels, return_counts=True)[1]
        return bool(min(counts) * len(counts) * max_drop_points / 100 >= _ENOUGH_LABELS)

    def measured_points(self, answers: Labels, baseline: Labels) -> float:
        """Balanced accuracy lost. Without labels, every changed answer may be a loss."""
        if self.labels is None:
            lost = float(np.mean(answers != baseline))
        else:
            lost = balanced_accuracy(baseline, self.labels) - balanced_accuracy(answers, self.labels)
        return round(lost * 100, 9)  # a loss of just the budget is within it

    def drop_points(self, found: Floats, max_drop_points: float) -> float:
        """The measured loss. Few rows can hide a loss, so for them it is an estimate where that is larger."""
        answers, baseline = answers_of(found), answers_of(self.scores)
        measured = self.measured_points(answers, baseline)
        if self.counts_labels(max_drop_points):
            return measured
        # Divergence misses near ties. A few changed labels are luck, but of the rest half may be losses.
        from_changes = (int((answers != baseline).sum()) - _LUCKY_LABELS) / len(found) * 50
        return max(measured, from_changes, self.divergence_points(found, self.scores))
