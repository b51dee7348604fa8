"""A layer's weights as kernels read them, and the step from its sums to its values."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import halide as hl
import numpy as np
from numpy.typing import NDArray

from ...graph.model import Node
from .memory import byte_type, float_type
from .values import Values

Start = Callable[[hl.Expr], hl.Expr]  # channel -> where its sum starts
Finish = Callable[[hl.Expr, hl.Expr], hl.Expr]  # (sum, channel) -> the value


def operand_type(values: Values, node: Node) -> np.dtype[Any]:
    """In which the multiplying instruction takes the layer's input."""
    if node.name not in values.graph.scales:
        return float_type(node)
    return np.dtype(np.int16) if values.kernel.unit.widened else byte_type(values.kernel.unit)


def stored_weights(values: Values, node: Node) -> NDArray[Any]:
    """(outputs, ...) in the type that the multiplying instruction takes."""
    graph, name = values.graph, node.inputs[1]
    if name not in graph.scales:
        return graph.constants[name].astype(float_type(node))
    return graph.integers(name).astype(np.int16 if values.kernel.unit.widened else np.int8)


def multiplied(*factors: tuple[hl.Expr, hl.Expr]) -> hl.Expr:
    """(input, weight) -> their product in the sum's type. Given two such, the sum of both."""
    (element, weight), *others = factors
    if weight.type().is_float():
        return element * weight
    if others:
        return hl.i32(reduce(operator.add, (hl.i16(a) * hl.i16(b) for a, b in factors)))
    return hl.i32(element) * hl.i32(weight)


def padded(array: NDArray[Any], axis: int, multiple: int) -> NDArray[Any]:
    widths = [(0, -size % multiple if i == axis else 0) for i, size in enumerate(array.shape)]
    return np.pad(array, widths)


def bias_and_finish(values: Values, node: Node, multiple: int = 1) -> tuple[Start, Finish]:
    graph, kernel = values.graph, values.kernel
    source, weight, bias = node.inputs
    if node.name not in graph.scales:
        table = kernel.table(padded(graph.constants[bias].astype(float_type(node)), 0, multiple))
        return lambda c: table[c], lambda total, _: values.from_real(node, total)

    scale, rows = (
        graph.scales[node.name],
        graph.integers(weight).reshape(graph.shapes[weight][0], -1).astype(np.int64),
    )
    # The input's zero point is taken out here, once, rather than from each element.
    start = graph.integers(bias) - rows.sum(axis=1) * (graph.scales[source].zero + kernel.unit.byte_offset)
    gain = graph.scales[bias].steps(1).astype(np.float64) / scale.steps(0)
    starts = kernel.table(padded(start.astype(np.int32), 0, multiple))
    # ARM rescales in one fixed-point instruction, x86 faster in float.
    fixed_point = kernel.unit.by_lane and bool(gain.max() < 1 - 2**-24)
    gains = kernel.table(np.round(gain * 2**31).astype(np.int32) if fixed_point else gain.astype(np.float32))
    if fixed_point:
        return lambda c: starts[c], lambda total, c: values.saturated(
            node, hl.rounding_mul_shift_right(total, gains[c], 31)
        )
    return lambda c: starts[c], lambda total, c: values.rounded(node, hl.f32(total) * gains[c])
