"""Trees as other libraries store them: arrays over all nodes, in any order, with links to the children."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .forest import LEAF, NodeTable
from .model import UnsupportedError


@dataclass(frozen=True)
class LinkedTrees:
    roots: NDArray[np.int64]  # (trees,)
    features: NDArray[np.int64]  # (nodes,), as are the rest; LEAF at a leaf
    values: NDArray[np.float64]  # a leaf's value, or the largest float32 that a split sends left
    lefts: NDArray[np.int64]
    rights: NDArray[np.int64]
    missing_left: NDArray[np.bool_]

    def table(self, feature_count: int) -> NodeTable:
        """Without the nodes that no root leads to."""
        order = self._preorder()
        places = np.zeros(len(self.features), np.int32)
        places[order] = np.arange(len(order))
        features, values = self.features[order], self.values[order]
        is_split = features != LEAF
        if not ((features >= LEAF) & (features < feature_count)).all() or np.isnan(values).any():
            raise UnsupportedError("its trees are damaged: a node has no such feature, or no value")
        never = np.zeros(len(order), bool)
        return NodeTable(
            places[self.roots],
            features.astype(np.int32),
            values.astype(np.float64),
            np.where(is_split, places[np.where(is_split, self.rights[order], 0)], 0).astype(np.int32),
            self.missing_left[order].astype(bool) & is_split,
            never,
            never,
            np.empty(0, np.int64),
        )

    def _preorder(self) -> NDArray[np.int64]:
        lefts, rights, is_split = self.lefts.tolist(), self.rights.tolist(), (self.features != LEAF).tolist()
        order, pending, is_reached = [], self.roots[::-1].tolist(), [False] * len(is_split)
        while pending:
            node = pending.pop()
            if not 0 <= node < len(is_reached) or is_reached[node]:
                raise UnsupportedError("its trees are damaged: a branch leads nowhere, or into another")
            is_reached[node] = True
            order.append(node)
            if is_split[node]:
                pending += (rights[node], lefts[node])
        return np.array(order, np.int64)


def distinct_rows(rows: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """The different rows, and the place of each row among them. Most leaves are pure, so a few serve all."""
    whole = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}").ravel()
    distinct, places = np.unique(whole, return_inverse=True)
    return distinct.view(np.float32).reshape(len(distinct), -1), places
