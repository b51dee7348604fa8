"""The operators of ai.onnx.ml, in which skl2onnx writes scikit-learn's models.

A classifier's first result is its label, which we do not compute.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..operators import FLUSHED_TO_ZERO
from .forest_reader import forest_of, numbers
from .node import OnnxNode, Value
from .rules import RULES
from .svm import svm_scores

DOMAIN = "ai.onnx.ml"


def _transformed(node: OnnxNode, margins: str) -> str:
    match node.attrs.get("post_transform", "NONE"):
        case "NONE":
            return margins
        case "SOFTMAX":
            return node.add("Softmax", margins, axis=1)
        case "LOGISTIC":
            return node.add("Sigmoid", margins)
        case other:
            raise node.refuse(f"post_transform {other}")


def _linear(node: OnnxNode) -> str:
    weights = np.reshape(node.attrs["coefficients"], (-1, node.shape()[-1]))
    intercepts = node.attrs.get("intercepts", np.zeros(len(weights)))
    return _transformed(node, node.add("Dense", node.x, weights, intercepts))


def _margins(node: OnnxNode, prefix: str, count: int) -> str:
    if node.shape()[:-1] != (1,) or node.attrs.get("aggregate_function", "SUM") != "SUM":
        raise node.refuse("several rows, or trees that are not summed")
    margins = node.add("Forest", node.x, forest=forest_of(node.attrs, prefix, node.shape()[1], count))
    bases = numbers(node.attrs, "base_values")
    return node.add("Add", margins, bases[-count:]) if bases.any() else margins


def _tree_classifier(node: OnnxNode) -> str:
    count = len(node.attrs.get("classlabels_int64s") or node.attrs["classlabels_strings"])
    if count != 2 or len(set(node.attrs["class_ids"])) > 1:
        return _transformed(node, _margins(node, "class", count))
    # One column stands for both classes. It is a probability unless some leaf is negative.
    pair = node.add("Mul", _margins(node, "class", 1), [-1, 1])
    if node.attrs.get("post_transform", "NONE") == "NONE" and numbers(node.attrs, "class_weights").min() >= 0:
        return node.add("Add", pair, [1, 0])
    return _transformed(node, pair)


def _scaler(node: OnnxNode) -> str:
    return node.add("Mul", node.add("Sub", node.x, node.attrs.get("offset", 0)), node.attrs.get("scale", 1))


def _normalizer(node: OnnxNode) -> str:
    axes = (len(node.shape()) - 1,)
    match node.attrs.get("norm", "MAX"):
        case "L1":
            norm = node.add("ReduceSum", node.add("Abs", node.x), axes=axes)
        case "L2":
            norm = node.add("Sqrt", node.add("ReduceSum", node.add("Mul", node.x, node.x), axes=axes))
        case _:
            largest = node.add("ReduceMax", node.x, axes=axes)
            return node.add("Div", node.x, node.add("Add", largest, node.add("Equal", largest, 0.0)))
    return node.add("Div", node.x, node.add("Max", norm, FLUSHED_TO_ZERO))


def _imputer(node: OnnxNode) -> str:
    fills, missing = node.attrs.get("imputed_value_floats"), node.attrs.get("replaced_value_float", 0.0)
    if not fills:
        raise node.refuse("integers")
    if np.isnan(missing):
        return node.add("Where", node.add("Equal", node.x, node.x, ieee=True), node.x, fills, ieee=True)
    return node.add("Where", node.add("Equal", node.x, missing), fills, node.x)


def _columns(node: OnnxNode) -> Value | list[Value]:
    if len(node.shape()) < 2 or isinstance(node.inputs[1], str):
        raise node.refuse("computed indices")
    return RULES["Gather"](replace(node, inputs=[node.x, node.constant(1).ravel()], attrs={"axis": -1}))


ML_RULES: dict[str, Callable[[OnnxNode], Value | list[Value] | list[str | None]]] = {
    "ArrayFeatureExtractor": _columns,
    "Binarizer": lambda node: node.add("Greater", node.x, node.attrs.get("threshold", 0.0)),
    "FeatureVectorizer": lambda node: node.add("Concat", *node.inputs, axis=1),
    "Imputer": _imputer,
    "LinearClassifier": lambda node: [None, _linear(node)],
    "LinearRegressor": _linear,
    "Normalizer": _normalizer,
    "SVMClassifier": lambda node: [None, svm_scores(node)],
    "Scaler": _scaler,
    "TreeEnsembleClassifier": lambda node: [None, _tree_classifier(node)],
    "TreeEnsembleRegressor": lambda node: _transformed(
        node, _margins(node, "target", node.attrs["n_targets"])
    ),
}
