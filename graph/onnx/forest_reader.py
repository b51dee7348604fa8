"""The attributes of ONNX's TreeEnsembleClassifier and TreeEnsembleRegressor -> Forest."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..forest import LEAF, Forest, float32_below
from ..linked_trees import LinkedTrees, distinct_rows
from ..model import UnsupportedError

_MOST_BOOSTED_LEAVES = 256  # in a tree, on average; larger trees are quicker to walk
_TRUE_BELOW, _TRUE_ABOVE = ("BRANCH_LEQ", "BRANCH_LT"), ("BRANCH_GTE", "BRANCH_GT")


def numbers(attrs: Mapping[str, Any], name: str) -> NDArray[np.float64]:
    """Lists of floats may also come as tensors, which can hold doubles."""
    tensor = attrs.get(f"{name}_as_tensor")
    return np.asarray(attrs.get(name, ()) if tensor is None else tensor.numpy(), np.float64)


def forest_of(attrs: Mapping[str, Any], prefix: str, feature_count: int, margin_count: int) -> Forest:
    """`prefix` starts the names of the leaves' attributes: "class" or "target"."""
    keys = _keys(attrs["nodes_treeids"], attrs["nodes_nodeids"])
    by_key = keys.argsort()

    def places(trees: str, nodes: str) -> NDArray[np.int64]:
        return by_key.take(keys.searchsorted(_keys(attrs[trees], attrs[nodes]), sorter=by_key), mode="clip")

    trees = _linked(attrs, *(places("nodes_treeids", f"nodes_{side}nodeids") for side in ("true", "false")))
    leaves, weights = places(f"{prefix}_treeids", f"{prefix}_nodeids"), numbers(attrs, f"{prefix}_weights")
    margins = np.asarray(attrs[f"{prefix}_ids"]) if margin_count > 1 else np.zeros(len(leaves), np.int64)
    is_leaf = trees.features == LEAF
    values = np.where(is_leaf, 0, trees.values)
    tree_numbers = trees.roots.searchsorted(leaves, side="right") - 1
    takes_turns = len(trees.roots) % margin_count == 0 and (tree_numbers % margin_count == margins).all()
    if takes_turns and is_leaf.sum() <= _MOST_BOOSTED_LEAVES * len(trees.roots):
        np.add.at(values, leaves, weights)
        vectors = None
    else:
        votes = np.zeros((is_leaf.sum(), margin_count), np.float32)
        np.add.at(votes, (is_leaf.cumsum()[leaves] - 1, margins), weights)
        vectors, values[is_leaf] = distinct_rows(votes)
    table = replace(trees, values=values).table(feature_count)
    return Forest(table, feature_count, margin_count, "softmax", {}, vectors)


def _keys(trees: Any, nodes: Any) -> NDArray[np.int64]:
    return np.asarray(trees, np.int64) * 2**32 + np.asarray(nodes, np.int64)


def _linked(attrs: Mapping[str, Any], if_true: NDArray[np.int64], if_false: NDArray[np.int64]) -> LinkedTrees:
    """Each tree's nodes lie together, its root first. Leaves have no values yet."""
    modes = np.asarray(attrs["nodes_modes"], str)
    if not np.isin(modes, ("LEAF", *_TRUE_BELOW, *_TRUE_ABOVE)).all():
        raise UnsupportedError("operator TreeEnsemble with categorical splits is not supported")
    thresholds, is_true_left = numbers(attrs, "nodes_values"), np.isin(modes, _TRUE_BELOW)
    is_equal_right = np.isin(modes, ("BRANCH_LT", "BRANCH_GTE"))
    missing_is_true = np.asarray(attrs.get("nodes_missing_value_tracks_true", 0), bool)
    return LinkedTrees(
        np.flatnonzero(np.diff(attrs["nodes_treeids"], prepend=-1)),
        np.where(modes == "LEAF", LEAF, attrs["nodes_featureids"]),
        float32_below(np.where(is_equal_right, np.nextafter(thresholds, -np.inf), thresholds)).astype(
            np.float64
        ),
        np.where(is_true_left, if_true, if_false),
        np.where(is_true_left, if_false, if_true),
        missing_is_true == is_true_left,
    )
