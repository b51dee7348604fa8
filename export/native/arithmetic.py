"""The constants of int8 arithmetic. The integer reference and the kernels both take them from here."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...graph.model import Graph, Node

# How Conv and Dense rescale their sums. ARM does it in one fixed-point instruction, x86 faster in float.
Arithmetic = Literal["float", "fixed_point"]

# Add, Sub and Mul work in 16-bit lanes, twice as many as floats would give.
HEADROOM_BITS = 7  # by which operands are shifted up: 255 << 7 still fits
FRACTION_BITS = 5  # of a step, kept until the last rounding

TABULATED: dict[str, Callable[[Any], Any]] = {"Sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2, "Tanh": np.tanh}


def limits(graph: Graph, node: Node) -> tuple[int, int]:
    """Where the node's value saturates. That is all there is to its ReLU."""
    scale, cap = graph.scales[node.name], node.attrs.get("cap")
    low = scale.zero if node.op == "Relu" or node.attrs.get("relu") else -128
    return low, int(scale.quantize(np.array(cap, np.float32))) if cap else 127


def layer_gains(graph: Graph, node: Node) -> NDArray[np.float64]:
    """For each channel of a Conv, Dense or MatMul, how many steps of the result one unit of its sum is."""
    if node.op == "MatMul":
        unit = _step(graph, node.inputs[0]) * _step(graph, node.inputs[1])
        return np.full(graph.shapes[node.name][-1], unit / _step(graph, node.name))
    return graph.scales[node.inputs[2]].steps(1).astype(np.float64) / _step(graph, node.name)


def q31(gains: NDArray[np.float64]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Gains as whole parts and 31-bit fractions. From 256 on, every sum but zero saturates anyway."""
    wholes, fractions = np.divmod(np.rint(np.minimum(gains, 256) * 2**31), 2**31)
    return wholes.astype(np.int32), fractions.astype(np.int32)


def operand_gains(graph: Graph, node: Node) -> list[float]:
    """How many steps of the result one step of each operand is; for Mul, one step of their product."""
    steps, own = [_step(graph, name) for name in node.inputs], _step(graph, node.name)
    if node.op == "Mul":
        return [steps[0] * steps[1] / own]
    if node.op == "Sub":
        return [steps[0] / own, -steps[1] / own]
    return [step / own for step in steps]


def q15(graph: Graph, node: Node) -> list[int] | None:
    """`operand_gains` as 15-bit fractions, for an Add, Sub or Mul whose scales are close enough."""
    if node.op not in ("Add", "Sub", "Mul"):
        return None
    shift = FRACTION_BITS - HEADROOM_BITS + (15 - HEADROOM_BITS if node.op == "Mul" else 0)
    gains = [gain * 2**shift for gain in operand_gains(graph, node)]
    return [round(gain * 2**15) for gain in gains] if max(map(abs, gains)) < 0.999 else None


def lookup_table(graph: Graph, node: Node) -> NDArray[np.int8]:
    """The result of a `TABULATED` operator for each input from -128 to 127."""
    (source,) = node.inputs
    reals = (np.arange(-128, 128) - graph.scales[source].zero) * _step(graph, source)
    return graph.scales[node.name].quantize(TABULATED[node.op](reals)).astype(np.int8)


def _step(graph: Graph, name: str) -> float:
    return float(graph.scales[name].steps(0))
