"""A model that comes quantized keeps its scales, in TFLite's form and in ONNX's."""

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnx_models import saved
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from tflite_files import CONVERTED, PLAIN_KERNELS, litert_scores

from radaredge import api
from radaredge.graph.executor import evaluate
from radaredge.graph.operators import WEIGHTED
from radaredge.graph.passes.int8 import apply_plan

X = np.random.default_rng(0).standard_normal((64, 2, 8, 8), np.float32)
NETWORK = """
    a = Conv <pads = [1, 1, 1, 1]> (x, w1, b1)
    r = Relu (a)
    p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (r)
    c = Conv (p, w2)
    g = Sigmoid (c)
    m = Mul (c, g)
    s = Add (m, p)
    j = Concat <axis = 1> (s, p)
    v = GlobalAveragePool (j)
    f = Flatten (v)
    h = MatMul (f, w3)
    y = Gemm <transB = 1> (h, w4, b4)
"""
SHAPES = {"w1": (8, 2, 3, 3), "b1": (8,), "w2": (8, 8, 1, 1), "w3": (16, 9), "w4": (3, 9), "b4": (3,)}


def int8_graph(run):
    return apply_plan(run.contents.graph, run.contents.plan)


def distance(first, second):
    return np.sqrt(np.mean((first - second) ** 2))


def float_layers(graph):
    return [node.name for node in graph.nodes if node.op in WEIGHTED and node.name not in graph.scales]


def quantized_by_onnx_runtime(folder, **settings):
    class Reader(quantization.CalibrationDataReader):
        feeds = iter([{"x": X[:8]}])  # so that the other rows saturate

        def get_next(self):
            return next(self.feeds, None)

    plain = saved(folder, "(float[N, 2, 8, 8] x) => (float[N, 3] y)", NETWORK, **SHAPES)
    quantization.quantize_static(plain, folder / "int8.onnx", Reader(), **settings)
    return folder / "int8.onnx"


def onnx_scores(path, x):
    """Without fused kernels, whose sums of two products can saturate on AVX2."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options).run(None, {"x": x})[0]


@pytest.mark.parametrize("name", ["cnn-int8", "cnn-uint8io"])
def test_a_tflite_file_keeps_every_scale_and_weight(name):
    path = CONVERTED / f"{name}.tflite"
    graph = int8_graph(api.import_model(path))
    assert [node.op for node in graph.nodes if node.name not in graph.scales] == ["Convert", "Softmax"]

    interpreter = Interpreter(model_path=str(path), experimental_op_resolver_type=PLAIN_KERNELS)
    interpreter.allocate_tensors()
    tensors = interpreter.get_tensor_details()
    grids = {tensor["quantization"] for tensor in tensors}
    assert {
        (scale.step, scale.zero) for name in graph.producers if (scale := graph.scales.get(name))
    } <= grids
    layers = [
        op for op in interpreter._get_ops_details() if "CON" in op["op_name"] and "CAT" not in op["op_name"]
    ]
    ours = [node for node in graph.nodes if node.op in WEIGHTED]
    for node, layer in zip(ours, layers, strict=True):
        weight = tensors[layer["inputs"][1]]
        np.testing.assert_allclose(
            graph.scales[node.inputs[1]].step, weight["quantization_parameters"]["scales"], 2e-7
        )
        found = np.sort(graph.integers(node.inputs[1]), None)
        np.testing.assert_array_equal(found, np.sort(interpreter.get_tensor(weight["index"]), None))


@pytest.mark.parametrize("name", ["attention", "cnn"])
def test_int8_is_about_as_near_to_litert_as_its_kernels_are_to_each_other(name):
    run = api.import_model(path := CONVERTED / f"{name}-int8.tflite")
    x = np.random.default_rng(0).standard_normal((256, *run.input_shape), np.float32)
    fast, plain = (litert_scores(path, x, kernels) for kernels in (OpResolverType.AUTO, PLAIN_KERNELS))
    rounded = np.rint(evaluate(int8_graph(run), x) * 256) / 256  # as the file's probabilities are
    assert distance(rounded, fast) < max(1.5 * distance(plain, fast), 0.5 / 256)
    assert distance(rounded, fast) < distance(evaluate(run.contents.graph, x), fast) / 2


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"per_channel": True, "activation_type": QuantType.QUInt8},
        {
            "extra_options": {
                "ActivationSymmetric": True,
                "AddQDQPairToWeight": True,
                "DedicatedQDQPair": True,
            }
        },
        {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8, "reduce_range": True},
    ],
    ids=["default", "uint8", "symmetric", "operators"],
)
def test_an_onnx_file_gives_its_own_answers_in_int8(tmp_path, settings):
    path = quantized_by_onnx_runtime(tmp_path, **settings)
    run, expected = api.import_model(path), onnx_scores(path, X)
    graph = int8_graph(run)
    assert not float_layers(graph) and not graph.nodes_of("Foreign")
    assert np.isclose(evaluate(graph, X), expected, atol=1e-6).mean() > 0.95
    assert distance(evaluate(run.contents.graph, X), expected) < 0.2 * expected.std()


def test_data_measures_the_scales_and_changes_none(tmp_path):
    path = quantized_by_onnx_runtime(tmp_path)
    without, run = api.import_model(path), api.import_model(path, X, tmp_path / "run")
    assert (without.int8, run.int8["step"]) == ({}, "the file's own scales")
    assert {layer["op"] for layer in run.int8["layers"]} >= set(WEIGHTED)
    assert api.quantize(tmp_path / "run", max_drop=0).contents.plan.scales == without.contents.plan.scales


def test_a_layer_that_the_file_left_in_float_stays_so(tmp_path):
    path = quantized_by_onnx_runtime(tmp_path, op_types_to_quantize=["Conv", "GlobalAveragePool", "Gemm"])
    graph = int8_graph(api.import_model(path))
    assert [graph.shapes[name] for name in float_layers(graph)] == [(1, 9)]
    assert np.isclose(evaluate(graph, X), onnx_scores(path, X), atol=1e-6).mean() > 0.95


def test_weights_that_are_not_symmetric_are_rounded_again(tmp_path):
    path = quantized_by_onnx_runtime(tmp_path, activation_type=QuantType.QUInt8, weight_type=QuantType.QUInt8)
    graph, expected = int8_graph(api.import_model(path)), onnx_scores(path, X)
    assert not float_layers(graph)
    assert distance(evaluate(graph, X), expected) < 0.2 * expected.std()


def test_a_weight_of_minus_128_gives_way_and_the_others_stay(tmp_path):
    model = onnx.load(path := quantized_by_onnx_runtime(tmp_path))
    (stored,) = (tensor for tensor in model.graph.initializer if tensor.name == "w1_quantized")
    weight = onnx.numpy_helper.to_array(stored).copy()
    weight.flat[0] = -128
    stored.CopyFrom(onnx.numpy_helper.from_array(weight, stored.name))
    onnx.save(model, path)
    graph = int8_graph(api.import_model(path))
    np.testing.assert_array_equal(graph.integers(graph.nodes_of("Conv")[0].inputs[1]), weight.clip(-127))


def test_a_dynamically_quantized_model_is_read_as_float(tmp_path):
    plain = saved(tmp_path, "(float[N, 2, 8, 8] x) => (float[N, 3] y)", NETWORK, **SHAPES)
    quantization.quantize_dynamic(plain, path := tmp_path / "dynamic.onnx")
    run, expected = api.import_model(path).contents, onnx_scores(plain, X)
    assert run.plan is None and not run.graph.nodes_of("Foreign")
    assert distance(evaluate(run.graph, X), expected) < 0.05 * expected.std()
