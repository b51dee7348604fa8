"""ONNX's normalizations by a sample's own statistics, as reductions and element-wise nodes."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from ..builder import Operand
from ..operators import FLUSHED_TO_ZERO
from .node import OnnxNode


def _inverse_root(node: OnnxNode, variance: str) -> str:
    """So that each element takes a multiplication, not a division."""
    return node.add("Div", 1.0, node.add("Sqrt", node.add("Add", variance, node.attrs.get("epsilon", 1e-5))))


def _square(node: OnnxNode, x: str) -> str:
    return node.add("Mul", x, x)


def _standardized(node: OnnxNode, x: str, mean_of: Callable[[str], str]) -> str:
    mean = mean_of(x)
    # Subtracting twice is cheaper than storing the differences.
    variance = mean_of(_square(node, node.add("Sub", x, mean)))
    return node.add("Mul", node.add("Sub", x, mean), _inverse_root(node, variance))


def _affine(node: OnnxNode, x: str, shaped: Callable[[Operand], Operand] = lambda same: same) -> str:
    """Inputs 1 and 2 are the gain and the offset."""
    for op, neutral, operand in zip(("Mul", "Add"), (1, 0), node.inputs[1:], strict=False):
        if operand is not None and (isinstance(operand, str) or np.any(operand != neutral)):
            x = node.add(op, x, shaped(operand))
    return x


def _mean_from_axis(node: OnnxNode, x: str) -> str:
    rank = len(node.shape())
    return node.add("ReduceMean", x, axes=tuple(range(node.attrs.get("axis", -1) % rank, rank)))


def _layer_norm(node: OnnxNode) -> str:
    return _affine(node, _standardized(node, node.x, lambda x: _mean_from_axis(node, x)))


def _rms_norm(node: OnnxNode) -> str:
    power = _mean_from_axis(node, _square(node, node.x))
    return _affine(node, node.add("Mul", node.x, _inverse_root(node, power)))


def _standardized_by_group(node: OnnxNode, x: str, groups: int) -> str:
    """Each channel's mean comes first. Then the large tensor is not reshaped, and keeps any layout."""
    batch, channels, *sizes = node.builder.shapes[x]

    def mean_of(values: str) -> str:
        means = node.add("ReduceMean", values, axes=tuple(range(2, 2 + len(sizes)))) if sizes else values
        if groups == channels:
            return means
        grouped = node.add("ReduceMean", node.reshape(means, (batch, groups, channels // groups)), axes=(2,))
        return node.reshape(node.add("Mul", grouped, np.ones(channels // groups)), node.builder.shapes[means])

    return _standardized(node, x, mean_of)


def _affine_by_channel(node: OnnxNode, x: str) -> str:
    _, channels, *sizes = node.builder.shapes[x]
    shape = (channels, *[1] * len(sizes))

    def shaped(operand: Operand) -> Operand:
        if isinstance(operand, str):
            return node.reshape(operand, shape)
        return np.repeat(operand, channels // np.size(operand)).reshape(shape)  # it may be one for each group

    return _affine(node, x, shaped)


def _group_norm(node: OnnxNode) -> str:
    return _affine_by_channel(node, _standardized_by_group(node, node.x, node.attrs["num_groups"]))


def _instance_norm(node: OnnxNode) -> str:
    x, (batch, groups, *_) = node.x, node.shape()
    # torch writes a GroupNorm as this operator on a reshaped tensor, with a channel for each group.
    producer = node.builder.nodes.get(x)
    if producer and producer.op == "Reshape" and not any(isinstance(given, str) for given in node.inputs[1:]):
        before = node.builder.shapes[producer.inputs[0]]
        if len(before) > 1 and before[0] == batch and before[1] % groups == 0:
            x = producer.inputs[0]
    return node.reshape(_affine_by_channel(node, _standardized_by_group(node, x, groups)), node.shape())


def _lp_norm(node: OnnxNode) -> str:
    axes = (node.attrs.get("axis", -1) % len(node.shape()),)
    if node.attrs.get("p", 2) == 1:
        norm = node.add("ReduceSum", node.add("Abs", node.x), axes=axes)
    else:
        norm = node.add("Sqrt", node.add("ReduceSum", _square(node, node.x), axes=axes))
    return node.add("Div", node.x, node.add("Max", norm, FLUSHED_TO_ZERO**0.5))  # zeros stay zeros


def _local_response(node: OnnxNode) -> str:
    """AlexNet's: each channel is divided by a power of the energy in its neighbours."""
    size, channels = node.attrs["size"], node.shape()[1]
    squares = node.builder.padded(_square(node, node.x), 1, (size - 1) // 2, size // 2)
    shifted = (node.gathered(squares, {1: np.arange(channels) + first}) for first in range(size))
    energy = reduce(partial(node.add, "Add"), shifted)
    base = node.add(
        "Add", node.add("Mul", energy, node.attrs.get("alpha", 1e-4) / size), node.attrs.get("bias", 1.0)
    )
    return node.add("Div", node.x, node.add("Pow", base, node.attrs.get("beta", 0.75)))


NORMALIZATIONS: dict[str, Callable[[OnnxNode], str]] = {
    "GroupNormalization": _group_norm,
    "InstanceNormalization": _instance_norm,
    "LayerNormalization": _layer_norm,
    "LRN": _local_response,
    "LpNormalization": _lp_norm,
    "RMSNormalization": _rms_norm,
}
