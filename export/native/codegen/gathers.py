"""Gather and Lookup, as loads from the places that their indices name."""

from collections.abc import Mapping

import halide as hl
import numpy as np

from ....graph.model import Graph, Node
from ....graph.operators import MOST_PLACES
from ..lowering.memory import View
from .elementwise import bits_of
from .kernel import Index, Kernel


def gathered(kernel: Kernel, graph: Graph, views: Mapping[str, View], node: Node, at: Index) -> hl.Expr:
    source, index = node.inputs[0], list(at)
    if node.op == "Gather":
        for axis, indices in enumerate(node.attrs["indices"]):
            if indices:
                table = kernel.table(np.array(indices, np.int32))
                index[axis] = hl.unsafe_promise_clamped(table[at[axis]], 0, max(indices))
    else:
        axis = node.attrs["axis"]
        place = kernel.load(
            views[node.inputs[1]], [i if own == axis else hl.i32(0) for own, i in enumerate(at)]
        )
        index[axis] = _whole(hl.f32(place), graph.shapes[source][axis] - 1)
    return kernel.load(views[source], index)


def _whole(place: hl.Expr, last: int) -> hl.Expr:
    """Read from the bits, as converting NaN would be undefined and could lead out of bounds."""
    zero = int(np.float32(MOST_PLACES).view(np.int32))
    bits = hl.clamp(bits_of(place + MOST_PLACES), zero, zero + last)
    # Not `bits - zero`: Halide would multiply each of the two by the stride, which overflows.
    return hl.unsafe_promise_clamped(bits ^ zero, 0, last)
