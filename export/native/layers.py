"""The kinds of layer that have kernels of their own."""

from ...graph.model import Graph, Node


def is_depthwise(graph: Graph, node: Node) -> bool:
    return (
        node.op == "Conv"
        and 1 < node.attrs["groups"] == graph.shapes[node.inputs[0]][3] == graph.shapes[node.name][3]
    )


def is_product(graph: Graph, node: Node) -> bool:
    """Whether a node sums over input channels, in a tile of registers."""
    return node.op in ("Conv", "Dense", "MatMul") and not is_depthwise(graph, node)


def feeds_pointwise(graph: Graph, node: Node) -> bool:
    """A depthwise layer that is computed inside the pointwise layer after it."""
    reader = graph.only_reader(node.name)
    if not is_depthwise(graph, node) or reader is None or reader.op != "Conv":
        return False
    attrs = reader.attrs
    return {*attrs["kernel"], *attrs["strides"], *attrs.get("pool", ()), attrs["groups"]} == {1} and not any(
        attrs["pads"]
    )
