"""What the passes need to know of a node: its kind of kernel, and the types that it computes in."""

from math import prod
from typing import Any

import numpy as np

from ....graph.model import Graph, Node
from ..target import ISA

VIEWS = ("Reshape", "Slice", "Transpose")  # operators that move no data


def is_depthwise(graph: Graph, node: Node) -> bool:
    return (
        node.op == "Conv"
        and 1 < node.attrs["groups"] == graph.shapes[node.inputs[0]][3] == graph.shapes[node.name][3]
    )


def is_gemm(graph: Graph, node: Node) -> bool:
    """Whether a node sums over input channels, as a matrix product does."""
    return node.op in ("Conv", "Dense", "MatMul") and not is_depthwise(graph, node)


def is_copy(graph: Graph, node: Node) -> bool:
    return node.op == "Convert" and graph.scales.get(node.inputs[0]) == graph.scales.get(node.name)


def feeds_pointwise(graph: Graph, node: Node, isa: ISA) -> bool:
    """A depthwise layer that is computed inside the pointwise layer after it."""
    consumer = graph.only_consumer(node.name)
    if not is_depthwise(graph, node) or consumer is None or consumer.op != "Conv":
        return False
    attrs = consumer.attrs
    is_pointwise = {*attrs["kernel"], *attrs["strides"], attrs["groups"]} == {1} and not any(attrs["pads"])
    return is_pointwise and not feeds_max_pool(graph, consumer, isa)


def feeds_max_pool(graph: Graph, node: Node, isa: ISA) -> bool:
    """A convolution whose sums are pooled while they are in registers, before they are rescaled."""
    pool = graph.only_consumer(node.name)
    if node.op != "Conv" or is_depthwise(graph, node) or pool is None or pool.op != "MaxPool":
        return False
    is_tiling = pool.attrs["kernel"] == pool.attrs["strides"] and not any(pool.attrs["pads"])
    return is_tiling and prod(pool.attrs["kernel"]) <= isa.registers // 4


def byte_type(isa: ISA) -> np.dtype[Any]:
    return np.dtype(np.uint8 if isa.byte_offset else np.int8)


def float_type(node: Node, isa: ISA) -> np.dtype[Any]:
    return np.dtype(np.float16 if isa.half and node.section == "network" else np.float32)


def operand_type(graph: Graph, node: Node, isa: ISA) -> np.dtype[Any]:
    """In which the multiplying instruction takes a layer's input."""
    if node.name not in graph.scales:
        return float_type(node, isa)
    return np.dtype(np.int16) if isa.widened else byte_type(isa)
