"""A graph cut in two where its front end ends."""

from itertools import accumulate
from math import prod

from ..builder import Builder
from ..model import Graph


def split_front_end(graph: Graph) -> tuple[Graph, Graph]:
    """(raw sample -> features, features -> the graph's outputs). Every value keeps its name.

    Where several values leave the front end, as in an ensemble, the features are all of them in one row.
    So is a single one whose first axis is not the sample's, such as a batch of frames.
    """
    early = {graph.input, *(node.name for node in graph.nodes if node.section == "front_end")}
    read_later = {name for node in graph.nodes if node.name not in early for name in node.inputs}
    crossing = [name for name in graph.shapes if name in early and name in read_later]
    sizes = [prod(graph.shapes[name]) for name in crossing]
    front, features = Builder.extending(graph), crossing[0]
    is_packed = len(crossing) > 1 or graph.shapes[features][:1] != (1,)
    if is_packed:
        front.section = "front_end"
        rows = [front.reshape(name, (1, size)) for name, size in zip(crossing, sizes, strict=True)]
        features = front.add("Concat", *rows, name="features", axis=1)
    rest = Builder(features, front.shapes[features])
    rest.section = "front_end"
    if is_packed:
        for name, size, end in zip(crossing, sizes, accumulate(sizes), strict=True):
            row = rest.sliced(features, 1, range(end - size, end))
            rest.add("Reshape", row, name=name, shape=graph.shapes[name])
    for name, array in graph.constants.items():
        rest.constant(array, name, graph.scales.get(name))
    for node in graph.nodes:
        if node.name not in early:
            rest.copy(node, node.inputs, graph.scales.get(node.name))
    return front.finish(features), rest.finish_like(graph)
