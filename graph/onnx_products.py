"""ONNX's matrix products, as Dense where one side is a matrix of weights, and else as MatMul."""

import numpy as np

from .onnx_node import OnnxNode, Rule, Value


def matrix_product(node: OnnxNode, left: Value, right: Value) -> str:
    if isinstance(left, str) and not isinstance(right, str) and right.ndim == 2:
        return node.add("Dense", left, right.T, np.zeros(right.shape[1]))
    names = [
        v if isinstance(v, str) else node.builder.constant(v, f"{node.name}:matrix") for v in (left, right)
    ]
    first, second = (node.builder.shapes[name] for name in names)
    rows = names[0] if len(first) > 1 else node.reshape(names[0], (1, *first))
    columns = names[1] if len(second) > 1 else node.reshape(names[1], (*second, 1))
    product = node.add("MatMul", rows, columns)
    *batch, height, width = node.builder.shapes[product]
    return node.reshape(product, [*batch, *[height] * (len(first) > 1), *[width] * (len(second) > 1)])


def _gemm(node: OnnxNode) -> str:
    def oriented(value: Value, flip: int) -> Value:
        if not flip:
            return value
        return node.add("Transpose", value, perm=(1, 0)) if isinstance(value, str) else value.T

    left, right, *rest = node.inputs
    if len(node.shape(0)) != 2 or len(node.shape(1)) != 2:
        raise node.refuse("more than two axes")
    addend = rest[0] if rest else None
    result = matrix_product(
        node, oriented(left, node.attrs.get("transA", 0)), oriented(right, node.attrs.get("transB", 0))
    )
    alpha, beta = node.attrs.get("alpha", 1.0), node.attrs.get("beta", 1.0)
    if alpha != 1:
        result = node.add("Mul", result, alpha)
    if addend is None:
        return result
    return node.add(
        "Add", result, node.add("Mul", addend, beta) if isinstance(addend, str) else addend * beta
    )


PRODUCTS: dict[str, Rule] = {
    "Gemm": _gemm,
    "MatMul": lambda node: matrix_product(node, *node.inputs),
}
