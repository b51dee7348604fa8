"""ONNX -> Graph: fold the constants, then translate node by node."""

import logging
from pathlib import Path
from typing import cast

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes.common import InlinePass, RemoveUnusedNodesPass
from onnxscript.optimizer import fold_constants

from .builder import Builder
from .fusion import fuse
from .model import Graph, Section, UnsupportedError
from .onnx_rules import RULES, Call, Value
from .onnx_writer import SECTION_KEY


def read_onnx(path: Path) -> Graph:
    return from_onnx(ir.from_proto(onnx.load_model_from_string(path.read_bytes())))


def from_onnx(model: ir.Model) -> Graph:
    """`model` has one float input of a static shape. It is changed in place."""
    # Not the whole optimiser: its rules delete `x + 1e-8`.
    logging.getLogger("onnxscript").setLevel(logging.ERROR)
    InlinePass()(model)
    fold_constants(model, onnx_shape_inference=True, input_size_limit=2**26, output_size_limit=2**26)
    RemoveUnusedNodesPass()(model)
    unknown = sorted({node.op_type for node in model.graph if node.domain or node.op_type not in RULES})
    if unknown:
        raise UnsupportedError(f"operator {', '.join(unknown)} is not supported")

    (source,) = (value for value in model.graph.inputs if value.const_value is None)
    assert source.shape is not None
    builder = Builder("samples", source.shape.numpy())
    values: dict[ir.Value, Value] = {source: builder.input}

    def value_of(value: ir.Value) -> Value:
        if value in values:
            return values[value]
        tensor = ir.convenience.get_const_tensor(value)
        assert tensor is not None
        return np.asarray(tensor.numpy())

    for node in model.graph:
        if node.op_type == "Constant":
            continue
        builder.section = cast(Section, node.metadata_props.get(SECTION_KEY, builder.section))
        call = Call(
            builder,
            node.op_type,
            node.name or node.op_type.lower(),
            [None if value is None else value_of(value) for value in node.inputs],
            {name: attribute.value for name, attribute in node.attributes.items()},
            len(node.outputs),
        )
        made = RULES[node.op_type](call)
        results = made if isinstance(made, list) else [made]
        if any(value.uses() or value.is_graph_output() for value in node.outputs[len(results) :]):
            raise call.refuse("a second output")
        values.update(zip(node.outputs, results, strict=False))
    outputs = [value_of(value) for value in model.graph.outputs]
    if not all(isinstance(output, str) for output in outputs):
        raise UnsupportedError("an output does not depend on the input")
    return fuse(builder.finish(*map(str, outputs)))
