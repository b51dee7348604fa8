"""Finding kernel machines in a graph: a Dense over prototypes, a formula that ends in Exp, and a Dense.

The last layer's weights are large and cancel, so it magnifies any rounding that comes after the first.
"""

from dataclasses import dataclass

from .model import Graph, Node
from .operators import OPERATORS


@dataclass(frozen=True)
class KernelMachine:
    prototypes: Node
    formula: frozenset[str]  # the nodes between the two layers, with those of the sample's own norm
    classifier: Node


def kernel_machines(graph: Graph) -> list[KernelMachine]:
    machines = []
    for exp in graph.nodes_of("Exp"):
        # The head may probe it for infinity.
        consumers = [node for node in graph.consumers[exp.name] if node.section == "network"]
        if exp.section != "network" or exp.stays_float or [node.op for node in consumers] != ["Dense"]:
            continue
        formula = {exp.name, *exp.inputs}
        for node in reversed(graph.nodes):
            if node.name in formula and _is_arithmetic(node):
                formula.update(node.inputs)
        steps = frozenset(node.name for node in graph.nodes if node.name in formula and _is_arithmetic(node))
        # The formula reads both the layer and, for the norm, the layer's input.
        machines += [
            KernelMachine(layer, steps, consumers[0])
            for layer in graph.nodes_of("Dense")
            if len(graph.shapes[layer.name]) == 2
            and steps.issuperset(consumer.name for consumer in graph.consumers[layer.name])
            and layer.name in formula
            and layer.inputs[0] in formula
        ]
    return machines


def _is_arithmetic(node: Node) -> bool:
    return node.section == "network" and OPERATORS[node.op].kind in ("elementwise", "reduce", "move")
