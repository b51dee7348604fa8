"""NaN or infinity inside a model must reach its scores, so that the sample gets no answer.

Left alone it would not: a ReLU, a maximum or the rounding to int8 turns it into a plausible number, and
another one in each runtime. So the values that can be non-finite are found by interval arithmetic, each is
probed where that would be lost, and the probes, which are zero if all is well, are added to the scores.
A model whose divisors and logarithms have floors is left as it is.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from math import inf, prod

from ...system.output_names import SCORES
from ..builder import Builder
from ..masks import leaks_infinity
from ..model import Graph, Node
from ..operators import COMPARISONS, FLUSHED_TO_ZERO, OPERATORS

Interval = tuple[float, float]  # an infinite end means finite values without a known bound

_ANY: Interval = (-inf, inf)
# These give an infinity a meaning, as in clamp(log(0), min=-80), but may swallow NaN.
_TAKE_INFINITY = (
    "Exp",
    "Max",
    "MaxPool",
    "Min",
    "ReduceMax",
    "ReduceMin",
    "Relu",
    "Sigmoid",
    "Softmax",
    "Tanh",
    "TopK",
)
_KEEP_BOUNDS = ("AveragePool", "Convert", "MaxPool", "ReduceMax", "ReduceMean", "ReduceMin")


def with_guard(graph: Graph, trusted_front_end: bool = False, refuse_constant: bool = False) -> Graph:
    """Our own front ends are finite by design. With `refuse_constant`, a constant sample gets no answer."""
    suspects = _suspects(graph, trusted_front_end)
    probes = dict.fromkeys(_probes(graph, suspects))
    if not suspects:
        return graph
    # Compilers assume finite values unless they are told otherwise.
    nodes = tuple(
        replace(node, ieee=True) if suspects & {node.name, *node.inputs} else node for node in graph.nodes
    )
    builder = Builder.extending(replace(graph, nodes=nodes))
    builder.section = "head"
    totals = [probe(builder, builder.reshape(name, (1, prod(graph.shapes[name])))) for probe, name in probes]
    if refuse_constant:
        totals.append(_varies(builder, builder.reshape(graph.input, (1, prod(graph.shapes[graph.input])))))
    if not totals:
        return builder.finish_like(graph)
    total = reduce(lambda left, right: builder.add("Add", left, right, name="guard", ieee=True), totals)
    zero_or_nan = builder.add("Mul", total, 0.0, name="guard", ieee=True)
    scores = builder.add("Add", graph.scores, zero_or_nan, name="guard", ieee=True)
    return builder.finish(**{**graph.outputs, SCORES: scores})


# Each probe takes (1, n) and gives (1, 1), which is finite if all is well.


def _is_finite(builder: Builder, values: str) -> str:
    return builder.add("ReduceSum", values, axes=(1,), name="guard")


def _is_not_nan(builder: Builder, values: str) -> str:
    sizes = builder.add("Abs", values, name="guard", ieee=True)
    are_numbers = builder.add("GreaterOrEqual", sizes, 0.0, name="guard", ieee=True)
    return _is_nonzero(builder, builder.add("ReduceMin", are_numbers, axes=(1,), name="guard"))


def _varies(builder: Builder, values: str) -> str:
    high, low = (builder.add(op, values, axes=(1,), name="guard") for op in ("ReduceMax", "ReduceMin"))
    return _is_nonzero(builder, builder.add("Greater", high, low, name="guard"))


def _is_nonzero(builder: Builder, flag: str) -> str:
    return builder.add("Div", 1.0, flag, name="guard", ieee=True)


def _probes(graph: Graph, suspects: set[str]) -> Iterator[tuple[Callable[[Builder, str], str], str]]:
    for node in graph.nodes:
        for name in (name for name in node.inputs if name in suspects):
            if node.name in graph.scales or not _carries(node):
                yield _is_finite, name
            elif node.op in _TAKE_INFINITY or node.attrs.get("relu"):
                yield _is_not_nan, name


def _carries(node: Node) -> bool:
    """Whether a model may mean to pass an infinity into it. ONNX Runtime follows IEEE in foreign parts."""
    return node.op in _TAKE_INFINITY or OPERATORS[node.op].kind in ("elementwise", "move", "foreign")


def _suspects(graph: Graph, trusted_front_end: bool) -> set[str]:
    """The values that some finite sample may make NaN or infinite."""
    bounds = {name: (float(array.min()), float(array.max())) for name, array in graph.constants.items()}
    bounds[graph.input] = _ANY
    suspects: set[str] = set()
    for node in graph.nodes:
        operands = [bounds[name] for name in node.inputs]
        bounds[node.name] = _rounded(graph, node, _bounds(node, operands))
        if node.name in graph.scales or node.op in COMPARISONS:
            continue
        if leaks_infinity(graph, node):
            suspects.add(node.name)
        is_trusted = node.stays_float or (trusted_front_end and node.section == "front_end")
        if (_carries(node) and suspects.intersection(node.inputs)) or (
            not is_trusted and _can_fail(node, operands)
        ):
            suspects.add(node.name)
    return suspects


def _can_fail(node: Node, operands: list[Interval]) -> bool:
    if node.op == "Foreign" or node.ieee:
        return True
    low, high = operands[1] if node.op == "Div" else operands[0]
    match node.op:
        case "Div":
            return low < FLUSHED_TO_ZERO and high > -FLUSHED_TO_ZERO
        case "Pow":
            return low < (0 if operands[1][0] > 0 else FLUSHED_TO_ZERO)
    least, most = OPERATORS[node.op].domain
    return low < least or high > most


def _rounded(graph: Graph, node: Node, bounds: Interval) -> Interval:
    low, high = bounds
    if node.attrs.get("relu"):
        low, high = max(low, 0.0), max(high, 0.0)
    if node.name in graph.scales:  # a small floor may be rounded to zero
        step = float(graph.scales[node.name].steps(0))
        low, high = (
            (min(low, 0.0) if low > -step else low - step),
            (max(high, 0.0) if high < step else high + step),
        )
    return low, high


def _bounds(node: Node, operands: list[Interval]) -> Interval:
    """Only signs and floors matter here, so most bounds are loose."""
    if not operands:
        return _ANY
    (low, high), (other_low, other_high) = operands[0], operands[-1]
    if node.op == "Pad":
        return min(low, 0.0), max(high, 0.0)
    if node.op in ("Concat", "Where"):
        choices = operands[1:] if node.op == "Where" else operands
        return min(end for end, _ in choices), max(end for _, end in choices)
    if node.op in _KEEP_BOUNDS or OPERATORS[node.op].kind == "move":
        return low, high
    if node.op in (*COMPARISONS, "Sigmoid", "Softmax"):
        return 0.0, 1.0
    match node.op:
        case "Add":
            return low + other_low, high + other_high
        case "Sub":
            return low - other_high, high - other_low
        case "Neg":
            return -high, -low
        case "Abs":
            return max(low, -high, 0.0), max(high, -low)
        case "Max":
            return max(low, other_low), max(high, other_high)
        case "Min":
            return min(low, other_low), min(high, other_high)
        case "Relu":
            return max(low, 0.0), max(high, 0.0)
        case "Sqrt":
            return max(low, 0.0) ** 0.5, max(high, 0.0) ** 0.5
        case "Tanh":
            return -1.0, 1.0
        case "Exp" | "Pow":
            return 0.0, inf
        case "ReduceSum" if low >= 0:
            return low, inf
        case "Mul" | "Div" if low >= 0 and other_low >= 0:
            return (low * other_low if node.op == "Mul" else low / other_high if other_high else 0.0), inf
        case "Mul" if node.inputs[0] == node.inputs[1]:
            return 0.0, inf
    return _ANY
