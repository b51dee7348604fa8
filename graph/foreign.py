"""The pieces of an imported model that only ONNX Runtime can run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnx import helper

from ..edge.samples import Floats
from .model import Shape
from .onnx_writer import IR_VERSION


@dataclass(frozen=True, eq=False)
class Part:
    model: onnx.ModelProto  # float inputs, one float output
    input_shapes: tuple[Shape, ...]
    fault: str  # why we cannot translate it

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
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def cut_out(
    model: ir.Model, output: ir.Value, known: Mapping[ir.Value, Shape], fault: str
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
    opsets = [helper.make_opsetid(*entry) for entry in model.opset_imports.items()]
    part = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    return Part(part, tuple(known[value] for value in inputs), fault), inputs
