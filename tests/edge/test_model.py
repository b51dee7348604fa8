import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tiny_runs import CLASSES, chips

from radaredge.edge import InputError, load
from radaredge.export.measured_files import save_measurement
from radaredge.graph.executor import evaluate
from radaredge.graph.run import load_run
from radaredge.system.machine import machine_id

VARIANTS = [f"{kind}-{precision}" for kind in ("onnx", "tflite", "native") for precision in ("fp32", "int8")]
each_variant = pytest.mark.parametrize("variant", VARIANTS)


@each_variant
def test_every_variant_classifies(tiny_bundle, tiny_run_folder, variant):
    model, (batch, labels) = load(tiny_bundle, variant), chips(30, seed=9)
    assert (model.classes, model.input_shape, model.input_dtype) == (list(CLASSES), (1, 16, 16), np.float32)
    scores = model.scores(batch)
    assert scores.dtype == np.float32
    np.testing.assert_allclose(
        scores, evaluate(load_run(tiny_run_folder).graph, batch), atol=1e-5 if "fp32" in variant else 0.03
    )
    assert [prediction.label for prediction in model.predict(batch)] == [CLASSES[label] for label in labels]
    assert model.scores(batch[:0]).shape == (0, 3)
    assert model.passes_self_test()


@each_variant
def test_input_goes_in_as_recorded(tiny_bundle, variant):
    model, large = load(tiny_bundle, variant), chips(3, size=21)[0][:, 0, :, 1:]
    expected = model.scores(np.ascontiguousarray(large[:, None, 2:18, 2:18]))
    for form in (
        large,
        large.astype(np.uint8),
        large.tolist(),
        np.asfortranarray(large[:, None, 2:18, 2:18]),
    ):
        np.testing.assert_array_equal(model.scores(form), expected)


@each_variant
@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e30, "beyond")])
def test_bad_values_are_refused(tiny_bundle, variant, count, value, cause):
    batch = chips(count)[0]
    batch[-1, 0, -1, -1] = value
    with pytest.raises(InputError, match=cause):
        load(tiny_bundle, variant).scores(batch)


@pytest.mark.parametrize(
    ("batch", "cause"),
    [
        (np.zeros((2, 15, 40)), "15x40 is too small"),
        (np.zeros((2, 3, 16, 16)), "shape"),
        (np.zeros((16, 16)), "shape"),
        (np.zeros((1, 16, 16), complex), "complex"),
        ([["a"]], "not numbers"),
    ],
)
def test_wrong_shapes_and_types_are_refused(tiny_bundle, batch, cause):
    with pytest.raises(InputError, match=cause):
        load(tiny_bundle).scores(batch)


@each_variant
def test_threads_share_one_model(tiny_bundle, variant):
    batch = chips(200)[0]
    expected, model = load(tiny_bundle, variant).scores(batch), load(tiny_bundle, variant, threads=2)
    with ThreadPoolExecutor(4) as pool:
        singles = list(pool.map(model.scores, batch[:, None]))
        wholes = list(pool.map(model.scores, [batch[:-1]] * 8))
    np.testing.assert_allclose(np.concatenate(singles), expected, atol=1e-6)
    np.testing.assert_allclose(wholes, [expected[:-1]] * 8, atol=1e-6)


def test_native_variants_need_only_the_base_install(tiny_bundle):
    script = (
        "import sys; from radaredge.edge import load;"
        "[load(sys.argv[1], name).passes_self_test() or sys.exit(1) for name in (None, 'native-fp32')];"
        "print(*{name.partition('.')[0] for name in sys.modules} - set(sys.stdlib_module_names))"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script, tiny_bundle], capture_output=True, text=True, check=True
    )
    assert {name for name in loaded.stdout.split() if not name.startswith("_")} == {"numpy", "radaredge"}


def test_the_default_is_the_fastest_measured_on_this_machine(bundle_copy):
    rows = [{"variant": name, "threads": 1, "p50_us": 1 if name == "onnx-fp32" else 9} for name in VARIANTS]
    save_measurement(bundle_copy, {"machine": {"id": "another"}, "results": rows})
    assert load(bundle_copy).variant == "native-int8"
    save_measurement(bundle_copy, {"machine": {"id": machine_id()}, "results": rows})
    assert load(bundle_copy).variant == "onnx-fp32"


def test_damage_to_any_file_is_found(bundle_copy):
    files = [path for path in bundle_copy.rglob("*") if path.is_file()]
    assert len(files) > 8
    for path in files:
        whole = path.read_bytes()
        for damaged in (
            whole[: len(whole) // 2],
            whole.replace(b"tank", b"tonk") if path.suffix == ".json" else whole + b"\0",
        ):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=f"{path.name}.*damaged"):
                load(bundle_copy)
        path.write_bytes(whole)


def test_a_newer_format_is_refused(bundle_copy):
    path = bundle_copy / "manifest.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "format": 99}))
    with pytest.raises(InputError, match="format 99 is newer"):
        load(bundle_copy)


def test_an_unknown_variant_lists_the_others(tiny_bundle):
    with pytest.raises(InputError, match=r"no variant 'treelite'.*native-int8"):
        load(tiny_bundle, "treelite")


def test_a_runtime_that_kills_its_importer_is_reported(tiny_bundle, tmp_path):
    (tmp_path / "onnxruntime.py").write_text("import os, signal; os.kill(os.getpid(), signal.SIGILL)")
    script = "import sys; from radaredge.edge import load; load(sys.argv[1], 'onnx-fp32')"
    result = subprocess.run(
        [sys.executable, "-c", script, tiny_bundle], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "importing onnxruntime dies of SIGILL" in result.stderr


def test_a_forked_child_can_use_a_model_with_threads(tiny_bundle):
    script = """if True:
        import os, signal, sys, numpy as np
        from radaredge.edge import load
        batch = np.random.default_rng(0).random((8, 1, 16, 16), "f4")
        models = [load(sys.argv[1], variant, threads=2) for variant in sys.argv[2:]]
        expected = [model.scores(batch) for model in models]
        if not (child := os.fork()):
            signal.alarm(30)
            os._exit(not np.array_equal([model.scores(batch) for model in models], expected))
        sys.exit(os.waitpid(child, 0)[1] != 0)
    """
    subprocess.run([sys.executable, "-c", script, tiny_bundle, *VARIANTS], check=True)
