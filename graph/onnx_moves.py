"""The ONNX operators that put values in other places, which are known in advance."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .onnx_node import OnnxNode, Rule, Value


def _hollow(node: OnnxNode) -> NDArray[Any]:
    """An array of the input's shape and no memory, on which NumPy works out shapes."""
    return np.broadcast_to(0, node.shape())


def _reshape(node: OnnxNode) -> str:
    wanted = [node.shape()[axis] if size == 0 else size for axis, size in enumerate(node.constant(1))]
    return node.reshape(node.x, _hollow(node).reshape(wanted).shape)


def _flatten(node: OnnxNode) -> str:
    axis = node.attrs.get("axis", 1)
    return node.reshape(node.x, (prod(node.shape()[:axis]), prod(node.shape()[axis:])))


def _take(node: OnnxNode, cuts: dict[int, slice]) -> str:
    ranges = [range(size) for size in node.shape()]
    for axis, cut in cuts.items():
        ranges[axis] = ranges[axis][cut]
    if any(kept.step < 0 or not kept for kept in ranges):
        raise node.refuse("a reversed or empty range")
    return node.add("Slice", node.x, ranges=tuple(range(kept[0], kept[-1] + 1, kept.step) for kept in ranges))


def _slice(node: OnnxNode) -> str:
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


def _gather(node: OnnxNode) -> str:
    shape, indices = node.shape(), node.constant(1)
    if indices.size > 64:
        raise node.refuse("more than 64 indices")
    axis = node.attrs.get("axis", 0) % len(shape)
    pieces = [_take(node, {axis: slice(i, i + 1)}) for i in (indices.ravel() % shape[axis]).tolist()]
    joined = node.add("Concat", *pieces, axis=axis) if len(pieces) > 1 else pieces[0]
    return node.reshape(joined, (*shape[:axis], *indices.shape, *shape[axis + 1 :]))


def _pad(node: OnnxNode) -> str:
    pads, rank = node.constant(1).reshape(2, -1), len(node.shape())
    if node.attrs.get("mode", "constant") != "constant" or (pads < 0).any():
        raise node.refuse("reflected, repeated or negative padding")
    widths = np.zeros((rank, 2), int)
    widths[node.axes(range(rank), 3)] = pads.T
    fill = float(np.ravel(node.constant(2, 0))[0])
    x = node.add("Sub", node.x, fill) if fill else node.x
    padded = node.add("Pad", x, widths=tuple(map(tuple, widths.tolist())))
    return node.add("Add", padded, fill) if fill else padded


def _transpose(node: OnnxNode) -> str:
    return node.add(
        "Transpose", node.x, perm=tuple(node.attrs.get("perm", reversed(range(len(node.shape())))))
    )


def _expand(node: OnnxNode) -> str:
    shape = np.broadcast_shapes(node.shape(), tuple(node.constant(1)))
    if prod(shape) == prod(node.shape()):
        return node.reshape(node.x, shape)
    return node.add("Mul", node.x, np.ones(shape))


MOVES: dict[str, Rule] = {
    "Concat": lambda node: node.add("Concat", *node.inputs, axis=node.attrs["axis"] % len(node.shape())),
    "Expand": _expand,
    "Flatten": _flatten,
    "Gather": _gather,
    "Pad": _pad,
    "Reshape": _reshape,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": lambda node: node.reshape(node.x, _hollow(node).squeeze(tuple(node.axes([])) or None).shape),
    "Transpose": _transpose,
    "Unsqueeze": lambda node: node.reshape(node.x, np.expand_dims(_hollow(node), node.axes()).shape),
}
