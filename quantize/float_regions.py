"""The cheap nodes that stay float because their neighbours do.

In a transformer these are the residual additions, and the scaling and masking of attention's scores.
In int8 they would need conversions that cost more than they save, and a mask would take all of the range.
"""

from collections.abc import Collection, Iterator

from ..graph.masks import is_mask
from ..graph.model import Graph, Node
from ..graph.operators import OPERATORS, WEIGHTED

_ABSORB_INFINITY = ("Exp", "Relu", "Sigmoid", "Tanh")  # they give a finite value for minus infinity


def among_floats(graph: Graph, candidates: Collection[str]) -> set[str]:
    """Those of the `candidates` for int8 that are better left in float."""
    floats = {node.name for node in graph.nodes if node.section == "network"}.difference(candidates)
    floats |= _masked(graph)
    cheap = [node for node in graph.nodes if node.name in candidates and _kind(node) != "move"]
    for node in reversed(cheap):
        consumers = list(_consumers(graph, node.name))
        is_normalized = any(own and own.name in floats and _kind(own) == "reduce" for own in consumers)
        if _kind(node) == "elementwise" and (
            is_normalized or all(own and own.name in floats for own in consumers)
        ):
            floats.add(node.name)
    for node in graph.nodes:
        if node.name in candidates and _continues_in_float(graph, node, floats):
            floats.add(node.name)
    return floats.intersection(candidates)


def _kind(node: Node) -> str:
    return OPERATORS[node.op].kind


def _masked(graph: Graph) -> set[str]:
    """The nodes that make or meet a mask's infinities."""
    infinite: set[str] = set()
    meeting: set[str] = set()
    for node in graph.nodes:
        if node.op not in WEIGHTED and (is_mask(graph, node) or infinite.intersection(node.inputs)):
            meeting.add(node.name)
            if _kind(node) in ("elementwise", "move") and node.op not in _ABSORB_INFINITY:
                infinite.add(node.name)
    return meeting


def _consumers(graph: Graph, name: str) -> Iterator[Node | None]:
    """The nodes that compute with a value, wherever it is moved first. None stands for an output."""
    if graph.is_output(name):
        yield None
    for consumer in graph.consumers[name]:
        if OPERATORS[consumer.op].int8 == "inherited" and _kind(consumer) == "move":
            yield from _consumers(graph, consumer.name)
        else:
            yield consumer


def _continues_in_float(graph: Graph, node: Node, floats: set[str]) -> bool:
    """It takes a float result that nothing else needs, and its other operands exist as floats too."""
    operands = [name for name in node.inputs if name not in graph.constants]
    taken = [name for name in operands if name in floats]
    if _kind(node) == "move" and node.op != "Concat":
        return bool(taken)
    if _kind(node) not in ("elementwise", "reduce", "move") or not taken:
        return False
    others = (graph.consumers[name] for name in operands if name not in floats)
    return all(graph.only_consumer(name) for name in taken) and all(
        any(consumer.name in floats for consumer in consumers) for consumers in others
    )
