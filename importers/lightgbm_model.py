"""A LightGBM booster -> a graph, which must score as the booster does."""

from typing import Any

import numpy as np

from ..graph.builder import Builder
from ..graph.executor import evaluate
from ..graph.forest import Forest, threshold_rows, with_forest
from ..graph.lightgbm_reader import booster_scores, parse_forest
from ..graph.model import Graph
from ..recordings.samples import Floats
from ..system.errors import CheckError

_TOLERANCE = 1e-5
_THRESHOLD_ROWS = 512


def with_booster(front_end: Graph, booster: Any, validation: Floats) -> Graph:
    """Raw sample -> probabilities. `validation` holds raw samples."""
    forest = checked_forest(booster)
    checked_scores(forest, booster, evaluate(front_end, validation))
    return with_forest(front_end, forest)


def checked_forest(booster: Any) -> Forest:
    forest = parse_forest(booster)
    checked_scores(forest, booster, threshold_rows(forest, _THRESHOLD_ROWS))
    return forest


def checked_scores(forest: Forest, booster: Any, features: Floats) -> Floats:
    """LightGBM's own scores. Fails unless the forest gives them too."""
    rows = features.reshape(-1, forest.feature_count)
    expected = booster_scores(booster, rows)
    errors = np.abs(evaluate(forest_alone(forest), rows) - expected)
    if not (errors <= _TOLERANCE).all():
        raise CheckError(
            f"our reading of the trees is off LightGBM's by up to {errors.max():.3g}; nothing was written"
        )
    return expected


def forest_alone(forest: Forest) -> Graph:
    """Features -> probabilities"""
    return with_forest(Builder("samples", (1, forest.feature_count)).finish("samples"), forest)
