"""A forest in TFLite, which has no operator for trees: all trees are walked together, a level at a time.

Each split becomes `column <= threshold` on a row that is widened first, with copies of the features in which
missing values fall to one side, and with a column for each test of categories.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph.forest import LEAF, ZERO, Forest, Split, walk
from ..graph.model import Shape
from .tflite_emitter import Emitter

_SUMMED_AT_ONCE = 16  # trees; one long float32 sum would drift from LightGBM's


def forest_margins(emit: Emitter, forest: Forest, features: int) -> int:
    """(1, features) -> (margins,)"""
    table = forest.table
    row, columns, thresholds = _widened(emit, forest, _reshaped(emit, features, (forest.feature_count,)))
    # Nothing is below NaN, so a leaf leads to its right child, which is itself.
    is_leaf = table.features == LEAF
    tables = (
        np.where(is_leaf, 0, columns).astype(np.int32),
        np.where(is_leaf, np.nan, thresholds).astype(np.float32),
        np.where(is_leaf, np.arange(len(is_leaf)), table.rights).astype(np.int32),
    )
    column, threshold, right = map(emit.constant, tables)
    nodes, one, shape = emit.constant(table.roots), emit.constant(np.ones((), np.int32)), table.roots.shape
    for _ in range(table.depth):
        value = emit.operator(
            "GATHER", [row, emit.operator("GATHER", [column, nodes], shape, "int32")], shape, "float32"
        )
        limit = emit.operator("GATHER", [threshold, nodes], shape, "float32")
        choices = [
            emit.operator("LESS_EQUAL", [value, limit], shape, "bool"),
            emit.operator("ADD", [nodes, one], shape, "int32"),
            emit.operator("GATHER", [right, nodes], shape, "int32"),
        ]
        nodes = emit.operator("SELECT", choices, shape, "int32")
    return _sum_of_leaves(emit, forest, nodes)


def _reshaped(emit: Emitter, values: int, shape: Shape) -> int:
    return emit.operator("RESHAPE", [values, emit.constant(np.array(shape, np.int32))], shape, "float32")


def _widened(emit: Emitter, forest: Forest, row: int) -> tuple[int, NDArray[Any], NDArray[Any]]:
    """The row, then each node's column in it and its threshold."""
    table, count = forest.table, forest.feature_count
    rules, copies = np.unique(2 * table.zero_is_missing + table.missing_left, return_inverse=True)
    pieces = [_with_missing(emit, row, count, *map(bool, divmod(rule, 2))) for rule in rules]
    columns, thresholds, width = copies * count + table.features, table.values.copy(), len(rules) * count
    places = np.flatnonzero(table.is_categorical | np.isin(table.features, list(forest.coded_features)))
    if len(places):
        nodes = [node for tree in forest.trees for node in walk(tree)]
        splits = [split for place in places if isinstance(split := nodes[place], Split)]
        pieces.append(_goes_right(emit, row, splits))
        columns[places], thresholds[places] = width + np.arange(len(places)), 0.5
        width += len(places)
    return emit.operator("CONCATENATION", pieces, (width,), "float32"), columns, thresholds


def _with_missing(emit: Emitter, row: int, count: int, zero_is_missing: bool, goes_left: bool) -> int:
    """Minus infinity goes left at every split, and NaN right."""
    size = emit.operator("ABS", [row], (count,), "float32")
    least = emit.constant(np.array(ZERO if zero_is_missing else -1, np.float32))
    is_known = emit.operator("GREATER", [size, least], (count,), "bool")
    stand_in = emit.constant(np.full(count, -np.inf if goes_left else np.nan, np.float32))
    return emit.operator("SELECT", [is_known, row, stand_in], (count,), "float32")


def _goes_right(emit: Emitter, row: int, splits: list[Split]) -> int:
    """For each test of categories, 1.0 or 0.0."""
    ranges, count = [_ranges_unlike_missing(split) for split in splits], len(splits)
    shape = (count, max(1, *map(len, ranges)))
    lows, highs = ends = np.full((2, *shape), np.nan, np.float32)
    for place, own in enumerate(ranges):
        ends[:, place, : len(own)] = np.reshape(own, (-1, 2)).T
    features = emit.constant(np.array([[split.feature] for split in splits], np.int32))
    values = emit.operator("GATHER", [row, features], (count, 1), "float32")
    bounds = [
        emit.operator("LESS_EQUAL", [emit.constant(lows), values], shape, "bool"),
        emit.operator("LESS_EQUAL", [values, emit.constant(highs)], shape, "bool"),
    ]
    within = emit.operator("LOGICAL_AND", bounds, shape, "bool")
    in_any = emit.operator("REDUCE_ANY", [within, emit.constant(np.ones(1, np.int32))], (count,), "bool")
    missing_left = np.array(
        [split.goes_left(np.full(1, np.nan, np.float32))[0] for split in splits], np.float32
    )
    sides = emit.constant(missing_left), emit.constant(1 - missing_left)
    return emit.operator("SELECT", [in_any, *sides], (count,), "float32")


def _ranges_unlike_missing(split: Split) -> list[tuple[float, float]]:
    """The values, from low to high, that go the other way than a missing one."""
    if split.levels:
        missing, *sides = split.goes_left(np.array([np.nan, *(low for low, _ in split.levels)], np.float32))
        return [level for level, side in zip(split.levels, sides, strict=True) if side != missing]
    # Truncation puts everything between -1 and 1 into category 0.
    return [
        (float(category or _towards_zero(-1)), max(category, _towards_zero(category + 1)))
        for category in split.categories or ()
    ]


def _towards_zero(value: int) -> float:
    return float(np.nextafter(np.float32(value), np.float32(0)))


def _sum_of_leaves(emit: Emitter, forest: Forest, leaves: int) -> int:
    table, margins = forest.table, forest.margin_count
    values = np.where(table.features == LEAF, table.values, 0)
    if forest.leaf_vectors is None:
        count = len(table.roots) // margins
        terms = emit.operator(
            "GATHER", [emit.constant(values.astype(np.float32)), leaves], table.roots.shape, "float32"
        )
        terms = _reshaped(emit, terms, (count, margins))
    else:
        count = len(table.roots)
        rows = emit.operator("GATHER", [emit.constant(values.astype(np.int32)), leaves], (count,), "int32")
        terms = emit.operator(
            "GATHER", [emit.constant(forest.leaf_vectors), rows], (count, margins), "float32"
        )
    groups, first_axis = -(-count // _SUMMED_AT_ONCE), emit.constant(np.zeros(1, np.int32))
    widths = emit.constant(np.array([(0, -count % _SUMMED_AT_ONCE), (0, 0)], np.int32))
    terms = emit.operator("PAD", [terms, widths], (_SUMMED_AT_ONCE * groups, margins), "float32")
    terms = _reshaped(emit, terms, (groups, _SUMMED_AT_ONCE, margins))
    partial = emit.operator("SUM", [terms, first_axis], (_SUMMED_AT_ONCE, margins), "float32")
    return emit.operator("SUM", [partial, first_axis], (margins,), "float32")
