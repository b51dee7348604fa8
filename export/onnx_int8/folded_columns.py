"""A convolution of few input channels takes several columns at a time, as the channels of one pixel.

ONNX Runtime spends about as long on each tap of each pixel, however few channels it has, and that makes a
network's first layer its slowest. It works channels last, so it drops our transposes, and no data move.
"""

from dataclasses import replace
from math import gcd

import numpy as np
from numpy.typing import NDArray

from ...graph.builder import Builder
from ...graph.model import Graph, Node

_MOST_CHANNELS = 4
_TAP_COST = 500  # in multiply-adds


def with_folded_columns(graph: Graph) -> Graph:
    builder = Builder.after(graph)
    renamed = {name: name for name in builder.shapes}
    for node in graph.nodes:
        builder.section, inputs = node.section, [renamed[name] for name in node.inputs]
        if columns := _columns_at_a_time(graph, node):
            renamed[node.name] = _folded(builder, graph, node, inputs[0], columns)
        else:
            renamed[node.name] = builder.copy(node, inputs, graph.scales.get(node.name))
    return builder.finish_like(graph, renamed.__getitem__)


def _columns_at_a_time(graph: Graph, node: Node) -> int | None:
    """How many output columns are best computed as one pixel, or None to leave the layer as it is.

    With a stride, even a count of one folds the input.
    """
    if node.op != "Conv" or node.name not in graph.scales or node.attrs["groups"] > 1:
        return None
    _, channels, _, width = graph.shapes[node.inputs[0]]
    _, filters, _, columns = graph.shapes[node.name]
    stride, taps = node.attrs["strides"][1], node.attrs["kernel"][1]
    if channels > _MOST_CHANNELS or width % stride:
        return None
    costs: dict[int | None, float] = {None: taps * (_TAP_COST + channels * filters)}
    common = gcd(width // stride, columns)
    for count in (count for count in range(1, common + 1) if common % count == 0 and count * stride > 1):
        products = channels * count * stride * filters * count
        costs[count] = len(_reach(node, count)) * (_TAP_COST + products) / count
    return min(costs, key=costs.__getitem__)


def _columns_read(node: Node, count: int) -> NDArray[np.int_]:
    """(count, taps): the input's column for each tap of the first outputs."""
    stride, dilation, taps = (node.attrs[key][1] for key in ("strides", "dilations", "kernel"))
    return np.arange(count)[:, None] * stride + np.arange(taps) * dilation - node.attrs["pads"][1]


def _reach(node: Node, count: int) -> range:
    """The folded input's pixels that the first folded output reads."""
    pixels = _columns_read(node, count) // (count * node.attrs["strides"][1])
    return range(int(pixels.min()), max(int(pixels.max()), 0) + 1)


def _folded(builder: Builder, graph: Graph, node: Node, source: str, count: int) -> str:
    (weights, bias), attrs = (graph.constants[name] for name in node.inputs[1:]), node.attrs
    (filters, channels, rows, _), reach = weights.shape, _reach(node, count)
    span = count * attrs["strides"][1]
    spread = np.zeros((count, filters, span, channels, rows, len(reach)), np.float32)
    for (output, tap), column in np.ndenumerate(_columns_read(node, count)):
        spread[output, :, column % span, :, :, column // span - reach.start] = weights[..., tap]
    arrays = spread.reshape(count * filters, span * channels, rows, len(reach)), np.tile(bias, count)
    parameters = []
    for name, array in zip(node.inputs[1:], arrays, strict=True):
        scale = graph.scales[name]
        steps = scale.step * count if isinstance(scale.step, tuple) else scale.step
        parameters.append(builder.constant(array, name, replace(scale, step=steps)))
    pixels, results = graph.shapes[node.inputs[0]][3] // span, graph.shapes[node.name][3] // count
    folded = builder.copy(
        node,
        [_with_channels(builder, source, span * channels), *parameters],
        graph.scales[node.name],
        kernel=(rows, len(reach)),
        strides=(attrs["strides"][0], 1),
        dilations=(attrs["dilations"][0], 1),
        pads=(attrs["pads"][0], -reach.start, attrs["pads"][2], results + reach[-1] - pixels),
    )
    return _with_channels(builder, folded, filters)


def _with_channels(builder: Builder, image: str, channels: int) -> str:
    """The same rows, cut into pixels of so many channels."""
    images, before, rows, columns = builder.shapes[image]
    shape = (images, rows, columns * before // channels, channels)
    return builder.transposed(builder.reshape(builder.transposed(image, (0, 2, 3, 1)), shape), (0, 3, 1, 2))
