"""Fold what follows a layer into it: constant gains and offsets (batch normalisation), then ReLU."""

from dataclasses import replace

import numpy as np

from ...recordings.samples import Floats
from ..builder import Builder, Operand
from ..model import Graph, Node
from ..operators import WEIGHTED


def fuse(graph: Graph) -> Graph:
    """Also names each constant after the one node that reads it, as saved int8 plans expect."""
    builder = Builder(graph.input, graph.shapes[graph.input])
    renamed = {graph.input: graph.input}
    for node in graph.nodes:
        if node.name in renamed:
            continue
        inputs: list[Operand] = [
            graph.constants[name] if name in graph.constants else renamed[name] for name in node.inputs
        ]
        if node.op == "Reshape" and isinstance(inputs[0], str):
            builder.section = node.section
            renamed[node.name] = builder.reshape(inputs[0], node.attrs["shape"], node.name)
            continue
        chain = _followers(graph, node)
        parameters = _folded(graph, node, chain) if node.op in WEIGHTED else inputs[1:]
        if any(follower.op == "Relu" for follower in chain):
            node = replace(node, attrs={**node.attrs, "relu": True})
        if chain and chain[-1].op == "Min":
            node = replace(node, attrs={**node.attrs, "cap": 6.0})
        renamed[node.name] = made = builder.copy(node, [inputs[0], *parameters], None)
        for follower in chain:
            renamed[follower.name] = builder.reshape(made, graph.shapes[follower.name])
    return builder.finish_like(graph, renamed.__getitem__)


def _followers(graph: Graph, layer: Node) -> list[Node]:
    """The run of nodes after `layer` that it can absorb."""
    chain: list[Node] = []
    if layer.op not in (*WEIGHTED, "Add") or layer.attrs.get("relu"):
        return chain
    last = layer
    while (consumer := graph.only_consumer(last.name)) and consumer.section == layer.section:
        if last.op == "Relu":
            return [*chain, consumer] if _is_cap(graph, consumer) else chain
        if consumer.op not in ("Relu", "Reshape") and _per_channel(graph, layer, consumer) is None:
            break
        chain.append(last := consumer)
    return chain


def _is_cap(graph: Graph, node: Node) -> bool:
    """The second half of ReLU6."""
    limit = graph.constants.get(node.inputs[-1])
    return node.op == "Min" and limit is not None and limit.tolist() == 6


def _per_channel(graph: Graph, layer: Node, node: Node) -> Floats | None:
    """The constant of a Mul or Add after `layer`, as (channels,), if it varies along no other axis."""
    constants = [graph.constants[name] for name in node.inputs if name in graph.constants]
    if layer.op not in WEIGHTED or node.op not in ("Mul", "Add") or not constants:
        return None
    if not np.isfinite(constants[0]).all():  # a mask, which no int8 bias could hold
        return None
    shape = graph.shapes[layer.name]
    spread = np.broadcast_to(constants[0], graph.shapes[node.name])
    if spread.size != np.prod(shape):
        return None
    axis = 1 if layer.op == "Conv" else -1
    rows = np.moveaxis(spread.reshape(shape), axis, 0).reshape(shape[axis], -1)
    return rows[:, 0] if (rows == rows[:, :1]).all() else None


def _folded(graph: Graph, layer: Node, chain: list[Node]) -> list[Floats]:
    weight, bias = (graph.constants[name] for name in layer.inputs[1:])
    for node in chain:
        constant = _per_channel(graph, layer, node)
        if constant is not None and node.op == "Mul":
            weight, bias = (weight.T * constant).T, bias * constant
        elif constant is not None:
            bias = bias + constant
    return [weight, bias]
