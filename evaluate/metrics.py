"""How good a set of answers is."""

from math import isfinite, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..datasets.scores import Labels, balanced_accuracy
from ..recordings.samples import Floats
from ..system.errors import InputError
from ..system.spelling import option

MAX_DROP_POINTS = 0.3  # the default accuracy budget
_Z = 1.959964


def check_max_drop(points: float) -> None:
    if not (isfinite(points) and points >= 0):
        raise InputError(f"{option('max_drop')} takes points of accuracy, from 0 up, not {points}")


def answers_of(scores: Floats, unknown_scores: Floats | None = None) -> Labels:
    """What the user gets for each row of (n, classes): a class, "unknown" or no answer.

    The last two are numbered as if they were two more classes, in that order.
    """
    answers, class_count = scores.argmax(axis=1), scores.shape[1]
    if unknown_scores is not None:
        answers[unknown_scores.ravel() > 0] = class_count
    answers[~np.isfinite(scores.max(axis=1))] = class_count + 1
    return answers


def accuracies(predicted: Labels, truth: Labels) -> dict[str, float]:
    """Shares from 0 to 1."""
    return {
        "accuracy": float(np.mean(predicted == truth)),
        "balanced_accuracy": balanced_accuracy(predicted, truth),
    }


def share_interval(hits: float, count: float) -> tuple[float, float]:
    """Wilson's 95 % interval."""
    spread = _Z * sqrt(hits * max(0, count - hits) / count + _Z**2 / 4)
    low, high = ((hits + _Z**2 / 2 + side * spread) / (count + _Z**2) for side in (-1, 1))
    return max(0.0, low), min(1.0, high)


def paired_difference(
    right: NDArray[np.bool_], baseline_right: NDArray[np.bool_], design_effect: float = 1
) -> dict[str, Any]:
    """Accuracy less the baseline's, with Bonett and Price's 95 % interval and McNemar's exact test.

    It takes `design_effect` rows to be worth one independent row.
    """
    gained, lost = int((right & ~baseline_right).sum()), int((~right & baseline_right).sum())
    gains, losses, count = (rows / design_effect for rows in (gained, lost, len(right)))
    centre = (gains - losses) / (count + 2)
    spread = _Z * sqrt(((gains + losses + 2) / (count + 2) - centre**2) / (count + 2))
    changed = round(gains) + round(losses)
    ways, tail = 1, 0
    for fewer in range(round(min(gains, losses)) + 1):
        tail += ways
        ways = ways * (changed - fewer) // (fewer + 1)
    return {
        "gained": gained,
        "lost": lost,
        "difference_points": (gained - lost) / len(right) * 100,
        "difference_interval_points": (max(-1, centre - spread) * 100, min(1, centre + spread) * 100),
        "mcnemar_p": min(1.0, 2 * tail / 2**changed),
    }


def verdict(difference: dict[str, Any], max_drop_points: float) -> str:
    """Whether the whole interval is on one side of the budget. Too few rows prove nothing either way."""
    low, high = difference["difference_interval_points"]
    return (
        "within budget"
        if low >= -max_drop_points
        else "over budget"
        if high < -max_drop_points
        else "inconclusive"
    )


def confusion(predicted: Labels, truth: Labels, class_count: int) -> NDArray[np.int64]:
    """(true, predicted)"""
    return np.bincount(truth * class_count + predicted, minlength=class_count**2).reshape(class_count, -1)


def true_positive_rates(
    scores: NDArray[np.floating[Any]], positive: NDArray[np.bool_], false_rates: NDArray[np.float64]
) -> list[float]:
    """The ROC curve: at each rate of false alarms, the best rate of detection that does not exceed it."""
    others = np.r_[np.sort(scores[~positive])[::-1], -np.inf]
    thresholds = others[(false_rates * (len(others) - 1) + 1e-9).astype(int)]
    return (
        (1 - np.searchsorted(np.sort(scores[positive]), thresholds, "right") / positive.sum())
        .round(4)
        .tolist()
    )
