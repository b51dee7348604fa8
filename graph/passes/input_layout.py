"""The choice of a channel and the order of I and Q, as the first nodes of a graph."""

from math import prod

from ...recordings.input_spec import InputSpec
from ..builder import Builder
from ..model import Graph


def taking_recorded(graph: Graph, spec: InputSpec) -> Graph:
    """`graph` takes samples of `spec.trained`; the result takes those of `spec`."""
    if spec.channel_axis is None and not spec.q_first:
        return graph
    builder = Builder(graph.input, (1, *spec.float_shape))
    for name, array in graph.constants.items():
        builder.constant(array, name, graph.scales.get(name))
    builder.section = "front_end"
    values = builder.input
    if (axis := spec.channel_axis) is not None:
        shape, channel = spec.float_shape, spec.reading.channel or 0
        channels = builder.reshape(
            values, (prod(shape[:axis]), shape[axis], prod(shape[axis + 1 :])), "input/channels"
        )
        values = builder.sliced(channels, 1, range(channel, channel + 1))
    if spec.q_first:
        pairs = builder.reshape(values, (prod(builder.shapes[values]) // 2, 2), "input/pairs")
        q, i = (builder.sliced(pairs, 1, range(part, part + 1)) for part in (0, 1))
        values = builder.add("Concat", i, q, name="input/iq", axis=1)
    renamed = {graph.input: builder.reshape(values, graph.shapes[graph.input], "input/trained")}
    for node in graph.nodes:
        inputs = [renamed.get(name, name) for name in node.inputs]
        renamed[node.name] = builder.copy(node, inputs, graph.scales.get(node.name))
    return builder.finish_like(graph, renamed.__getitem__)
