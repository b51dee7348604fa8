"""Small edits of an ONNX model, in place."""

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike


def operand(node: ir.Node, place: int = 0) -> ir.Value:
    value = node.inputs[place]
    assert value is not None
    return value


def node_before(node: ir.Node, op: str, *inputs: ir.Value, **attributes: int | ir.TensorProtocol) -> ir.Value:
    assert node.graph is not None
    node.graph.insert_before(node, made := ir.node(op, inputs, attributes))
    return made.outputs[0]


def constant_before(node: ir.Node, values: ArrayLike) -> ir.Value:
    return node_before(node, "Constant", value=ir.tensor(np.asarray(values)))


def replace_with(node: ir.Node, value: ir.Value) -> None:
    """The node becomes an Identity of `value`, so that its result keeps its name and type."""
    node.domain, node.op_type = "", "Identity"
    node.attributes.clear()
    node.resize_inputs(1)
    node.replace_input_with(0, value)
