"""The int8 nodes of a graph in NumPy. Native code gives these very bytes, on every CPU.

Operands are counted from their zero points, sums are exact integers, and each result is rescaled,
rounded and saturated as written here. Where that takes floats, they are single IEEE float32 operations,
never fused or reordered. A result is within 0.55 of a step of the real number that the executor rounds.
"""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...graph.model import Graph, Node
from ...graph.operators import WEIGHTED
from .arithmetic import (
    FRACTION_BITS,
    HEADROOM_BITS,
    TABULATED,
    Arithmetic,
    layer_gains,
    limits,
    lookup_table,
    operand_gains,
    q15,
    q31,
)

Bytes = NDArray[np.int8]
Integers = NDArray[np.int64]


def quantizers(graph: Graph) -> list[Node]:
    """The nodes at which floats become int8."""
    return [node for node in graph.nodes if node.name in graph.scales and node.inputs[0] not in graph.scales]


def dequantizers(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes if node.name not in graph.scales and node.inputs[0] in graph.scales]


def int8_inputs(graph: Graph) -> tuple[str, ...]:
    """The values with which int8 begins. There are several where layers were left in float."""
    return tuple(node.name for node in quantizers(graph))


def int8_outputs(graph: Graph) -> tuple[str, ...]:
    return tuple(node.inputs[0] for node in dequantizers(graph))


def run_int8(graph: Graph, given: Bytes, arithmetic: Arithmetic) -> Bytes:
    """(n, all of `int8_inputs`, flat and end to end) -> (n, the same of `int8_outputs`)"""
    names = int8_outputs(graph)
    results = np.empty((len(given), sum(prod(graph.shapes[name]) for name in names)), np.int8)
    for result, values in zip(results, _run_samples(graph, given, arithmetic), strict=True):
        result[:] = np.concatenate([values[name].ravel() for name in names])
    return results


def run_nodes(graph: Graph, given: Bytes, arithmetic: Arithmetic) -> dict[str, Bytes]:
    """As `run_int8`, but every int8 node's value, as (n, *its shape)."""
    samples = list(_run_samples(graph, given, arithmetic))
    names = [node.name for node in graph.nodes if node.name in graph.scales]
    return {name: np.stack([values[name] for values in samples]) for name in names}


def _run_samples(graph: Graph, given: Bytes, arithmetic: Arithmetic) -> Iterator[dict[str, NDArray[Any]]]:
    weights = {name: graph.integers(name) for name in graph.constants if name in graph.scales}
    for row in given:
        values = dict(weights)
        for name in int8_inputs(graph):
            part, row = np.split(row, [prod(graph.shapes[name])])
            values[name] = part.reshape(graph.shapes[name])
        for node in graph.nodes:
            if node.name in graph.scales and node.name not in values:
                operands = [values[name].astype(np.int64) - graph.scales[name].zero for name in node.inputs]
                result = _compute(graph, node, operands, arithmetic) + graph.scales[node.name].zero
                values[node.name] = np.clip(result, *limits(graph, node)).astype(np.int8)
        yield values


def _compute(graph: Graph, node: Node, operands: list[Integers], arithmetic: Arithmetic) -> NDArray[Any]:
    """The node's result before it saturates. Like the operands, it is counted from its zero point."""
    x, zero = operands[0], graph.scales[node.name].zero
    if node.op in (*WEIGHTED, "MatMul"):
        sums = _convolve(node, *operands) if node.op == "Conv" else _multiply(*operands)
        gains = layer_gains(graph, node).reshape((-1, 1, 1) if node.op == "Conv" else -1)
        if arithmetic == "float":
            return _rescale_in_float([sums], [gains], zero)
        wholes, fractions = q31(gains)
        return sums * wholes + _rounding_shift(np.multiply(sums, fractions, dtype=np.int64), 31)
    if node.op in TABULATED:
        places = x + graph.scales[node.inputs[0]].zero + 128
        return lookup_table(graph, node)[places].astype(np.int64) - zero
    if factors := q15(graph, node):
        return _in_16_bits(node, operands, factors)
    if node.op in ("Add", "Sub", "Mul", "Relu", "Convert"):
        terms = [x * operands[1]] if node.op == "Mul" else operands
        return _rescale_in_float(terms, operand_gains(graph, node), zero)
    if node.op == "AveragePool":
        sums, count = np.sum(list(_taps(node, x, 0)), axis=0), prod(node.attrs["kernel"])
    elif node.op == "ReduceMean":
        sums = x.sum(node.attrs["axes"], keepdims=True)
        count = x.size // sums.size
    else:
        return _select(node, operands)
    return _rescale_in_float([sums], [operand_gains(graph, node)[0] / count], zero)


