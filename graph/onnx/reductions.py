"""ONNX's reductions and running sums, as our sums, means, maxima and minima."""

from collections.abc import Callable
from math import prod

from .node import OnnxNode, Rule

Axes = tuple[int, ...]
Reduction = Callable[[OnnxNode, str, Axes], str]  # which keeps the axes


def _rule(reduction: Reduction) -> Rule:
    def rule(node: OnnxNode) -> str:
        shape, given = node.shape(), node.axes([])
        if node.op.startswith("Global"):
            given = list(range(2, len(shape)))
        if not given and node.attrs.get("noop_with_empty_axes"):  # each value is reduced on its own
            return node.reshape(reduction(node, node.reshape(node.x, (prod(shape), 1)), (1,)), shape)
        axes = tuple(sorted({axis % len(shape) for axis in given or range(len(shape))}))
        if 0 in node.integer_inputs and node.op not in ("ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum"):
            raise node.refuse("integers")
        reduced = reduction(node, node.x, axes)
        if node.attrs.get("keepdims", 1):
            return reduced
        return node.reshape(reduced, [size for axis, size in enumerate(shape) if axis not in axes])

    return rule


def _plain(op: str) -> Reduction:
    return lambda node, x, axes: node.add(op, x, axes=axes)


_sum = _plain("ReduceSum")


def _sum_of_squares(node: OnnxNode, x: str, axes: Axes) -> str:
    return _sum(node, node.add("Mul", x, x), axes)


def _log_sum_exp(node: OnnxNode, x: str, axes: Axes) -> str:
    node = node.in_float()
    peak = node.add("ReduceMax", x, axes=axes)
    return node.add("Add", node.add("Log", _sum(node, node.add("Exp", node.add("Sub", x, peak)), axes)), peak)


def _product(node: OnnxNode, x: str, axes: Axes) -> str:
    """One half times the other, until one value is left."""
    node = node.in_float()
    for axis in axes:
        odd_ones = []
        while (size := node.builder.shapes[x][axis]) > 1:
            half = size // 2
            odd_ones += [node.gathered(x, {axis: [size - 1]})] * (size % 2)
            x = node.add(
                "Mul", node.gathered(x, {axis: range(half)}), node.gathered(x, {axis: range(half, 2 * half)})
            )
        for factor in odd_ones:
            x = node.add("Mul", x, factor)
    return x


def _running_sum(node: OnnxNode) -> str:
    """Each step adds the sums that lie twice as far back as those of the last (Hillis and Steele's scan)."""
    node, shape = node.in_float(), node.shape()
    axis = int(node.constant(1).item()) % len(shape)
    size, backwards = shape[axis], node.attrs.get("reverse")

    def shifted(x: str, distance: int) -> str:
        pad = (0, distance) if backwards else (distance, 0)
        padded = node.add("Pad", x, widths=tuple(pad if i == axis else (0, 0) for i in range(len(shape))))
        return node.gathered(padded, {axis: range(pad[1], pad[1] + size)})

    x = shifted(node.x, 1) if node.attrs.get("exclusive") else node.x
    for step in range((size - 1).bit_length()):
        x = node.add("Add", x, shifted(x, 2**step))
    return x


REDUCTIONS: dict[str, Rule] = {
    **{op: _rule(_plain(op)) for op in ("ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum")},
    "CumSum": _running_sum,
    "GlobalAveragePool": _rule(_plain("ReduceMean")),
    "GlobalMaxPool": _rule(_plain("ReduceMax")),
    "ReduceL1": _rule(lambda node, x, axes: _sum(node, node.add("Abs", x), axes)),
    "ReduceL2": _rule(lambda node, x, axes: node.add("Sqrt", _sum_of_squares(node, x, axes))),
    "ReduceLogSum": _rule(lambda node, x, axes: node.add("Log", _sum(node, x, axes))),
    "ReduceLogSumExp": _rule(_log_sum_exp),
    "ReduceProd": _rule(_product),
    "ReduceSumSquare": _rule(_sum_of_squares),
}
