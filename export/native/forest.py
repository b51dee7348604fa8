"""A forest without branches, after QuickScorer (Lucchese et al., 2015).

Each leaf is a bit. A feature's value falls into a bin, the bin picks a mask of the leaves that it
leaves possible, and after all masks one bit of each tree is left. Masks are kept for a block of
trees at a time and only where they differ, so the tables grow with the number of splits.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import halide as hl
import numpy as np
from numpy.typing import NDArray

from ...graph.forest import BELOW_ZERO, ZERO, Forest, Split, Tree
from ...recordings.samples import Floats
from .kernel import Kernel
from .memory import View

_BITS = 32  # a tree of more leaves takes several words, of which one keeps a bit
_BLOCK = 8  # words
_NAN_KEY = 2**31 - 1

# A leaf's value, and the way to it: each split, and whether it is passed on the left.
Leaf = tuple[float, tuple[tuple[Split, bool], ...]]


@dataclass(frozen=True)
class _Tables:
    features: NDArray[np.int32]  # (used,): the features that some split reads
    cuts: NDArray[np.int32]  # (used, a power of two): the sort key of each bin's largest value
    pairs: NDArray[np.int32]  # (blocks, most features in a block, 2): place in `features`, start in `rows`
    rows: NDArray[Any]  # for each pair and bin, a row of `masks`, counted from the block's first
    firsts: NDArray[np.int32]  # (blocks,)
    masks: NDArray[np.uint32]  # (rows, _BLOCK)
    leaves: Floats  # (blocks, _BLOCK, 1 + _BITS): the last is the zero of a word with no bit left


def define_forest(kernel: Kernel, forest: Forest, source: View, margins: View) -> None:
    tables = _tables(forest)
    features, cuts, pairs, rows, firsts, masks, leaves = map(kernel.table, vars(tables).values())
    (blocks, pair_count, _), width = tables.pairs.shape, tables.cuts.shape[1]
    kernel.depends_on("forest", id(forest))
    f, lane, block, margin = (hl.Var(name) for name in ("f", "lane", "block", "margin"))

    def place(index: hl.Expr, size: int) -> hl.Expr:
        return hl.unsafe_promise_clamped(hl.i32(index), 0, size - 1)

    # Compared as integers: Halide's float arithmetic assumes that there is no NaN or infinity.
    bits = hl.reinterpret(hl.Int(32), kernel.memory(source)[place(features[f], forest.feature_count)])
    size = bits & hl.i32(0x7FFFFFFF)
    key = hl.select(size > hl.i32(0x7F800000), hl.i32(_NAN_KEY), bits < 0, -size, size)
    found, step = hl.i32(0), width // 2
    while step:
        found += hl.select(cuts[f * width + place(found, width - step) + step - 1] < key, step, 0)
        step //= 2
    bins, alive, sums = hl.Func("bins"), hl.Func("alive"), hl.Func("sums")
    bins[f] = found

    pair = hl.RDom([(0, pair_count)])
    at = (block * pair_count + pair.x) * 2
    row = rows[place(pairs[at + 1] + bins[place(pairs[at], len(tables.features))], tables.rows.size)]
    alive[lane, block] = ~hl.u32(0)
    alive[lane, block] = (
        alive[lane, block] & masks[place(firsts[block] + hl.i32(row), len(tables.masks)) * _BLOCK + lane]
    )

    r = hl.RDom([(0, blocks // forest.margin_count)])
    own = margin * (blocks // forest.margin_count) + r.x
    sums[lane, margin] = 0.0
    sums[lane, margin] += leaves[
        (own * _BLOCK + lane) * (_BITS + 1) + place(hl.count_trailing_zeros(alive[lane, own]), _BITS + 1)
    ]
    kernel.out[margin] = sum((sums[i, margin] for i in range(1, _BLOCK)), hl.Expr(sums[0, margin]))
    kernel.writes(View(margins.buffer, margins.offset, (1,)), (forest.margin_count,))

    bins.compute_root().store_in(hl.MemoryType.Register).bound(f, 0, len(tables.features))
    sums.compute_at(kernel.out, margin).store_in(hl.MemoryType.Register).unroll(lane).update().reorder(
        lane, r.x
    ).unroll(lane)
    alive.compute_at(sums, r.x).store_in(hl.MemoryType.Register).vectorize(lane).update().reorder(
        lane, pair.x
    ).vectorize(lane)
    if pair_count <= 32:
        alive.update().unroll(pair.x)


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
    return np.where(np.isnan(values), _NAN_KEY, np.where(values < 0, -size, size)).astype(np.int32)


def _blocks(forest: Forest) -> list[list[list[Leaf]]]:
    """Blocks of words of leaves. Each margin has as many blocks as the others."""
    words: list[list[list[Leaf]]] = [[] for _ in range(forest.margin_count)]
    for number, tree in enumerate(forest.trees):
        leaves = _leaves(tree)
        words[number % forest.margin_count] += [leaves[i : i + _BITS] for i in range(0, len(leaves), _BITS)]
    return [own[i : i + _BLOCK] for own in words for i in range(0, max(map(len, words)), _BLOCK)]


def _block_masks(block: list[list[Leaf]], tops: dict[int, Floats]) -> dict[int, NDArray[np.uint32]]:
    """feature -> (bins, _BLOCK)"""
    anyone = next(iter(tops))
    masks = {anyone: np.full((len(tops[anyone]), _BLOCK), 2**_BITS - 1, np.uint32)}
    masks[anyone][:, : len(block)] = [2 ** len(word) - 1 for word in block]
    for column, word in enumerate(block):
        sides: dict[Split, list[int]] = defaultdict(lambda: [0, 0])  # the leaves right and left of it
        for bit, (_, way) in enumerate(word):
            for split, left in way:
                sides[split][left] |= 1 << bit
        for split, (right_bits, left_bits) in sides.items():
            values = tops[split.feature]
            mask = masks.setdefault(split.feature, np.full((len(values), _BLOCK), 2**_BITS - 1, np.uint32))
            mask[:, column] &= ~np.where(split.goes_left(values), right_bits, left_bits).astype(np.uint32)
    return masks


def _tables(forest: Forest) -> _Tables:
    tops, blocks = _bin_tops(forest), _blocks(forest)
    slots = {feature: slot for slot, feature in enumerate(tops)}
    cuts = np.full((len(tops), 1 << (max(map(len, tops.values())) - 1).bit_length()), _NAN_KEY, np.int32)
    for feature, values in tops.items():
        cuts[slots[feature], : len(values)] = _sort_keys(values)
    leaves = np.zeros((len(blocks), _BLOCK, _BITS + 1), np.float32)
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
    return _Tables(
        np.array(list(tops), np.int32),
        cuts,
        np.array([own + own[:1] * (most - len(own)) for own in pairs], np.int32),  # a mask twice does no harm
        np.array(rows, np.min_scalar_type(max(rows))),
        np.array(firsts, np.int32),
        np.array(masks),
        leaves,
    )
