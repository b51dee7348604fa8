"""A graph cut in two where its front end ends."""

from ..builder import Builder
from ..model import Graph, UnsupportedError


def split_front_end(graph: Graph) -> tuple[Graph, Graph]:
    """(raw sample -> features, features -> the graph's outputs)"""
    early = {graph.input, *(node.name for node in graph.nodes if node.section == "front_end")}
    crossing = {
        name for node in graph.nodes if node.name not in early for name in node.inputs if name in early
    }
    if len(crossing) != 1:
        raise UnsupportedError("the front end must hand exactly one value to the classifier")
    features = crossing.pop()
    front, rest = Builder.after(graph), Builder(graph.input, graph.shapes[features])
    for name, array in graph.constants.items():
        rest.constant(array, name, graph.scales.get(name))
    for node in graph.nodes:
        if node.name in early:
            front.copy(node, node.inputs, None)
        else:
            rest.copy(
                node,
                [rest.input if name == features else name for name in node.inputs],
                graph.scales.get(node.name),
            )
    return front.finish(features), rest.finish_like(graph)
