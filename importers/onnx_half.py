"""An ONNX model in float16 -> the same weights in float32, which every runtime computes alike."""

import numpy as np
import onnx_ir as ir

_HALF = (ir.DataType.FLOAT16, ir.DataType.BFLOAT16)


def widen_halves(model: ir.Model) -> bool:
    """In place. Returns whether any value was of 16 bits."""
    nodes = list(model.graph.all_nodes())
    values = [*model.graph.inputs, *model.graph.initializers.values(), *(v for n in nodes for v in n.outputs)]
    halves = [value for value in values if value.dtype in _HALF]
    for value in halves:
        value.dtype = ir.DataType.FLOAT
        if value.const_value is not None:
            value.const_value = _widened(value.const_value)
    for node in nodes:
        if node.op_type == "Cast" and node.attributes.get_int("to") in _HALF:
            node.attributes.add(ir.AttrInt64("to", ir.DataType.FLOAT))
        elif node.op_type in ("Constant", "ConstantOfShape"):
            tensor = node.attributes.get_tensor("value")
            if tensor is not None and tensor.dtype in _HALF:
                node.attributes.add(ir.AttrTensor("value", _widened(tensor)))
    return bool(halves)


def _widened(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
    return ir.tensor(tensor.numpy().astype(np.float32), name=tensor.name)
