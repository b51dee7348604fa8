"""ONNX Runtime's quantizer can write operators on integers. Here they become float ones in the QDQ form."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from .onnx_editing import constant_before, node_before, operand, replace_with

_ONE_OPERAND = ("AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid", "Softmax")
# The float operator, then the places of the quantized operands, of the result's scale, and of the bias.
# A scale follows its operand, and a zero point its scale.
_QLINEAR: dict[str, tuple[str, Sequence[int], int, int | None]] = {
    **{f"QLinear{op}": (op, (0,), 3, None) for op in _ONE_OPERAND},
    **{f"QLinear{op}": (op, (0, 3), 6, None) for op in ("Add", "MatMul", "Mul")},
    "QGemm": ("Gemm", (0, 3), 7, 6),
    "QLinearConv": ("Conv", (0, 3), 6, 8),
}
_OWN_ATTRIBUTES = ("channels_last", "opset")


def spell_out_integer_operators(model: ir.Model) -> bool:
    """In place. Returns whether it had any."""
    found = False
    for node in list(model.graph):
        if node.op_type in _QLINEAR and not node.attributes.get_int("channels_last"):
            _spell_out(node, *_QLINEAR[node.op_type])
        elif node.op_type == "QLinearConcat":
            _spell_out(node, "Concat", range(2, len(node.inputs), 3), 0, None)
        elif node.op_type == "DynamicQuantizeLinear" and _feeds_only_products(node):
            _leave_unrounded(node)
        else:
            continue
        found = True
    return found


def _given(node: ir.Node, first: int, count: int) -> list[ir.Value]:
    return [value for value in node.inputs[first : first + count] if value is not None]


def _output_axis(op: str, node: ir.Node) -> int:
    """Of a weight, which may have a scale for each output."""
    return 0 if op == "Conv" or node.attributes.get_int("transB") else -1


def _spell_out(node: ir.Node, op: str, places: Sequence[int], result: int, bias: int | None) -> None:
    axis = _output_axis(op, node)
    reals = [node_before(node, "DequantizeLinear", *_given(node, place, 3), axis=axis) for place in places]
    if bias and _given(node, bias, 1):
        step = node_before(node, "Mul", *(operand(node, place + 1) for place in places))
        if alpha := node.attributes.get_float("alpha"):
            step = node_before(node, "Mul", step, constant_before(node, np.float32(alpha)))
        reals.append(node_before(node, "Mul", _as_floats(node, operand(node, bias)), step))
    attributes = {name: value for name, value in node.attributes.items() if name not in _OWN_ATTRIBUTES}
    assert node.graph is not None
    node.graph.insert_before(node, twin := ir.node(op, reals, attributes, name=node.name))
    grid, node.name = _given(node, result, 2), None
    replace_with(node, node_before(node, "QuantizeLinear", *twin.outputs, *grid) if grid else twin.outputs[0])


def _as_floats(node: ir.Node, integers: ir.Value) -> ir.Value:
    return node_before(node, "Cast", integers, to=int(ir.DataType.FLOAT))


def _feeds_only_products(node: ir.Node) -> bool:
    integers, _, zero = node.outputs
    return all(
        product.op_type in ("ConvInteger", "MatMulInteger") and product.inputs[0] is integers
        for product in (*integers.consumers(), *zero.consumers())
    )


def _leave_unrounded(node: ir.Node) -> None:
    """Dynamic quantization: the products take the value itself, as if its step were one."""
    integers, step, _ = node.outputs
    step.replace_all_uses_with(constant_before(node, np.float32(1)))
    for product in integers.consumers():
        weight = _as_floats(product, operand(product, 1))
        for zero in _given(product, 3, 1):
            weight = node_before(product, "Sub", weight, _as_floats(product, zero))
        product.op_type = product.op_type.removesuffix("Integer")
        product.resize_inputs(2)
        product.replace_input_with(0, operand(node))
        product.replace_input_with(1, weight)
        product.outputs[0].type = ir.TensorType(ir.DataType.FLOAT)
