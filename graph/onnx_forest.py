"""A forest as the attributes of ONNX's TreeEnsembleRegressor."""

from typing import Any

import numpy as np
from onnx import numpy_helper

from .forest import Forest, Split, walk


def ensemble_attributes(forest: Forest) -> dict[str, Any]:
    """For float64 input, in which categories are whole numbers and missing values are NaN."""
    nodes: list[tuple[Any, ...]] = []
    leaves: list[tuple[Any, ...]] = []
    for number, tree in enumerate(forest.trees):
        order = list(walk(tree))
        # A test of several categories is a chain of nodes, one for each.
        sizes = [len(node.categories or [0]) if isinstance(node, Split) else 1 for node in order]
        firsts = np.cumsum([0, *sizes]).tolist()
        ends = list(range(1, len(order) + 1))  # where each node's subtree ends in `order`
        for place in reversed(range(len(order))):
            if isinstance(order[place], Split):
                ends[place] = ends[ends[place + 1]]
        for place, node in enumerate(order):
            here = firsts[place]
            if not isinstance(node, Split):
                nodes.append((number, here, 0, "LEAF", 0.0, 0, 0, 0))
                leaves.append((number, here, number % forest.margin_count, node))
                continue
            left, right = firsts[place + 1], firsts[ends[place + 1]]
            mode, tests = (
                ("BRANCH_EQ", node.categories) if node.categories else ("BRANCH_LEQ", (node.threshold,))
            )
            for link, value in enumerate(tests, here):
                otherwise = link + 1 if link + 1 < left else right
                nodes.append(
                    (number, link, node.feature, mode, value, left, otherwise, int(node.missing_left))
                )
    node_keys = (
        "treeids",
        "nodeids",
        "featureids",
        "modes",
        "values",
        "truenodeids",
        "falsenodeids",
        "missing_value_tracks_true",
    )
    attributes: dict[str, Any] = {
        **dict(zip((f"nodes_{key}" for key in node_keys), zip(*nodes, strict=True), strict=True)),
        **dict(
            zip(
                (f"target_{key}" for key in ("treeids", "nodeids", "ids", "weights")),
                zip(*leaves, strict=True),
                strict=True,
            )
        ),
    }
    for key in ("nodes_values", "target_weights"):
        attributes[f"{key}_as_tensor"] = numpy_helper.from_array(np.array(attributes.pop(key), np.float64))
    return {**attributes, "n_targets": forest.margin_count}
