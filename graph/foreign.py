"""The pieces of an imported model that only ONNX Runtime can run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnx import defs, helper
from onnx_ir.passes.common import ClearMetadataAndDocStringPass

from ..recordings.samples import Floats
from ..system.telemetry import without_telemetry
from .model import Shape
from .onnx.writer import OPSET, model_of


@dataclass(frozen=True, eq=False)
class Part:
    model: onnx.ModelProto  # float inputs, one float output
    input_shapes: tuple[Shape, ...]
    fault: str  # why we cannot translate it; several causes are joined by "; "

    @cached_property
    def shape(self) -> Shape:
        return self.run([np.ones((1, *shape), np.float32) for shape in self.input_shapes]).shape[1:]

    def run(self, batches: Sequence[Floats]) -> Floats:
        names = [value.name for value in self.model.graph.input]
        feeds = (dict(zip(names, map(np.asarray, row), strict=True)) for row in zip(*batches, strict=True))
        return np.stack([self._session.run(None, feed)[0] for feed in feeds])

    @cached_property
    def _session(self) -> Any:
        return plain_session(self.model)


def plain_session(model: onnx.ModelProto) -> Any:
    import onnxruntime  # slow, and most models have no foreign part

    without_telemetry(onnxruntime)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def cut_out(
    model: ir.Model, output: ir.Value, known: Mapping[ir.Value, Shape], faults: Mapping[ir.Value, str]
) -> tuple[Part, list[ir.Value]]:
    """All that lies between the `known` float values and `output`, and which of those it reads."""
    inputs: list[ir.Value] = []
    initializers, nodes, pending, seen = [], set(), [output], {output}
    while pending:
        value = pending.pop()
        if value in known and value.dtype == ir.DataType.FLOAT:
            inputs.append(value)
        elif (node := value.producer()) is None:
            initializers.append(ir.serde.serialize_tensor(value.const_value))  # type: ignore[arg-type]
            initializers[-1].name = value.name or ""
        else:
            nodes.add(node)
            # The bodies of If, Loop and Scan read outer values too.
            inner = (
                n
                for a in node.attributes.values()
                if a.type == ir.AttributeType.GRAPH
                for n in a.value.all_nodes()
            )
            fresh = [
                v for n in (node, *inner) for v in n.inputs if v and v.graph is model.graph and v not in seen
            ]
            pending += dict.fromkeys(fresh)
            seen.update(fresh)
    graph = helper.make_graph(
        [ir.serde.serialize_node(node) for node in model.graph if node in nodes],
        "part",
        [
            helper.make_tensor_value_info(value.name or "", onnx.TensorProto.FLOAT, known[value])
            for value in inputs
        ],
        [helper.make_tensor_value_info(output.name or "", onnx.TensorProto.FLOAT, None)],
        initializers,
    )
    part = ir.from_proto(model_of(graph, model.opset_imports))
    # Node metadata needs IR version 10, and torch fills it with paths and lines of the user's source.
    ClearMetadataAndDocStringPass()(part)
    written = model_of(ir.serde.serialize_graph(part.graph), _oldest_opsets(part))
    fault = "; ".join(dict.fromkeys(fault for value, fault in faults.items() if value in seen))
    return Part(written, tuple(known[value] for value in inputs), fault), inputs


def _oldest_opsets(model: ir.Model) -> dict[str, int]:
    """Those in which each of the model's operators is already what it is in the model's own."""
    opsets = {"": OPSET}
    for node in model.graph.all_nodes():
        version = model.opset_imports[node.domain]
        if defs.has(node.op_type, version, node.domain):
            version = defs.get_schema(node.op_type, version, node.domain).since_version
        opsets[node.domain] = max(version, opsets.get(node.domain, 1))
    return opsets
