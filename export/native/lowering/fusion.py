"""Which nodes share a kernel. Only the last node of a group is ever written to memory."""

from dataclasses import dataclass
from typing import Literal

from ....graph.model import Graph, Node
from ....graph.operators import OPERATORS
from ..target import ISA
from .layers import (
    VIEWS,
    feeds_counted,
    feeds_max_pool,
    feeds_pointwise,
    is_copy,
    is_counted,
    is_depthwise,
    is_gemm,
)

Kind = Literal[
    "convolution",
    "matmul",
    "depthwise",
    "reduction",
    "counts",
    "forest",
    "fourier",
    "recurrent",
    "attention",
    "top_k",
    "map",
]
# The kinds of operator that nothing follows in their kernel, and that kernel
_ON_THEIR_OWN: dict[str, Kind] = {
    "reduce": "reduction",
    "forest": "forest",
    "fourier": "fourier",
    "recurrent": "recurrent",
    "attention": "attention",
    "sort": "top_k",
}


@dataclass(frozen=True)
class Group:
    """The `anchor` gives the kernel its loops. Element-wise nodes ride along, before or after it."""

    kind: Kind  # a Dense is a convolution, and a pool is a map
    nodes: tuple[Node, ...]
    anchor: Node
    depthwise: Node | None = None  # that makes a convolution's input
    pool: Node | None = None  # of a convolution's sums

    @property
    def last(self) -> Node:
        return self.nodes[-1]

    @property
    def pool_size(self) -> tuple[int, int]:
        return self.pool.attrs["kernel"] if self.pool else (1, 1)

    @property
    def inputs(self) -> list[str]:
        own = {node.name for node in self.nodes}
        return [name for node in self.nodes for name in node.inputs if name not in own]


def fuse(graph: Graph, isa: ISA) -> list[Group]:
    """In an order in which they can run."""
    groups: dict[str, list[Node]] = {}
    home: dict[str, str] = {}  # node -> the last node of its group
    for node in reversed(graph.nodes):
        if node.op in (*VIEWS, "Concat"):
            continue
        homes = {home.get(consumer.name, "") for consumer in graph.consumers[node.name]}
        last = homes.pop() if len(homes) == 1 and not graph.is_output(node.name) else ""
        home[node.name] = last if last and _can_join(graph, node, groups[last], isa) else node.name
        groups.setdefault(home[node.name], []).append(node)
    return [_classified(graph, tuple(reversed(nodes))) for nodes in reversed(groups.values())]


def _can_join(graph: Graph, node: Node, group: list[Node], isa: ISA) -> bool:
    consumers = graph.consumers[node.name]
    # Where int8 begins and ends, its bytes must be in memory for the self-test to reach them.
    if node.name in graph.scales and any(consumer.name not in graph.scales for consumer in consumers):
        return False
    if node.name in graph.scales and node.inputs[0] not in graph.scales:
        return all(is_copy(graph, member) for member in group)
    if feeds_pointwise(graph, node, isa) or feeds_max_pool(graph, node, isa):
        return True
    if is_counted(graph, node) or feeds_counted(graph, node):
        return True

    def is_map(other: Node) -> bool:
        return (
            OPERATORS[other.op].kind == "elementwise" and graph.shapes[other.name] == graph.shapes[node.name]
        )

    if is_map(node) or node.op in ("Gather", "Lookup"):
        # Not through a broadcast or a window, where each element would be computed many times.
        return all(is_map(consumer) or OPERATORS[consumer.op].kind == "reduce" for consumer in consumers)
    return OPERATORS[node.op].kind not in _ON_THEIR_OWN and all(map(is_map, group))


def _classified(graph: Graph, nodes: tuple[Node, ...]) -> Group:
    if any(is_counted(graph, node) for node in nodes):
        return Group("counts", nodes, nodes[-1])
    gemm = next((node for node in nodes if is_gemm(graph, node)), None)
    depthwise = next((node for node in nodes if is_depthwise(graph, node)), None)
    if gemm and gemm.op == "MatMul":
        return Group("matmul", nodes, gemm)
    if gemm:
        pool = next((node for node in nodes if node.op == "MaxPool"), None)
        return Group("convolution", nodes, gemm, depthwise, pool)
    if depthwise:
        return Group("depthwise", nodes, depthwise)
    return Group(_ON_THEIR_OWN.get(OPERATORS[nodes[-1].op].kind, "map"), nodes, nodes[-1])
