"""A forest as the attributes of ONNX's TreeEnsembleRegressor."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import numpy_helper

from ..forest import CATEGORY_LIMIT, LEAF, Forest


def ensemble_attributes(forest: Forest) -> dict[str, Any]:
    """For float64 input, in which categories are whole numbers and missing values are NaN."""
    table, count = forest.table, len(forest.table.features)
    trees = table.roots.searchsorted(np.arange(count), side="right") - 1
    # A test of several categories is a chain of ONNX's nodes, one for each.
    tested, categories = np.divmod(table.left_categories, CATEGORY_LIMIT)
    sizes = np.maximum(np.bincount(tested, minlength=count), 1)
    firsts = np.cumsum(sizes) - sizes
    ids = firsts - firsts[table.roots][trees]  # counted within each tree
    ours = np.repeat(np.arange(count), sizes)  # for each of ONNX's nodes
    own_ids = ids[ours] + np.arange(len(ours)) - firsts[ours]
    is_split, is_categorical = table.features[ours] != LEAF, table.is_categorical[ours]
    lefts = (ids + sizes)[ours]
    values = np.where(is_split, table.values[ours], 0)
    values[is_categorical] = categories
    leaves, margins, weights = _leaf_weights(forest, trees)
    lists = {
        "nodes_treeids": trees[ours],
        "nodes_nodeids": own_ids,
        "nodes_featureids": table.features[ours] * is_split,
        "nodes_modes": np.select([is_categorical, is_split], [b"BRANCH_EQ", b"BRANCH_LEQ"], b"LEAF"),
        "nodes_truenodeids": lefts * is_split,
        "nodes_falsenodeids": np.where(own_ids + 1 < lefts, own_ids + 1, ids[table.rights][ours]) * is_split,
        "nodes_missing_value_tracks_true": table.missing_left[ours] * is_split.astype(int),
        "target_treeids": trees[leaves],
        "target_nodeids": ids[leaves],
        "target_ids": margins,
    }
    return {
        **{name: column.tolist() for name, column in lists.items()},
        "nodes_values_as_tensor": numpy_helper.from_array(values),
        "target_weights_as_tensor": numpy_helper.from_array(weights.astype(np.float64)),
        "n_targets": forest.margin_count,
    }


def _leaf_weights(forest: Forest, trees: NDArray[np.intp]) -> tuple[NDArray[Any], ...]:
    """For all that a leaf adds to a margin: the leaf's place, the margin and the amount."""
    leaves = np.flatnonzero(forest.table.features == LEAF)
    values = forest.table.values[leaves]
    if forest.leaf_vectors is None:
        return leaves, trees[leaves] % forest.margin_count, values
    rows = values.astype(np.intp)
    voters, margins = (forest.leaf_vectors != 0)[rows].nonzero()
    return leaves[voters], margins, forest.leaf_vectors[rows[voters], margins]
