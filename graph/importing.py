"""Anyone's ONNX classifier -> a graph of one sample, with its front end and head marked."""

from dataclasses import replace

import numpy as np
import onnx
import onnx_ir as ir
from onnx import TensorProto, version_converter

from ..edge.samples import Floats
from .builder import Builder
from .foreign import plain_session
from .model import Graph, Section, UnsupportedError
from .onnx_reader import from_onnx
from .onnx_writer import OPSET
from .operators import WEIGHTED


def import_onnx(model: onnx.ModelProto) -> Graph:
    """Its output is (1, columns), as the model has them."""
    single = onnx.ModelProto()
    single.CopyFrom(model)
    if next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")) < OPSET:
        single = version_converter.convert_version(single, OPSET)
    source, output = _input(single), _output(single)
    source.type.tensor_type.shape.dim[0].dim_value = 1
    output.type.tensor_type.ClearField("shape")
    inputs, outputs = (
        [onnx.ValueInfoProto.FromString(source.SerializeToString())],
        [onnx.ValueInfoProto.FromString(output.SerializeToString())],
    )
    for field, values in (("input", inputs), ("output", outputs), ("value_info", [])):
        single.graph.ClearField(field)
        getattr(single.graph, field).extend(values)
    return _with_sections(from_onnx(ir.from_proto(onnx.shape_inference.infer_shapes(single, data_prop=True))))


def original_scores(model: onnx.ModelProto, samples: Floats) -> Floats:
    """(n, *sample) -> (n, columns), by ONNX Runtime from the untouched model."""
    session, source, output = plain_session(model), _input(model), _output(model).name
    batch = max(1, source.type.tensor_type.shape.dim[0].dim_value)
    rows = [
        session.run([output], {source.name: sample.repeat(batch, axis=0)})[0].reshape(batch, -1)[0]
        for sample in samples[:, None]
    ]
    return np.stack(rows)


def with_two_columns(graph: Graph, probability: bool) -> Graph:
    """For a model with one output: a probability p becomes (1 - p, p), and a logit z becomes (0, z)."""
    builder = Builder.extending(graph)
    builder.section = "head"
    pair = builder.add("Mul", graph.outputs[0], [-float(probability), 1.0], name="head/pair")
    return builder.finish(builder.add("Add", pair, [1.0, 0.0], name="head/rest") if probability else pair)


def _input(model: onnx.ModelProto) -> onnx.ValueInfoProto:
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    if len(inputs) != 1:
        raise UnsupportedError(f"it has {len(inputs)} inputs; a classifier takes one")
    kind = inputs[0].type.tensor_type
    if kind.elem_type != TensorProto.FLOAT:
        raise UnsupportedError(
            f"its input is {TensorProto.DataType.Name(kind.elem_type)}; export it with float32"
        )
    if len(kind.shape.dim) < 2 or not all(size.dim_value > 0 for size in kind.shape.dim[1:]):
        shape = [size.dim_value or size.dim_param or "?" for size in kind.shape.dim]
        raise UnsupportedError(f"its input has shape {shape}; it needs a batch axis, then axes of fixed size")
    return inputs[0]


def _output(model: onnx.ModelProto) -> onnx.ValueInfoProto:
    floats = [value for value in model.graph.output if value.type.tensor_type.elem_type == TensorProto.FLOAT]
    if len(floats) != 1:
        names = ", ".join(value.name for value in floats) or "none"
        raise UnsupportedError(f"it needs one float output with the class scores, and has these: {names}")
    return floats[0]


def _with_sections(graph: Graph) -> Graph:
    """All before the first layer with weights is the front end; a last softmax or sigmoid is the head."""
    shape = graph.shapes[graph.outputs[0]]
    if sum(size > 1 for size in shape) > 1:
        raise UnsupportedError(f"its output has shape {shape}, not one score for each class")
    head = graph.makers.get(graph.outputs[0])
    while head and head.op == "Reshape":
        head = graph.makers.get(head.inputs[0])
    builder = Builder.after(graph)
    sections: dict[str, Section] = {}
    for node in graph.nodes:
        before = {sections.get(name) for name in node.inputs}
        if "head" in before or (node is head and node.op in ("Softmax", "Sigmoid")):
            sections[node.name] = "head"
        else:
            sections[node.name] = "network" if node.op in WEIGHTED or "network" in before else "front_end"
        builder.copy(replace(node, section=sections[node.name]), node.inputs, None)
    return builder.finish(builder.reshape(graph.outputs[0], (1, max(shape, default=1))))
