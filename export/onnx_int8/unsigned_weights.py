"""An int8 ONNX file that is right with ONNX Runtime's default options.

On x86 without VNNI it multiplies uint8 values by int8 weights with an instruction whose sums saturate. With
uint8 weights it is exact on every CPU, but gives up its fastest kernels for VNNI and ARM.
"""

from collections.abc import Collection

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper


def with_unsigned_weights(model: onnx.ModelProto, quantized: Collection[str]) -> onnx.ModelProto:
    """The `quantized` constants and their zero points become uint8, 128 higher, and mean what they did."""
    unsigned = onnx.ModelProto()
    unsigned.CopyFrom(model)
    dequantizers = [node for node in model.graph.node if node.op_type == "DequantizeLinear"]
    names = {name for node in dequantizers if node.input[0] in quantized for name in node.input}
    for tensor in unsigned.graph.initializer:
        if tensor.name in names and tensor.data_type == TensorProto.INT8:
            shifted = np.asarray(numpy_helper.to_array(tensor).astype(np.int16) + 128, np.uint8)
            tensor.CopyFrom(numpy_helper.from_array(shifted, tensor.name))
    return unsigned
