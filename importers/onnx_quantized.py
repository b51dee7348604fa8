"""A quantized ONNX model -> the float model that it stands for, and the scales that it rounded to."""

from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from ..graph.model import Scale
from ..graph.onnx.reader import constant_of, fold
from .onnx_editing import constant_before, node_before, operand, replace_with
from .onnx_integer_operators import spell_out_integer_operators

Clips = dict[str, Scale]  # the name of each Max and Min that stands for an 8-bit value's range -> its scale

_RESHAPES = ("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")
# What quantizers let work on the integers themselves.
_KEEP_SCALE = (*_RESHAPES, "DepthToSpace", "Gather", "MaxPool", "Slice", "Split", "Transpose")


def dequantize(model: ir.Model) -> Clips | None:
    """In place. None if the model was not quantized.

    Its weights stay the rounded ones. Other values are no longer rounded, but they still saturate, because
    quantizers drop a ReLU whose work the range does, and training may have come to rely on any range.
    """
    had_integer_operators = spell_out_integer_operators(model)
    nodes = [node for node in model.graph if node.op_type == "DequantizeLinear"]
    if nodes:
        fold(model)  # torch casts the zero points
    reals = _RealValues()
    found = [(node, reals.of(node)) for node in nodes if node.graph is not None]
    for node, real in found:
        if real is not None:
            replace_with(node, real)
    return reals.clips if had_integer_operators or any(real is not None for _, real in found) else None


class _RealValues:
    """Each is made once, however many nodes round the same value or read its integers."""

    def __init__(self) -> None:
        self.clips: Clips = {}
        self._saturated: dict[tuple[Any, ...], ir.Value] = {}
        self._moved: dict[ir.Value, ir.Value] = {}

    def of(self, node: ir.Node) -> ir.Value | None:
        """What a DequantizeLinear stands for. None if it is not of a form that we know."""
        source, grid, moves = operand(node), _grid(node), []
        while (producer := source.producer()) and producer.op_type in _KEEP_SCALE:
            moves.append(source)
            source = operand(producer)
        quantize = producer if producer and producer.op_type == "QuantizeLinear" else None
        if grid is None or (quantize and not _is_same_grid(grid, _grid(quantize))):
            return None
        source, (step, zero) = operand(quantize) if quantize else source, grid
        if (values := constant_of(source)) is not None:
            real = constant_before(node, _real_constant(node, values, step, zero, is_rounded=not quantize))
        elif not quantize or step.size > 1:
            return None
        elif _is_last_probability(source):  # which needs no range, and whose sum saturation would spoil
            real = source
        else:
            if (key := (source, step.item(), zero.item(), zero.dtype)) not in self._saturated:
                self._saturated[key] = self._clipped(node, source, step.item(), zero)
            real = self._saturated[key]
        for moved in reversed(moves):
            if moved not in self._moved:
                self._moved[moved] = _moved_alike(node, real, moved)
            real = self._moved[moved]
        return real

    def _clipped(self, node: ir.Node, x: ir.Value, step: float, zero: NDArray[Any]) -> ir.Value:
        limits, label = np.iinfo(zero.dtype), f"{node.outputs[0].name}/{len(self._saturated)}"
        for op, limit in (("Max", limits.min), ("Min", limits.max)):
            x = node_before(node, op, x, constant_before(node, np.float32((limit - zero.item()) * step)))
            if limits.bits == 8 and (clip := x.producer()):
                clip.name = f"{label}/{op.lower()}"
                self.clips[clip.name] = Scale(step, zero.item() - limits.min - 128)
        return x


def _grid(node: ir.Node) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """The step and the zero point of a QuantizeLinear or DequantizeLinear."""
    step = constant_of(operand(node, 1))
    if len(node.inputs) > 2 and node.inputs[2] is not None:
        zero = constant_of(operand(node, 2))
    else:
        zero = np.zeros((), _integer_type(node))
    if step is None or zero is None or zero.dtype.kind not in "iu" or node.attributes.get_int("block_size"):
        return None
    return step, zero


def _integer_type(node: ir.Node) -> np.dtype[Any]:
    if node.op_type == "QuantizeLinear":
        return ir.DataType(node.attributes.get_int("output_dtype") or ir.DataType.UINT8).numpy()
    return (operand(node).dtype or ir.DataType.UINT8).numpy()


def _is_same_grid(first: tuple[Any, Any], second: tuple[Any, Any] | None) -> bool:
    return second is not None and all(
        np.array_equal(a.ravel(), b.ravel()) for a, b in zip(first, second, strict=True)
    )


def _real_constant(
    node: ir.Node, values: NDArray[Any], step: NDArray[Any], zero: NDArray[Any], is_rounded: bool
) -> NDArray[np.float32]:
    shape, limits = [1] * values.ndim, np.iinfo(zero.dtype)
    if step.size > 1:
        shape[node.attributes.get_int("axis", 1) if values.ndim > 1 else 0] = -1
    step, offset = step.reshape(shape), np.broadcast_to(zero.ravel(), step.size).reshape(shape).astype(float)
    if not is_rounded:
        values = np.clip(np.rint(values / step) + offset, limits.min, limits.max)
    return np.asarray((values - offset) * step, np.float32)


def _moved_alike(node: ir.Node, real: ir.Value, moved: ir.Value) -> ir.Value:
    """What made `moved` of integers, done to their real values."""
    move = moved.producer()
    assert move and node.graph
    if move.op_type == "Cast":
        return real
    twin = ir.node(move.op_type, [real, *move.inputs[1:]], move.attributes, num_outputs=len(move.outputs))
    node.graph.insert_before(node, twin)
    return twin.outputs[moved.index() or 0]


def _is_last_probability(value: ir.Value) -> bool:
    passing = ("DequantizeLinear", "QuantizeLinear", *_RESHAPES)
    node, later = value.producer(), list(value.consumers())
    while node and node.op_type in passing:
        node = operand(node).producer()
    while later and later[-1].op_type in passing:
        later += later.pop().successors()
    return node is not None and node.op_type in ("Softmax", "Sigmoid") and not later
