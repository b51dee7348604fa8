"""int8 against exact integer arithmetic, and the ways in which other tools' int8 files break."""

import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from board_rig import missing
from formats import EMULATED, FORMATS, HOST, RUNNABLE, run_in, write
from onnx import numpy_helper
from tiny_runs import conv, tiny_run

from radaredge.export.tflite import to_tflite
from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.onnx.writer import to_onnx
from radaredge.graph.passes.int8 import apply_plan
from radaredge.quantize.calibration import calibrate


def rounded(graph, samples):
    return apply_plan(graph, calibrate(graph, samples))


def extreme_layer():
    """Inputs of 255 and weights of 127, whose pairs overflow int16: (graph, samples, exact sums)."""
    random, builder = np.random.default_rng(0), Builder("samples", (1, 64, 4, 4))
    weight = random.choice([-127, 127], (16, 64, 1, 1), p=[0.2, 0.8])
    window = {"kernel": (1, 1), "strides": (1, 1), "dilations": (1, 1), "pads": (0, 0, 0, 0), "groups": 1}
    layer = builder.add("Conv", "samples", weight, np.zeros(16), **window)
    samples = random.choice([0, 255], (8, 64, 4, 4), p=[0.2, 0.8]).astype(np.float32)
    graph = rounded(builder.finish(builder.reshape(layer, (1, 256))), samples)
    sums = np.einsum("oc,nchw->nohw", weight[:, :, 0, 0], samples.astype(np.int64)).reshape(8, -1)
    return graph, samples, sums * graph.scales[graph.producers["conv"].inputs[0]].step


@pytest.mark.parametrize(
    ("kind", "target"), [("onnx", HOST), ("tflite", HOST), *(("native", target) for target in RUNNABLE)]
)
def test_extreme_sums_are_exact(kind, target):
    graph, samples, exact = extreme_layer()
    np.testing.assert_allclose(
        run_in(kind, graph, samples, target), exact, rtol=1e-6, atol=graph.scales["conv"].step / 2
    )


@pytest.mark.slow
@pytest.mark.parametrize("target", EMULATED, ids=lambda target: target.name)
def test_extreme_sums_are_exact_on_arm(target):
    graph, samples, exact = extreme_layer()
    np.testing.assert_allclose(
        run_in("native", graph, samples, target), exact, rtol=1e-6, atol=graph.scales["conv"].step / 2
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", FORMATS)
def test_extreme_sums_are_exact_on_a_cpu_without_vnni(kind, tmp_path):
    if not shutil.which("qemu-x86_64"):
        missing("needs qemu-user")
    graph, samples, exact = extreme_layer()
    np.save(tmp_path / "in.npy", samples)
    avx2 = next(target for target in RUNNABLE if target.isa.lanes == 8 and target.isa.widened)
    script = (
        "import sys, pathlib, numpy, onnxruntime, ai_edge_litert.interpreter;"
        "from radaredge.edge.runtimes import open_runtime;"
        "runtime = open_runtime(pathlib.Path(sys.argv[1]), 1);"
        "numpy.save('out.npy', runtime.run(numpy.load('in.npy'))['scores'])"
    )
    command = [
        "qemu-x86_64",
        "-cpu",
        "Haswell",
        sys.executable,
        "-c",
        script,
        write(kind, graph, tmp_path, avx2),
    ]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    np.testing.assert_allclose(
        np.load(tmp_path / "out.npy"), exact, rtol=1e-6, atol=graph.scales["conv"].step / 2
    )


def awkward_network():
    """A dead layer, a channel of zero weights, a gate with two non-zero zero points, and a wide picture."""
    random, builder = np.random.default_rng(1), Builder("samples", (1, 3, 6, 10))
    x = conv(builder, "samples", random, 8, strides=(2, 2), name="first")
    builder.constants["first:1"][0] = 0
    dead = conv(builder, x, random, 8, relu=True, name="dead")
    builder.constants["dead:2"][:] = -1000
    x = builder.add("Add", x, conv(builder, dead, random, 8, groups=8))
    gate = builder.add("Tanh", builder.add("Add", builder.add("ReduceMean", x, axes=(2, 3)), 0.5))
    x = builder.add("Sigmoid", builder.add("Mul", x, builder.add("Sub", gate, 0.2)))
    x = builder.add(
        "Dense", builder.reshape(x, (1, 120)), random.normal(size=(5, 120)) / 5, np.zeros(5), name="last"
    )
    samples = random.normal(1, 1, (32, 3, 6, 10)).astype(np.float32)
    return rounded(builder.finish(x), samples), samples


@pytest.mark.parametrize("kind", FORMATS)
def test_an_awkward_network_runs(kind):
    graph, samples = awkward_network()
    np.testing.assert_allclose(
        run_in(kind, graph, samples), evaluate(graph, samples), atol=2.01 * graph.scales["last"].step
    )


def test_tflite_files_run_without_xnnpack():
    graph, samples = awkward_network()
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=to_tflite(graph), experimental_op_resolver_type=plain)
    interpreter.allocate_tensors()
    for sample, expected in zip(samples, evaluate(graph, samples), strict=True):
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample[None])
        interpreter.invoke()
        found = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0]
        np.testing.assert_allclose(found, expected, atol=3.01 * graph.scales["last"].step)


