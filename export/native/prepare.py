"""Rewrite a channels-last graph into the few forms that kernels exist for.

Afterwards Reshape, Slice and Transpose are views that cost nothing, each piece of a Concat is written
in place, and a Convert stands wherever data must be copied for that to hold.
"""

from typing import Any

import numpy as np

from ...graph.builder import Builder
from ...graph.model import Graph, Node
from ...graph.operators import OPERATORS
from .target import Unit

VIEWS = ("Reshape", "Slice", "Transpose")


def is_depthwise(graph: Graph, node: Node) -> bool:
    return (
        node.op == "Conv"
        and 1 < node.attrs["groups"] == graph.shapes[node.inputs[0]][3] == graph.shapes[node.name][3]
    )


def is_pointwise(node: Node) -> bool:
    attrs = node.attrs
    return (
        node.op == "Conv"
        and (*attrs["kernel"], *attrs["strides"], attrs["groups"]) == (1,) * 5
        and not any(attrs["pads"])
    )


def is_product(graph: Graph, node: Node) -> bool:
    """Whether a node sums over input channels, in a tile of registers."""
    return node.op in ("Conv", "Dense", "MatMul") and not is_depthwise(graph, node)


def feeds_pointwise(graph: Graph, node: Node) -> bool:
    """A depthwise layer that is computed inside the pointwise layer after it."""
    reader = graph.only_reader(node.name)
    return is_depthwise(graph, node) and reader is not None and is_pointwise(reader)


def prepare(graph: Graph, unit: Unit) -> Graph:
    return _with_copies(_expanded(graph), unit)


def _expanded(graph: Graph) -> Graph:
    builder = Builder.after(graph)
    renamed = {name: name for name in builder.shapes}
    for node in graph.nodes:
        inputs = [renamed[name] for name in node.inputs]
        if node.op == "Softmax":
            made = _softmax(builder, inputs[0], node)
        elif node.op == "MatMul" and graph.shapes[node.inputs[0]][-1] == 1:
            made = builder.add("Mul", *inputs, name=node.name)
        elif node.op == "Pad":
            made = _pad(builder, inputs[0], node)
        elif node.op == "Conv" and node.attrs["groups"] > 1 and not is_depthwise(graph, node):
            made = _grouped(builder, graph, inputs[0], node)
        else:
            made = builder.copy(node, inputs, graph.scales.get(node.name))
        renamed[node.name] = made
    return builder.finish(*(renamed[name] for name in graph.outputs))


def _softmax(builder: Builder, x: str, node: Node) -> str:
    axes = (node.attrs["axis"],)
    powers = builder.add("Exp", builder.add("Sub", x, builder.add("ReduceMax", x, axes=axes)))
    return builder.add("Div", powers, builder.add("ReduceSum", powers, axes=axes), name=node.name)


def _pad(builder: Builder, x: str, node: Node) -> str:
    scale = builder.scales.get(x)
    for axis, widths in enumerate(node.attrs["widths"]):
        shape = builder.shapes[x]
        before, after = (
            [builder.constant(np.zeros((*shape[:axis], width, *shape[axis + 1 :])), "zeros", scale)]
            if width
            else []
            for width in widths
        )
        if before or after:
            x = builder.add("Concat", *before, x, *after, name=node.name, scale=scale, axis=axis)
    return x


def _grouped(builder: Builder, graph: Graph, x: str, node: Node) -> str:
    """One plain convolution for each group."""
    groups, scale, pieces = node.attrs["groups"], graph.scales.get(node.name), []
    *outer, channels = builder.shapes[x]
    for group in range(groups):
        ranges = (*map(range, outer), range(channels * group // groups, channels * (group + 1) // groups))
        inputs = [builder.add("Slice", x, scale=builder.scales.get(x), ranges=ranges)]
        for name in node.inputs[1:]:
            whole = graph.scales.get(name)
            part = whole and type(whole)(
                tuple(np.split(whole.steps(1), groups)[group].tolist()), 0, whole.bits
            )
            inputs.append(builder.constant(np.split(graph.constants[name], groups)[group], name, part))
        pieces.append(builder.copy(node, inputs, scale, groups=1))
    return builder.add("Concat", *pieces, name=f"{node.name}/groups", scale=scale, axis=3)


def _with_copies(graph: Graph, unit: Unit) -> Graph:
    builder = Builder.after(graph)
    renamed = {name: name for name in builder.shapes}
    shared: dict[tuple[Any, ...], str] = {}

    def copy(name: str, **attrs: Any) -> str:
        return builder.add(
            "Convert", renamed[name], name=f"{name}/copy", scale=graph.scales.get(name), **attrs
        )

    def operand(node: Node, name: str) -> str:
        maker = graph.makers.get(name)
        wide = unit.widened and node.name in graph.scales and is_product(graph, node)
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
        renamed[node.name] = builder.copy(node, inputs, graph.scales.get(node.name))
    outputs = [copy(name) if _is_strided(graph, name) else renamed[name] for name in graph.outputs]
    return builder.finish(*outputs)


def _is_strided(graph: Graph, name: str) -> bool:
    return name in graph.makers and graph.makers[name].op in ("Slice", "Transpose")


def _needs_own_buffer(graph: Graph, node: Node, name: str) -> bool:
    if OPERATORS[node.op].kind not in ("window", "matrix", "forest") and node.op != "Reshape":
        return False
    if not any(node.attrs.get("pads", ())):
        return _is_strided(graph, name)
    # Padding is a border around the value's own buffer, with one fill for all its readers.
    others = {
        reader.op
        for reader in graph.readers[name]
        if reader.op == "Reshape" or any(reader.attrs.get("pads", ()))
    }
    maker = graph.makers.get(name)
    return maker is None or maker.op in VIEWS or name in graph.outputs or len(others) > 1
