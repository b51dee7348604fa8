"""The layers of a float16 build that would not survive float16's sums."""

from dataclasses import replace

import numpy as np

from ....graph.builder import Builder
from ....graph.ensemble import logit_terms
from ....graph.index_arithmetic import index_arithmetic
from ....graph.kernel_machines import kernel_machines
from ....graph.model import Graph, Node

_LONG_SUM = 256
_DEAD = 1e-20  # a row of weights this small needs no scale


def with_delicate_sums_in_float32(graph: Graph) -> Graph:
    """Trees, kernel machines and linear models of many features compute in float32.

    The large layer of the last two keeps float16 weights, since reading those is what takes its time.
    """
    machines = kernel_machines(graph)
    layers = {machine.prototypes.name for machine in machines}
    layers |= {name for name in logit_terms(graph) if _is_long_linear_model(graph, name)}
    exact = {name for machine in machines for name in (*machine.formula, machine.classifier.name)}
    exact |= {node.name for node in graph.nodes_of("Forest")}
    exact |= index_arithmetic(graph)  # float16 counts only to 2048
    builder = Builder.after(graph)
    renamed = {name: name for name in builder.shapes}
    for node in graph.nodes:
        inputs = [renamed[name] for name in node.inputs]
        if node.name in layers or node.name in exact:
            node = replace(node, section="head")  # only the network is float16
        if node.name in layers and not node.attrs.get("relu"):
            renamed[node.name] = _with_half_weights(builder, node, inputs)
        else:
            renamed[node.name] = builder.copy(node, inputs, graph.scales.get(node.name))
    return builder.finish_like(graph, renamed.__getitem__)


def _with_half_weights(builder: Builder, layer: Node, inputs: list[str]) -> str:
    """Counted in int8's steps, so that prototypes that were fitted on that grid are exact."""
    weight, bias = (builder.constants[name] for name in inputs[1:])
    peaks = np.abs(weight).max(axis=1)
    steps = np.where(peaks > _DEAD, peaks / 127, 1)
    sums = builder.copy(layer, [inputs[0], weight / steps[:, None], bias / steps], None, half_weights=True)
    return builder.add("Mul", sums, steps, name=f"{layer.name}/steps", ieee=layer.ieee)


def _is_long_linear_model(graph: Graph, logits: str) -> bool:
    layer = graph.producers.get(logits)
    if layer is None or layer.op != "Dense" or graph.shapes[layer.inputs[0]][-1] <= _LONG_SUM:
        return False
    source = graph.producers.get(layer.inputs[0])
    if source and source.op == "Reshape":
        source = graph.producers.get(source.inputs[0])
    return source is None or source.section == "front_end"
