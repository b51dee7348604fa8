"""Softmax, in operators that have kernels."""

from functools import partial
from math import prod

from ....graph.builder import Builder
from ....graph.model import Node

_FEW = 32  # scores, whose divisions cost less than a kernel for the reciprocal


def softmax_written_out(builder: Builder, node: Node, x: str) -> str:
    """Minus infinity gives zero. A row of nothing else gives NaN, which only the last two nodes must keep."""
    name, axes = node.name, (node.attrs["axis"],)
    peak = builder.add("ReduceMax", x, axes=axes, name=f"{name}/max")
    powers = builder.add("Exp", builder.add("Sub", x, peak), name=f"{name}/exp", is_bounded=True)
    total = builder.add("ReduceSum", powers, axes=axes, name=f"{name}/sum")
    add = partial(builder.add, ieee=node.ieee)
    if prod(builder.shapes[total]) == 1 and prod(builder.shapes[powers]) <= _FEW:
        return add("Div", powers, total, name=name)
    return add("Mul", powers, add("Div", 1.0, total, name=f"{name}/share"), name=name)
