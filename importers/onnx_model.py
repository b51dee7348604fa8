"""Anyone's ONNX classifier -> a graph of one sample, with its front end and head marked."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import onnx
import onnx_ir as ir
from onnx import TensorProto, version_converter
from onnx_ir.passes.common import NameFixPass, RemoveUnusedNodesPass

from ..graph.builder import Builder
from ..graph.foreign import plain_session
from ..graph.model import Graph, Node, Section, UnsupportedError
from ..graph.onnx_reader import from_onnx
from ..graph.onnx_writer import OPSET
from ..graph.operators import WEIGHTED
from ..recordings.samples import Floats
from .onnx_rewrites import dequantize, remove_zip_map, repeat_sample, shrink_reshapes, spell_out_scalers

_ROUNDING = 0.03  # of a sum of probabilities in 8 or 16 bits


class Original:
    """The user's model in ONNX Runtime, which is what our reading of it is held to."""

    def __init__(self, model: onnx.ModelProto) -> None:
        source = _input(model)
        self.shape = tuple(size.dim_value for size in source.type.tensor_type.shape.dim[1:])
        self._batch = max(1, source.type.tensor_type.shape.dim[0].dim_value)
        plain = ir.from_proto(_without_map_types(model))
        plain.opset_imports.setdefault("", OPSET)
        remove_zip_map(plain)
        _keep_only(plain, source.name, _scores(plain))
        self.was_quantized = dequantize(plain)
        self._model, self._input = _serialized(plain), source.name
        self._session = plain_session(self._model)

    def scores(self, samples: Floats) -> Floats:
        """(n, *sample) -> (n, columns)"""
        batches = (sample.repeat(self._batch, axis=0) for sample in samples[:, None])
        outputs = (self._session.run(None, {self._input: batch})[0] for batch in batches)
        return np.stack([output.reshape(self._batch, -1)[0] for output in outputs])

    def readings(self) -> Iterator[Callable[[], Graph]]:
        """Ways to make a graph of one sample of it, the cheapest to run first. The output is (1, columns)."""
        rewrites = [None, shrink_reshapes, repeat_sample] if self._batch > 1 else [None]
        return (partial(self._read, rewrite) for rewrite in rewrites)

    def _read(self, rewrite: Callable[[ir.Model, int], None] | None) -> Graph:
        model = self._model
        if next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")) < OPSET:
            model = version_converter.convert_version(model, OPSET)
        single = ir.from_proto(model)
        spell_out_scalers(single)
        if rewrite:
            rewrite(single, self._batch)
        for node in single.graph:
            for value in node.outputs:
                value.shape = None
        single.graph.inputs[0].shape = ir.Shape((1, *self.shape))
        inferred = onnx.shape_inference.infer_shapes(_serialized(single), data_prop=True)
        return _with_sections(from_onnx(ir.from_proto(inferred)))


def _without_map_types(model: onnx.ModelProto) -> onnx.ModelProto:
    """onnx-ir cannot read the type of a ZipMap's result. It is cleared in place."""
    for value in (*model.graph.output, *model.graph.value_info):
        if value.type.sequence_type.elem_type.HasField("map_type"):
            value.ClearField("type")
    return model


def _keep_only(model: ir.Model, source: str, scores: ir.Value) -> None:
    """Old exporters list the weights as inputs too."""
    model.graph.inputs[:] = [value for value in model.graph.inputs if value.name == source]
    model.graph.outputs[:] = [scores]
    model.ir_version = max(model.ir_version, 4)  # before which they had to


def _serialized(model: ir.Model) -> onnx.ModelProto:
    RemoveUnusedNodesPass()(model)
    NameFixPass()(model)
    return ir.serde.serialize_model(model)


def gives_probabilities(graph: Graph, scores: Floats) -> bool:
    """Going by the graph's end and its `scores` for some probes. Log-probabilities count as logits."""
    if any(node.section == "head" and node.op == "Sigmoid" for node in graph.nodes):
        return True
    scores = scores[np.isfinite(scores).all(axis=1)]
    if not len(scores):
        return any(node.section == "head" for node in graph.nodes)
    if scores.min() < 0 or scores.max() > 1 + _ROUNDING:
        return False
    if scores.shape[1] > 1 and np.allclose(scores.sum(axis=1), 1, atol=_ROUNDING):
        return True
    # One column of a softmax, a clipped value or a forest's vote. A logit can lie in this range by chance.
    last = _last_computed(graph)
    return last is not None and last.op in ("Softmax", "Min", "Foreign")


def with_two_columns(graph: Graph, probability: bool) -> Graph:
    """For a model with one output: a probability p becomes (1 - p, p), and a logit z becomes (0, z)."""
    builder = Builder.extending(graph)
    builder.section = "head"
    pair = builder.add("Mul", graph.scores, [-float(probability), 1.0], name="head/pair")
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


def _scores(model: ir.Model) -> ir.Value:
    floats = [
        value
        for value in model.graph.outputs
        if isinstance(value.type, ir.TensorType) and value.dtype == ir.DataType.FLOAT
    ]
    if len(floats) != 1:
        names = ", ".join(str(value.name) for value in floats) or "none"
        raise UnsupportedError(f"it needs one float output with the class scores, and has these: {names}")
    return floats[0]


def _last_computed(graph: Graph) -> Node | None:
    """The node whose values are the output, or some of them."""
    node = graph.producers.get(graph.scores)
    while node and node.op in ("Reshape", "Slice"):
        node = graph.producers.get(node.inputs[0])
    return node


def _with_sections(graph: Graph) -> Graph:
    """All before the first layer with weights is the front end; a last softmax or sigmoid is the head."""
    shape = graph.shapes[graph.scores]
    if sum(size > 1 for size in shape) > 1:
        raise UnsupportedError(f"its output has shape {shape}, not one score for each class")
    head = _last_computed(graph)
    builder = Builder.after(graph)
    sections: dict[str, Section] = {}
    for node in graph.nodes:
        before = {sections.get(name) for name in node.inputs}
        if "head" in before or (node is head and node.op in ("Softmax", "Sigmoid")):
            sections[node.name] = "head"
        else:
            sections[node.name] = "network" if node.op in WEIGHTED or "network" in before else "front_end"
        builder.copy(replace(node, section=sections[node.name]), node.inputs, None)
    return builder.finish(builder.reshape(graph.scores, (1, max(shape, default=1))))
