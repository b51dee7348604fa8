"""Reshape, Slice and Transpose are views that cost nothing, and each piece of a Concat is written in
place. This puts a Convert wherever data must be copied for that to hold.
"""

from typing import Any

from ...graph.builder import Builder
from ...graph.model import Graph, Node
from ...graph.operators import OPERATORS
from .layers import feeds_pointwise, is_product
from .target import Unit

VIEWS = ("Reshape", "Slice", "Transpose")


def with_copies(graph: Graph, unit: Unit) -> Graph:
    builder = Builder.after(graph)
    renamed = {name: name for name in builder.shapes}
    shared: dict[tuple[Any, ...], str] = {}

    def precision() -> dict[str, bool]:
        return {"half": True} if unit.half and builder.section == "network" else {}

    def copy(name: str, **attrs: Any) -> str:
        return builder.add(
            "Convert",
            renamed[name],
            name=f"{name}/copy",
            scale=graph.scales.get(name),
            **attrs,
            **precision(),
        )

    def operand(node: Node, name: str) -> str:
        maker = graph.makers.get(name)
        wide = unit.widened and not unit.by_lane and node.name in graph.scales and is_product(graph, node)
        if node.op == "Concat":
            return copy(name)
        if name != node.inputs[0] and node.op != "MatMul":
            return renamed[name]
        if (wide and not (maker and feeds_pointwise(graph, maker))) or _needs_own_buffer(graph, node, name):
            purpose = (name, wide, node.op)
            if purpose not in shared:
                shared[purpose] = copy(name, wide=wide)
            return shared[purpose]
        return renamed[name]

    for node in graph.nodes:
        builder.section = node.section
        inputs = [operand(node, name) for name in node.inputs]
        renamed[node.name] = builder.copy(node, inputs, graph.scales.get(node.name), **precision())
    builder.section = "head"
    return builder.finish(
        *(copy(name) if unit.half or _is_strided(graph, name) else renamed[name] for name in graph.outputs)
    )


def _is_strided(graph: Graph, name: str) -> bool:
    return name in graph.makers and graph.makers[name].op in ("Slice", "Transpose")


def _needs_own_buffer(graph: Graph, node: Node, name: str) -> bool:
    kind, maker = OPERATORS[node.op].kind, graph.makers.get(name)
    if kind not in ("window", "matrix", "forest") and node.op != "Reshape":
        return False
    if kind == "matrix" and maker and maker.op == "Slice":  # each row need only be whole in itself
        return maker.attrs["ranges"][-1].step > 1 or _is_strided(graph, maker.inputs[0])
    if not any(node.attrs.get("pads", ())):
        return _is_strided(graph, name)
    # Padding is a border around the value's own buffer, with one fill for all its readers.
    others = {
        reader.op
        for reader in graph.readers[name]
        if reader.op == "Reshape" or any(reader.attrs.get("pads", ()))
    }
    return maker is None or maker.op in VIEWS or name in graph.outputs or len(others) > 1
