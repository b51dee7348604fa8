"""Masks rule a value out by adding minus infinity, or by filling with it."""

import numpy as np

from .model import Graph, Node

_MASKING = ("Add", "Sub", "Where")


def is_mask(graph: Graph, node: Node) -> bool:
    constants = (graph.constants[name] for name in node.inputs if name in graph.constants)
    return node.op in _MASKING and any(np.isinf(array).any() for array in constants)
