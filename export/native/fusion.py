"""Which nodes share a kernel. Only the last node of a group is ever written to memory."""

from ...graph.model import Graph, Node
from ...graph.operators import OPERATORS
from .copies import VIEWS
from .layers import feeds_pointwise

Group = tuple[Node, ...]


def fuse_groups(graph: Graph) -> list[Group]:
    """In an order in which they can run."""
    groups: dict[str, list[Node]] = {}
    home: dict[str, str] = {}  # node -> the last node of its group
    for node in reversed(graph.nodes):
        if node.op in (*VIEWS, "Concat"):
            continue
        homes = {home.get(reader.name, "") for reader in graph.readers[node.name]}
        last = homes.pop() if len(homes) == 1 and node.name not in graph.outputs else ""
        home[node.name] = last if last and _can_join(graph, node, groups[last]) else node.name
        groups.setdefault(home[node.name], []).append(node)
    return [tuple(reversed(group)) for group in reversed(groups.values())]


def _can_join(graph: Graph, node: Node, group: list[Node]) -> bool:
    if feeds_pointwise(graph, node):
        return True
    kind, shape = OPERATORS[node.op].kind, graph.shapes[node.name]
    if kind == "elementwise":
        # Not through a broadcast or a window, where each element would be computed many times.
        return all(
            OPERATORS[reader.op].kind == "reduce"
            or (OPERATORS[reader.op].kind == "elementwise" and graph.shapes[reader.name] == shape)
            for reader in graph.readers[node.name]
        )
    return kind not in ("reduce", "forest") and all(
        OPERATORS[member.op].kind == "elementwise" and graph.shapes[member.name] == shape for member in group
    )
