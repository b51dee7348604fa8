"""ONNX's Attention operator, as two matrix products around a softmax."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..model import Shape
from .node import OnnxNode, Value

_MASK, _PAST_KEYS, _PAST_VALUES, _KEY_COUNTS = 3, 4, 5, 6  # places among the inputs


def attention(node: OnnxNode) -> str:
    node = replace(node, stays_float=False)  # its products may become int8
    query = _by_head(node, 0, "q_num_heads")
    batch, heads, length, depth = _shape(node, query)
    key = _after_past(node, _by_head(node, 1, "kv_num_heads"), _PAST_KEYS, heads)
    value = _after_past(node, _by_head(node, 2, "kv_num_heads"), _PAST_VALUES, heads)
    if not isinstance(query, str) and not isinstance(key, str):
        raise node.refuse("constant queries and keys")
    scores = node.add("MatMul", query, _transposed(node, key, (0, 1, 3, 2)))
    scores = node.add("Mul", scores, node.attrs.get("scale", depth**-0.5))
    if (cap := node.attrs.get("softcap", 0)) > 0:
        scores = node.add("Mul", node.add("Tanh", node.add("Mul", scores, 1 / cap)), cap)
    bias, sees_any = _bias(node, length, _shape(node, key)[2])
    if isinstance(bias, str) or bias.any():
        scores = node.add("Add", scores, bias)
    result = node.add("MatMul", node.add("Softmax", scores, axis=3), value)
    if isinstance(sees_any, str) or not sees_any.all():
        result = node.add("Mul", result, sees_any)
    if len(node.shape()) == 4:
        return result
    width = heads * node.builder.shapes[result][3]
    return node.reshape(node.add("Transpose", result, perm=(0, 2, 1, 3)), (batch, length, width))


def _given(node: OnnxNode, place: int) -> Any:
    return node.inputs[place] if place < len(node.inputs) else None


def _by_head(node: OnnxNode, place: int, heads_attribute: str) -> Value:
    """(batch, heads, length, depth)"""
    x: Value = node.inputs[place]
    if len(node.shape(place)) == 4:
        return x
    (batch, length, width), heads = node.shape(place), node.attrs[heads_attribute]
    return _transposed(node, _reshaped(node, x, (batch, length, heads, width // heads)), (0, 2, 1, 3))


def _after_past(node: OnnxNode, x: Value, past: int, query_heads: int) -> Value:
    """Keys or values behind those of the cache, and repeated for each query head that shares them."""
    if _given(node, past) is not None:
        x = _joined(node, [node.inputs[past], x])
    batch, heads, length, depth = _shape(node, x)
    if heads in (1, query_heads):
        return x
    rows = _reshaped(node, x, (batch, heads, length * depth))
    return _reshaped(
        node, _joined(node, [rows] * (query_heads // heads)), (batch, query_heads, length, depth)
    )


# Queries, keys or values may be learnt constants, which are moved here and now.


def _shape(node: OnnxNode, x: Value) -> Shape:
    return node.builder.shapes[x] if isinstance(x, str) else x.shape


def _reshaped(node: OnnxNode, x: Value, shape: Shape) -> Value:
    return node.reshape(x, shape) if isinstance(x, str) else x.reshape(shape)


def _transposed(node: OnnxNode, x: Value, perm: Shape) -> Value:
    return node.add("Transpose", x, perm=perm) if isinstance(x, str) else x.transpose(perm)


def _joined(node: OnnxNode, parts: list[Value]) -> Value:
    is_computed = any(isinstance(part, str) for part in parts)
    return node.add("Concat", *parts, axis=2) if is_computed else np.concatenate(parts, 2)


def _bias(node: OnnxNode, queries: int, keys: int) -> tuple[Value, Value]:
    """What is added to the scores, and for each query whether any key is left to it.

    A query that sees no key gives zeros. Its softmax would be NaN, so its bias is taken away.
    """
    mask, bias = _given(node, _MASK), _additive(_visible(node, queries, keys))
    if not isinstance(mask, str):
        if mask is not None:
            widths = [*[(0, 0)] * (mask.ndim - 1), (0, keys - mask.shape[-1])]
            bias = bias + np.pad(_additive(mask), widths, constant_values=-np.inf)
        sees_any = bias.max(axis=-1, keepdims=True) > -np.inf
        return np.where(sees_any, bias, 0), sees_any
    if node.shape(_MASK)[-1] != keys:
        raise node.refuse("a computed mask for fewer keys than there are")
    add = partial(node.add, ieee=True)
    if _MASK in node.bool_inputs:
        mask = add("Where", mask, 0.0, -np.inf)
    if bias.any():
        mask = add("Add", mask, bias)
    largest = add("ReduceMax", mask, axes=(len(node.builder.shapes[mask]) - 1,))
    is_seeing = add("GreaterOrEqual", largest, np.finfo(np.float32).min)
    return add("Where", is_seeing, mask, 0.0), is_seeing


def _additive(mask: NDArray[Any]) -> NDArray[Any]:
    return np.where(mask, 0, -np.inf) if mask.dtype == bool else mask


def _visible(node: OnnxNode, queries: int, keys: int) -> NDArray[np.bool_]:
    """Which keys a query may see, going by their places alone."""
    query, key = np.ogrid[:queries, :keys]
    visible = np.ones((queries, keys), bool)
    if _given(node, _PAST_KEYS) is not None:
        query = query + node.shape(_PAST_KEYS)[2]
    elif (counts := node.constant(_KEY_COUNTS)) is not None:
        counts = counts.reshape(-1, 1, 1, 1)
        query, visible = query + counts - queries, visible & (key < counts)
    if (before := node.attrs.get("left_window_size", -1)) >= 0:
        visible = visible & (key >= query - before)
    if (after := 0 if node.attrs.get("is_causal") else node.attrs.get("right_window_size", -1)) >= 0:
        visible = visible & (key <= query + after)
    return visible
