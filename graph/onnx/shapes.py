"""ONNX's arithmetic on shapes, where ONNX's own shape inference fails and so leaves it unfolded."""

import numpy as np

from .node import OnnxNode, Rule, Value


def _shape(node: OnnxNode) -> Value:
    if any(earlier.op == "Foreign" for earlier in node.builder.nodes.values()):
        raise node.refuse("sizes that may depend on the sample")
    return np.array(node.shape()[node.attrs.get("start") : node.attrs.get("end")], np.int64)


def _constant_of_shape(node: OnnxNode) -> Value:
    fill = node.attrs.get("value")
    return np.full(node.constant(0).astype(np.int64), 0.0 if fill is None else fill.numpy().item())


SHAPE_RULES: dict[str, Rule] = {"ConstantOfShape": _constant_of_shape, "Shape": _shape}
