"""Small ONNX files, written as text."""

import numpy as np
import onnx
from onnx import parser


def saved(folder, signature, body, opset=13, metadata=None, **weights):
    """A weight is an array, or the shape of a random one."""
    header = f'<ir_version: 8, opset_import: ["": {opset}, "ai.onnx.ml": 1]>'
    model = parser.parse_model(f"{header} net {signature} {{ {body} }}")
    random = np.random.default_rng(0)
    for name, weight in weights.items():
        if isinstance(weight, tuple):
            weight = (random.normal(size=weight) / np.sqrt(np.prod(weight))).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    onnx.helper.set_model_props(model, metadata or {})
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"
