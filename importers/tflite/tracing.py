"""ONNX expressions of static shapes. Whatever does not depend on the input is worked out at once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from math import prod
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import defs, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.shape_inference import infer_node_outputs

from ...graph.model import Shape, UnsupportedError
from ...graph.onnx.writer import model_of

OPSET = 20  # the first with Gelu
_MOST_ELEMENTS = 2**28  # of one value
_MOST_NODES = 20_000
_SERIALS = count()


@dataclass(eq=False)
class Call:
    op: str
    inputs: tuple["Value | None", ...] = ()
    attrs: Mapping[str, Any] = field(default_factory=dict)
    output_count: int = 1
    layer: str = ""  # the user's name for it
    serial: int = field(default_factory=_SERIALS.__next__)


@dataclass(frozen=True, eq=False)
class Traced:
    """One result of a call."""

    call: Call
    shape: Shape
    dtype: np.dtype[Any]
    place: int = 0

    @property
    def ndim(self) -> int:
        return len(self.shape)


Value = Traced | NDArray[Any]
Operand = Value | float | Sequence[int] | None


def placeholder(shape: Shape, dtype: Any) -> Traced:
    _check_size(shape)
    return Traced(Call(""), shape, np.dtype(dtype))


def operands_of(value: Value, op: str) -> tuple[Any, ...]:
    """Empty unless that operator has made the value."""
    return value.call.inputs if isinstance(value, Traced) and value.call.op == op else ()


def apply(op: str, *operands: Operand, **attrs: Any) -> Value:
    return apply_for(1, op, *operands, **attrs)[0]


def apply_for(output_count: int, op: str, *operands: Operand, **attrs: Any) -> list[Value]:
    """Python's floats become float32, and its integers int64."""
    inputs = tuple(None if operand is None else _as_value(operand) for operand in operands)
    given = {f"x{place}": value for place, value in enumerate(inputs) if value is not None}
    names = ["" if value is None else f"x{place}" for place, value in enumerate(inputs)]
    node = helper.make_node(op, names, [f"y{place}" for place in range(output_count)], **attrs)
    constants = {name: value for name, value in given.items() if not isinstance(value, Traced)}
    settings = {
        name: numpy_helper.from_array(value)
        for name, value in constants.items()
        if value.ndim < 2 and value.size <= 32
    }
    types = {name: _type_of(value) for name, value in given.items()}
    inferred = infer_node_outputs(
        defs.get_schema(op, OPSET), node, types, settings, opset_imports=[helper.make_opsetid("", OPSET)]
    )
    call = Call(op, inputs, attrs, output_count)
    results = [_result(call, place, inferred[name].tensor_type) for place, name in enumerate(node.output)]
    if len(constants) < len(given):
        return list(results)
    with np.errstate(all="ignore"):
        return list(map(np.asarray, _evaluator(node.SerializeToString()).run(None, constants)))


def _as_value(operand: Value | float | Sequence[int]) -> Value:
    if isinstance(operand, Traced | np.ndarray):
        return operand
    return np.asarray(operand, np.float32 if isinstance(operand, float) else np.int64)


def _type_of(value: Value) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


def _result(call: Call, place: int, kind: onnx.TypeProto.Tensor) -> Traced:
    if not (kind.HasField("shape") and all(size.HasField("dim_value") for size in kind.shape.dim)):
        raise UnsupportedError("sizes that depend on the sample")
    shape = tuple(size.dim_value for size in kind.shape.dim)
    _check_size(shape)
    return Traced(call, shape, helper.tensor_dtype_to_np_dtype(kind.elem_type), place)


def _check_size(shape: Shape) -> None:
    if min(shape, default=0) < 0 or prod(max(size, 1) for size in shape) > _MOST_ELEMENTS:
        raise ValueError(f"a value has shape {shape}")


@lru_cache(256)
def _evaluator(node: bytes) -> ReferenceEvaluator:
    return ReferenceEvaluator(onnx.NodeProto.FromString(node), opsets={"": OPSET})


def calls_behind(values: Iterable[Any], since: int = -1) -> list[Call]:
    """All that they need, after the call with that serial number, in the order in which they were made."""
    found: set[Call] = set()
    pending = list(values)
    while pending:
        value = pending.pop()
        if isinstance(value, Traced) and value.call.serial > since and value.call not in found:
            found.add(value.call)
            pending += value.call.inputs
    return sorted(found, key=lambda call: call.serial)


def to_model(inputs: Mapping[str, Traced], outputs: Mapping[str, Value]) -> onnx.ModelProto:
    calls = [call for call in calls_behind(outputs.values()) if call.op]
    if len(calls) > _MOST_NODES:
        raise UnsupportedError(f"it has more than {_MOST_NODES:,} operators, with its loops written out")
    names = {value.call: [name] for name, value in inputs.items()}
    taken, last_number = {*inputs, *outputs}, dict[str, int]()
    constants: dict[int, onnx.TensorProto] = {}  # by identity, since the steps of a loop share weights

    def unused(wanted: str) -> str:
        name = wanted
        while name in taken:
            last_number[wanted] = last_number.get(wanted, 1) + 1
            name = f"{wanted}_{last_number[wanted]}"
        taken.add(name)
        return name

    def name_of(value: Value | None) -> str:
        if isinstance(value, Traced):
            return names[value.call][value.place]
        if value is not None and id(value) not in constants:
            constants[id(value)] = numpy_helper.from_array(value, unused("constant"))
        return "" if value is None else constants[id(value)].name

    nodes = []
    for call in calls:
        names[call] = made = [unused(call.layer or call.op.lower()) for _ in range(call.output_count)]
        nodes.append(helper.make_node(call.op, list(map(name_of, call.inputs)), made, made[0], **call.attrs))
    nodes += [helper.make_node("Identity", [name_of(value)], [name]) for name, value in outputs.items()]
    sources, results = (
        [helper.make_value_info(name, _type_of(value)) for name, value in side.items()]
        for side in (inputs, outputs)
    )
    return model_of(
        helper.make_graph(nodes, "tflite", sources, results, list(constants.values())), {"": OPSET}
    )
