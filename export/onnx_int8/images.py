"""int8 values stay images (1, channels, rows, columns), and layers become convolutions where they can.

ONNX Runtime runs int8 convolutions channels last, and transposes on both sides of any reshape between them.
Its int8 average pools and dense layers are slower than the convolutions that do the same.
"""

from dataclasses import replace
from math import prod

import numpy as np

from ...graph.builder import Builder
from ...graph.model import Graph, Node, Scale, Shape
from ...graph.operators import OPERATORS

_FEWEST_WEIGHTS = 8192  # of a dense layer that gains more as a convolution than the reshapes cost


def with_images(graph: Graph) -> Graph:
    images = _Images(graph)
    for node in graph.nodes:
        images.builder.section = node.section
        images.holders[node.name] = images.place(node)
    return images.builder.finish_like(graph, images.plain)


def _image_shape(shape: Shape) -> Shape:
    """A sequence is one row, and a vector one pixel."""
    return (*shape[:2], *(1,) * (4 - len(shape)), *shape[2:])


class _Images:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.builder = Builder.after(graph)
        # value -> the name that holds its elements, in the same order but under any shape
        self.holders = {name: name for name in self.builder.shapes}

    def plain(self, name: str) -> str:
        return self.builder.reshape(self.holders[name], self.graph.shapes[name])

    def is_image(self, name: str) -> bool:
        shape = self.graph.shapes[name]
        return 2 <= len(shape) <= 4 and self.builder.shapes[self.holders[name]] == _image_shape(shape)

    def place(self, node: Node) -> str:
        scale, source = self.graph.scales.get(node.name), node.inputs[0]
        shape, rank = self.graph.shapes[node.name], len(self.graph.shapes[source])
        if scale and node.op == "Reshape":
            return self.holders[source]
        if not scale and node.op == "Convert":
            return self.builder.copy(node, [self.holders[source]], None)
        if scale and node.op == "Dense" and shape == (1, shape[-1]) and (image := self.dense_input(node)):
            return self.dense(node, image, scale)
        if scale and node.op == "AveragePool" and not any(node.attrs["pads"]):
            return self.average_pool(node, scale)
        if scale and all(
            self.is_image(name) and len(self.graph.shapes[name]) == rank for name in node.inputs
        ):
            if OPERATORS[node.op].kind == "elementwise":
                return self.builder.copy(node, [self.holders[name] for name in node.inputs], scale)
            if node.op == "ReduceMean" and node.attrs["axes"] == tuple(range(2, rank)):
                return self.builder.copy(node, [self.holders[source]], scale, axes=(2, 3))
        return self.builder.copy(node, [self.plain(name) for name in node.inputs], scale)

    def dense_input(self, node: Node) -> str | None:
        """As an image, if the layer is to be a convolution over all of it."""
        holder = self.holders[node.inputs[0]]
        if len(shape := self.builder.shapes[holder]) == 4 and shape[0] == 1:
            return holder
        if self.graph.constants[node.inputs[1]].size >= _FEWEST_WEIGHTS:
            return self.builder.reshape(holder, (1, prod(shape), 1, 1))
        return None

    def dense(self, node: Node, image: str, scale: Scale) -> str:
        (_, weights, bias), shape = node.inputs, self.builder.shapes[image]
        filters = self.builder.reshape(weights, (self.graph.shapes[weights][0], *shape[1:]))
        window = {"kernel": shape[2:], "strides": (1, 1), "pads": (0, 0, 0, 0), "dilations": (1, 1)}
        return self.builder.copy(replace(node, op="Conv"), [image, filters, bias], scale, **window, groups=1)

    def average_pool(self, node: Node, scale: Scale) -> str:
        """A depthwise convolution whose weights are all one step. It takes over a border of zeros."""
        source, pads = node.inputs[0], [0, 0, 0, 0]
        border = self.graph.producers.get(source)
        if border and border.op == "Pad" and not np.any(border.attrs["widths"][:2]):
            source, pads = border.inputs[0], np.transpose(border.attrs["widths"][2:]).ravel().tolist()
        channels, kernel = self.graph.shapes[source][1], node.attrs["kernel"]
        step = np.float32(1 / prod(kernel))
        sum_step = float(step * self.graph.scales[source].steps(0))
        weights = np.full((channels, 1, *kernel), step)
        inputs = [
            self.plain(source),
            self.builder.constant(weights, f"{node.name}:1", Scale(float(step))),
            self.builder.constant(np.zeros(channels), f"{node.name}:2", Scale(sum_step, bits=32)),
        ]
        return self.builder.copy(replace(node, op="Conv"), inputs, scale, pads=tuple(pads), groups=channels)
