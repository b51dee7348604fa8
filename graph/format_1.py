"""What differs in a run folder of format 1, which kept its graph as ONNX and its trees as LightGBM's text."""

import re
from collections import Counter
from pathlib import Path

import onnx
import onnx_ir as ir
from onnx import helper, numpy_helper

from ..recordings.samples import Floats
from .forest import with_forest
from .lightgbm_reader import booster_scores, load_booster, parse_forest
from .model import Graph, Plan
from .onnx.reader import from_onnx

_IN_A_PART = re.compile(r"part\d+_*/")


def read_graph(path: Path, plan: Plan | None) -> Graph:
    """With the names that `plan` uses.

    Writing and reading ONNX changed some names. `import --data` made its plan before that, and a later
    `quantize` after it.
    """
    content = path.read_bytes()
    restored = onnx.load_model_from_string(content)
    _restore_dense_layers(restored.graph)
    _restore_part_names(restored.graph)
    as_written = from_onnx(ir.from_proto(restored))
    if plan is None or plan.scales.keys() <= as_written.shapes.keys():
        return as_written
    as_read = from_onnx(ir.from_proto(onnx.load_model_from_string(content)))
    return min(as_read, as_written, key=lambda graph: len(plan.scales.keys() - graph.shapes.keys()))


def with_trees(front_end: Graph, path: Path, rows: Floats, kept_scores: Floats) -> tuple[Graph, Floats]:
    """The whole graph, and its scores for the validation `rows`."""
    from lightgbm.basic import LightGBMError

    try:
        booster = load_booster(path.read_text(encoding="utf-8"))
    except LightGBMError as error:
        raise ValueError(f"{path.name}: {error}") from None
    # The scores that were kept took the values of pandas categories for their codes.
    scores = booster_scores(booster, rows) if booster.pandas_categorical else kept_scores
    return with_forest(front_end, parse_forest(booster)), scores


def _restore_dense_layers(graph: onnx.GraphProto) -> None:
    """A Dense of other than two axes was written as a Reshape to (-1, inputs), a Gemm and a Reshape."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for flatten, gemm, unflatten in zip(graph.node, graph.node[1:], graph.node[2:], strict=False):
        if (flatten.op_type, gemm.op_type, unflatten.op_type) != ("Reshape", "Gemm", "Reshape"):
            continue
        if _IN_A_PART.match(gemm.output[0]) or numpy_helper.to_array(constants[flatten.input[1]])[0] != -1:
            continue
        source, weight, bias = gemm.input
        constants[weight].CopyFrom(
            numpy_helper.from_array(numpy_helper.to_array(constants[weight]).T, weight)
        )
        _change(flatten, "Identity", [flatten.input[0]])
        _change(gemm, "MatMul", [source, weight])
        _change(unflatten, "Add", [gemm.output[0], bias])


def _restore_part_names(graph: onnx.GraphProto) -> None:
    """A foreign part's values were given a prefix, and an Identity after it carried the node's name."""
    producers = {name: node for node in graph.node for name in node.output if node.op_type != "Identity"}
    uses = Counter(name for node in graph.node for name in node.input)
    for node in list(graph.node):
        source = node.input[0] if node.op_type == "Identity" else ""
        if _IN_A_PART.match(source) and source in producers and uses[source] == 1:
            outputs = producers[source].output
            outputs[list(outputs).index(source)] = node.output[0]
            graph.node.remove(node)


def _change(node: onnx.NodeProto, op: str, inputs: list[str]) -> None:
    changed = helper.make_node(op, inputs, node.output, node.name)
    changed.metadata_props.extend(node.metadata_props)
    node.CopyFrom(changed)
