"""Several recognisers of the same samples as one graph."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from .builder import Builder
from .model import Graph, Node, UnsupportedError


@dataclass(frozen=True)
class Member:
    name: str  # put before the names of its layers
    graph: Graph  # float, from the raw sample to probabilities
    weight: float


def ensemble(members: Sequence[Member]) -> Graph:
    """The softmax of the weighted sum of the members' logits. What they have in common is computed once."""
    first = members[0].graph
    builder = Builder(first.input, first.shapes[first.input])
    copies: dict[Hashable, list[Node]] = defaultdict(list)
    terms = []
    for member in members:
        graph = member.graph
        ends = graph.shapes[graph.input], graph.shapes[graph.scores]
        if ends != (first.shapes[first.input], first.shapes[first.scores]):
            raise UnsupportedError(f"{member.name} takes other samples or has other classes than the rest")
        logits, gain = _logits(member)
        logits = _merge(member, builder, copies)[logits]
        builder.section = "head"  # so that each member's logits keep an int8 scale of their own
        terms.append(builder.add("Mul", logits, gain * member.weight, name=f"{member.name}/weight"))
    total = reduce(lambda left, right: builder.add("Add", left, right, name="head/sum"), terms)
    return builder.finish(builder.add("Softmax", total, axis=1, name="head/softmax"))


def _logits(member: Member) -> tuple[str, float]:
    """A value, and the factor that makes it the logits of the member's scores."""
    graph = member.graph
    last = graph.producers[graph.scores]
    if last.op == "Softmax":
        return last.inputs[0], 1.0
    # Trees for two classes end in sigmoid(-z, z), which is softmax(-z / 2, z / 2).
    margin_counts = [node.attrs["forest"].margin_count for node in graph.nodes_of("Forest")]
    if last.op == "Sigmoid" and margin_counts == [1]:
        return last.inputs[0], 0.5
    raise UnsupportedError(f"{member.name} does not end in a softmax")


def _merge(member: Member, builder: Builder, copies: dict[Hashable, list[Node]]) -> dict[str, str]:
    """Copies the nodes that `builder` lacks, and returns the new name of each of the member's values."""
    graph, constants = member.graph, member.graph.constants
    renamed = {graph.input: builder.input}
    for node in graph.nodes:
        operands = tuple(
            (constants[name].shape, constants[name].tobytes()) if name in constants else renamed[name]
            for name in node.inputs
        )
        alike = copies[node.op, node.section, node.stays_float, operands]
        twin = next((other for other in alike if other.attrs == node.attrs), None)
        if twin is None:
            inputs = [constants[name] if name in constants else renamed[name] for name in node.inputs]
            name = builder.copy(replace(node, name=f"{member.name}/{node.name}"), inputs, None)
            alike.append(twin := builder.nodes[name])
        renamed[node.name] = twin.name
    return renamed


def logit_terms(graph: Graph) -> dict[str, float]:
    """The values whose weighted sum the final softmax takes, and their weights. Empty if there is none.

    An ensemble has one for each member. A temperature is part of the weights.
    """
    terms: dict[str, float] = defaultdict(float)
    pending = [(node.inputs[0], 1.0) for node in graph.nodes_of("Softmax")[-1:] if node.section == "head"]
    while pending:
        name, weight = pending.pop()
        node = graph.producers.get(name)
        op = node.op if node and node.section == "head" else None
        if node and op == "Mul" and node.inputs[1] in graph.constants and not graph.shapes[node.inputs[1]]:
            pending.append((node.inputs[0], weight * float(graph.constants[node.inputs[1]])))
        elif node and op in ("Add", "Convert") and graph.constants.keys().isdisjoint(node.inputs):
            pending += [(source, weight) for source in reversed(node.inputs)]
        else:
            terms[name] += weight
    return dict(terms)