def _rescale_in_float(terms: Sequence[Integers], gains: Sequence[Any], zero: int) -> NDArray[np.float64]:
    """A tie goes to the even int8 value."""
    products = (term.astype(np.float32) * np.float32(gain) for term, gain in zip(terms, gains, strict=True))
    return np.rint(np.asarray(sum(products), np.float64) + zero) - zero


def _in_16_bits(node: Node, operands: list[Integers], factors: list[int]) -> Integers:
    a, b = (operand << HEADROOM_BITS for operand in operands)
    if node.op == "Mul":
        fine = _rounding_shift(a * _rounding_shift(b * factors[0], 15), 15)
    else:
        fine = _rounding_shift(a * factors[0], 15) + _rounding_shift(b * factors[1], 15)
    return _rounding_shift(fine, FRACTION_BITS)


def _rounding_shift(x: Integers, bits: int) -> Integers:
    """A tie goes up."""
    return (x + (1 << (bits - 1))) >> bits


def _multiply(x: Integers, matrix: Integers, bias: Integers | None = None) -> Integers:
    """A Dense has a bias, and a row of weights for each output."""
    return x @ matrix if bias is None else x @ matrix.T + bias


def _convolve(node: Node, x: Integers, weight: Integers, bias: Integers) -> Integers:
    groups = node.attrs["groups"]
    # float64 holds these sums exactly, and NumPy multiplies it much faster than integers.
    patches = np.stack(list(_taps(node, x.astype(np.float64), 0)), axis=2)
    images, _, _, height, width = patches.shape
    filters = weight.reshape(groups, len(weight) // groups, -1).astype(np.float64)
    sums = filters @ patches.reshape(images, groups, -1, height * width)
    return sums.reshape(images, -1, height, width).astype(np.int64) + bias[:, None, None]


def _taps(node: Node, x: NDArray[Any], fill: int) -> Iterator[NDArray[Any]]:
    """For each place in the window, the input that every output pixel sees there."""
    kernel, strides, dilations = (node.attrs[key] for key in ("kernel", "strides", "dilations"))
    top, left, bottom, right = node.attrs["pads"]
    x = np.pad(x, ((0, 0), (0, 0), (top, bottom), (left, right)), constant_values=fill)
    height, width = (x.shape[2 + i] - (kernel[i] - 1) * dilations[i] for i in range(2))
    for down, across in np.ndindex(*kernel):
        shifted = x[:, :, down * dilations[0] :, across * dilations[1] :]
        yield shifted[:, :, : height : strides[0], : width : strides[1]]


def _select(node: Node, operands: list[Integers]) -> Integers:
    """The operators that only move or pick values, and so keep their scale."""
    x, attrs = operands[0], node.attrs
    return {
        "Concat": lambda: np.concatenate(operands, attrs["axis"]),
        "Gather": lambda: x[
            np.ix_(*(own or range(size) for own, size in zip(attrs["indices"], x.shape, strict=True)))
        ],
        "MaxPool": lambda: np.max(list(_taps(node, x, -256)), axis=0),
        "Pad": lambda: np.pad(x, attrs["widths"]),
        "ReduceMax": lambda: x.max(attrs["axes"], keepdims=True),
        "ReduceMin": lambda: x.min(attrs["axes"], keepdims=True),
        "Reshape": lambda: x.reshape(attrs["shape"]),
        "Slice": lambda: x[np.ix_(*attrs["ranges"])],
        "Transpose": lambda: x.transpose(attrs["perm"]),
    }[node.op]()
