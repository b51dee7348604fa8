"""ONNX nodes that become a Fourier node."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..fourier import Transform, as_pairs, prime_factors
from .node import OnnxNode, Rule

OWN_DOMAIN = "radaredge"  # of the Fourier node as torch exports it from our front ends
_LARGEST_PRIME = 1024  # in a length. ONNX and TFLite files hold a matrix of its square.
_MOST_OVERLAPS = 64  # frames of an STFT that hold one sample
_CONJUGATE = np.array([1.0, -1.0])


def _traced(node: OnnxNode) -> str:
    attrs = node.attrs
    power, less_first, less_mean = (bool(attrs[key]) for key in ("power", "less_first", "less_mean"))
    places = tuple(attrs.get("places", ()))
    transform = Transform(attrs["size"], range(*attrs["bins"]), power, less_first, less_mean, places)
    return node.add("Fourier", *node.inputs, **vars(transform))


def _dft(node: OnnxNode) -> str:
    shape, x = node.shape(), node.x
    axis = int(node.attrs.get("axis", node.constant(2, 1 if node.opset < 20 else -2))) % len(shape)
    is_inverse, is_onesided = node.attrs.get("inverse"), node.attrs.get("onesided")
    is_to_real = is_inverse and is_onesided
    size = int(np.ravel(node.constant(1, 2 * (shape[axis] - 1) if is_to_real else shape[axis]))[0])
    length = min(shape[axis], size // 2 + 1 if is_to_real else size)
    weights = np.full(length, 1 / size if is_inverse else 1.0)
    if is_to_real:  # these bins also stand for their mirror images
        weights[1 : (size + 1) // 2] *= 2
    # The inverse transform is the same one between two conjugations.
    x = node.gathered(x, {axis: range(length)})
    x = node.add("Mul", x, _CONJUGATE) if is_inverse and shape[-1] == 2 else x
    x = node.reshape(x, (prod(shape[:axis]), length, prod(shape[axis + 1 : -1]), shape[-1]))
    x = _transformed(node, x, weights, size, is_half=bool(is_onesided and not is_inverse))
    if is_inverse:
        x = node.builder.sliced(x, 3, range(1)) if is_to_real else node.add("Mul", x, _CONJUGATE)
    _, bins, _, parts = node.builder.shapes[x]
    return node.reshape(x, (*shape[:axis], bins, *shape[axis + 1 : -1], parts))


def _stft(node: OnnxNode) -> str:
    """A frame is some hops side by side, so the frames are that many shifted copies of the signal."""
    (signals, samples, *pair), hop, window = (
        node.shape(),
        int(np.ravel(node.constant(1))[0]),
        node.constant(2),
    )
    size = int(np.ravel(node.constant(3, samples if window is None else len(window)))[0])
    frames, overlaps, parts = (samples - size) // hop + 1, -(-size // hop), prod(pair)
    if overlaps > _MOST_OVERLAPS:
        raise node.refuse(f"a step of {hop} in frames of {size}")
    hops, builder = frames + overlaps - 1, node.builder
    x = node.reshape(node.x, (signals, samples * parts))
    x = node.gathered(x, {1: range(min(samples, hops * hop) * parts)})
    x = node.reshape(
        builder.padded(x, 1, 0, max(0, hops * hop - samples) * parts), (signals, hops, hop * parts)
    )
    lengths = (min(hop, size - first * hop) * parts for first in range(overlaps))
    pieces = [node.gathered(x, {1: range(n, n + frames), 2: range(kept)}) for n, kept in enumerate(lengths)]
    x = node.add("Concat", *pieces, axis=2) if overlaps > 1 else pieces[0]
    x = node.reshape(x, (signals * frames, size, 1, parts))
    x = _transformed(
        node, x, np.ones(size) if window is None else window, size, node.attrs.get("onesided", 1)
    )
    return node.reshape(x, (signals, frames, builder.shapes[x][1], 2))


def _transformed(node: OnnxNode, x: str, weights: NDArray[Any], size: int, is_half: bool) -> str:
    if prime_factors(size)[-1] > _LARGEST_PRIME:
        raise node.refuse(f"a length of {size}")
    transform = Transform(size, range(size // 2 + 1 if is_half else size))
    return node.add("Fourier", x, as_pairs(weights.reshape(1, -1, 1)), **vars(transform))


OWN_RULES: dict[str, Rule] = {"Fourier": _traced}
FOURIER_RULES: dict[str, Rule] = {"DFT": _dft, "STFT": _stft}
