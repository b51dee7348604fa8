"""Backward feature selection by LightGBM's gain."""

import numpy as np

from .forest import Trees, grow_forest
from .losses import Loss
from .task import Labelled

_FOREST = Trees(kind="trees", rounds=100)
_MOST_ROWS = 20_000  # a forest is grown for every feature


def select_features(
    training: Labelled, validation: Labelled, class_count: int, seed: int
) -> tuple[list[int], list[float]]:
    """(the columns to keep, each column's total gain).

    From the least gain up, a feature is dropped unless balanced validation accuracy falls without it.
    """

    training, validation = training.balanced_subset(_MOST_ROWS), validation.balanced_subset(_MOST_ROWS)

    def trial(columns: list[int]) -> tuple[float, list[float]]:
        grown_on, judged_on = (Labelled(part.x[:, columns], part.y) for part in (training, validation))
        booster, history = grow_forest(_FOREST, Loss(kind="balanced"), grown_on, judged_on, class_count, seed)
        return max(history.validation), booster.feature_importance("gain").tolist()

    kept = list(range(training.x.shape[1]))
    best, gains = trial(kept)
    for weakest in np.argsort(gains, kind="stable"):
        others = [column for column in kept if column != weakest]
        if np.ptp(training.x, 0)[others].any() and (accuracy := trial(others)[0]) >= best:
            kept, best = others, accuracy
    return kept, gains
