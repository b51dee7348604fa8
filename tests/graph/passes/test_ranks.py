"""Values of many axes, against NumPy."""

import numpy as np
import pytest
from formats import run_in

from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.passes.layout import channels_last
from radaredge.graph.passes.ranks import with_four_axes


def some(random, values):
    return [value for value in values if random.random() < 0.5] or [values[0]]


def step(random, builder, x, value):
    """A random node after `x`, and what NumPy makes of `value`."""
    shape, axes = value.shape, range(value.ndim)
    axis = int(random.integers(value.ndim))
    other = random.normal(size=[size if random.random() < 0.5 else 1 for size in shape]).astype(np.float32)
    match random.integers(11):
        case 0:
            perm = tuple(random.permutation(value.ndim).tolist())
            return builder.add("Transpose", x, perm=perm), value.transpose(perm)
        case 1:
            wanted = tuple(random.permutation(shape).tolist())
            return builder.reshape(x, wanted), value.reshape(wanted)
        case 2:
            return builder.add("Sub", other, x), other - value
        case 3:
            reduced = tuple(some(random, axes))
            peak = builder.add("ReduceMax", x, axes=reduced)
            return builder.add("Sub", x, peak), value - value.max(reduced, keepdims=True)
        case 4:
            ranges = tuple(range(size)[random.integers(2) * (size > 2) :] for size in shape)
            return builder.add("Slice", x, ranges=ranges), value[np.ix_(*ranges)]
        case 5:
            widths = tuple((int(random.random() < 0.3), 0) for _ in shape)
            return builder.add("Pad", x, widths=widths), np.pad(value, widths)
        case 6:
            return builder.add("Concat", x, builder.add("Neg", x), axis=axis), np.concatenate(
                [value, -value], axis
            )
        case 7:
            indices = tuple(tuple(random.integers(size, size=3).tolist()) for size in shape)
            return builder.add("Gather", x, indices=indices), value[np.ix_(*indices)]
        case 8:
            matrix = random.normal(size=(*other.shape[:-2], shape[-1], 3)).astype(np.float32)
            return builder.add("MatMul", x, matrix), value @ matrix
        case 9:
            k = min(2, shape[axis])
            largest = -np.sort(-value, axis).take(range(k), axis)
            return builder.add("TopK", x, axis=axis, k=k, gives="values"), largest
    powers = np.exp(value - value.max(axis, keepdims=True))
    return builder.add("Softmax", x, axis=axis), powers / powers.sum(axis, keepdims=True)


@pytest.mark.parametrize("seed", range(40))
def test_tflite_takes_any_number_of_axes(seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.choice([1, 2, 2, 3, 3], random.integers(5, 8)).tolist())
    value = random.normal(size=shape).astype(np.float32)
    sample, builder = value.reshape(1, -1), Builder("samples", (1, value.size))
    x = builder.reshape("samples", shape)
    for _ in range(5):
        x, value = step(random, builder, x, value)
    graph = builder.finish(builder.reshape(x, (1, value.size)))
    merged = with_four_axes(channels_last(graph))
    assert max(map(len, merged.shapes.values())) <= 4
    for found in (evaluate(merged, sample), run_in("tflite", graph, sample), run_in("onnx", graph, sample)):
        np.testing.assert_allclose(found.ravel(), value.ravel(), atol=1e-5)
