"""Hypothesis-made networks, with sizes around the edges of the register tiles."""

import numpy as np
from hypothesis import strategies as st
from tiny_runs import conv

from radaredge.graph.builder import Builder

CHANNELS = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 24, 31, 32, 33, 48, 65])


def _window(draw, shape):
    """Attributes of a window that fits."""
    kernel, strides, dilations, before, after = [], [], [], [], []
    for size in shape[2:]:
        taps = draw(st.integers(1, min(5, size + 1))) if size > 1 else 1
        dilation = draw(st.integers(1, 2)) if 2 * taps - 1 <= size else 1
        before.append(draw(st.integers(int(taps > size), taps - 1)))
        after.append(draw(st.integers(0, taps - 1)))
        kernel.append(taps)
        strides.append(draw(st.sampled_from([1, 1, 2, 3])))
        dilations.append(dilation)
    return {
        "kernel": tuple(kernel),
        "strides": tuple(strides),
        "dilations": tuple(dilations),
        "pads": (*before, *after),
    }


def _convolution(draw, builder, x, random):
    channels = builder.shapes[x][1]
    groups = draw(st.sampled_from([1, 1, *(count for count in (2, 3) if channels % count == 0)]))
    activation = draw(st.sampled_from([{}, {"relu": True}, {"relu": True, "cap": 6.0}]))
    return conv(
        builder,
        x,
        random,
        groups * draw(CHANNELS),
        groups=groups,
        **_window(draw, builder.shapes[x]),
        **activation,
    )


def _depthwise(draw, builder, x, random):
    channels = builder.shapes[x][1]
    window = _window(draw, builder.shapes[x]) if draw(st.booleans()) else {}
    return conv(builder, x, random, channels, groups=channels, relu=draw(st.booleans()), **window)


def _separable(draw, builder, x, random):
    return conv(builder, _depthwise(draw, builder, x, random), random, draw(CHANNELS), (1, 1), relu=True)


def _pool(draw, builder, x, _):
    window = {**_window(draw, builder.shapes[x]), "dilations": (1, 1)}
    if draw(st.booleans()):
        return builder.add("MaxPool", x, **window)
    pads = window["pads"]
    x = builder.add("Pad", x, widths=((0, 0), (0, 0), pads[0::2], pads[1::2]))
    return builder.add("AveragePool", x, **{**window, "pads": (0, 0, 0, 0)})


def _pooled_convolution(draw, builder, x, random):
    x = conv(builder, x, random, draw(CHANNELS), relu=True)
    kernel = tuple(min(size, draw(st.integers(2, 3))) for size in builder.shapes[x][2:])
    return builder.add("MaxPool", x, kernel=kernel, strides=kernel, dilations=(1, 1), pads=(0, 0, 0, 0))


def _residual(draw, builder, x, random):
    return builder.add("Add", x, conv(builder, x, random, builder.shapes[x][1]), relu=draw(st.booleans()))


def _gate(draw, builder, x, _):
    axes = draw(st.sampled_from([(2, 3), (1,), (3,), (2,), (1, 2, 3)]))
    summary = builder.add(draw(st.sampled_from(["ReduceMean", "ReduceMax", "ReduceMin"])), x, axes=axes)
    return builder.add(
        draw(st.sampled_from(["Mul", "Sub"])),
        x,
        builder.add(draw(st.sampled_from(["Sigmoid", "Tanh"])), summary),
    )


def _smooth_activation(draw, builder, x, random):
    x = draw(st.sampled_from([_convolution, _depthwise]))(draw, builder, x, random)
    return builder.add("Mul", x, builder.add("Sigmoid", x)) if draw(st.booleans()) else builder.add("Tanh", x)


def _arithmetic(draw, builder, x, random):
    shape = [size if draw(st.booleans()) else 1 for size in builder.shapes[x][draw(st.integers(1, 3)) :]]
    return builder.add(draw(st.sampled_from(["Add", "Mul", "Max", "Div"])), x, random.uniform(0.5, 2, shape))


def _concat(draw, builder, x, _):
    return builder.add("Concat", x, builder.add("Relu", x), axis=draw(st.integers(1, 3)))


def _slice(draw, builder, x, _):
    ranges = [
        range(draw(st.integers(0, size // 2)), size, draw(st.integers(1, 2))) for size in builder.shapes[x]
    ]
    return builder.add("Slice", x, ranges=tuple(ranges))


def _transpose(draw, builder, x, _):
    return builder.add("Transpose", x, perm=(0, *draw(st.permutations([1, 2, 3]))))


def _reshape(draw, builder, x, _):
    return builder.reshape(x, (1, *draw(st.permutations(builder.shapes[x][1:]))))


def _product(draw, builder, x, random):
    *_, rows, columns = builder.shapes[x]
    size = draw(CHANNELS)
    left = draw(st.booleans())
    depth = rows if left else columns
    matrix = random.normal(size=(size, depth)) / np.sqrt(depth)
    if draw(st.booleans()):  # a filter's band
        matrix *= np.abs(np.linspace(0, depth - 1, size)[:, None] - np.arange(depth)) < 1.5
    return (
        builder.add("MatMul", matrix, x)
        if left
        else builder.add("Dense", x, matrix, random.normal(size=size))
    )


LAYERS = (
    *(_convolution, _depthwise, _separable, _pool, _pooled_convolution, _residual, _gate),
    *(_smooth_activation, _arithmetic, _concat, _slice, _transpose, _reshape, _product),
)


@st.composite
def networks(draw, first=None, most_layers=3):
    """(graph, samples). The graph ends in a flat vector."""
    random = np.random.default_rng(draw(st.integers(0, 999)))
    shape = (
        1,
        draw(CHANNELS),
        draw(st.sampled_from([1, 2, 5, 8, 11])),
        draw(st.sampled_from([3, 4, 7, 12, 17, 18, 33])),
    )
    builder, x = Builder("samples", shape), "samples"
    for layer in (
        [first] if first else draw(st.lists(st.sampled_from(LAYERS), min_size=2, max_size=most_layers))
    ):
        x = layer(draw, builder, x, random)
    size = int(np.prod(builder.shapes[x]))
    x = builder.reshape(x, (1, size))
    if not first and draw(st.booleans()):
        outputs = draw(CHANNELS)
        x = builder.add(
            "Dense", x, random.normal(size=(outputs, size)) / np.sqrt(size), random.normal(size=outputs)
        )
    return builder.finish(x), random.normal(0.3, 2, (4, *shape[1:])).astype(np.float32)
