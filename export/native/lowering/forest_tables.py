"""A forest without branches, after QuickScorer (Lucchese et al., 2015).

Each leaf is a bit. A feature's value falls into a bin, the bin picks a mask of the leaves that it
leaves possible, and after all masks one bit of each tree is left. Masks are kept for a block of
trees at a time and only where they differ, so the tables grow with the number of splits.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....graph.forest import BELOW_ZERO, ZERO, Forest, Split, Tree
from ....recordings.samples import Floats

WORD_BITS = 32  # a tree of more leaves takes several words, of which one keeps a bit
BLOCK_WORDS = 8
NAN_KEY = 2**31 - 1

# A leaf's value, and the way to it: each split, and whether it is passed on the left.
Leaf = tuple[float, tuple[tuple[Split, bool], ...]]


@dataclass(frozen=True)
class ForestTables:
    features: NDArray[np.int32]  # (used,): the features that some split reads
    cuts: NDArray[np.int32]  # (used, a power of two): the sort key of each bin's largest value
    pairs: NDArray[np.int32]  # (blocks, most features in a block, 2): place in `features`, start in `rows`
    rows: NDArray[Any]  # for each pair and bin, a row of `masks`, counted from the block's first
    firsts: NDArray[np.int32]  # (blocks,)
    masks: NDArray[np.uint32]  # (rows, BLOCK_WORDS)
    leaves: Floats  # (blocks, BLOCK_WORDS, 1 + WORD_BITS): the last is the zero of a word with no bit left


def _leaves(tree: Tree) -> list[Leaf]:
    found: list[Leaf] = []
    pending: list[tuple[Tree, tuple[tuple[Split, bool], ...]]] = [(tree, ())]
    while pending:
        node, way = pending.pop()
        if isinstance(node, Split):
            pending += [(node.right, (*way, (node, False))), (node.left, (*way, (node, True)))]
        else:
            found.append((node, way))
    return found


def _bin_tops(forest: Forest) -> dict[int, Floats]:
    """For each feature, the largest value of each range in which no split changes its mind; then NaN."""
    tops: dict[int, set[float]] = defaultdict(set)
    for split in forest.splits():
        edges = tops[split.feature]
        edges.add(split.threshold)
        for low, high in split.levels:  # a bin for each pandas category
            edges.update((float(np.nextafter(np.float32(low), np.float32(-np.inf))), high))
        if split.zero_is_missing:
            edges.update((float(BELOW_ZERO), float(ZERO)))
        for category in split.categories or ():
            below, top = np.nextafter(np.array([category, category + 1], np.float32), np.float32(0)).tolist()
            # Truncation puts everything between -1 and 1 into category 0.
            edges.update((below if category else -1.0, top))
    return {
        feature: np.array([*sorted({*map(float, edges), np.inf}), np.nan], np.float32)
        for feature, edges in (tops or {0: set()}).items()
    }


def _sort_keys(values: Floats) -> NDArray[np.int32]:
    size = np.abs(values).view(np.int32)
    return np.where(np.isnan(values), NAN_KEY, np.where(values < 0, -size, size)).astype(np.int32)


def _blocks(forest: Forest) -> list[list[list[Leaf]]]:
    """Blocks of words of leaves. Each margin has as many blocks as the others."""
    words: list[list[list[Leaf]]] = [[] for _ in range(forest.margin_count)]
    for number, tree in enumerate(forest.trees):
        leaves = _leaves(tree)
        words[number % forest.margin_count] += [
            leaves[i : i + WORD_BITS] for i in range(0, len(leaves), WORD_BITS)
        ]
    return [own[i : i + BLOCK_WORDS] for own in words for i in range(0, max(map(len, words)), BLOCK_WORDS)]


def _block_masks(block: list[list[Leaf]], tops: dict[int, Floats]) -> dict[int, NDArray[np.uint32]]:
    """feature -> (bins, BLOCK_WORDS)"""
    anyone = next(iter(tops))
    masks = {anyone: np.full((len(tops[anyone]), BLOCK_WORDS), 2**WORD_BITS - 1, np.uint32)}
    masks[anyone][:, : len(block)] = [2 ** len(word) - 1 for word in block]
    for column, word in enumerate(block):
        sides: dict[Split, list[int]] = defaultdict(lambda: [0, 0])  # the leaves right and left of it
        for bit, (_, way) in enumerate(word):
            for split, left in way:
                sides[split][left] |= 1 << bit
        for split, (right_bits, left_bits) in sides.items():
            values = tops[split.feature]
            mask = masks.setdefault(
                split.feature, np.full((len(values), BLOCK_WORDS), 2**WORD_BITS - 1, np.uint32)
            )
            mask[:, column] &= ~np.where(split.goes_left(values), right_bits, left_bits).astype(np.uint32)
    return masks


def forest_tables(forest: Forest) -> ForestTables:
    tops, blocks = _bin_tops(forest), _blocks(forest)
    slots = {feature: slot for slot, feature in enumerate(tops)}
    cuts = np.full((len(tops), 1 << (max(map(len, tops.values())) - 1).bit_length()), NAN_KEY, np.int32)
    for feature, values in tops.items():
        cuts[slots[feature], : len(values)] = _sort_keys(values)
    leaves = np.zeros((len(blocks), BLOCK_WORDS, WORD_BITS + 1), np.float32)
    pairs: list[list[tuple[int, int]]] = []
    rows: list[int] = []
    masks: list[NDArray[np.uint32]] = []
    firsts = []
    for number, block in enumerate(blocks):
        for column, word in enumerate(block):
            leaves[number, column, : len(word)] = [value for value, _ in word]
        firsts.append(len(masks))
        pairs.append([])
        for feature, mask in _block_masks(block, tops).items():
            changes = np.r_[True, (mask[1:] != mask[:-1]).any(axis=1)]
            pairs[-1].append((slots[feature], len(rows)))
            rows += (np.cumsum(changes) - 1 + len(masks) - firsts[-1]).tolist()
            masks += list(mask[changes])
    most = max(map(len, pairs))
    return ForestTables(
        np.array(list(tops), np.int32),
        cuts,
        np.array([own + own[:1] * (most - len(own)) for own in pairs], np.int32),  # a mask twice does no harm
        np.array(rows, np.min_scalar_type(max(rows))),
        np.array(firsts, np.int32),
        np.array(masks),
        leaves,
    )
