"""Convolutions get filters of zeros until their channels fill whole vectors. No result depends on those.

Without them ONNX Runtime leaves its quick kernels (`MlasConvSym`).
"""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ...graph.builder import Builder
from ...graph.model import Graph, Node
from ...graph.operators import OPERATORS

# A depthwise layer's channels must come in whole vectors; any other's must fill one, and come in halves.
_VECTOR = 16


def with_spare_channels(graph: Graph) -> Graph:
    spare, builder = _spare_counts(graph), Builder.after(graph)
    renamed = {name: name for name in builder.shapes}
    for node in graph.nodes:
        builder.section = node.section
        inputs, attrs = [renamed[name] for name in node.inputs], {}
        given, own = spare.get(node.inputs[0], 0), spare.get(node.name, 0)
        if _is_depthwise(graph, node) and own:
            inputs[1:] = (_grown(builder, name, own, 0) for name in node.inputs[1:])
            attrs["groups"] = node.attrs["groups"] + own
        elif node.op == "Conv" and (given or own):
            inputs[1:] = (_grown(builder, name, own, given) for name in node.inputs[1:])
        elif given and not own:
            inputs[0] = builder.sliced(inputs[0], 1, range(graph.shapes[node.inputs[0]][1]))
        renamed[node.name] = builder.copy(node, inputs, graph.scales.get(node.name), **attrs)
    return builder.finish_like(graph, renamed.__getitem__)


def _spare_counts(graph: Graph) -> dict[str, int]:
    """Value -> the channels to add. A value gets none if an int8 node would have to cut them off again."""
    nodes = [node for node in graph.nodes if node.name in graph.scales]
    mixing = {node.name for node in nodes if node.op == "Conv" and node.attrs["groups"] == 1}
    keeping = {node.name for node in nodes if _keeps_channels(graph, node)}
    growable, same_channels = mixing | keeping, DisjointSet(graph.shapes)
    for node in (node for node in nodes if node.name in keeping):
        for name in node.inputs[:1] if node.op == "Conv" else node.inputs:
            same_channels.merge(node.name, name)
    counts: dict[str, int] = {}
    for values in same_channels.subsets():
        consumers = [
            node for value in values for node in graph.consumers[value] if not _gives_floats(graph, node)
        ]
        if consumers and growable >= {*values, *(node.name for node in consumers)}:
            channels = graph.shapes[min(values)][1]
            whole = channels < _VECTOR or any(_is_depthwise(graph, node) for node in consumers)
            counts |= dict.fromkeys(values, -channels % (_VECTOR if whole else _VECTOR // 2))
    return counts


def _gives_floats(graph: Graph, node: Node) -> bool:
    return node.op == "Convert" and node.name not in graph.scales


def _is_depthwise(graph: Graph, node: Node) -> bool:
    if node.op != "Conv":
        return False
    return 1 < node.attrs["groups"] == graph.shapes[node.name][1] == graph.shapes[node.inputs[0]][1]


def _keeps_channels(graph: Graph, node: Node) -> bool:
    """Each channel of its image comes from the same channel of its inputs."""
    if node.op == "Conv":
        return _is_depthwise(graph, node)
    shapes = [graph.shapes[name] for name in (node.name, *node.inputs)]
    is_apart = OPERATORS[node.op].kind in ("elementwise", "window") or node.attrs.get("axes") == (2, 3)
    return is_apart and all(len(shape) == 4 and shape[1] == shapes[0][1] for shape in shapes)


def _grown(builder: Builder, name: str, filters: int, channels: int) -> str:
    """Weights or a bias, with so many more filters and input channels of zeros."""
    array, scale = builder.constants[name], builder.scales[name]
    if isinstance(scale.step, tuple):
        scale = replace(scale, step=scale.step + scale.step[-1:] * filters)
    return builder.constant(
        np.pad(array, [(0, filters), (0, channels), (0, 0), (0, 0)][: array.ndim]), name, scale
    )
