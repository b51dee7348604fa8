import numpy as np
import onnx
import onnxruntime
import pytest
from board_rig import reseal
from planted_faults import LAYER_FAULTS, layers_of, with_layer_fault
from tiny_runs import tiny_run

from radaredge.edge import CheckError, load, self_test, vectors
from radaredge.edge.manifest import read_manifest
from radaredge.edge.runtimes import open_runtime
from radaredge.edge.variants import VARIANTS
from radaredge.export import int8_verification
from radaredge.export.reference import references
from radaredge.export.variants import write_variant

each_runtime = pytest.mark.parametrize("variant", ["onnx-int8", "tflite-int8"])


@pytest.fixture(scope="module")
def rows():
    return tiny_run().samples.validation


@pytest.fixture(scope="module")
def graph():
    return references(tiny_run())["int8"].graph


def passes_with(faulty, variant, bundle):
    reseal(bundle, lambda: write_variant(variant, faulty, bundle, [], []))
    return load(bundle, variant).passes_self_test()


@each_runtime
@pytest.mark.parametrize("fault", LAYER_FAULTS)
def test_export_names_the_layer_that_a_runtime_gets_wrong(variant, fault, graph, rows, monkeypatch):
    def write_with_fault(name, shown, *rest):
        return write_variant(name, with_layer_fault(shown, layer, fault, rows), *rest)

    monkeypatch.setattr(int8_verification, "write_variant", write_with_fault)
    for layer in layers_of(graph).values():
        with pytest.raises(CheckError, match=f"in the layer {layer.name},"):
            int8_verification.layer_by_layer(VARIANTS[variant], graph, rows[:16])


def test_export_refuses_native_code_that_is_one_step_off(tiny_bundle, graph, rows):
    runtime = open_runtime(tiny_bundle / "lib/host/libradaredge-native-int8.so", 1)
    int8_verification.exact_answers("native-int8", graph, runtime, "float", rows)
    other = with_layer_fault(graph, graph.producers["stem"], "truncation", rows)
    with pytest.raises(CheckError, match="disagrees with the integer reference"):
        int8_verification.exact_answers("native-int8", other, runtime, "float", rows)


@each_runtime
def test_the_runtime_that_was_recorded_must_repeat_itself(variant, bundle_copy, graph, rows):
    assert passes_with(graph, variant, bundle_copy)
    for fault in LAYER_FAULTS:
        assert not passes_with(
            with_layer_fault(graph, graph.producers["stem"], fault, rows), variant, bundle_copy
        )


@each_runtime
def test_another_runtime_may_round_ties_its_own_way(variant, bundle_copy, graph, rows, monkeypatch):
    monkeypatch.setattr(self_test, "runtime_identity", lambda _: "another")
    layers = layers_of(graph).values()
    shifted = {
        layer.inputs[2]: graph.constants[layer.inputs[2]] + 0.02 * graph.scales[layer.name].steps(0)
        for layer in layers
    }
    assert passes_with(graph.with_constants(shifted), variant, bundle_copy)
    samples = vectors.read_samples(bundle_copy, manifest := read_manifest(bundle_copy))
    assert (
        load(bundle_copy, variant).scores(samples) != vectors.read_scores(bundle_copy, manifest, variant)
    ).any()
    for layer in layers:
        assert not passes_with(with_layer_fault(graph, layer, "lost bias", rows), variant, bundle_copy), (
            layer.name
        )


def test_the_onnx_file_is_right_with_default_options(tiny_bundle, rows):
    """int8 weights would saturate on x86 without VNNI."""
    file = tiny_bundle / "model-int8.onnx"
    assert all(tensor.data_type != onnx.TensorProto.INT8 for tensor in onnx.load(file).graph.initializer)
    session = onnxruntime.InferenceSession(file)
    found = np.concatenate([session.run(None, {"samples": row[None]})[0] for row in rows])
    signed = open_runtime(tiny_bundle / "signed/model-int8.onnx", 1)
    np.testing.assert_allclose(found, signed.run(rows)["scores"], atol=1e-6)
