"""A recurrent layer stops at the last step that is read.

Many models take the last row of a bidirectional layer. That is its backward half's first step.
"""

import numpy as np
from numpy.typing import NDArray

from ..builder import Builder
from ..model import Graph, Node

Turns = NDArray[np.int32]  # for each element, how many steps it takes to make; zero if it has another source


def without_unread_steps(graph: Graph) -> Graph:
    builder = Builder.after(graph)
    renamed = {name: name for name in builder.shapes}
    for node in graph.nodes:
        inputs = [renamed[name] for name in node.inputs]
        if node.op == "Recurrent" and (unread := _unread_steps(graph, node)):
            renamed[node.name] = _shortened(builder, node, inputs, unread)
        else:
            renamed[node.name] = builder.copy(node, inputs, graph.scales.get(node.name))
    return builder.finish_like(graph, renamed.__getitem__)


def _unread_steps(graph: Graph, node: Node) -> int:
    shape = graph.shapes[node.name]
    turns = np.arange(1, shape[0] + 1, dtype=np.int32)[:: -1 if node.attrs["reverse"] else 1]
    return shape[0] - max(1, _latest_read(graph, node.name, np.broadcast_to(turns[:, None, None], shape)))


def _latest_read(graph: Graph, name: str, turns: Turns) -> int:
    latest = 0
    for node in graph.consumers[name]:
        match node.op:
            case "Reshape":
                moved = turns.reshape(node.attrs["shape"])
            case "Transpose":
                moved = turns.transpose(node.attrs["perm"])
            case "Slice":
                moved = turns[np.ix_(*node.attrs["ranges"])]
            case "Concat":
                parts = [
                    turns if own == name else np.zeros(graph.shapes[own], np.int32) for own in node.inputs
                ]
                moved = np.concatenate(parts, node.attrs["axis"])
            case _:
                return int(turns.max())
        latest = max(latest, _latest_read(graph, node.name, moved))
    return int(turns.max()) if graph.is_output(name) else latest


def _shortened(builder: Builder, node: Node, inputs: list[str], unread: int) -> str:
    """Zeros stand for the steps that are left out."""
    projection, steps = builder.nodes[inputs[0]], range(builder.shapes[inputs[0]][0])
    x = builder.sliced(projection.inputs[0], 0, steps[unread:] if node.attrs["reverse"] else steps[:-unread])
    states = builder.copy(
        node, [builder.copy(projection, [x, *projection.inputs[1:]], None), *inputs[1:]], None
    )
    return builder.padded(states, 0, *((unread, 0) if node.attrs["reverse"] else (0, unread)))
