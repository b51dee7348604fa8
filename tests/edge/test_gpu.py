"""There is no GPU here. The real ONNX Runtime runs on the CPU, and is made to report other providers."""

import json
from pathlib import Path

import onnx
import onnxruntime
import pytest
from board_rig import reseal, spoil_scores
from tiny_runs import CLASSES, chips

from radaredge.edge import CheckError, InputError, load
from radaredge.edge.runtimes.gpu import gpu_build_advice

TENSORRT, CUDA, CPU = "TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    class Session(onnxruntime.InferenceSession):
        place = None  # operator -> the provider said to have run it

        def __init__(self, path, options, providers):
            Session.asked_for = dict(providers)
            super().__init__(path, options, providers=[CPU])

        def end_profiling(self):
            path = Path(super().end_profiling())
            events = json.loads(path.read_bytes())
            for arguments in (event["args"] for event in events if "provider" in event["args"]):
                arguments["provider"] = Session.place(arguments["op_name"])
            path.write_text(json.dumps(events))
            return str(path)

    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    return Session


def test_results_name_the_providers_that_ran(gpu, tiny_bundle, tmp_path):
    gpu.place = lambda operator: CUDA if operator == "Softmax" else TENSORRT
    model, (batch, labels) = load(tiny_bundle, provider="tensorrt"), chips(6)
    assert model.variant == "onnx-fp32" and model.providers[CUDA] == 1 and model.providers[TENSORRT] > 1
    assert [prediction.label for prediction in model.predict(batch)] == [CLASSES[label] for label in labels]
    settings = gpu.asked_for[TENSORRT]
    assert list(gpu.asked_for) == [TENSORRT, CUDA]
    assert settings["trt_fp16_enable"] == settings["trt_engine_cache_enable"] == "True"
    assert Path(settings["trt_engine_cache_path"]).is_relative_to(tmp_path)


@pytest.mark.parametrize(
    ("place", "message"),
    [
        (lambda _: CPU, f"ran nothing; ONNX Runtime fell back to {CPU}"),
        (lambda _: CUDA, f"ran nothing; ONNX Runtime fell back to {CUDA}"),
        (lambda operator: CPU if operator == "Softmax" else TENSORRT, "Softmax fell back"),
    ],
)
def test_falling_back_is_an_error(gpu, tiny_bundle, place, message):
    gpu.place = place
    with pytest.raises(CheckError, match=message):
        load(tiny_bundle, provider="tensorrt")


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_onnx_runtimes_own_silent_fall_back_is_caught(tiny_bundle, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    with pytest.raises(CheckError, match=f"fell back to {CPU}"):
        load(tiny_bundle, provider="cuda")


def test_engines_of_another_tensorrt_are_built_again(gpu, tiny_bundle):
    gpu.place = lambda _: TENSORRT
    load(tiny_bundle, provider="tensorrt")
    engine = Path(gpu.asked_for[TENSORRT]["trt_engine_cache_path"], "old.engine")
    engine.touch()
    assert load(tiny_bundle, provider="tensorrt") and engine.exists()
    # ONNX Runtime falls back if it cannot load an engine.
    gpu.place = lambda _: CUDA if engine.exists() else TENSORRT
    assert list(load(tiny_bundle, provider="tensorrt").providers) == [TENSORRT]


def test_a_file_that_is_too_new_for_the_runtime_is_named(gpu, bundle_copy):
    def change():
        model = onnx.load(bundle_copy / "model-fp32.onnx")
        model.ir_version = 99
        onnx.save(model, bundle_copy / "model-fp32.onnx")

    with pytest.raises(InputError, match=r"cannot load model-fp32\.onnx: .* export the bundle again"):
        load(reseal(bundle_copy, change), provider="cuda")


def test_the_advice_fits_the_machine(tmp_path):
    assert "none was found" in gpu_build_advice(tmp_path)
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/nv_tegra_release").touch()
    assert "NVIDIA's onnxruntime-gpu for this JetPack" in gpu_build_advice(tmp_path)


def test_the_test_vectors_come_first(gpu, bundle_copy):
    gpu.place = lambda _: CUDA
    with pytest.raises(CheckError, match="cuda gives wrong scores"):
        load(spoil_scores(bundle_copy, "fp32"), provider="cuda")


def test_requests_that_cannot_be_met(tiny_bundle):
    with pytest.raises(InputError, match=f"has no {CUDA}"):
        load(tiny_bundle, provider="cuda")
    with pytest.raises(InputError, match="only onnx-fp32"):
        load(tiny_bundle, "native-int8", provider="cuda")
