"""ONNX's Resize and GridSample: each output is a weighted sum of a few gathered inputs.

The sums stay float in an int8 graph, since rounding each of their terms would be both slower and coarser.
"""

from collections.abc import Callable
from functools import reduce
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..builder import Operand
from .indexing import picked
from .node import OnnxNode
from .rounding import rounded

Array = NDArray[Any]
_MOST_WRITTEN_OUT = 8  # taps


class _Axis(NamedTuple):
    size: int
    resized: int
    scale: np.float32  # as in ONNX Runtime, whose rounding decides which sample is the nearest


def _half_pixel(x: Array, axis: _Axis) -> Array:
    return (x + 0.5) / axis.scale - 0.5


# Where each output lies in the input
_COORDINATES: dict[str, Callable[[Array, _Axis], Array]] = {
    "align_corners": lambda x, axis: x * (axis.size - 1) / max(axis.resized - 1, 1),
    "asymmetric": lambda x, axis: x / axis.scale,
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": lambda x, axis: (
        _half_pixel(x, axis) + (axis.size - axis.resized / axis.scale) / 2
    ),
    "pytorch_half_pixel": lambda x, axis: _half_pixel(x, axis) * (axis.resized > 1),
    "tf_half_pixel_for_nn": lambda x, axis: (x + 0.5) / axis.scale,
}
_NEAREST: dict[str, Callable[[Array], Array]] = {
    "ceil": np.ceil,
    "floor": np.floor,
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
}


def resize(node: OnnxNode) -> str:
    mode = node.attrs.get("coordinate_transformation_mode", "half_pixel")
    if mode not in _COORDINATES:
        raise node.refuse(mode)
    axes = _axes(node)
    places = {
        i: _COORDINATES[mode](np.arange(axis.resized, dtype=np.float32), axis) for i, axis in axes.items()
    }
    if node.attrs.get("mode", "nearest") == "nearest":
        nearest = _NEAREST[node.attrs.get("nearest_mode", "round_prefer_floor")]
        return node.gathered(
            node.x, {i: nearest(places[i]).clip(0, axis.size - 1) for i, axis in axes.items()}
        )
    node, x = node.in_float(), node.x
    # The last axis is the dearest to gather along, so it is taken when the values are fewest.
    for i in sorted(axes, key=lambda i: (axes[i].scale > 1, -i if axes[i].scale > 1 else i)):
        x = _blended(node, x, i, *_taps(node, places[i].astype(np.float64), axes[i]))
    return x


def _axes(node: OnnxNode) -> dict[int, _Axis]:
    """Those that change."""
    shape = node.shape()
    axes = [axis % len(shape) for axis in node.attrs.get("axes", range(len(shape)))]
    old, new = np.array([shape[axis] for axis in axes], np.float32), node.constant(3, np.empty(0))
    policy = node.attrs.get("keep_aspect_ratio_policy", "stretch")
    scales = new.astype(np.float32) / old if new.size else node.constant(2).astype(np.float32)
    if not new.size:
        new = old * scales
    elif policy != "stretch":
        scales[:] = scales.min() if policy == "not_larger" else scales.max()
        new = old * scales + 0.5
    found = zip(axes, new, scales, strict=True)
    return {axis: _Axis(shape[axis], int(size), scale) for axis, size, scale in found if scale != 1}


def _taps(node: OnnxNode, places: Array, axis: _Axis) -> tuple[Array, Array]:
    """Indices and weights, both (taps, outputs)."""
    is_cubic = node.attrs["mode"] == "cubic"
    stretch = max(1.0, 1 / float(axis.scale)) if node.attrs.get("antialias") else 1.0
    reach = int(np.ceil((2 if is_cubic else 1) * stretch))
    indices = np.floor(places) + np.arange(1 - reach, reach + 1)[:, None]
    distance = np.abs(indices - places) / stretch
    weights = _cubic(distance, node.attrs.get("cubic_coeff_a", -0.75)) if is_cubic else (1 - distance).clip(0)
    if node.attrs.get("exclude_outside"):
        weights = weights * ((indices >= 0) & (indices < axis.size))
    used = weights.any(axis=1)
    return indices[used].clip(0, axis.size - 1), weights[used] / weights.sum(axis=0)


