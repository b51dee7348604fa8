"""Nodes said another way: because no kernel exists for them, or because the other way is faster."""

import numpy as np

from ...graph.builder import Builder, Operand
from ...graph.model import Graph, Node, Scale
from .layers import is_product
from .target import Unit
from .winograd import winograd, winograd_axis

_BAND_ROWS = 8  # of a constant left matrix, that share one range of columns
_WORTHWHILE = 0.75  # of the work that may remain after a rewrite


def rewritten(graph: Graph, unit: Unit) -> Graph:
    builder = Builder.after(graph)
    renamed = {name: name for name in builder.shapes}
    for node in graph.nodes:
        if node.name in renamed:
            continue
        inputs, builder.section = [renamed[name] for name in node.inputs], node.section
        if node.op == "Softmax":
            made = _softmax(builder, inputs[0], node)
        elif node.op == "Pad":
            made = _pad(builder, inputs[0], node)
        elif node.op == "MatMul" and graph.shapes[node.inputs[0]][-1] == 1:
            made = builder.add("Mul", *inputs, name=node.name)
        elif node.op in ("Dense", "MatMul") and (bands := _bands(graph, node, unit)):
            made = _banded(builder, graph, inputs, node, bands)
        elif node.op != "Conv" or not is_product(graph, node):
            made = builder.copy(node, inputs, graph.scales.get(node.name))
        elif node.attrs["groups"] > 1:
            made = _grouped(builder, graph, inputs[0], node)
        elif (count := _pixels_per_vector(graph, node, unit)) > 1:
            made = _side_by_side(builder, graph, inputs[0], node, count)
        elif axis := winograd_axis(graph, node, unit):
            made = winograd(builder, graph, inputs[0], node, axis)
        elif pool := _fusable_pool(graph, node, unit):
            made = renamed[pool.name] = builder.copy(
                node, inputs, graph.scales.get(node.name), pool=pool.attrs["kernel"]
            )
        else:
            made = builder.copy(node, inputs, graph.scales.get(node.name))
        renamed[node.name] = made
    return builder.finish(*(renamed[name] for name in graph.outputs))


def _softmax(builder: Builder, x: str, node: Node) -> str:
    axes = (node.attrs["axis"],)
    peak = builder.add("ReduceMax", x, axes=axes, name=f"{node.name}/max")
    powers = builder.add("Exp", builder.add("Sub", x, peak), name=f"{node.name}/exp")
    return builder.add(
        "Div", powers, builder.add("ReduceSum", powers, axes=axes, name=f"{node.name}/sum"), name=node.name
    )


def _pad(builder: Builder, x: str, node: Node) -> str:
    for axis, widths in enumerate(node.attrs["widths"]):
        x = builder.padded(x, axis, *widths)
    return x


def _rows_of(
    builder: Builder, graph: Graph, name: str, rows: list[int], values: np.ndarray | None = None
) -> str:
    """Those output channels of a weight or bias, with their scales."""
    scale = graph.scales.get(name)
    picked = scale and Scale(tuple(scale.steps(1)[rows].tolist()), 0, scale.bits)
    return builder.constant(graph.constants[name][rows] if values is None else values, name, picked)


