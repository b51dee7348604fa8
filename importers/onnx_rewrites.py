"""Rewrites that bring what other tools export to the form that we read. Each changes a model in place."""

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike

from ..graph.onnx_reader import constant_of, fold


def remove_zip_map(model: ir.Model) -> None:
    """skl2onnx gives its probabilities as a dictionary for each sample. We take the tensor before that."""
    for place, value in enumerate(model.graph.outputs):
        node = value.producer()
        while node and node.op_type == "Identity":
            node = _operand(node).producer()
        if node and node.op_type == "ZipMap":
            model.graph.outputs[place] = scores = _operand(node)
            scores.type = ir.TensorType(ir.DataType.FLOAT)


def spell_out_scalers(model: ir.Model) -> None:
    """scikit-learn's StandardScaler, in operators that every variant has."""
    for node in list(model.graph):
        if (node.domain, node.op_type) == ("ai.onnx.ml", "Scaler"):
            offset, scale = (
                _constant(node, np.array(node.attributes.get_floats(key) or [default], np.float32))
                for key, default in (("offset", 0.0), ("scale", 1.0))
            )
            _replace(node, _before(node, "Mul", _before(node, "Sub", _operand(node), offset), scale))


def dequantize(model: ir.Model) -> bool:
    """A model in the QDQ form becomes the float model that it stands for. Returns whether it was one.

    Its weights stay the rounded ones. Other values are no longer rounded, but they still saturate, because
    quantizers drop a ReLU whose work the range does.
    """
    nodes = [node for node in model.graph if node.op_type == "DequantizeLinear"]
    if nodes:
        fold(model)  # torch casts the zero points
    real_values = [(node, _dequantized(node)) for node in nodes if node.graph is not None]
    for node, real in real_values:
        if real is not None:
            _replace(node, real)
    return any(real is not None for _, real in real_values)


def _dequantized(node: ir.Node) -> ir.Value | None:
    source, quantize = _operand(node), _operand(node).producer()
    while quantize and quantize.op_type in ("Cast", "Identity"):
        quantize = _operand(quantize).producer()
    if quantize and quantize.op_type == "QuantizeLinear":
        source = _operand(quantize)
    else:
        quantize = None
    has_zero = len(node.inputs) > 2 and node.inputs[2] is not None
    values, step = constant_of(source), constant_of(_operand(node, 1))
    zero = constant_of(_operand(node, 2)) if has_zero else np.zeros((), np.uint8)
    if step is None or zero is None or zero.dtype.kind not in "iu" or node.attributes.get_int("block_size"):
        return None
    if quantize and not np.array_equal(constant_of(_operand(quantize, 1)), step):  # type: ignore[arg-type]
        return None
    limits = np.iinfo(zero.dtype)
    if values is None:
        if not quantize or step.size > 1:
            return None
        if _is_probability(source):  # which needs no range, and whose sum saturation would spoil
            return source
        ends = [
            _constant(node, np.float32((end - zero.item()) * step.item())) for end in (limits.min, limits.max)
        ]
        return _before(node, "Clip", source, *ends)
    shape = [1] * values.ndim
    if step.size > 1:
        shape[node.attributes.get_int("axis", 1)] = -1
    step, offset = step.reshape(shape), zero.reshape(shape).astype(np.float64)
    if quantize:
        values = np.clip(np.rint(values / step) + offset, limits.min, limits.max)
    return _constant(node, ((values - offset) * step).astype(np.float32))


def _is_probability(value: ir.Value) -> bool:
    node = value.producer()
    while node and node.op_type in ("DequantizeLinear", "QuantizeLinear", "Flatten", "Reshape", "Squeeze"):
        node = _operand(node).producer()
    return node is not None and node.op_type in ("Softmax", "Sigmoid")


def shrink_reshapes(model: ir.Model, batch: int) -> None:
    """An export with a fixed batch has its size in the constant shapes of its Reshapes."""
    for node in list(model.graph):
        if node.op_type != "Reshape" or constant_of(_operand(node)) is not None:
            continue
        shape = constant_of(_operand(node, 1))
        if shape is not None and shape.size and shape[0] > 0 and shape[0] % batch == 0:
            node.replace_input_with(1, _constant(node, np.r_[shape[0] // batch, shape[1:]]))


def repeat_sample(model: ir.Model, batch: int) -> None:
    """Where the batch's size is fixed in other places too, one sample fills the batch."""
    first, (source,), (scores,) = model.graph[0], model.graph.inputs, model.graph.outputs
    uses = list(source.uses())
    repeated = _before(first, "Concat", *[source] * batch, axis=0)
    for node, place in uses:
        node.replace_input_with(place, repeated)
    row = ir.node("Gather", [scores, _constant(first, np.zeros(1, np.int64))])
    model.graph.append(row)
    model.graph.outputs[0] = row.outputs[0]
    row.outputs[0].type = scores.type


def _operand(node: ir.Node, place: int = 0) -> ir.Value:
    value = node.inputs[place]
    assert value is not None
    return value


def _before(node: ir.Node, op: str, *inputs: ir.Value, **attributes: int | ir.TensorProtocol) -> ir.Value:
    assert node.graph is not None
    node.graph.insert_before(node, made := ir.node(op, inputs, attributes))
    return made.outputs[0]


def _constant(node: ir.Node, values: ArrayLike) -> ir.Value:
    return _before(node, "Constant", value=ir.tensor(np.asarray(values)))


def _replace(node: ir.Node, value: ir.Value) -> None:
    """The node becomes an Identity of `value`, so that its result keeps its name and type."""
    node.domain, node.op_type = "", "Identity"
    node.attributes.clear()
    node.resize_inputs(1)
    node.replace_input_with(0, value)