def _cubic(x: Array, a: float) -> Array:
    """Keys's kernel."""
    return np.select([x <= 1, x < 2], [((a + 2) * x - a - 3) * x * x + 1, (((x - 5) * x + 8) * x - 4) * a])


def _blended(node: OnnxNode, x: str, axis: int, indices: Array, weights: Array) -> str:
    shape = node.builder.shapes[x]
    before, after, count = shape[:axis], shape[axis + 1 :], indices.shape[1]
    weights = weights.reshape(*weights.shape, *(1,) * len(after))
    if len(indices) > _MOST_WRITTEN_OUT:
        taps = node.reshape(node.gathered(x, {axis: indices.ravel()}), (*before, *indices.shape, *after))
        total = node.add("ReduceSum", node.add("Mul", taps, weights), axes=(axis,))
        return node.reshape(total, (*before, count, *after))
    terms = [
        node.add("Mul", node.gathered(x, {axis: own}), share)
        for own, share in zip(indices, weights, strict=True)
    ]
    return reduce(lambda total, term: node.add("Add", total, term), terms)


def grid_sample(node: OnnxNode) -> str:
    mode, padding = node.attrs.get("mode", "linear"), node.attrs.get("padding_mode", "zeros")
    if "cubic" in mode or padding == "reflection":
        raise node.refuse("cubic interpolation or reflection")
    node, (batch, channels, *sizes), (_, *made, rank) = node.in_float(), node.shape(), node.shape(1)
    by_channel = node.transposed(node.x, (1, 0, *range(2, 2 + rank)))
    rows, grid = node.reshape(by_channel, (channels, batch * prod(sizes))), node.operand(1)
    # The grid names the last axis first.
    coordinates = (node.gathered(grid, {1 + rank: [rank - 1 - axis]}) for axis in range(rank))
    neighbours = [_neighbours(node, own, size) for own, size in zip(coordinates, sizes, strict=True)]
    terms = []
    for corner in product(*neighbours):
        place: Operand = np.arange(batch).reshape(-1, *(1,) * (1 + rank))
        for (index, _), size in zip(corner, sizes, strict=True):
            place = node.add("Add", node.add("Mul", place, size), index)
        weight = reduce(lambda left, right: node.add("Mul", left, right), (share for _, share in corner))
        terms.append(
            node.add("Mul", picked(node, rows, 1, str(place)), node.reshape(weight, [batch * prod(made)]))
        )
    total = node.reshape(
        reduce(lambda left, right: node.add("Add", left, right), terms), (channels, batch, *made)
    )
    return node.transposed(total, (1, 0, *range(2, 2 + rank)))


def _neighbours(node: OnnxNode, coordinate: str, size: int) -> list[tuple[str, str]]:
    """Along one axis, each index that a coordinate from -1 to 1 takes in, and its weight."""
    half = (size - node.attrs.get("align_corners", 0)) / 2
    x = node.add("Add", node.add("Mul", coordinate, half), (size - 1) / 2)
    taps: list[tuple[str, Operand]]
    if node.attrs.get("mode") == "nearest":
        taps = [(rounded(node, x), 1.0)]
    else:
        below = node.add("Floor", x)
        rest = node.add("Sub", x, below)
        taps = [(below, node.add("Sub", 1.0, rest)), (node.add("Add", below, 1.0), rest)]
    found = []
    for index, weight in taps:
        inside = node.add("Min", node.add("Max", index, 0.0), size - 1.0)
        is_zero_outside = node.attrs.get("padding_mode", "zeros") == "zeros"
        counts = node.add("Equal", inside, index if is_zero_outside else inside)
        found.append((inside, node.add("Mul", counts, weight)))
    return found
