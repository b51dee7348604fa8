"""ONNX -> Graph: fold the constants, then translate node by node."""

from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any, cast

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir.passes.common import InlinePass, RemoveUnusedNodesPass
from onnxscript.optimizer import fold_constants

from ...system.chatter import errors_only
from ..builder import Builder
from ..foreign import cut_out
from ..model import Graph, Section, UnsupportedError
from ..passes.fusion import fuse
from ..passes.moves import with_maps_before_moves, with_sums_of_slices_reduced
from ..passes.unread_steps import without_unread_steps
from .clipped_lstm import read_clipped_lstm
from .formulas import FORMULAS
from .fourier import FOURIER_RULES, OWN_DOMAIN, OWN_RULES
from .ml import DOMAIN, ML_RULES
from .moves import MOVES
from .node import OnnxNode, Value
from .recurrent import RECURRENT_RULES
from .rules import RULES
from .shapes import SHAPE_RULES

# Node metadata, from tracing and in format 1 run folders.
SECTION_KEY, FLOAT_KEY = "radaredge.section", "radaredge.stays_float"
EXACT_CAST_KEY = "radaredge.exact_cast"  # on a Cast of values that the new type is known to hold
_TRANSLATED_TYPES = (None, ir.DataType.FLOAT, ir.DataType.DOUBLE, ir.DataType.BOOL)
# Integers are held as floats, so arithmetic on those that are short enough to wrap round is left alone.
_WIDE_INTEGERS = (ir.DataType.INT32, ir.DataType.INT64)
_RULES: Mapping[str, Mapping[str, Callable[[OnnxNode], Any]]] = {
    "": {**RULES, **FORMULAS, **FOURIER_RULES, **RECURRENT_RULES, **SHAPE_RULES, "Scan": read_clipped_lstm},
    DOMAIN: ML_RULES,
    OWN_DOMAIN: OWN_RULES,
}


def constant_of(value: ir.Value) -> NDArray[Any] | None:
    tensor = ir.convenience.get_const_tensor(value)
    return None if tensor is None else np.asarray(tensor.numpy())


def fold(model: ir.Model) -> None:
    """Work out all that does not depend on the input, in place."""
    # Not the whole optimiser: its rules delete `x + 1e-8`.
    with errors_only("onnxscript"):
        InlinePass()(model)
        fold_constants(
            model,
            onnx_shape_inference=True,
            input_size_limit=2**26,
            output_size_limit=2**26,
            should_fold=lambda _: True,
        )
    RemoveUnusedNodesPass()(model)


def from_onnx(model: ir.Model) -> Graph:
    """`model` has one float input of a static shape, and one output. It is changed in place."""
    fold(model)
    reader = _Reader(model)
    for node in model.graph:
        if node.op_type != "Constant":
            reader.read(node)
    (output,) = model.graph.outputs
    if not isinstance(scores := reader.value(output), str):
        raise UnsupportedError("an output does not depend on the input")
    graph = without_unread_steps(reader.builder.finish(scores))
    return fuse(with_maps_before_moves(with_sums_of_slices_reduced(graph)))


def _is_integer(value: ir.Value | None) -> bool:
    return bool(value and value.dtype and value.dtype.is_integer())


class _Reader:
    def __init__(self, model: ir.Model) -> None:
        (source,) = (value for value in model.graph.inputs if value.const_value is None)
        assert source.shape is not None
        self.model = model
        self.builder = Builder("samples", source.shape.numpy())
        self.names: dict[ir.Value, str] = {source: self.builder.input}
        self.faults: dict[ir.Value, str] = {}  # the results of nodes that we cannot translate

    def value(self, value: ir.Value) -> Value:
        if value in self.faults and value not in self.names:
            computed = {own: name for own, name in self.names.items() if name not in self.builder.constants}
            known = {own: self.builder.shapes[name] for own, name in computed.items()}
            part, inputs = cut_out(self.model, value, known, self.faults)
            self.names[value] = self.builder.add(
                "Foreign", *(self.names[v] for v in inputs), name=value.name or "", part=part
            )
        if value in self.names:
            return self.names[value]
        constant = constant_of(value)
        assert constant is not None
        return constant

    def read(self, node: ir.Node) -> None:
        self.builder.section = cast(Section, node.metadata_props.get(SECTION_KEY, self.builder.section))
        try:
            for value, result in zip(node.outputs, self.translate(node), strict=False):
                if result is not None:
                    self.names[value] = (
                        result if isinstance(result, str) else self.builder.constant(result, "constant")
                    )
        except UnsupportedError as error:
            self.faults |= dict.fromkeys(node.outputs, str(error))

    def translate(self, node: ir.Node) -> Sequence[Value | None]:
        """A value for each of the node's first results, or None for one that its rule does not compute."""
        rule = _RULES.get(node.domain, {}).get(node.op_type)
        if not rule:
            raise UnsupportedError(f"operator {node.op_type} is not supported")
        for value in node.inputs:
            if value in self.faults and value.dtype != ir.DataType.FLOAT:
                raise UnsupportedError(self.faults[value])
        onnx_node = OnnxNode(
            self.builder,
            node.op_type,
            node.name or node.op_type.lower(),
            [None if value is None else self.value(value) for value in node.inputs],
            {name: attribute.value for name, attribute in node.attributes.items()},
            len(node.outputs),
            node.op_type in FORMULAS or FLOAT_KEY in node.metadata_props or _is_integer(node.outputs[0]),
            frozenset(i for i, value in enumerate(node.inputs) if value and value.dtype == ir.DataType.BOOL),
            frozenset(i for i, value in enumerate(node.inputs) if _is_integer(value)),
            self.model.opset_imports.get("", 0),
        )
        needed = [value for value in node.outputs if value.uses() or value.is_graph_output()]
        if EXACT_CAST_KEY in node.metadata_props:
            return [onnx_node.x]
        for value in needed:
            is_moved = _is_integer(value) and node.op_type in (*MOVES, "Cast")
            if value.dtype not in (*_TRANSLATED_TYPES, *_WIDE_INTEGERS) and not is_moved:
                raise onnx_node.refuse(f"{value.dtype} values")
        made = rule(onnx_node)
        results = made if isinstance(made, list) else [made]
        if any(value in needed and result is None for value, result in zip_longest(node.outputs, results)):
            raise onnx_node.refuse("another of its outputs")
        return results
