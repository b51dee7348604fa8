import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from tiny_runs import chips, tiny_run

from radaredge import api
from radaredge.edge import CheckError, InputError, load
from radaredge.export import variants
from radaredge.graph.model import Scale
from radaredge.graph.run import load_run, save_run


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_manifest_has_its_fixed_fields_and_no_recordings(tiny_bundle, tiny_run_folder):
    manifest = json.loads((tiny_bundle / "manifest.json").read_text())
    assert (manifest["format"], manifest["classes"], len(manifest["variants"])) == (
        2,
        ["car", "tank", "truck"],
        6,
    )
    assert all(
        (tiny_bundle / entry["file"]).is_file() and entry["verified"] == ["host"]
        for entry in manifest["variants"].values()
    )
    kept, everything = load_run(tiny_run_folder).samples, b"".join(contents(tiny_bundle).values())
    assert not any(sample[0, 3].tobytes() in everything for sample in (*kept.calibration, *kept.validation))


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_a_writer_that_is_wrong_fails_the_export(precision, tiny_run_folder, bundle_copy, monkeypatch):
    def slightly_wrong(graph, write=variants.to_tflite):
        if bool(graph.scales) == (precision == "int8"):
            name = graph.producers["depthwise"].inputs[1]
            graph = graph.with_constants(
                {name: graph.constants[name] * np.float32(0.9 if graph.scales else 0.999)}
            )
        return write(graph)

    before = contents(bundle_copy)
    monkeypatch.setattr(variants, "to_tflite", slightly_wrong)
    with pytest.raises(CheckError, match=f"tflite-{precision} .*(disagrees|from its reference)"):
        api.export(tiny_run_folder, bundle_copy)
    assert contents(bundle_copy) == before
    assert [path.name for path in bundle_copy.parent.iterdir()] == ["bundle"]


def test_a_graph_that_is_not_the_trained_model_fails_the_export(tmp_path):
    run = tiny_run()
    save_run(
        replace(
            run,
            samples=replace(run.samples, validation_scores=run.samples.validation_scores + np.float32(2e-4)),
        ),
        tmp_path / "run",
    )
    with pytest.raises(CheckError, match="disagrees with the trained model"):
        api.export(tmp_path / "run", tmp_path / "bundle")


def test_a_variant_over_budget_is_kept_but_is_not_the_default(tmp_path):
    run = tiny_run()
    save_run(
        replace(run, plan=replace(run.plan, scales={**run.plan.scales, "classifier": Scale(20.0)})),
        tmp_path / "run",
    )
    manifest = api.export(tmp_path / "run", tmp_path / "bundle").manifest
    assert {name for name, entry in manifest.variants.items() if not entry.within_budget} == {
        "onnx-int8",
        "tflite-int8",
        "native-int8",
    }
    assert load(tmp_path / "bundle").variant == "native-fp32"


def test_a_new_export_replaces_the_old_even_in_a_process_that_has_loaded_it(bundle_copy, tmp_path):
    batch = chips(3)[0]
    old = load(bundle_copy, "native-fp32")
    classes = ['a"); system("x', "ü*/\\", "??/\n"]
    save_run(tiny_run(classes, seed=5, quantized=False), tmp_path / "run")
    assert list(api.export(tmp_path / "run", bundle_copy).manifest.left_out) == [
        "onnx-int8",
        "tflite-int8",
        "native-int8",
    ]
    new = load(bundle_copy, "native-fp32")
    np.testing.assert_allclose(new.scores(batch), load(bundle_copy, "onnx-fp32").scores(batch), atol=1e-5)
    assert np.abs(new.scores(batch) - old.scores(batch)).max() > 1e-3
    assert [prediction.label for prediction in new.predict(batch)] == classes


def test_other_peoples_files_are_never_replaced(tiny_run_folder, bundle_copy):
    (bundle_copy / "lib" / "notes.txt").write_text("mine")
    before = contents(bundle_copy)
    for out in (bundle_copy, bundle_copy / "lib", bundle_copy / "lib" / "notes.txt", tiny_run_folder):
        with pytest.raises(InputError, match="choose another `out`"):
            api.export(tiny_run_folder, out)
    assert contents(bundle_copy) == before


@pytest.mark.slow
def test_a_killed_export_leaves_the_earlier_bundle_whole(tiny_run_folder, bundle_copy):
    before, partial = contents(bundle_copy), bundle_copy.with_name(".bundle.partial")
    command = [sys.executable, "-m", "radaredge.cli", "export", tiny_run_folder, "--out", bundle_copy]
    for written in ("model-fp32.onnx", "model-int8.tflite", "lib/radaredge.h"):
        with subprocess.Popen(command, start_new_session=True) as export:
            while not (partial / "new" / written).exists():
                assert export.poll() is None
                time.sleep(0.002)
            os.killpg(export.pid, signal.SIGKILL)
        assert contents(bundle_copy) == before
    subprocess.run(command, check=True)
    assert load(bundle_copy).passes_self_test()
    assert not partial.exists()


def test_without_halide_the_native_variants_are_left_out_with_the_reason(
    tiny_run_folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(variants, "find_spec", lambda _: None)
    manifest = api.export(tiny_run_folder, tmp_path / "bundle").manifest
    assert list(manifest.left_out) == ["native-fp32", "native-int8"]
    assert "needs halide" in manifest.left_out["native-int8"]
    assert load(tmp_path / "bundle").variant == "tflite-fp32"
