"""In an ONNX file, outputs and values share one set of names."""

from collections.abc import Collection
from dataclasses import replace

from ..model import Graph


def with_free_names(graph: Graph, names: Collection[str]) -> Graph:
    """No value has one of these names, as a user's layer might."""

    def new(value: str) -> str:
        if value in names:
            while value in graph.shapes:
                value += "_"
        return value

    return Graph(
        new(graph.input),
        {name: new(value) for name, value in graph.outputs.items()},
        tuple(
            replace(node, name=new(node.name), inputs=tuple(map(new, node.inputs))) for node in graph.nodes
        ),
        {new(name): array for name, array in graph.constants.items()},
        {new(name): shape for name, shape in graph.shapes.items()},
        {new(name): scale for name, scale in graph.scales.items()},
    )
