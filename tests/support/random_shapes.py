"""Seeded ONNX models in which an operator that moves, resamples or indexes lies between two convolutions."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Net:
    def __init__(self, seed):
        self.random, self.nodes, self.constants = np.random.default_rng(seed), [], []

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def integers(self, low, high, count):
        return self.random.integers(low, np.add(high, 1), count).tolist()

    def weights(self, *shape):
        return self.random.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32)

    def add(self, op, *operands, outputs=1, **attrs):
        names = [f"{op}{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op, list(map(self._named, operands)), names, **attrs))
        return names[0] if outputs == 1 else names

    def _named(self, operand):
        if isinstance(operand, str):
            return operand
        self.constants.append(numpy_helper.from_array(np.asarray(operand), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def model(self, result):
        source = helper.make_tensor_value_info("x", TensorProto.FLOAT, self.input_shape)
        output = helper.make_empty_tensor_value_info(result)
        graph = helper.make_graph(self.nodes, "net", [source], [output], self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
        return onnx.shape_inference.infer_shapes(model, strict_mode=True)

    def shape(self, name):
        if name == "x":
            return self.input_shape
        return [size.dim_value for size in self.model(name).graph.output[0].type.tensor_type.shape.dim]

    def conv(self, x, outputs, taps):
        _, channels, *sizes = self.shape(x)
        weight = self.weights(outputs, channels, *[taps] * len(sizes))
        return self.add("Conv", x, weight, self.weights(outputs), pads=[taps // 2] * 2 * len(sizes))

    def activated(self, x):
        """By the kinds of node that are fused into a layer."""
        channels = self.shape(x)[1]
        gain, offset, mean = (self.weights(channels) for _ in range(3))
        x = self.pick(x, self.add("BatchNormalization", x, gain, offset, mean, np.ones(channels, np.float32)))
        return self.pick(x, self.add("Relu", x), self.add("LeakyRelu", x, alpha=0.3))


def _window(net, rank):
    taps = net.pick(net.integers(1, 3, rank), [3] + [1] * (rank - 1), [1] + [3] * (rank - 1))
    pads = net.integers(0, np.subtract(taps * 2, 1), 2 * rank)
    strides = [net.pick(1, 1, 2, 3) if size > 1 else net.pick(1, 1, 1, 2) for size in taps]
    return {"kernel_shape": taps, "strides": strides, "pads": pads}


def conv_3d(net, x, shape):
    window, groups = _window(net, 3), net.pick(1, 1, 2, shape[1])
    weight = net.weights(
        groups * net.pick(1, 1, 3) if groups > 1 else 7, shape[1] // groups, *window["kernel_shape"]
    )
    dilations = [net.pick(1, 1, 2) for _ in range(3)]
    return net.activated(net.add("Conv", x, weight, group=groups, dilations=dilations, **window))


def residual_3d(net, x, shape):
    weight, pads = net.pick(((3, 1, 1), [1, 0, 0]), ((1, 3, 3), [0, 1, 1]), ((3, 3, 3), [1, 1, 1]))
    branch = net.activated(net.add("Conv", x, net.weights(shape[1], shape[1], *weight), pads=pads * 2))
    return net.add("Relu", net.add("Add", *net.pick((branch, x), (x, branch))))


def pool_3d(net, x, _):
    window = {**_window(net, 3), "ceil_mode": net.pick(0, 1)}
    window["strides"] = np.minimum(window["strides"], window["kernel_shape"]).tolist()
    window["pads"] = np.minimum(window["pads"], np.array(window["kernel_shape"] * 2) // 2).tolist()
    return net.pick(net.add("MaxPool", x, **window), net.add("AveragePool", x, **window))


def dilated_pool(net, x, shape):
    rank = len(shape) - 2
    window = {"strides": net.integers(1, 2, rank), "pads": net.integers(0, 1, 2 * rank)}
    return net.add("MaxPool", x, kernel_shape=[2] * rank, dilations=net.integers(1, 3, rank), **window)


def grid_sample_2d(net, x, shape):
    """Along a fixed grid, or one that the input gives."""
    moving = net.add("Transpose", net.ranked, perm=[0, 2, 3, 1])
    grid = net.pick(moving, net.random.uniform(-1.2, 1.2, (shape[0], 4, 7, 2)).astype(np.float32))
    settings = {"mode": net.pick("bilinear", "nearest"), "padding_mode": net.pick("zeros", "border")}
    return net.add("GridSample", x, grid, align_corners=net.pick(0, 1), **settings)


def conv_transpose(net, x, shape):
    rank, groups = len(shape) - 2, net.pick(1, 1, 2, shape[1])
    taps, strides = net.integers(1, 4, rank), net.integers(1, 3 if rank < 3 else 2, rank)
    outputs = net.pick(1, 3)
    window = {
        "strides": strides,
        "dilations": [net.pick(1, 1, 2) for _ in range(rank)],
        "pads": net.integers(0, 2, 2 * rank),
        "output_padding": net.integers(0, np.subtract(strides, 1), rank),
    }
    weight, bias = net.weights(shape[1], outputs, *taps), net.weights(outputs * groups)
    return net.activated(net.add("ConvTranspose", x, weight, bias, group=groups, **window))


def resize(net, x, shape):
    mode = (
        net.pick("nearest", "linear", "cubic" if len(shape) == 4 else "linear")
        if len(shape) > 3
        else "nearest"
    )
    settings = {
        "coordinate_transformation_mode": net.pick(
            "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"
        ),
        "nearest_mode": net.pick("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"),
    }
    sizes = [*shape[:2], *net.integers(2, 13, len(shape) - 2)]
    scales = np.float32([1, 1, *(net.pick(0.5, 1, 2, 3) for _ in shape[2:])])
    if settings["coordinate_transformation_mode"] == "align_corners" or net.pick(False, True):
        return net.add("Resize", x, "", "", sizes, mode=mode, **settings)
    return net.add("Resize", x, "", scales, mode=mode, **settings)


def pad(net, x, shape):
    before, after = ([0, net.pick(0, 0, 1), *net.integers(0, 3, len(shape) - 2)] for _ in range(2))
    mode = net.pick("reflect", "edge", "wrap", "constant")
    return net.add("Pad", x, before + after, np.float32(0.7), mode=mode)


def gather(net, x, shape):
    axis = net.pick(*range(1, len(shape)))
    return net.pick(
        net.add("Gather", x, net.integers(-shape[axis], shape[axis] - 1, net.pick(1, 5, 70)), axis=axis),
        net.add("Slice", x, [-1], [-100], [axis], [net.pick(-1, -2)]),
        net.add("Tile", x, [1, *net.integers(1, 2, len(shape) - 1)]),
    )


def shuffle(net, x, shape):
    groups = net.pick(2, shape[1] // 2)
    split = net.add("Reshape", x, [shape[0], groups, -1, *shape[2:]])
    return net.add("Reshape", net.add("Transpose", split, perm=[0, 2, 1, *range(3, len(shape) + 1)]), shape)


def blocks_2d(net, x, _):
    spread = net.add(
        "DepthToSpace", net.conv(x, net.pick(4, 12), 1), blocksize=2, mode=net.pick("DCR", "CRD")
    )
    return net.pick(net.activated(spread), net.add("SpaceToDepth", spread, blocksize=2))


def top_k(net, x, shape):
    axis = net.pick(*range(1, len(shape)))
    k = net.integers(1, shape[axis], 1)
    return net.add("TopK", x, k, axis=axis, largest=net.pick(0, 1), outputs=2)[0]


def lookup(net, x, shape):
    """The indices come from the input, so that rounding to int8 cannot change them."""
    axis = net.pick(*range(2, len(shape)))
    ranking = net.add("ReduceMax", net.ranked, [1])
    places = net.add("TopK", ranking, [3], axis=axis, outputs=2)[1]
    spread = net.add("Expand", places, [*shape[:axis], 3, *shape[axis + 1 :]])
    peaks = net.add("ArgMax", net.add("Flatten", ranking, axis=2), axis=1, keepdims=0)
    wrapped = net.add("Sub", net.add("Mod", net.add("Div", peaks, [2]), [shape[axis]]), [2])
    return net.pick(
        net.add("GatherElements", x, spread, axis=axis),
        net.add("ScatterElements", x, spread, net.weights(*net.shape(spread)), axis=axis),
        net.add("Gather", x, wrapped, axis=axis),
    )


def einsum(net, x, shape):
    axes, channels = "hwd"[: len(shape) - 2], shape[1]
    return net.pick(
        net.add("Einsum", x, net.weights(5, channels), equation="nc...,kc->nk..."),
        net.add("Einsum", x, x, equation=f"nc{axes},nk{axes}->nck"),
        net.add("Einsum", net.weights(channels, shape[2], 3), x, equation=f"chk,nc{axes}->nck"),
    )


def running_sum(net, x, shape):
    axis = np.int64(net.pick(*range(1, len(shape))))
    return net.add("CumSum", x, axis, exclusive=net.pick(0, 1), reverse=net.pick(0, 1))


LAYERS = (
    *(conv_3d, residual_3d, pool_3d, conv_transpose, resize, pad, gather),
    *(shuffle, blocks_2d, top_k, lookup, einsum, running_sum, dilated_pool, grid_sample_2d),
)


def model_around(layer, seed):
    """The model, and samples for it. In some, every layer is applied to each of several frames."""
    net = Net([seed, LAYERS.index(layer)])
    rank = {"3d": 3, "2d": 2}.get(layer.__name__[-2:]) or net.pick(1, 2, 2, 3)
    frames, sizes = net.pick(1, 1, 3), net.integers(5, (40, 11, 7)[rank - 1], rank)
    net.input_shape = [1, frames * 2, *sizes]
    net.ranked = net.add("Reshape", "x", [frames, 2, *sizes])
    x = net.conv(net.ranked, net.pick(2, 6, 18), 1)
    x = net.conv(layer(net, x, net.shape(x)), 3, net.pick(1, 3))
    samples = net.random.normal(size=(6, *net.input_shape[1:])).astype(np.float32)
    return net.model(net.add("Reshape", x, [1, -1])), samples
