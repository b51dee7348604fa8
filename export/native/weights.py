"""A layer's weights as kernels read them, and the step from its sums to its values."""

from collections.abc import Callable
from typing import Any

import halide as hl
import numpy as np
from numpy.typing import NDArray

from ...graph.model import Node
from .values import Values


def stored_weights(values: Values, node: Node) -> NDArray[Any]:
    """(outputs, ...) in the type that the multiplying instruction takes."""
    graph, name = values.graph, node.inputs[1]
    if name not in graph.scales:
        return graph.constants[name]
    return graph.integers(name).astype(np.int16 if values.kernel.unit.widened else np.int8)


def padded(array: NDArray[Any], axis: int, multiple: int) -> NDArray[Any]:
    widths = [(0, -size % multiple if i == axis else 0) for i, size in enumerate(array.shape)]
    return np.pad(array, widths)


def bias_and_finish(
    values: Values, node: Node, multiple: int = 1
) -> tuple[Callable[[hl.Expr], hl.Expr], Callable[[hl.Expr, hl.Expr], hl.Expr]]:
    """Two functions: channel -> where its sum starts, and (sum, channel) -> the value."""
    graph, kernel = values.graph, values.kernel
    source, weight, bias = node.inputs
    if node.name not in graph.scales:
        table = kernel.table(padded(graph.constants[bias], 0, multiple))
        return lambda c: table[c], lambda total, _: values.from_real(node, total)

    scale, rows = (
        graph.scales[node.name],
        graph.integers(weight).reshape(graph.shapes[weight][0], -1).astype(np.int64),
    )
    # The input's zero point is taken out here, once, rather than from each element.
    start = graph.integers(bias) - rows.sum(axis=1) * (graph.scales[source].zero + kernel.unit.byte_offset)
    gain = graph.scales[bias].steps(1).astype(np.float64) / scale.steps(0)
    starts = kernel.table(padded(start.astype(np.int32), 0, multiple))
    gains = kernel.table(gain.astype(np.float32))
    return lambda c: starts[c], lambda total, c: values.rounded(node, hl.f32(total) * gains[c])
