"""How a model stands against quick baselines that learn from its own training rows.

Every baseline is scored on the held-out rows, and none is chosen on them: the test of a baseline's lead
allows for how many were tried. Only their scores are kept, so a bundle can hold the result.
"""

from math import sqrt
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..datasets.scores import Labels, balanced_accuracy
from ..recordings.samples import Floats, InputSpec
from .chance import student_quantile
from .even_sample import EvenSample
from .independence import class_cells, class_weights, cluster_count, design_effect
from .views import features_of, views_of

AHEAD, MAY_BE_AHEAD = "ahead", "may be ahead"

_MOST_TRAINING_ROWS, _MOST_TEST_ROWS = 8192, 16384
_MOST_BYTES = 48 * 2**20  # of the features of either
_ALPHA = 0.05  # the family-wise significance level, over all baselines
_TOLERATED = 0.01  # a smaller lead is no reason to give up a model
# With few recordings or groups no lead is significant. It is still reported as "may be ahead" if it reaches
# both _SUSPECT and _SUSPECT_Z standard errors, or _GLARING alone.
_SUSPECT, _SUSPECT_Z, _GLARING = 0.05, 2, 0.15


class Predictions(NamedTuple):
    """A model's answers for rows that it did not learn from."""

    answers: Labels
    truth: Labels
    clusters: Labels
    overlap: float = 1  # in how many windows a frame lies


class BaselineRows:
    """The features of a bounded number of training rows and of held-out rows."""

    def __init__(self, spec: InputSpec) -> None:
        self.views = views_of(spec)
        blank = np.zeros((1, *spec.float_shape), np.float32)
        self._edges = np.cumsum([features.shape[1] for features in features_of(blank, spec)])
        fitting = _MOST_BYTES // (4 * int(self._edges[-1]))
        self.training, self.held_out = (
            EvenSample(min(most, fitting), lambda samples: np.hstack(features_of(samples, spec)))
            for most in (_MOST_TRAINING_ROWS, _MOST_TEST_ROWS)
        )

    def by_view(self, sample: EvenSample) -> tuple[list[Floats], Labels]:
        features, labels = sample.arrays()
        return np.split(features, self._edges[:-1], axis=1), labels


def standing(rows: BaselineRows, held_out: Predictions) -> dict[str, Any]:
    """The model and each baseline on the same rows, the best baseline first. It needs scikit-learn."""
    from .quick_models import quick_answers

    (training, labels), (test, truth) = rows.by_view(rows.training), rows.by_view(rows.held_out)
    places = rows.held_out.places()
    model = held_out._replace(
        answers=held_out.answers[places],
        truth=truth,
        clusters=np.unique(held_out.clusters[places], return_inverse=True)[1],
        overlap=max(1, held_out.overlap * len(places) / len(held_out.truth)),
    )
    tried = {
        (name, view.name): answers
        for view, known, unseen in zip(rows.views, training, test, strict=True)
        for name, answers in quick_answers(known, labels, unseen, view.has_one_unit)
    }
    # Thinning takes most from the large classes, so each row counts for those that it stands for.
    weights = np.bincount(held_out.truth)[truth] / np.bincount(truth)[truth]

    def scores(answers: Labels) -> dict[str, float]:
        return {
            "accuracy": float(np.average(answers == truth, weights=weights)),
            "balanced_accuracy": balanced_accuracy(answers, truth),
        }

    results: list[dict[str, Any]] = [
        {"name": name, "view": view, **scores(answers), "outcome": outcome(answers, model, len(tried))}
        for (name, view), answers in tried.items()
    ]
    return {
        "training_rows": rows.training.offered,
        "training_rows_used": len(labels),
        "rows": len(held_out.truth),
        "rows_used": len(truth),
        "chance": 1 / max(2, len(np.unique(truth))),
        "majority_share": float(np.bincount(held_out.truth).max() / len(held_out.truth)),
        "model": scores(model.answers),
        "results": sorted(results, key=lambda result: -result["balanced_accuracy"]),
    }


def outcome(answers: Labels, model: Predictions, tries: int) -> str | None:
    """Whether the baseline that gave `answers` is ahead in balanced accuracy, by more than noise."""
    truth, weights = model.truth, class_weights(model.truth)
    gains: NDArray[np.int64] = (answers == truth).astype(np.int64) - (model.answers == truth)
    lead, level = float(gains @ weights), 1 - _ALPHA / tries
    # On rows of one class, a baseline that always gives that class would win.
    if lead <= _TOLERATED or len(np.unique(truth)) < 2:
        return None
    row_error = sqrt(float(np.square(gains * weights).sum()))  # McNemar's, with weights
    cells = class_cells(model.clusters, truth)
    effect = max(model.overlap, design_effect(gains, cells, weights) or len(truth) / cluster_count(cells))
    degrees = max(1, round(cluster_count(cells, weights)) - 1)
    error = row_error * sqrt(effect)
    if lead > student_quantile(level, degrees) * error:
        return AHEAD
    shows_in_the_rows = lead > NormalDist().inv_cdf(level) * row_error * sqrt(model.overlap)
    is_large = lead >= min(_GLARING, max(_SUSPECT, _SUSPECT_Z * error))
    return MAY_BE_AHEAD if shows_in_the_rows and is_large else None
