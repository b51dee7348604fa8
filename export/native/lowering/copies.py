"""Reshape, Slice and Transpose are views that cost nothing, and each piece of a Concat is written in
place. This puts a Convert wherever data must be copied for that to hold.
"""

from ....graph.builder import Builder
from ....graph.model import Graph, Node
from ....graph.operators import OPERATORS
from ..target import ISA
from .layers import VIEWS, feeds_pointwise, is_gemm, reads_int8


def with_copies(graph: Graph, isa: ISA) -> tuple[Graph, frozenset[str]]:
    """Also returns the copies that keep int8 values in 16 bits, as some multiplications want them."""
    builder = Builder.after(graph)
    renamed = {name: name for name in builder.shapes}
    shared: dict[tuple[str, bool, str], str] = {}  # by value, width and the operator that reads it

    def copy(name: str) -> str:
        return builder.add("Convert", renamed[name], name=f"{name}/copy", scale=graph.scales.get(name))

    def operand(node: Node, name: str) -> str:
        if node.op == "Concat":
            return copy(name)
        # An int8 product packs its right matrix itself, from any view.
        if name != node.inputs[0] and (node.op != "MatMul" or reads_int8(graph, node)):
            return renamed[name]
        widen = _needs_widening(graph, node, isa)
        if not widen and not _needs_own_buffer(graph, node, name):
            return renamed[name]
        if (name, widen, node.op) not in shared:
            shared[name, widen, node.op] = copy(name)
        return shared[name, widen, node.op]

    for node in graph.nodes:
        builder.section = node.section
        inputs = [operand(node, name) for name in node.inputs]
        renamed[node.name] = builder.copy(node, inputs, graph.scales.get(node.name))
    builder.section = "head"

    def as_output(name: str) -> str:
        return copy(name) if isa.half or _is_strided(graph, name) else renamed[name]

    widened = frozenset(name for (_, widen, _), name in shared.items() if widen)
    return builder.finish_like(graph, as_output), widened


def _needs_widening(graph: Graph, node: Node, isa: ISA) -> bool:
    producer = graph.producers.get(node.inputs[0])
    reads_memory = not (producer and feeds_pointwise(graph, producer, isa))
    return isa.widened and reads_int8(graph, node) and is_gemm(graph, node) and reads_memory


def _is_strided(graph: Graph, name: str) -> bool:
    return name in graph.producers and graph.producers[name].op in ("Slice", "Transpose")


def _needs_own_buffer(graph: Graph, node: Node, name: str) -> bool:
    kind, producer = OPERATORS[node.op].kind, graph.producers.get(name)
    if kind not in ("window", "matrix", "forest", "fourier") and node.op != "Reshape":
        return False
    if kind == "matrix" and producer and producer.op == "Slice":  # each row need only be whole in itself
        return producer.attrs["ranges"][-1].step > 1 or _is_strided(graph, producer.inputs[0])
    if not any(node.attrs.get("pads", ())):
        return _is_strided(graph, name)
    # Padding is a border around the value's own buffer, with one fill for all its consumers.
    others = {
        consumer.op
        for consumer in graph.consumers[name]
        if consumer.op in ("Reshape", "Fourier") or any(consumer.attrs.get("pads", ()))
    }
    cannot_leave_gaps = producer is None or producer.op in (*VIEWS, "Fourier")
    return cannot_leave_gaps or graph.is_output(name) or len(others) > 1
