"""A graph of whole windows -> a frame graph and a window graph, for a ring of features to join.

Of the nodes that treat each frame on its own, the frame graph gets those that make a stream cheapest. That
is a minimum cut, since what a node saves must be weighed against the values that then cross the ring.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import accumulate
from math import ceil, inf, prod

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from ...recordings.windows import Windowing
from ..builder import Builder
from ..model import Graph, Node
from ..operators import OPERATORS, node_operations
from .time_axis import Time, frame_constant, framewise_values

# In arithmetic operations
_CALL_COST = 200  # of calling a kernel
_RING_COST = 4  # of writing a value to the ring and reading it back
# Scoring a whole window also runs the frame graph for each frame, so that cost counts with this weight.
_WHOLE_WINDOW_WEIGHT = 0.5
_CAPACITY = 2**29  # scipy's flows are int32
_FRAME_SIDE, _WINDOW_SIDE = 0, 1


@dataclass(frozen=True)
class Split:
    """Nodes keep their names. int8 crosses the ring as floats, which hold it exactly."""

    frame: Graph  # (1, 1, *frame) -> (1, features)
    window: Graph  # (1, frames, features) -> the whole graph's outputs
    times: Mapping[str, Time]  # of the frame graph's values, as they lie in the whole graph


def split_frames(graph: Graph, windowing: Windowing) -> Split | None:
    """None if no work on single frames pays, in which case the ring holds the raw frames."""
    if windowing.length == 1:
        return None
    times = framewise_values(graph)
    early = _cheapest_cut(graph, times, share=min(1, windowing.hop / windowing.length))
    return split_after(graph, {name: times[name] for name in early}) if len(early) > 1 else None


def split_after(graph: Graph, times: Mapping[str, Time]) -> Split:
    """`times` are the input and the frame graph's nodes: framewise values, with all that they need."""
    crossing = [name for name in (graph.input, *graph.producers) if _crosses(graph, name, times)]
    return Split(_frame_graph(graph, times, crossing), _window_graph(graph, times, crossing), times)


def _crosses(graph: Graph, name: str, early: Collection[str]) -> bool:
    is_read_later = any(consumer.name not in early for consumer in graph.consumers[name])
    return name in early and (is_read_later or graph.is_output(name))


def _frame_graph(graph: Graph, times: Mapping[str, Time], crossing: list[str]) -> Graph:
    builder = Builder(graph.input, times[graph.input].frame_shape(graph.shapes[graph.input]))
    renamed = {graph.input: graph.input}

    def constant(node: Node, name: str) -> str:
        array = frame_constant(graph, node, name, times[node.name])
        assert array is not None
        return builder.constant(array, name, graph.scales.get(name))

    for node in (node for node in graph.nodes if node.name in times):
        time = times[node.name]
        attrs: dict[str, object] = {}
        shape = time.frame_shape(graph.shapes[node.name])
        if node.op == "Reshape":
            attrs["shape"] = shape
        elif node.op == "Slice":
            ranges = list(node.attrs["ranges"])
            ranges[time.axis] = range(shape[time.axis])
            attrs["ranges"] = tuple(ranges)
        operands = [renamed.get(name) or constant(node, name) for name in node.inputs]
        renamed[node.name] = builder.copy(node, operands, graph.scales.get(node.name), **attrs)
    builder.section = "front_end"  # which stays float32 in every precision
    rows = []
    for name in crossing:
        value = renamed[name]
        if name in graph.scales:
            value = builder.add("Convert", value, name=f"{name}/ring")
        rows.append(builder.reshape(value, (1, prod(builder.shapes[value])), f"{name}/ring/row"))
    return builder.finish(builder.add("Concat", *rows, name="ring", axis=1) if len(rows) > 1 else rows[0])


