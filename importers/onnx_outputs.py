"""Which of an ONNX model's outputs holds the class scores."""

import re

import onnx
import onnx_ir as ir

from ..graph.model import UnsupportedError
from ..system.spelling import option
from .onnx_editing import operand

_SCORE_NAMES = re.compile(r"logit|prob|score|softmax|class|pred", re.IGNORECASE)


def without_map_types(model: onnx.ModelProto) -> onnx.ModelProto:
    """onnx-ir cannot read the type of a ZipMap's result. It is cleared in place."""
    for value in (*model.graph.output, *model.graph.value_info):
        if value.type.sequence_type.elem_type.HasField("map_type"):
            value.ClearField("type")
    return model


def keep_scores(model: ir.Model, wanted: str | None) -> str | None:
    """In place, leave one float32 output. Returns its name if that was our choice among several."""
    outputs = {str(value.name): _before_zip_map(model, value) for value in model.graph.outputs}
    floats = {
        name: value for name, value in outputs.items() if value.dtype and value.dtype.is_floating_point()
    }
    if not floats:
        raise UnsupportedError(
            f"it needs a float output with the class scores, and has only {', '.join(outputs)}"
        )
    name = wanted or _only_plausible(floats)
    if name not in floats:
        listed = ", ".join(f"{name} {value.shape or ''}".strip() for name, value in floats.items())
        raise UnsupportedError(
            f"its float outputs are {listed}; name that of the class scores as {option('output', 'NAME')}"
        )
    scores = floats[name] if floats[name].dtype == ir.DataType.FLOAT else _as_float(model, floats[name])
    if (classes := _classes_of_raw_svm(scores)) > 2:
        raise UnsupportedError(
            "its scores are for pairs of classes, not for classes; "
            'fit the SVM with decision_function_shape="ovr" or with probability=True'
        )
    if classes == 2:  # its higher score is in the column of the class that it rejects
        scores = _appended(model, "Neg", scores)
    model.graph.outputs[:] = [scores]
    return name if len(floats) > 1 and not wanted else None


def _only_plausible(outputs: dict[str, ir.Value]) -> str:
    """The only one that is a row for each sample, or the only such one that is named like scores; or ""."""
    if len(outputs) == 1:
        return next(iter(outputs))
    rows = [
        name for name, value in outputs.items() if sum(size != 1 for size in (value.shape or ())[1:]) <= 1
    ]
    found = rows if len(rows) == 1 else list(filter(_SCORE_NAMES.search, rows))
    return found[0] if len(found) == 1 else ""


def _producer(value: ir.Value) -> ir.Node | None:
    node = value.producer()
    while node and node.op_type in ("Cast", "Identity"):
        node = operand(node).producer()
    return node


def _before_zip_map(model: ir.Model, output: ir.Value) -> ir.Value:
    """skl2onnx gives its probabilities as a dictionary for each sample."""
    node = _producer(output)
    return _as_float(model, operand(node)) if node and node.op_type == "ZipMap" else output


def _classes_of_raw_svm(scores: ir.Value) -> int:
    """Zero unless the scores are an SVM's decisions between pairs of classes."""
    node = _producer(scores)
    if not node or node.op_type != "SVMClassifier" or node.attributes.get_floats("prob_a"):
        return 0
    return len(node.attributes.get_ints("vectors_per_class") or ())


def _as_float(model: ir.Model, source: ir.Value) -> ir.Value:
    return _appended(model, "Cast", source, to=int(ir.DataType.FLOAT))


def _appended(model: ir.Model, op: str, source: ir.Value, **attributes: int) -> ir.Value:
    model.graph.append(node := ir.node(op, [source], attributes))
    (result,) = node.outputs
    result.type, result.shape = ir.TensorType(ir.DataType.FLOAT), source.shape
    return result