def _grouped(builder: Builder, graph: Graph, x: str, node: Node) -> str:
    """One plain convolution for each group."""
    groups, scale, pieces = node.attrs["groups"], graph.scales.get(node.name), []
    inputs, outputs = (graph.shapes[name][3] // groups for name in (node.inputs[0], node.name))
    for group in range(groups):
        rows = list(range(group * outputs, (group + 1) * outputs))
        own = builder.sliced(x, 3, range(group * inputs, (group + 1) * inputs))
        pieces.append(
            builder.copy(
                node,
                [own, *(_rows_of(builder, graph, name, rows) for name in node.inputs[1:])],
                scale,
                groups=1,
            )
        )
    return builder.add("Concat", *pieces, name=f"{node.name}/groups", scale=scale, axis=3)


def _pixels_per_vector(graph: Graph, node: Node, unit: Unit) -> int:
    _, _, width, channels = graph.shapes[node.name]
    taps, stride = node.attrs["kernel"][1], node.attrs["strides"][1]
    fitting = [count for count in (4, 2) if count * channels <= unit.lanes and width % count == 0]
    gaining = (count for count in fitting if taps + (count - 1) * stride <= _WORTHWHILE * count * taps)
    return next(gaining, 1) if node.attrs["dilations"][1] == 1 else 1


def _side_by_side(builder: Builder, graph: Graph, x: str, node: Node, count: int) -> str:
    """Too few channels to fill a vector: a wider filter computes `count` neighbouring pixels as channels."""
    _, weight, bias = node.inputs
    (height, taps), (down, across) = node.attrs["kernel"], node.attrs["strides"]
    shifts = [(place * across, (count - 1 - place) * across) for place in range(count)]
    wide = np.concatenate([np.pad(graph.constants[weight], ((0, 0),) * 3 + (shift,)) for shift in shifts])
    rows = list(range(graph.shapes[node.name][3])) * count
    inputs = [x, _rows_of(builder, graph, weight, rows, wide), _rows_of(builder, graph, bias, rows)]
    window = {"kernel": (height, taps + (count - 1) * across), "strides": (down, across * count)}
    return builder.reshape(
        builder.copy(node, inputs, graph.scales.get(node.name), **window), graph.shapes[node.name]
    )


def _fusable_pool(graph: Graph, node: Node, unit: Unit) -> Node | None:
    """A maximum over tiles can be taken of the sums, before they are rescaled or stored."""
    pool = graph.only_reader(node.name)
    if (
        not pool
        or pool.op != "MaxPool"
        or any(pool.attrs["pads"])
        or pool.attrs["kernel"] != pool.attrs["strides"]
    ):
        return None
    return pool if np.prod(pool.attrs["kernel"]) <= unit.registers // 4 else None


def _matrix(graph: Graph, node: Node) -> str:
    """The constant of a Dense or MatMul, whose rows each give an output."""
    return node.inputs[1 if node.op == "Dense" else 0]


def _bands(graph: Graph, node: Node, unit: Unit) -> list[tuple[range, range]]:
    """Blocks of (rows, columns) that hold all of a float matrix that is mostly zeros, as a filter's is."""
    matrix = graph.constants.get(_matrix(graph, node))
    if matrix is None or node.name in graph.scales or sum(size > 1 for size in matrix.shape[:-2]):
        return []
    height, width = matrix.shape[-2:]
    used, size = matrix.reshape(height, width) != 0, max(unit.lanes if node.op == "Dense" else 0, _BAND_ROWS)
    blocks = [range(start, min(start + size, height)) for start in range(0, height, size)]
    spans = [np.flatnonzero(used[rows].any(axis=0)).tolist() or [0] for rows in blocks]
    # One length for all, so that they share a kernel.
    length = max(2, *(span[-1] + 1 - span[0] for span in spans))
    if len(blocks) < 2 or length > _WORTHWHILE * width:
        return []
    starts = [min(span[0], width - length) for span in spans]
    return [(rows, range(start, start + length)) for rows, start in zip(blocks, starts, strict=True)]


def _banded(
    builder: Builder, graph: Graph, inputs: list[str], node: Node, bands: list[tuple[range, range]]
) -> str:
    matrix, dense, pieces = graph.constants[_matrix(graph, node)], node.op == "Dense", []
    axis = len(graph.shapes[node.name]) - (1 if dense else 2)
    for rows, columns in bands:
        block, part = (
            matrix[..., rows, :][..., columns],
            builder.sliced(inputs[0 if dense else 1], axis, columns),
        )
        operands: list[Operand] = (
            [part, block, graph.constants[node.inputs[2]][rows]] if dense else [block, part]
        )
        pieces.append(builder.copy(node, operands, None))
    return builder.add("Concat", *pieces, name=f"{node.name}/bands", axis=axis)
