"""A scikit-learn forest of decision trees -> a graph, which must vote as the forest does."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph.executor import evaluate
from ..graph.forest import LEAF, Forest, float32_below, with_forest
from ..graph.linked_trees import LinkedTrees, distinct_rows
from ..graph.model import Graph
from ..recordings.samples import Floats
from ..system.errors import CheckError

_TOLERANCE = 1e-5


def with_extra_trees(
    front_end: Graph, classifier: Any, gain: float, class_count: int, samples: Floats
) -> Graph:
    """Raw sample -> softmax(gain * classifier.predict_proba(features)), checked on the raw `samples`.

    The classifier was fitted to class numbers. A class that it never saw gets no votes.
    """
    forest = _forest(classifier, gain, class_count)
    if len(samples):
        features = evaluate(front_end, samples).reshape(len(samples), -1)
        shares = forest.margins(features)[:, classifier.classes_] / gain
        if not (error := np.abs(shares - classifier.predict_proba(features)).max()) <= _TOLERANCE:
            raise CheckError(
                f"our reading of the trees is off scikit-learn's by up to {error:.3g}; nothing was written"
            )
    return with_forest(front_end, forest)


def _forest(classifier: Any, gain: float, class_count: int) -> Forest:
    trees = [estimator.tree_ for estimator in classifier.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees)])[:-1]
    columns = zip(*map(_columns, trees, roots), strict=True)
    features, thresholds, lefts, rights, missing_left, shares = map(np.concatenate, columns)
    distinct, rows = distinct_rows(shares)
    vectors = np.zeros((len(distinct), class_count), np.float32)
    vectors[:, classifier.classes_] = distinct * gain / len(trees)
    values = float32_below(thresholds).astype(np.float64)
    values[features == LEAF] = rows
    table = LinkedTrees(roots, features, values, lefts, rights, missing_left).table(classifier.n_features_in_)
    return Forest(table, classifier.n_features_in_, class_count, "softmax", {}, vectors)


def _columns(tree: Any, root: int) -> tuple[NDArray[Any], ...]:
    """Each node's feature, threshold, children and side for NaN, then each leaf's class shares."""
    is_leaf = tree.children_left < 0
    weights = tree.value[is_leaf, 0]
    return (
        np.where(is_leaf, LEAF, tree.feature),
        tree.threshold,
        root + tree.children_left,
        root + tree.children_right,
        tree.missing_go_to_left.astype(bool),
        (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32),
    )
