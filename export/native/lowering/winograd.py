"""A float convolution with fewer multiplications: Winograd's minimal filtering, along one axis.

Six blends of neighbouring rows (or columns) each meet one blend of the filter's taps, and blends of
those six results are the outputs: four of a 3-tap filter, or two of a 5-tap one.
"""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....graph.builder import Builder
from ....graph.model import Graph, Node
from ..target import ISA

_POINTS = (1, -1, 2, -2, 0)  # and infinity. More would save more, but cost digits.
_SPAN = len(_POINTS) + 1
_FEWEST_PIXELS = 32  # for each blend; with fewer, reading the larger weights is what takes the time


def winograd_axis(graph: Graph, node: Node, isa: ISA) -> int:
    """The axis along which it pays, by a count of vector instructions; or 0."""
    attrs, shape = node.attrs, graph.shapes[node.name]
    inputs, outputs = graph.shapes[node.inputs[0]][3], shape[3]
    for axis in (1, 2):
        taps, across = attrs["kernel"][axis - 1], attrs["kernel"][2 - axis]
        plain = attrs["strides"][axis - 1] == attrs["dilations"][axis - 1] == 1
        if node.name in graph.scales or isa.half or taps not in (3, 5) or not plain:
            continue
        tiles = -(-shape[axis] // (_SPAN + 1 - taps))
        vectors_in, vectors_out = -(-inputs // isa.lanes), -(-outputs // isa.lanes)
        products = inputs * across * vectors_out
        blending = 16 * vectors_in * attrs["strides"][2 - axis] + 12 * vectors_out
        if (
            tiles * _SPAN * (products + blending) < 0.85 * shape[axis] * taps * products
            and tiles * shape[3 - axis] >= _FEWEST_PIXELS
        ):
            return axis
    return 0


def winograd(builder: Builder, graph: Graph, x: str, node: Node, axis: int) -> str:
    attrs, shape, side = node.attrs, graph.shapes[node.name], axis - 1
    taps, before = attrs["kernel"][side], attrs["pads"][side]
    count = _SPAN + 1 - taps
    tiles = -(-shape[axis] // count)
    x = builder.padded(x, axis, before, tiles * count + taps - 1 - before - builder.shapes[x][axis])
    rows = [
        builder.sliced(x, axis, range(first, first + (tiles - 1) * count + 1, count))
        for first in range(_SPAN)
    ]

    weight, bias = (graph.constants[name].astype(np.float64) for name in node.inputs[1:])
    window = {
        "kernel": tuple(1 if i == side else size for i, size in enumerate(attrs["kernel"])),
        "pads": tuple(0 if i % 2 == side else size for i, size in enumerate(attrs["pads"])),
    }
    inner = Node(
        node.name,
        "Conv",
        (),
        {**{key: attrs[key] for key in ("strides", "dilations", "groups", "channels_last")}, **window},
        node.section,
    )
    products = []
    for point, (of_rows, of_taps) in enumerate(
        zip(np.linalg.inv(_powers(_SPAN)).T, _powers(taps), strict=True)
    ):
        blended = np.expand_dims(np.tensordot(weight, of_taps, (side + 2, 0)), side + 2)
        # Every output takes the first product once, so that one carries the bias.
        products.append(
            builder.copy(
                inner, [_blend(builder, rows, of_rows, node.name), blended, bias * (point == 0)], None
            )
        )
    activation = {key: attrs[key] for key in ("relu", "cap") if key in attrs}
    pieces = [_blend(builder, products, shares, node.name, **activation) for shares in _powers(count).T]
    joined = builder.add("Concat", *pieces, name=f"{node.name}/tiles", axis=axis + 1)
    whole = builder.reshape(joined, (*shape[:axis], tiles * count, *shape[axis + 1 :]))
    return whole if tiles * count == shape[axis] else builder.sliced(whole, axis, range(shape[axis]))


def _powers(count: int) -> NDArray[np.float64]:
    """(points, count): what evaluates a polynomial of `count` terms at each point."""
    return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])


def _blend(
    builder: Builder, values: list[str], shares: NDArray[np.float64], name: str, **activation: Any
) -> str:
    terms = [
        value if share == 1 else builder.add("Mul", value, share)
        for value, share in zip(values, shares, strict=True)
        if abs(share) > 1e-9
    ]
    rest = reduce(lambda total, term: builder.add("Add", total, term), terms[:-1])
    return builder.add("Add", rest, terms[-1], name=f"{name}/blend", scale=None, **activation)
