"""Masks rule a value out by adding minus infinity, or by filling or padding with it."""

import numpy as np

from .model import Graph, Node

_MASKING = ("Add", "Concat", "Sub", "Where")


def is_mask(graph: Graph, node: Node) -> bool:
    constants = (graph.constants[name] for name in node.inputs if name in graph.constants)
    return node.op in _MASKING and any(np.isinf(array).any() for array in constants)


def leaks_infinity(graph: Graph, node: Node) -> bool:
    """A mask does, unless it is added before a softmax and leaves a part of each row, as a causal one."""
    if not is_mask(graph, node):
        return False
    softmax = graph.only_consumer(node.name)
    if node.op != "Add" or softmax is None or softmax.op != "Softmax":
        return True
    mask = next(graph.constants[name] for name in node.inputs if name in graph.constants)
    largest = np.broadcast_to(mask, graph.shapes[node.name]).max(axis=softmax.attrs["axis"])
    return not np.isfinite(largest).all()
