"""What the passes need to know of a node: its kind of kernel, and the types that it computes in."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from ....graph.model import Graph, Node, Shape
from ....recordings.samples import Floats
from ..target import ISA

VIEWS = ("Reshape", "Slice", "Transpose")  # operators that move no data
_MOST_TAPS, _MOST_THRESHOLDS = 32, 32  # which are written out
_MOST_STEPS_ON_STACK = 1024  # of a vector each


def is_depthwise(graph: Graph, node: Node) -> bool:
    return (
        node.op == "Conv"
        and 1 < node.attrs["groups"] == graph.shapes[node.inputs[0]][3] == graph.shapes[node.name][3]
    )


def is_gemm(graph: Graph, node: Node) -> bool:
    """Whether a node sums over input channels, as a matrix product does."""
    return node.op in ("Conv", "Dense", "MatMul") and not is_depthwise(graph, node)


def reads_int8(graph: Graph, layer: Node) -> bool:
    """Whether a layer sums products of integers. Its result may still be float."""
    return layer.inputs[0] in graph.scales


def sums_by_dot_products(graph: Graph, depthwise: Node, isa: ISA) -> bool:
    return depthwise.name in graph.scales and isa.pairs == 1


def is_copy(graph: Graph, node: Node) -> bool:
    return node.op == "Convert" and graph.scales.get(node.inputs[0]) == graph.scales.get(node.name)


def feeds_pointwise(graph: Graph, node: Node, isa: ISA) -> bool:
    """A depthwise layer that is computed inside the pointwise layer after it."""
    consumer = graph.only_consumer(node.name)
    if not is_depthwise(graph, node) or consumer is None or not _is_pointwise(consumer):
        return False
    if sums_by_dot_products(graph, node, isa):  # which wants a tile of its own shape
        return False
    return not feeds_max_pool(graph, consumer, isa) and not feeds_counted(graph, consumer)


def feeds_max_pool(graph: Graph, node: Node, isa: ISA) -> bool:
    """A convolution whose sums are pooled while they are in registers, before they are rescaled."""
    pool = graph.only_consumer(node.name)
    if node.op != "Conv" or is_depthwise(graph, node) or pool is None or pool.op != "MaxPool":
        return False
    is_tiling = pool.attrs["kernel"] == pool.attrs["strides"] and not any(pool.attrs["pads"])
    return is_tiling and prod(pool.attrs["kernel"]) <= isa.registers // 4


def is_filter_over_time(node: Node, shapes: Mapping[str, Shape]) -> bool:
    """A convolution along one row, in which each output channel reads one input channel."""
    if node.op != "Conv" or node.attrs.get("relu") or node.ieee:
        return False
    *rows, _, inputs = shapes[node.inputs[0]]
    outputs, _, height, taps = shapes[node.inputs[1]]
    is_one_row = prod((*rows, *shapes[node.name][:2], height)) == 1
    return is_one_row and taps <= _MOST_TAPS and (inputs == 1 or inputs == outputs == node.attrs["groups"])


def ramp_before(mean: Node, producers: Mapping[str, Node], constants: Mapping[str, Floats]) -> list[Node]:
    """The nodes of `min(relu(x - thresholds), 1)` if this is the mean of that, and else none."""
    ramp = [mean]
    for op in ("Min", "Relu", "Sub"):
        if (node := producers.get(ramp[0].inputs[0])) is None or node.op != op or node.ieee:
            return []
        ramp.insert(0, node)
    shift, _, cap, _ = ramp
    is_ramp = shift.inputs[1] in constants and np.array_equal(np.ravel(constants.get(cap.inputs[1], 0)), [1])
    return ramp[:-1] if is_ramp and mean.op == "ReduceMean" and not shift.attrs else []


def is_counted(graph: Graph, node: Node) -> bool:
    """A filter of which only the share of time above some thresholds is needed."""
    if not is_filter_over_time(node, graph.shapes):
        return False
    mean: Node | None = node
    for _ in range(4):  # through a ramp
        mean = mean and graph.only_consumer(mean.name)
    if mean is None or not (ramp := ramp_before(mean, graph.producers, graph.constants)):
        return False
    thresholds = graph.shapes[ramp[0].inputs[1]]
    return (
        mean.attrs["axes"] == (2,)
        and thresholds == graph.shapes[mean.name]
        and thresholds[1] <= _MOST_THRESHOLDS
    )


def feeds_counted(graph: Graph, node: Node) -> bool:
    """A pointwise layer that is computed inside the counted depthwise layer after it."""
    consumer = graph.only_consumer(node.name)
    if consumer is None or not is_depthwise(graph, consumer) or not is_counted(graph, consumer):
        return False
    fits = graph.shapes[node.name][2] + sum(consumer.attrs["pads"]) <= _MOST_STEPS_ON_STACK
    return fits and _is_pointwise(node) and not node.attrs.get("relu") and not node.ieee


def _is_pointwise(node: Node) -> bool:
    attrs = node.attrs
    return (
        node.op == "Conv"
        and {*attrs["kernel"], *attrs["strides"], attrs["groups"]} == {1}
        and not any(attrs["pads"])
    )


def byte_type(isa: ISA) -> np.dtype[Any]:
    return np.dtype(np.uint8 if isa.byte_offset else np.int8)


def float_type(node: Node, isa: ISA) -> np.dtype[Any]:
    return np.dtype(np.float16 if isa.half and node.section == "network" else np.float32)


def operand_type(graph: Graph, node: Node, isa: ISA) -> np.dtype[Any]:
    """In which the multiplying instruction takes a layer's input."""
    if not reads_int8(graph, node):
        return float_type(node, isa)
    return np.dtype(np.int16) if isa.widened else byte_type(isa)
