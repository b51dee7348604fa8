"""What convolutions of every kind share: their weights, their bias, and the step from sums to values."""

import operator
from functools import reduce
from typing import Any

import halide as hl
import numpy as np
from numpy.typing import NDArray

from ....graph.model import Graph, Node
from ..lowering.layers import float_type, reads_int8
from ..target import ISA
from .expressions import Expressions, activated
from .int8 import Epilogue
from .kernel import Index, halide_type


def stored_weights(graph: Graph, node: Node, isa: ISA) -> NDArray[Any]:
    """(outputs, ...) in the type that the multiplying instruction takes."""
    if not reads_int8(graph, node):
        return graph.constants[node.inputs[1]].astype(float_type(node, isa))
    return graph.integers(node.inputs[1]).astype(np.int16 if isa.widened else np.int8)


def stored_bias(graph: Graph, node: Node, isa: ISA) -> NDArray[Any]:
    """Where each channel's sum starts."""
    source, weight, bias = node.inputs
    if not reads_int8(graph, node):
        return graph.constants[bias].astype(float_type(node, isa))
    # The input's zero point is taken out here, once, rather than from each element.
    totals = graph.integers(weight).reshape(graph.shapes[weight][0], -1).sum(axis=1, dtype=np.int64)
    return (graph.integers(bias) - totals * (graph.scales[source].zero + isa.byte_offset)).astype(np.int32)


def epilogue(exprs: Expressions, node: Node) -> Epilogue:
    if node.name in exprs.graph.scales:
        return exprs.int8.requantizer(node)
    if reads_int8(exprs.graph, node):
        steps = exprs.kernel.table(exprs.graph.scales[node.inputs[2]].steps(1))  # a sum's are its bias's
        return lambda total, c: activated(node, hl.f32(total) * steps[c])
    return lambda total, _: activated(node, total)


def write_at(exprs: Expressions, index: Index) -> None:
    """Make the kernel write the group's last node at `index`, whose reduction variables cover all of it.

    Unlike a split of the output's own loops, this lets a tile that overlaps its neighbour know its corner.
    """
    name, out = exprs.group.last.name, exprs.kernel.out
    view = exprs.views[name]
    out[tuple(hl.Var(f"d{i}") for i in range(len(index)))] = hl.undef(halide_type(view.buffer.dtype))
    out[tuple(reversed(index))] = exprs.stored(name, index, view.buffer.dtype)
    exprs.kernel.writes(view, exprs.graph.shapes[name])


def multiplied(*factors: tuple[hl.Expr, hl.Expr]) -> hl.Expr:
    """(input, weight) -> their product in the sum's type. Given two such, the sum of both."""
    (element, weight), *others = factors
    if weight.type().is_float():
        return element * hl.cast(element.type(), weight)
    if others:
        return hl.i32(reduce(operator.add, (hl.i16(a) * hl.i16(b) for a, b in factors)))
    return hl.i32(element) * hl.i32(weight)


def padded(array: NDArray[Any], axis: int, multiple: int) -> NDArray[Any]:
    widths = [(0, -size % multiple if i == axis else 0) for i, size in enumerate(array.shape)]
    return np.pad(array, widths)
