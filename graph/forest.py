"""Decision trees as plain data: what a Forest node holds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..recordings.samples import Floats
from .builder import Builder
from .model import Graph, UnsupportedError
from .pandas_categories import Levels, codes_of

# LightGBM takes anything this small for zero.
ZERO = np.float32(1e-35)
BELOW_ZERO = np.nextafter(-ZERO, np.float32(-1))

Link = Literal["softmax", "sigmoid"]

LEAF = -1  # in place of a feature
CATEGORY_LIMIT = 2**31
_WALKS_AT_ONCE = 2**16  # rows times trees: enough to hide NumPy's overhead, few enough for the cache


@dataclass(frozen=True, eq=False)
class Split:
    feature: int
    threshold: float  # a float32; values up to it go left
    categories: tuple[int, ...] | None  # if given, these go left and the threshold is unused
    missing_left: bool
    zero_is_missing: bool
    left: "Tree"
    right: "Tree"
    levels: Levels = ()  # of a pandas category: the test is then of the value's code

    def goes_left(self, values: Floats) -> NDArray[np.bool_]:
        if self.levels:
            values = codes_of(values, self.levels)
        if self.categories is not None:
            return np.isin(np.trunc(values), self.categories)
        return _is_below(values, np.float32(self.threshold), self.missing_left, self.zero_is_missing)


Tree = Split | float  # a leaf is its value, or the number of its row in `Forest.leaf_vectors`


@dataclass(frozen=True, eq=False)
class NodeTable:
    """Every tree's splits and leaves, in the order of `walk`. So a left child comes next after its parent."""

    roots: NDArray[np.int32]  # (trees,)
    features: NDArray[np.int32]  # (nodes,), as are the next five
    values: NDArray[np.float64]  # a split's threshold, or a leaf's value
    rights: NDArray[np.int32]  # the place of a split's right child
    missing_left: NDArray[np.bool_]
    zero_is_missing: NDArray[np.bool_]
    is_categorical: NDArray[np.bool_]
    left_categories: NDArray[np.int64]  # node * CATEGORY_LIMIT + category, sorted

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "NodeTable":
        walks = [list(walk(tree)) for tree in trees]
        nodes = [node for own in walks for node in own]
        count = len(nodes)
        table = cls(
            np.cumsum([0, *map(len, walks)], dtype=np.int32)[:-1],
            np.full(count, LEAF, np.int32),
            np.zeros(count),
            np.zeros(count, np.int32),
            np.zeros(count, bool),
            np.zeros(count, bool),
            np.zeros(count, bool),
            np.empty(0, np.int64),
        )
        ends = list(range(1, count + 1))  # where each node's subtree ends
        keys: list[int] = []
        for place, node in reversed(list(enumerate(nodes))):
            if not isinstance(node, Split):
                table.values[place] = node
                continue
            table.rights[place], ends[place] = ends[place + 1], ends[ends[place + 1]]
            table.features[place], table.values[place] = node.feature, node.threshold
            table.missing_left[place], table.zero_is_missing[place] = node.missing_left, node.zero_is_missing
            table.is_categorical[place] = node.categories is not None
            keys += [place * CATEGORY_LIMIT + category for category in node.categories or ()]
        return replace(table, left_categories=np.array(sorted(keys), np.int64))

    @property
    def depth(self) -> int:
        """The most splits on any way to a leaf."""
        depth, nodes = 0, self.roots
        while len(splits := nodes[self.features[nodes] != LEAF]):
            depth, nodes = depth + 1, np.concatenate([splits + 1, self.rights[splits]])
        return depth

    def leaf_values(self, rows: Floats) -> NDArray[np.float64]:
        """(n, features) -> (n, trees). All rows go down all trees together, a level at a time."""
        reached = np.tile(self.roots, len(rows))
        walking = np.flatnonzero(self.features[reached] != LEAF)
        while len(walking):
            nodes = reached[walking]
            values = rows[walking // len(self.roots), self.features[nodes]]
            nodes = np.where(self._goes_left(nodes, values), nodes + 1, self.rights[nodes])
            reached[walking] = nodes
            walking = walking[self.features[nodes] != LEAF]
        return self.values[reached].reshape(len(rows), len(self.roots))

    def _goes_left(self, nodes: NDArray[np.int32], values: Floats) -> NDArray[np.bool_]:
        left = _is_below(values, self.values[nodes], self.missing_left[nodes], self.zero_is_missing[nodes])
        if len(self.left_categories):
            tested = np.flatnonzero(self.is_categorical[nodes])
            is_category = (values[tested] > -1) & (values[tested] < CATEGORY_LIMIT)
            categories = np.where(is_category, values[tested], 0).astype(np.int64)
            keys = nodes[tested].astype(np.int64) * CATEGORY_LIMIT + categories
            nearest = self.left_categories.take(self.left_categories.searchsorted(keys), mode="clip")
            left[tested] = is_category & (nearest == keys)
        return left


@dataclass(frozen=True, eq=False)
class Forest:
    """A boosted tree i adds to margin i % margin_count. With `leaf_vectors`, each tree adds to them all."""

    table: NodeTable
    feature_count: int
    margin_count: int
    link: Link
    coded_features: Mapping[int, Levels]
    leaf_vectors: Floats | None = None  # (rows, margins)

    @classmethod
    def of(cls, trees: Sequence[Tree], feature_count: int, margin_count: int, link: Link) -> "Forest":
        coded = {split.feature: split.levels for split in _splits(trees) if split.levels}
        return cls(NodeTable.of(trees), feature_count, margin_count, link, coded)

    @property
    def class_count(self) -> int:
        return max(2, self.margin_count)

    @cached_property
    def trees(self) -> tuple[Tree, ...]:
        """As linked objects, which writers find easier than the table."""
        table = self.table
        subtrees: list[Tree] = []
        categories: dict[int, list[int]] = {}
        for key in table.left_categories.tolist():
            categories.setdefault(key // CATEGORY_LIMIT, []).append(key % CATEGORY_LIMIT)
        columns = (table.features, table.values, table.missing_left, table.zero_is_missing)
        rows = list(enumerate(zip(*(column.tolist() for column in columns), strict=True)))
        for place, (feature, value, missing_left, zero_is_missing) in reversed(rows):
            if feature == LEAF:
                subtrees.append(value)
                continue
            own = tuple(categories[place]) if place in categories else None
            left, right, levels = subtrees.pop(), subtrees.pop(), self.coded_features.get(feature, ())
            subtrees.append(Split(feature, value, own, missing_left, zero_is_missing, left, right, levels))
        return tuple(reversed(subtrees))

    def splits(self) -> Iterator[Split]:
        return _splits(self.trees)

    def margins(self, features: Floats) -> Floats:
        """(n, features) -> (n, margins), summed in float64 as LightGBM does."""
        rows = features.copy()
        for feature, levels in self.coded_features.items():
            rows[:, feature] = codes_of(rows[:, feature], levels)
        margins = np.empty((len(rows), self.margin_count), np.float32)
        size = max(1, _WALKS_AT_ONCE // max(1, len(self.table.roots)))
        for start in range(0, len(rows), size):
            leaves = self.table.leaf_values(rows[start : start + size])
            terms = (
                leaves.reshape(len(leaves), -1, self.margin_count)
                if self.leaf_vectors is None
                else self.leaf_vectors[leaves.astype(np.intp)]
            )
            margins[start : start + size] = terms.sum(axis=1, dtype=np.float64)
        return margins

    def feature_rules(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The features whose zeros are missing, and the categorical ones, for formats that must be told."""
        zero_is_missing, categorical = np.zeros((2, self.feature_count), bool)
        zero_is_missing[self.table.features[self.table.zero_is_missing]] = True
        categorical[self.table.features[self.table.is_categorical]] = True
        for split in self.splits() if zero_is_missing.any() else ():
            if (
                zero_is_missing[split.feature]
                and replace(split, levels=()).goes_left(np.zeros(1, np.float32))[0] != split.missing_left
            ):
                raise UnsupportedError(f"feature {split.feature} has zero_as_missing in only some trees")
        return zero_is_missing, categorical


def walk(tree: Tree) -> Iterator[Tree]:
    """Each node before its children, left before right."""
    pending = [tree]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, Split):
            pending += (node.right, node.left)


def float32_below(thresholds: ArrayLike) -> Floats:
    """The largest float32 that a test `value <= threshold` in float64 sends left."""
    exact = np.asarray(thresholds, np.float64)
    with np.errstate(over="ignore"):
        nearest = exact.astype(np.float32)
    return np.where(nearest <= exact, nearest, np.nextafter(nearest, np.float32(-np.inf)))


def _splits(trees: Sequence[Tree]) -> Iterator[Split]:
    return (node for tree in trees for node in walk(tree) if isinstance(node, Split))


def _is_below(
    values: Floats, threshold: ArrayLike, missing_left: ArrayLike, zero_is_missing: ArrayLike
) -> NDArray[np.bool_]:
    missing = np.isnan(values) | np.logical_and(zero_is_missing, np.abs(values) <= ZERO)
    return np.where(missing, missing_left, np.less_equal(values, threshold))


def with_forest(front_end: Graph, forest: Forest) -> Graph:
    """Raw sample -> probabilities, from a graph that gives the forest's features."""
    nodes = tuple(replace(node, section="front_end") for node in front_end.nodes)
    builder = Builder.extending(replace(front_end, nodes=nodes))
    builder.section = "front_end"
    features = builder.reshape(front_end.scores, (1, forest.feature_count))
    builder.section = "network"
    margins = builder.add("Forest", features, forest=forest)
    builder.section = "head"
    if forest.link == "softmax":
        return builder.finish(builder.add("Softmax", margins, axis=1))
    return builder.finish(
        builder.add("Sigmoid", builder.add("Mul", margins, [-1, 1]) if forest.margin_count == 1 else margins)
    )


def threshold_rows(forest: Forest, count: int, seed: int = 0) -> Floats:
    """(count, features): each value on a threshold or category, one ulp beside it, or an odd value."""
    pools: list[list[float]] = [[0.0] for _ in range(forest.feature_count)]
    for split in forest.splits():
        pools[split.feature] += np.ravel(split.levels or split.categories or split.threshold).tolist()
    random = np.random.default_rng(seed)
    rows = np.stack([random.choice(np.array(pool, np.float32), count) for pool in pools], axis=1)
    with np.errstate(over="ignore"):
        rows = np.choose(
            random.integers(3, size=rows.shape),
            [rows, np.nextafter(rows, -np.inf), np.nextafter(rows, np.inf)],
        )
    odd = np.array([np.nan, np.nan, 0.0, -0.0, ZERO, -ZERO, -0.5, -1, 3e9, np.inf, -np.inf], np.float32)
    return np.where(random.random(rows.shape) < 0.1, random.choice(odd, rows.shape), rows)