def operators(graph):
    """(name, whether its first input is int8) for each operator of the TFLite file."""
    model = schema.ModelT.InitFromPackedBuf(to_tflite(graph))
    names = {code: name for name, code in vars(schema.BuiltinOperator).items()}
    (subgraph,) = model.subgraphs
    return [
        (
            names[model.operatorCodes[op.opcodeIndex].builtinCode],
            subgraph.tensors[op.inputs[0]].type == schema.TensorType.INT8,
        )
        for op in subgraph.operators
    ]


def test_the_tflite_network_is_int8_throughout():
    found = operators(awkward_network()[0])
    names = [name for name, _ in found]
    assert (names[0], names[-1]) == ("QUANTIZE", "DEQUANTIZE")
    assert all(int8 for _, int8 in found[1:])
    assert names.index("TRANSPOSE") < names.index("CONV_2D")  # the input has its channels first
    assert Counter(names)["TRANSPOSE"] == 1


def test_every_format_carries_the_same_scales():
    run = tiny_run()
    graph = apply_plan(run.graph, run.plan)
    model = to_onnx(graph)
    onnx.checker.check_model(model, full_check=True)
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    in_onnx = {
        node.output[0]: (arrays[node.input[1]], int(arrays[node.input[2]]) - 128)
        for node in model.graph.node
        if node.op_type == "QuantizeLinear"
    }
    tensors = {
        tensor["name"]: tensor for tensor in Interpreter(model_content=to_tflite(graph)).get_tensor_details()
    }
    for layer in ("stem", "depthwise", "pointwise", "classifier"):
        scale, weight = run.plan.scales[layer], run.graph.producers[layer].inputs[1]
        assert in_onnx[layer] == tensors[layer]["quantization"] == (scale.step, scale.zero)
        assert tuple(tensors[weight]["quantization_parameters"]["scales"]) == run.plan.scales[weight].step
        assert arrays[weight].dtype == np.int8
        assert (np.abs(arrays[weight]).reshape(len(arrays[weight]), -1).max(axis=1) == 127).all()


@pytest.mark.parametrize("low", [-1.0, -3.0, -5.0, -9.0])
def test_round_values_in_a_round_range_do_not_lie_between_two_steps(low):
    builder = Builder("samples", (1, 3))
    graph = builder.finish(builder.add("Dense", "samples", np.ones((2, 3)), np.zeros(2)))
    values = np.float32([[low, 1, -low]])
    steps = values / calibrate(graph, values).scales["samples"].step
    assert (np.abs(steps % 1 - 0.5) > 1e-5 * np.abs(steps)).all()
