"""A Recurrent node in the form that its kernel takes."""

from dataclasses import replace

from ....graph.builder import Builder
from ....graph.model import Node
from ....graph.recurrent import from_all_states


def with_whole_states(builder: Builder, node: Node, inputs: list[str]) -> str:
    """Each step reads a row of the result, so the initial state is copied to lie as such a row does."""
    builder.section = "head"  # which is never float16: a state sums over the whole sequence
    initial = builder.add("Convert", inputs[3], name=f"{node.name}/initial")
    return from_all_states(builder, replace(node, section="head"), [*inputs[:3], initial])
