"""The ONNX operators that put values in other places, which are known in advance."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .node import OnnxNode, Rule, Value


def _hollow(node: OnnxNode) -> NDArray[Any]:
    """An array of the input's shape and no memory, on which NumPy works out shapes."""
    return np.broadcast_to(0, node.shape())


def _reshape(node: OnnxNode) -> str:
    wanted = [node.shape()[axis] if size == 0 else size for axis, size in enumerate(node.constant(1))]
    return node.reshape(node.x, _hollow(node).reshape(wanted).shape)


def _flatten(node: OnnxNode) -> str:
    axis = node.attrs.get("axis", 1)
    return node.reshape(node.x, (prod(node.shape()[:axis]), prod(node.shape()[axis:])))


def _take(node: OnnxNode, cuts: dict[int, slice]) -> Value:
    kept = {axis: range(node.shape()[axis])[cut] for axis, cut in cuts.items()}
    if all(kept.values()):
        return node.gathered(node.x, kept)
    shape = list(node.shape())
    for axis, own in kept.items():
        shape[axis] = len(own)
    return np.empty(shape)


def _concat(node: OnnxNode) -> Value:
    pieces = [value for i, value in enumerate(node.inputs) if prod(node.shape(i))]
    if len(pieces) < 2:
        return (pieces or node.inputs)[0]
    return node.add("Concat", *pieces, axis=node.attrs["axis"] % len(node.shape()))


def _slice(node: OnnxNode) -> Value:
    starts, ends = node.constant(1), node.constant(2)
    axes, steps = node.axes(range(len(starts)), 3), node.constant(4, [1] * len(starts))
    return _take(
        node, {axis: slice(*map(int, cut)) for axis, *cut in zip(axes, starts, ends, steps, strict=True)}
    )


def _split(node: OnnxNode) -> list[Value]:
    axis = node.attrs.get("axis", 0)
    even = [-(-node.shape()[axis] // node.output_count)] * node.output_count
    ends = np.cumsum(node.constant(1, even)).tolist()
    return [_take(node, {axis: slice(start, end)}) for start, end in zip([0, *ends], ends, strict=False)]


def _pad(node: OnnxNode) -> str:
    shape, mode = node.shape(), node.attrs.get("mode", "constant")
    given = np.zeros((len(shape), 2), int)
    given[node.axes(range(len(shape)), 3)] = node.constant(1).reshape(2, -1).T
    cuts, widths = (-given).clip(0), given.clip(0)
    kept = [np.arange(size)[first : size - last] for size, (first, last) in zip(shape, cuts, strict=True)]
    if not all(map(len, kept)):
        raise node.refuse("nothing left of an axis")
    if mode != "constant":
        return node.gathered(node.x, {axis: np.pad(own, widths[axis], mode) for axis, own in enumerate(kept)})
    x, fill = node.gathered(node.x, dict(enumerate(kept))), float(np.ravel(node.constant(2, 0))[0])
    if not fill:
        return node.add("Pad", x, widths=tuple(map(tuple, widths.tolist()))) if widths.any() else x
    for axis in np.flatnonzero(widths.any(axis=1)).tolist():
        own = node.builder.shapes[x]
        first, last = (
            [np.full((*own[:axis], width, *own[axis + 1 :]), fill)] if width else [] for width in widths[axis]
        )
        x = node.in_float().add("Concat", *first, x, *last, axis=axis)  # a fill may dwarf the values
    return x


def _tile(node: OnnxNode) -> str:
    counts = zip(node.shape(), node.constant(1), strict=True)
    return node.gathered(
        node.x, {axis: np.tile(range(size), count) for axis, (size, count) in enumerate(counts)}
    )


def interleaved(node: OnnxNode, x: str, blocks: Sequence[int], channels_first: bool = False) -> str:
    """Depth to space. The channels count through the places of a block slowest, unless `channels_first`."""
    (batch, channels, *sizes), rank = node.builder.shapes[x], len(blocks)
    if prod(blocks) == 1:
        return x
    channels //= prod(blocks)
    split = (channels, *blocks) if channels_first else (*blocks, channels)
    channel_axis, first_block = (1, 2) if channels_first else (1 + rank, 1)
    pairs = (axis for i in range(rank) for axis in (2 + rank + i, first_block + i))
    turned = node.transposed(node.reshape(x, (batch, *split, *sizes)), (0, channel_axis, *pairs))
    return node.reshape(turned, (batch, channels, *np.multiply(sizes, blocks)))


def _depth_to_space(node: OnnxNode) -> str:
    return interleaved(node, node.x, [node.attrs["blocksize"]] * 2, node.attrs.get("mode") == "CRD")


def _space_to_depth(node: OnnxNode) -> str:
    (batch, channels, height, width), block = node.shape(), node.attrs["blocksize"]
    split = node.reshape(node.x, (batch, channels, height // block, block, width // block, block))
    turned = node.transposed(
        split, (0, 1, 3, 5, 2, 4) if node.attrs.get("mode") == "CRD" else (0, 3, 5, 1, 2, 4)
    )
    return node.reshape(turned, (batch, channels * block**2, height // block, width // block))


def _triangle(node: OnnxNode) -> str:
    cut = np.triu if node.attrs.get("upper", 1) else np.tril
    return node.add(
        "Where", cut(np.ones(node.shape()[-2:]), int(np.ravel(node.constant(1, 0))[0])), node.x, 0.0
    )


def _transpose(node: OnnxNode) -> str:
    return node.add(
        "Transpose", node.x, perm=tuple(node.attrs.get("perm", reversed(range(len(node.shape())))))
    )


def _expand(node: OnnxNode) -> str:
    shape = np.broadcast_shapes(node.shape(), tuple(node.constant(1)))
    if prod(shape) == prod(node.shape()):
        return node.reshape(node.x, shape)
    own = (*(1,) * len(shape), *node.shape())[-len(shape) :]
    return node.add("Mul", node.x, np.ones(np.floor_divide(shape, own)))


MOVES: dict[str, Rule] = {
    "Concat": _concat,
    "DepthToSpace": _depth_to_space,
    "Expand": _expand,
    "Flatten": _flatten,
    "Pad": _pad,
    "Reshape": _reshape,
    "Slice": _slice,
    "SpaceToDepth": _space_to_depth,
    "Split": _split,
    "Squeeze": lambda node: node.reshape(node.x, _hollow(node).squeeze(tuple(node.axes([])) or None).shape),
    "Tile": _tile,
    "Transpose": _transpose,
    "Trilu": _triangle,
    "Unsqueeze": lambda node: node.reshape(node.x, np.expand_dims(_hollow(node), node.axes()).shape),
}
