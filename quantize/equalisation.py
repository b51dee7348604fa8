"""Cross-layer equalisation: even out a value's channels, which must all share one scale.

A layer's output channel is divided by a factor and the next layers' weights for it are multiplied
by it. ReLU, pooling and reshaping in between do not mind, so the float result stays the same.
"""

import numpy as np
from numpy.typing import NDArray

from ..graph.executor import observe
from ..graph.model import Graph, Node
from ..graph.operators import WEIGHTED
from ..recordings.samples import Floats
from .ranges import member_logits

Channels = NDArray[np.int64]  # for each element, the channel that it came from

_WIDEST_SPREAD = 1e3  # a channel weaker than this is taken for dead, and is not amplified further


def equalised(graph: Graph, samples: Floats) -> dict[str, Floats]:
    """New weights and biases."""
    uses = {
        node.name: found
        for node in graph.nodes
        if node.op in WEIGHTED
        and "cap" not in node.attrs
        and (found := _uses(graph, node.name, _own_channels(graph, node)))
    }
    peaks: dict[str, Floats] = {}
    for name, value in observe(graph, samples):
        if name in uses:
            peak = value.abs().movedim(channel_axis(graph.producers[name]), 0).flatten(1).amax(1).numpy()
            peaks[name] = np.maximum(peaks.get(name, peak), peak)
    constants = dict(graph.constants)
    for name, consumers in uses.items():
        if not peaks[name].any():
            continue
        factors = _factors(
            peaks[name], [(constants[consumer.inputs[1]], channels) for consumer, channels in consumers]
        )
        _, weight, bias = graph.producers[name].inputs
        constants[weight], constants[bias] = (constants[weight].T / factors).T, constants[bias] / factors
        for consumer, channels in consumers:
            constants[consumer.inputs[1]] = constants[consumer.inputs[1]] * factors[channels]
    for last in map(graph.producers.get, member_logits(graph)):
        if not last or last.op != "Dense" or last.attrs.get("relu") or graph.shapes[last.name][-1] == 1:
            continue
        # What all logits have in common only takes up range.
        constants |= {name: constants[name] - constants[name].mean(axis=0) for name in last.inputs[1:]}
    return {
        name: np.ascontiguousarray(array)
        for name, array in constants.items()
        if array is not graph.constants[name]
    }


def channel_axis(layer: Node) -> int:
    """In a batch of the layer's values."""
    return 2 if layer.op == "Conv" else -1


def _factors(peaks: Floats, consumers: list[tuple[Floats, Channels]]) -> Floats:
    peaks = np.maximum(peaks / peaks.max(), 1 / _WIDEST_SPREAD)
    if all(weight.shape[1] == 1 for weight, _ in consumers):
        return peaks  # depthwise weights have a scale for each channel, so they take any factor for free
    # Otherwise what the values gain the weights lose: meet halfway.
    reach = np.zeros_like(peaks)
    for weight, channels in consumers:
        rows = np.abs(weight) / np.maximum(
            np.abs(weight).max(axis=tuple(range(1, weight.ndim)), keepdims=True), 1e-30
        )
        np.maximum.at(reach, np.broadcast_to(channels, weight.shape).ravel(), rows.ravel())
    factors = np.sqrt(peaks / np.maximum(reach, 1 / _WIDEST_SPREAD))
    return factors / factors.max()


def _own_channels(graph: Graph, layer: Node) -> Channels:
    shape = graph.shapes[layer.name]
    return np.broadcast_to(np.indices(shape, sparse=True)[1 if layer.op == "Conv" else -1], shape)


def _uses(graph: Graph, name: str, channels: Channels) -> list[tuple[Node, Channels]]:
    """The layers that a value ends in, with the channel that each of their weights meets.

    Empty if anything on the way would notice a factor.
    """
    found: list[tuple[Node, Channels]] = []
    across = {"Conv": (0, 2, 3), "Dense": tuple(range(channels.ndim - 1))}
    for consumer in graph.consumers[name]:
        attrs, summed = consumer.attrs, across.get(consumer.op, (2, 3))
        summed = attrs.get("axes", summed)
        uniform = consumer.op in ("Reshape", "Transpose", "Relu") or (
            max(summed, default=0) < channels.ndim
            and (channels == channels.max(axis=summed, keepdims=True)).all()
        )
        if not uniform:
            return []
        if consumer.op == "Dense":
            further = [(consumer, channels.max(axis=summed)[None])]
        elif consumer.op == "Conv":
            by_group = channels[0, :, 0, 0].reshape(attrs["groups"], -1, 1, 1)
            further = [(consumer, by_group.repeat(graph.shapes[consumer.name][1] // attrs["groups"], axis=0))]
        elif consumer.op == "Transpose":
            further = _uses(graph, consumer.name, channels.transpose(attrs["perm"]))
        elif consumer.op in ("Reshape", "Relu"):
            further = _uses(graph, consumer.name, channels.reshape(graph.shapes[consumer.name]))
        elif consumer.op in ("MaxPool", "AveragePool", "ReduceMax", "ReduceMean"):
            further = _uses(
                graph,
                consumer.name,
                np.broadcast_to(channels.max(axis=summed, keepdims=True), graph.shapes[consumer.name]),
            )
        else:
            further = []
        if not further:
            return []
        found += further
    return [] if graph.is_output(name) else found
