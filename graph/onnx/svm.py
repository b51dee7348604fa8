"""ONNX's SVMClassifier, which is libsvm's: a machine for each pair of classes."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from .node import OnnxNode

# libsvm sweeps until no error is above this over the number of classes, which seldom takes five sweeps.
_COUPLING_ERROR, _SWEEPS = 0.005, 6
_MOST_COUPLED_CLASSES = 32
_LEAST_PROBABILITY = 1e-7


def svm_scores(node: OnnxNode) -> str:
    """(1, classes) with probabilities. Else each pair's decision, and for two classes its negative first."""
    counts = node.attrs.get("vectors_per_class")
    if not counts or node.attrs.get("post_transform", "NONE") != "NONE":
        raise node.refuse("no support vectors, or a post_transform")
    if node.attrs.get("prob_a") and len(counts) > _MOST_COUPLED_CLASSES:
        raise node.refuse(f"probabilities of more than {_MOST_COUPLED_CLASSES} classes")
    vectors = np.reshape(node.attrs["support_vectors"], (sum(counts), -1))
    weights = _pair_weights(np.reshape(node.attrs["coefficients"], (-1, len(vectors))), counts)
    if node.attrs.get("kernel_type", "LINEAR") == "LINEAR":
        decisions = node.add("Dense", node.x, weights @ vectors, node.attrs["rho"])
    else:
        decisions = node.add("Dense", _similarities(node, vectors), weights, node.attrs["rho"])
    node.builder.section = "head"
    if node.attrs.get("prob_a"):
        return _coupled(node, _platt_scaled(node, decisions), len(counts))
    return node.add("Mul", decisions, [-1, 1]) if len(counts) == 2 else decisions


def _pair_weights(coefficients: NDArray[np.float64], counts: list[int]) -> NDArray[np.float64]:
    """(pairs, vectors). A vector's coefficients are listed against each class but its own."""
    classes = np.repeat(np.arange(len(counts)), counts)
    pairs = combinations(range(len(counts)), 2)
    return np.array(
        [coefficients[j - 1] * (classes == i) + coefficients[i] * (classes == j) for i, j in pairs]
    )


def _similarities(node: OnnxNode, vectors: NDArray[np.float64]) -> str:
    gamma, offset, degree = node.attrs["kernel_params"]
    if node.attrs["kernel_type"] == "RBF":
        # About the vectors' centre, or the three terms of the squared distance would be large and cancel.
        centre = vectors.mean(axis=0).astype(np.float32)
        x, points = (
            node.add("Mul", node.add("Sub", node.x, centre), gamma**0.5),
            (vectors - centre) * gamma**0.5,
        )
        products = node.add("Dense", x, 2 * points, -np.square(points).sum(axis=1))
        norm = node.add("ReduceSum", node.add("Mul", x, x), axes=(1,))
        return node.add("Exp", node.add("Min", node.add("Sub", products, norm), 0.0))
    power = products = node.add("Dense", node.x, gamma * vectors, np.full(len(vectors), offset))
    if node.attrs["kernel_type"] == "SIGMOID":
        return node.add("Tanh", products)
    if degree < 1 or degree % 1:
        raise node.refuse(f"degree {degree:g}")
    for _ in range(int(degree) - 1):
        power = node.add("Mul", power, products)
    return power


def _platt_scaled(node: OnnxNode, decisions: str) -> str:
    """(1, pairs): the probability of each pair's first class."""
    slopes, offsets = (np.negative(node.attrs[name]) for name in ("prob_a", "prob_b"))
    shares = node.add("Sigmoid", node.add("Add", node.add("Mul", decisions, slopes), offsets))
    return node.add("Min", node.add("Max", shares, _LEAST_PROBABILITY), 1 - _LEAST_PROBABILITY)


def _coupled(node: OnnxNode, shares: str, count: int) -> str:
    """Pairwise coupling (Wu, Lin and Weng, 2004, method 2): the p that minimises p Q p.

    libsvm stops well short of the minimum, so only its own steps give its own answer.
    """
    add, identity = node.add, np.eye(count)
    wins = np.zeros((count, count, node.builder.shapes[shares][1]))
    for pair, (i, j) in enumerate(combinations(range(count), 2)):
        wins[i, j, pair], wins[j, i, pair] = 1, -1
    beats, is_beaten = (
        node.reshape(
            add("Dense", shares, signs.reshape(count**2, -1), (signs.sum(2) < 0).ravel()), identity.shape
        )
        for signs in (wins, wins.swapaxes(0, 1))
    )
    diagonal = add("Max", add("ReduceSum", add("Mul", beats, beats), axes=(0,)), _LEAST_PROBABILITY**2)
    matrix = add("Sub", add("Mul", diagonal, identity), add("Mul", beats, is_beaten))
    probabilities = node.builder.constant(np.full((1, count), 1 / count), f"{node.name}:even")
    for _ in range(_SWEEPS):
        for changed in range(count):
            products = add("MatMul", probabilities, matrix)
            errors = add("Sub", add("ReduceSum", add("Mul", probabilities, products), axes=(1,)), products)
            if changed == 0:
                largest = add("ReduceMax", add("Abs", errors), axes=(1,))
                gains = add("Div", add("GreaterOrEqual", largest, _COUPLING_ERROR / count), diagonal)
            moved = add("Add", probabilities, add("Mul", add("Mul", errors, gains), identity[changed]))
            total = add("Max", add("ReduceSum", moved, axes=(1,)), _LEAST_PROBABILITY)
            probabilities = add("Div", moved, total)
    return probabilities
