"""ONNX's matrix products, as Dense where one side is a matrix of weights, and else as MatMul."""

from collections.abc import Collection
from math import prod
from typing import NamedTuple

import numpy as np

from .node import OnnxNode, Rule, Value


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


class _Term(NamedTuple):
    value: str
    letters: str  # one for each axis


def _einsum(node: OnnxNode) -> str:
    subscripts, wanted = _subscripts(node)
    sizes: dict[str, int] = {}
    for i, letters in enumerate(subscripts):
        sizes |= {
            letter: max(size, sizes.get(letter, 1))
            for letter, size in zip(letters, node.shape(i), strict=True)
        }
    # Constants come last, where they can be a dense layer's weights.
    order = sorted(range(len(subscripts)), key=lambda i: not isinstance(node.inputs[i], str))
    term, *rest = (_with_distinct_axes(node, i, subscripts[i]) for i in order)
    while rest:
        other = rest.pop(0)
        term = _contracted(
            node, term, other, {*wanted, *(letter for later in rest for letter in later.letters)}
        )
    term = _summed(node, term, wanted)
    in_order = _arranged(node, term, *(letter for letter in wanted if letter in term.letters))
    return node.reshape(in_order, [sizes[letter] for letter in wanted])


def _subscripts(node: OnnxNode) -> tuple[list[str], str]:
    """Of the operands and the result, with a digit for each axis that an ellipsis stands for."""
    left, arrow, right = node.attrs["equation"].replace(" ", "").partition("->")
    subscripts = []
    for i, letters in enumerate(left.split(",")):
        count = len(node.shape(i)) - len(letters.replace("...", ""))
        subscripts.append(letters.replace("...", "".join(map(str, reversed(range(count))))))
    used = "".join(subscripts)
    outer = "".join(sorted(set(filter(str.isdigit, used)), reverse=True))
    once = "".join(sorted(letter for letter in used if letter.isalpha() and used.count(letter) == 1))
    return subscripts, right.replace("...", outer) if arrow else outer + once


def _with_distinct_axes(node: OnnxNode, index: int, letters: str) -> _Term:
    """Without the axes of size one, which broadcast, and with the diagonal of those that share a letter."""
    value, shape = node.inputs[index], node.shape(index)
    sizes = {letter: size for letter, size in zip(letters, shape, strict=True) if size > 1}
    long = [size for size in shape if size > 1]
    own, kept = "".join(letter for letter in letters if letter in sizes), "".join(sizes)
    if isinstance(value, str) and own == kept:
        return _Term(node.reshape(value, long), kept)
    places = np.einsum(np.arange(prod(shape)).reshape(long), [*map(kept.index, own)], [*range(len(kept))])
    if not isinstance(value, str):
        return _Term(node.builder.constant(value.ravel()[places], f"{node.name}:{index}"), kept)
    diagonal = node.gathered(node.reshape(value, [prod(shape)]), {0: places.ravel()})
    return _Term(node.reshape(diagonal, places.shape), kept)


def _summed(node: OnnxNode, term: _Term, needed: Collection[str]) -> _Term:
    shape = node.builder.shapes[term.value]
    if not (axes := tuple(axis for axis, letter in enumerate(term.letters) if letter not in needed)):
        return term
    if (array := node.builder.constants.get(term.value)) is not None:
        total = node.builder.constant(array.sum(axes), f"{node.name}:sum")
    else:
        total = node.reshape(node.add("ReduceSum", term.value, axes=axes), np.delete(shape, axes))
    return _Term(total, "".join(letter for letter in term.letters if letter in needed))


def _arranged(node: OnnxNode, term: _Term, *groups: str) -> str:
    """With an axis for each group of letters."""
    sizes = dict(zip(term.letters, node.builder.shapes[term.value], strict=True))
    turned = node.transposed(term.value, [term.letters.index(letter) for letter in "".join(groups)])
    return node.reshape(turned, [prod(sizes[letter] for letter in group) for group in groups])


def _contracted(node: OnnxNode, left: _Term, right: _Term, needed: set[str]) -> _Term:
    left, right = (
        _summed(node, left, {*needed, *right.letters}),
        _summed(node, right, {*needed, *left.letters}),
    )
    shared = [letter for letter in left.letters if letter in right.letters]
    batch, inner = (
        "".join(letter for letter in shared if (letter in needed) == kept) for kept in (True, False)
    )
    rows, columns = (
        "".join(letter for letter in term.letters if letter not in shared) for term in (left, right)
    )
    outer = [batch] if batch else []
    first, second = _arranged(node, left, *outer, rows, inner), _arranged(node, right, *outer, inner, columns)
    product = matrix_product(node, first, node.builder.constants.get(second, second))
    shapes = node.builder.shapes
    sizes = dict(zip(left.letters + right.letters, shapes[left.value] + shapes[right.value], strict=True))
    letters = batch + rows + columns
    return _Term(node.reshape(product, [sizes[letter] for letter in letters]), letters)


PRODUCTS: dict[str, Rule] = {
    "Einsum": _einsum,
    "Gemm": _gemm,
    "MatMul": lambda node: matrix_product(node, *node.inputs),
}