def _window_graph(graph: Graph, times: Mapping[str, Time], crossing: list[str]) -> Graph:
    frames = times[graph.input].frames
    widths = [prod(graph.shapes[name]) // frames for name in crossing]
    builder = Builder(f"{graph.input}/ring/whole", (1, frames, sum(widths)))
    builder.section = "front_end"
    renamed = {
        name: builder.constant(array, name, graph.scales.get(name)) for name, array in graph.constants.items()
    }
    for name, width, end in zip(crossing, widths, accumulate(widths), strict=True):
        value = builder.input
        if len(crossing) > 1:
            value = builder.sliced(value, 2, range(end - width, end))
        before, _, after = times[name].unfolded(graph.shapes[name])
        if before > 1:
            value = builder.reshape(value, (frames, before, after))
            value = builder.add("Transpose", value, name=f"{name}/ring/transpose", perm=(1, 0, 2))
        value = builder.reshape(value, graph.shapes[name], f"{name}/ring")
        if scale := graph.scales.get(name):
            value = builder.add("Convert", value, name=f"{name}/ring/int8", scale=scale)
        renamed[name] = value
    for node in (node for node in graph.nodes if node.name not in times):
        inputs = [renamed[name] for name in node.inputs]
        renamed[node.name] = builder.copy(node, inputs, graph.scales.get(node.name))
    return builder.finish_like(graph, renamed.__getitem__)


def _cheapest_cut(graph: Graph, times: Mapping[str, Time], share: float) -> list[str]:
    """The input and the frame graph's nodes. Each answer of a stream brings that `share` of a window anew.

    An edge costs its capacity if it leads from the frame side to the window side.
    """
    vertices = {name: 2 + 2 * place for place, name in enumerate(times)}
    edges = {(_FRAME_SIDE, vertices[graph.input]): inf}
    for name, vertex in vertices.items():
        if node := graph.producers.get(name):
            saving = _saving(graph, node, times[name].frames, share)
            edges[(_FRAME_SIDE, vertex) if saving > 0 else (vertex, _WINDOW_SIDE)] = abs(saving)
            edges |= {(vertex, vertices[source]): inf for source in node.inputs if source in vertices}
        # Through a vertex of its own, so that a value is paid for once however many nodes read it.
        ring = vertex + 1
        edges[vertex, ring] = _RING_COST * prod(graph.shapes[name]) * (2 if name in graph.scales else 1)
        consumers = [vertices.get(consumer.name, _WINDOW_SIDE) for consumer in graph.consumers[name]]
        edges |= {(ring, consumer): inf for consumer in consumers + [_WINDOW_SIDE] * graph.is_output(name)}
    frame_side = _source_side(edges, vertex_count=2 + 2 * len(vertices))
    return [name for name, vertex in vertices.items() if vertex in frame_side]


def _saving(graph: Graph, node: Node, frames: int, share: float) -> float:
    """For each answer, if the node is in the frame graph. There it is called, and reads its weights, anew."""
    if OPERATORS[node.op].kind == "move":
        return 0
    weights = sum(graph.constants[name].size for name in node.inputs if name in graph.constants)
    each_call = _CALL_COST + (weights if OPERATORS[node.op].kind in ("matrix", "window") else 0)
    operations = max(node_operations(node, graph.shapes), prod(graph.shapes[node.inputs[0]]))
    return (1 - share) * operations - (share + _WHOLE_WINDOW_WEIGHT) * frames * each_call


def _source_side(edges: Mapping[tuple[int, int], float], vertex_count: int) -> set[int]:
    """Of the minimum cut with the fewest vertices there: those that a maximum flow can still reach."""
    unit = sum(cost for cost in edges.values() if cost < inf) / _CAPACITY
    costs = np.array([ceil(min(cost / unit, 2 * _CAPACITY)) for cost in edges.values()], np.int32)
    ends = np.array(list(edges), np.int32).T
    capacities = csr_array((costs, tuple(ends)), shape=(vertex_count, vertex_count))
    flow = maximum_flow(capacities, _FRAME_SIDE, _WINDOW_SIDE).flow
    return set(breadth_first_order(capacities > flow, _FRAME_SIDE, return_predecessors=False).tolist())
