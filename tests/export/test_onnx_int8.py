"""The form in which int8 is written for ONNX Runtime, against the graph that it was made from."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import Phase, given, settings
from random_graphs import networks
from tiny_runs import conv

from radaredge.edge.runtimes import open_runtime
from radaredge.edge.variants import VARIANTS
from radaredge.export.int8_verification import layer_by_layer
from radaredge.export.onnx_int8 import for_onnx_runtime
from radaredge.export.variants import write_variant
from radaredge.graph.builder import Builder
from radaredge.graph.passes.int8 import apply_plan
from radaredge.quantize.calibration import calibrate

SIGNED = "signed/model-int8.onnx"


def rounded(graph, samples):
    return apply_plan(graph, calibrate(graph, samples))


def assert_right(graph, samples):
    """Each layer by the executor, and then both files by those layers."""
    expected = layer_by_layer(VARIANTS["onnx-int8"], graph, samples)["scores"]
    step = max(scale.step for name, scale in graph.scales.items() if name in graph.producers)
    with tempfile.TemporaryDirectory() as folder:
        for file in (write_variant("onnx-int8", graph, Path(folder), [], [])[0], SIGNED):
            found = open_runtime(Path(folder, file), 1).run(samples)["scores"]
            assert np.mean(np.abs(found - expected) > 2.5 * step) < 0.02  # a tie may fall the other way


@settings(max_examples=15, phases=[Phase.generate])
@given(networks(most_layers=4))
def test_random_networks(network):
    if (graph := rounded(*network)).scales:
        assert_right(graph, network[1])


@pytest.mark.parametrize("seed", range(12))
def test_folded_columns_at_any_stride_dilation_and_border(seed):
    random = np.random.default_rng(seed)
    channels, taps, stride, dilation = random.integers(1, (5, 8, 4, 3)).tolist()
    border = (taps - 1) * dilation - 4 * stride * int(taps * dilation > 4 * stride + 1 and seed % 2)
    left = int(random.integers(border + 1))
    shape = (1, channels, 5, 24 * stride)
    builder, samples = Builder("samples", shape), random.normal(size=(3, *shape[1:])).astype(np.float32)
    window = {"strides": (2, stride), "dilations": (1, dilation), "pads": (1, left, 0, border - left)}
    x = conv(builder, "samples", random, 3, (2, taps), **window)
    graph = rounded(builder.finish(builder.reshape(x, (1, int(np.prod(builder.shapes[x]))))), samples)
    assert for_onnx_runtime(graph).shapes[x][1] > 3
    assert_right(graph, samples)


def gated_sequence():
    """As torch exports a 1-D network: with reshapes around each convolution."""
    random, builder = np.random.default_rng(0), Builder("samples", (1, 2, 30))

    def conv_1d(x, outputs, groups=1):
        image = builder.reshape(x, (1, builder.shapes[x][1], 1, builder.shapes[x][2]))
        made = conv(builder, image, random, outputs, (1, 3), groups=groups, relu=True)
        return builder.reshape(made, (1, outputs, builder.shapes[x][2]))

    def dense(x, outputs):
        weights = random.normal(size=(outputs, builder.shapes[x][1])) / np.sqrt(builder.shapes[x][1])
        return builder.add("Dense", x, weights, random.normal(size=outputs))

    x = conv_1d("samples", 21)
    x = builder.add("Add", x, conv_1d(x, 21, groups=21))
    mean = builder.reshape(builder.add("ReduceMean", x, axes=(2,)), (1, 21))
    gate = builder.add("Sigmoid", dense(dense(mean, 4), 21))
    x = builder.reshape(builder.add("Mul", x, builder.reshape(gate, (1, 21, 1))), (1, 21, 1, 30))
    x = builder.add("Pad", x, widths=((0, 0), (0, 0), (0, 0), (1, 2)))
    x = builder.add("AveragePool", x, kernel=(1, 3), strides=(1, 3), dilations=(1, 1), pads=(0, 0, 0, 0))
    samples = random.normal(size=(8, 2, 30)).astype(np.float32)
    return rounded(builder.finish(dense(builder.reshape(x, (1, 21 * 11)), 5)), samples), samples


def test_a_gated_sequence_is_right():
    assert_right(*gated_sequence())


def test_onnx_runtime_keeps_a_gated_sequence_in_int8_and_channels_last(tmp_path):
    graph, _ = gated_sequence()
    write_variant("onnx-int8", graph, tmp_path, [], [])
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "optimized.onnx"), 3
    onnxruntime.InferenceSession(tmp_path / SIGNED, options)
    found = Counter(node.op_type for node in onnx.load(tmp_path / "optimized.onnx").graph.node)
    assert (found["QLinearConv"], found["QuantizeLinear"], found["DequantizeLinear"]) == (6, 1, 1)
    assert found["Transpose"] <= 2  # at the ends
    fast = for_onnx_runtime(graph)
    assert [fast.shapes[node.name][1] % 16 for node in fast.nodes_of("Conv")] == [0, 0, 0, 0, 0, 5]
