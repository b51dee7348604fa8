"""The nodes that compute indices, and so need all of float32's digits."""

from .model import Graph
from .operators import OPERATORS


def index_arithmetic(graph: Graph) -> set[str]:
    """The indices that TopK gives, and all that leads to those of a Lookup, back to the last layers."""
    names = {node.name for node in graph.nodes_of("TopK") if node.attrs["gives"] == "indices"}
    needed = {node.inputs[1] for node in graph.nodes_of("Lookup")}
    for node in reversed(graph.nodes):
        if node.name in needed and OPERATORS[node.op].kind in ("elementwise", "lookup", "move", "reduce"):
            names.add(node.name)
            needed.update(node.inputs)
    return names
