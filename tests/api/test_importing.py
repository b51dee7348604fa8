import lightgbm
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx_models import saved
from PIL import Image
from tiny_runs import chips
from torch import nn

from radaredge import api
from radaredge.edge import InputError, load
from radaredge.evaluate.comparison import compare
from radaredge.evaluate.scoring import score_variants
from radaredge.graph.executor import evaluate
from radaredge.graph.passes.int8 import apply_plan
from radaredge.graph.run import load_run
from radaredge.recordings.readers import read_array


@pytest.fixture
def data(tmp_path):
    """Labelled by column number, and in a way that no model could learn, since these are not trained."""
    np.savez(tmp_path / "data.npz", x=chips(90)[0][:, 0], y=np.arange(90) // 30)
    return tmp_path / "data.npz"


def check_against_the_original(path, bundle, batch):
    session = onnxruntime.InferenceSession(path)
    expected = np.concatenate([session.run(None, {session.get_inputs()[0].name: x[None]})[0] for x in batch])
    for variant in load(bundle).manifest.variants:
        limit = 1e-4 if "fp32" in variant else 0.1 * np.ptp(expected)
        np.testing.assert_allclose(load(bundle, variant).scores(batch), expected, atol=limit, err_msg=variant)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv2d(1, 6, 3, 2, 1), nn.BatchNorm2d(6), nn.ReLU6()),
            *(
                nn.Conv2d(6, 6, 3, padding="same", dilation=2, groups=3),
                nn.Hardswish(),
                nn.MaxPool2d(3, 2, ceil_mode=True),
            ),
        )
        self.head = nn.Sequential(nn.Linear(54, 9), nn.GELU(), nn.Dropout(), nn.Linear(9, 3))

    def forward(self, x):
        maps = self.features(x / 100 - 1)[:, :, 1:, 1:]
        return self.head(maps.reshape(maps.size(0), -1))


def test_a_torch_export_gets_all_six_variants(tmp_path, data):
    torch.manual_seed(0)
    batch = {"x": {0: torch.export.Dim("batch")}}
    torch.onnx.export(
        Net().eval(),
        (torch.zeros(2, 1, 16, 16),),
        tmp_path / "model.onnx",
        dynamic_shapes=batch,
        verbose=False,
    )
    run = api.import_model(tmp_path / "model.onnx", data, tmp_path / "run").contents
    manifest = api.export(tmp_path / "run", tmp_path / "bundle").manifest
    assert (run.classes, len(manifest.variants), manifest.scores) == (("0", "1", "2"), 6, "logits")
    check_against_the_original(tmp_path / "model.onnx", tmp_path / "bundle", chips(20, seed=4)[0])
    assert 1 / 3 <= load(tmp_path / "bundle").predict(chips(1)[0])[0].confidence <= 1
    report = compare(score_variants(tmp_path / "bundle", data))
    assert report["rows"] + report["rows_left_out"]["seen_in_training"] == 90
    assert 10 < report["rows"] < 30


def test_a_channels_last_model_takes_pictures_and_is_quantized_later(tmp_path, data):
    body = """
        first = Transpose <perm = [0, 3, 1, 2]> (x)
        maps = Conv <auto_pad = "SAME_UPPER", strides = [2, 2]> (first, w)
        last = Transpose <perm = [0, 2, 3, 1]> (maps)
        flat = Flatten (last)
        logits = MatMul (flat, m)
        y = Softmax (logits)
    """
    path = saved(tmp_path, "(float[N, 16, 16, 1] x) => (float[N, 3] y)", body, w=(4, 1, 3, 3), m=(256, 3))
    assert api.import_model(path, out=tmp_path / "run").contents.classes == ("0", "1", "2")
    assert list(api.export(tmp_path / "run", tmp_path / "bundle").manifest.variants) == [
        "onnx-fp32",
        "tflite-fp32",
        "native-fp32",
    ]
    check_against_the_original(path, tmp_path / "bundle", chips(5)[0].transpose(0, 2, 3, 1) / 1000)
    api.quantize(tmp_path / "run", data, max_drop=100)
    manifest = api.export(tmp_path / "run", tmp_path / "bundle").manifest
    assert (manifest.classes, len(manifest.variants), manifest.scores) == (
        ["0", "1", "2"],
        6,
        "probabilities",
    )


def test_other_operators_are_refused_by_name_and_keep_the_onnx_variants(tmp_path, data):
    body = """
        maps = Conv (x, w)
        even = Asinh (maps)
        flat = Flatten (even)
        peak = ArgMax <axis = 1> (flat)
        picked = GatherElements <axis = 1> (flat, peak)
        sharp = Hardmax (picked)
        scaled = Div (flat, sharp)
        y = Gemm (scaled, m)
    """
    path = saved(tmp_path, "(float[1, 1, 16, 16] x) => (float[1, 3] y)", body, w=(4, 1, 13, 13), m=(64, 3))
    api.import_model(path, data, tmp_path / "run")
    manifest = api.export(tmp_path / "run", tmp_path / "bundle").manifest
    assert list(manifest.variants) == ["onnx-fp32", "onnx-int8"]
    assert all("Asinh" in why and "Hardmax" in why for why in manifest.left_out.values())
    check_against_the_original(path, tmp_path / "bundle", chips(10, seed=4)[0])


def test_one_output_becomes_two_columns(tmp_path):
    path = saved(
        tmp_path, "(float[4, 5] x) => (float[4, 1] y)", "z = MatMul (x, m) y = Sigmoid (z)", m=(5, 1)
    )
    api.import_model(path, out=tmp_path / "run")
    api.export(tmp_path / "run", tmp_path / "bundle")
    batch = np.eye(4, 5, dtype=np.float32)
    (positive,) = onnxruntime.InferenceSession(path).run(None, {"x": batch})
    np.testing.assert_allclose(
        load(tmp_path / "bundle").scores(batch), np.c_[1 - positive, positive], atol=1e-6
    )


@pytest.mark.parametrize(
    ("signature", "body", "cause"),
    [
        ("(float[N, L] x) => (float[N, L] y)", "y = Relu (x)", "dynamic axes"),
        ("(string[1, 3] x) => (float[1, 3] y)", "y = Cast <to = 1> (x)", "not real numbers"),
        ("(float[1, 3] x) => (int64[1, 3] y)", "y = Cast <to = 7> (x)", "needs a float output"),
        ("(float[1, 3, 3] x) => (float[1, 3, 3] y)", "y = Relu (x)", "not one score for each class"),
    ],
)
def test_what_is_no_classifier_is_refused(tmp_path, signature, body, cause):
    with pytest.raises(InputError, match=f"model.onnx: .*{cause}"):
        api.import_model(saved(tmp_path, signature, body), out=tmp_path / "run")


def test_a_damaged_file_and_the_wrong_data_are_refused(tmp_path, data):
    path = saved(
        tmp_path, "(float[1, 16, 16] x) => (float[1, 2] y)", "z = Flatten (x) y = Gemm (z, m)", m=(256, 2)
    )
    with pytest.raises(InputError, match="has 3 classes, and the model 2"):
        api.import_model(path, data, tmp_path / "run")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=r"model\.onnx: is not an ONNX model"):
        api.import_model(path, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_folder_is_refused_as_a_model(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        api.import_model(tmp_path)


def test_a_users_subclass_of_a_booster_is_read_as_trees():
    class Mine(lightgbm.LGBMClassifier):
        pass

    x = ROWS[:, 0]
    model = Mine(n_estimators=3, min_child_samples=2, n_jobs=1, verbosity=-1).fit(x, x[:, :3].argmax(1))
    graph = api.import_model(model).contents.graph
    np.testing.assert_allclose(evaluate(graph, x), model.booster_.predict(x), atol=1e-5)


def original_scores(path, batch):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {"x": batch})[-1]


ROWS = np.random.default_rng(0).normal(size=(96, 4, 6)).astype(np.float32)
ON_ROWS = "(float[N, 4, 6] x) => (float[N, 3] y)"
LAST = "flat = Flatten (b) y = Gemm (flat, m)"


@pytest.fixture
def rows(tmp_path):
    np.savez(tmp_path / "rows.npz", x=ROWS)
    return tmp_path / "rows.npz"


@pytest.mark.parametrize(
    "body",
    [
        "a = MatMul (x, w) b = Relu (a)",
        "a = MatMul (x, w) b = LayerNormalization (a, g)",
        'p = Constant <value_ints = [0, 0, 2, 0, 0, -2]> () b = Pad <mode = "reflect"> (x, p)',
        "a = Log (x) n = IsNaN (a) b = Where (n, g, a)",
        "s = Constant <value_ints = [1, 3, 8]> () b = Resize (x, , , s)",
    ],
)
def test_a_run_imported_with_data_opens_with_its_plan(tmp_path, rows, body):
    path = saved(tmp_path, ON_ROWS, f"{body} {LAST}", opset=17, w=(6, 6), g=(6,), m=(24, 3))
    api.import_model(path, rows, tmp_path / "run")
    run, expected = load_run(tmp_path / "run"), np.concatenate([original_scores(path, x[None]) for x in ROWS])
    np.testing.assert_allclose(evaluate(run.graph, ROWS), expected, atol=1e-5)
    assert np.median(np.abs(evaluate(apply_plan(run.graph, run.plan), ROWS) - expected)) < 0.02


def test_calibration_needs_no_labels(tmp_path, rows):
    path = saved(tmp_path, ON_ROWS, f"b = Relu (x) {LAST}", m=(24, 3))
    run = api.import_model(path, rows, tmp_path / "run", classes=["c", "a", "b"]).contents
    assert run.plan.int8_nodes and run.classes == ("c", "a", "b") and run.origin.labelled is False
    np.savez(tmp_path / "labelled.npz", x=ROWS, y=np.take(run.classes, original_scores(path, ROWS).argmax(1)))
    api.quantize(tmp_path / "run", tmp_path / "labelled.npz")
    assert load_run(tmp_path / "run").origin.labelled is True


@pytest.mark.parametrize(
    ("body", "multiplies_work"),
    [
        ("s = Constant <value_ints = [8, -1]> () flat = Reshape (x, s)", False),
        (
            "s = Constant <value_ints = [32, 6]> () t = Constant <value_ints = [8, 24]> () "
            "a = Reshape (x, s) b = MatMul (a, w) flat = Reshape (b, t)",
            False,
        ),
        (
            "a = Transpose <perm = [1, 0, 2]> (x) s = Constant <value_ints = [4, 8, 2, 3]> () "
            "b = Reshape (a, s) c = Transpose <perm = [1, 0, 3, 2]> (b) flat = Flatten (c)",
            False,
        ),
        (
            "a = Transpose <perm = [1, 0, 2]> (x) s = Constant <value_ints = [32, 6]> () b = Reshape (a, s) "
            "t = Constant <value_ints = [8, 8, 8, 8]> () c, d, e, f = Split (b, t) "
            "flat = Concat <axis = 1> (c, d, e, f)",
            True,
        ),
    ],
)
def test_a_batch_of_fixed_size_becomes_one_sample(tmp_path, body, multiplies_work):
    signature = "(float[8, 4, 6] x) => (float[8, 3] y)"
    path = saved(tmp_path, signature, f"{body} y = Gemm (flat, m)", w=(6, 6), m=(24, 3))
    graph = api.import_model(path, out=tmp_path / "run").contents.graph
    np.testing.assert_allclose(evaluate(graph, ROWS[:8]), original_scores(path, ROWS[:8]), atol=1e-5)
    assert (max(np.prod(graph.shapes[name]) for name in graph.producers) > 24) == multiplies_work


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_quantized_model_keeps_its_weights_and_the_relu_that_its_ranges_stand_for(tmp_path, per_channel):
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        feeds = iter([{"x": ROWS}])

        def get_next(self):
            return next(self.feeds, None)

    plain = saved(tmp_path, ON_ROWS, f"a = MatMul (x, w) b = Relu (a) {LAST}", w=(6, 6), m=(24, 3))
    quantization.quantize_static(plain, path := tmp_path / "qdq.onnx", Reader(), per_channel=per_channel)
    assert "Relu" not in {node.op_type for node in onnx.load(path).graph.node}
    graph, expected = (
        api.import_model(path, out=tmp_path / "run").contents.graph,
        original_scores(plain, ROWS),
    )
    assert all(node.op != "Foreign" for node in graph.nodes)
    np.testing.assert_allclose(evaluate(graph, ROWS), expected, atol=0.02 * np.ptp(expected))


def test_rows_on_which_the_model_gives_nan_are_counted_and_left_out(tmp_path):
    path = saved(
        tmp_path, ON_ROWS, f"a = Sqrt (x) c = MatMul (a, w) b = Relu (c) {LAST}", w=(6, 6), m=(24, 3)
    )
    x = np.abs(ROWS)
    x[:3, 0, 0] = -1
    np.savez(tmp_path / "few.npz", x=x, split=np.where(np.arange(96) < 80, "train", "validation"))
    run = api.import_model(path, tmp_path / "few.npz", tmp_path / "run").contents
    assert (run.origin.rows_without_answer, len(run.samples.calibration)) == (3, 77)
    np.savez(tmp_path / "all.npz", x=ROWS)
    with pytest.raises(InputError, match=r"all\.npz: the model itself gives NaN or infinity on 100%"):
        api.import_model(path, tmp_path / "all.npz", tmp_path / "run")


def test_weights_in_a_file_of_their_own_are_read_and_missed(tmp_path):
    path = saved(tmp_path, ON_ROWS, f"b = Relu (x) {LAST}", m=(24, 3))
    expected = original_scores(path, ROWS)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights", size_threshold=0)
    api.import_model(path, out=tmp_path / "run")
    (tmp_path / "weights").unlink()
    np.testing.assert_allclose(evaluate(load_run(tmp_path / "run").graph, ROWS), expected, atol=1e-5)
    with pytest.raises(InputError, match="weights"):
        api.import_model(path, out=tmp_path / "run")


def test_reading_options_are_kept_without_data(tmp_path):
    path = saved(tmp_path, "(float[N, 12, 2] x) => (float[N, 3] y)", f"b = Relu (x) {LAST}", m=(24, 3))
    for order, shape, dtype in (("qi", (12,), "complex64"), ("none", (12, 2), "float32")):
        spec = api.import_model(path, out=tmp_path / "run", iq_order=order, stack_axis=-1).contents.input
        assert (spec.shape, spec.dtype, spec.reading.iq_order, spec.reading.stack_axis) == (
            shape,
            dtype,
            order,
            -1,
        )
    with pytest.raises(InputError, match="no last axis of I and Q"):
        api.import_model(
            saved(tmp_path, ON_ROWS, f"b = Relu (x) {LAST}", m=(24, 3)), out=tmp_path / "run", iq_order="qi"
        )


def test_quantized_probabilities_stay_probabilities(tmp_path):
    body = "p = Softmax (x) q = QuantizeLinear (p, step, zero) y = DequantizeLinear (q, step, zero)"
    grid = {"step": np.array(1 / 256, np.float32), "zero": np.array(-128, np.int8)}
    run = api.import_model(
        saved(tmp_path, "(float[N, 3] x) => (float[N, 3] y)", body, **grid), out=tmp_path / "run"
    ).contents
    assert run.scores == "probabilities"
    np.testing.assert_allclose(evaluate(run.graph, np.float32([[0, 50, 0]])), [[0, 1, 0]], atol=1e-6)


@pytest.mark.parametrize("is_grey", [False, True])
def test_a_channels_last_model_of_colours_reads_pictures(tmp_path, is_grey):
    pixels = np.random.default_rng(0).integers(0, 255, (12, 4, 5, 1 if is_grey else 3), np.uint8)
    pixels = np.broadcast_to(pixels, (12, 4, 5, 3))
    (tmp_path / "pictures").mkdir()
    for number, picture in enumerate(pixels):
        Image.fromarray(picture.copy()).save(tmp_path / f"pictures/{number}.png")
    path = saved(tmp_path, "(float[N, 4, 5, 3] x) => (float[N, 3] y)", f"b = Relu (x) {LAST}", m=(60, 3))
    kept = api.import_model(path, tmp_path / "pictures", tmp_path / "run").contents.samples
    assert all((sample == pixels).all(axis=(1, 2, 3)).any() for sample in kept.calibration)


def test_feature_names_in_the_metadata_pick_a_tables_columns(tmp_path):
    names = {"feature_names": '["Speed", "range", "rcs"]'}
    path = saved(tmp_path, "(float[N, 3] x) => (float[N, 3] y)", "y = Relu (x)", metadata=names)
    (tmp_path / "rows.csv").write_text("rcs,speed,range\n3,1,2\n6,4,5\n")
    reading = api.import_model(path, out=tmp_path / "run").contents.input.reading
    np.testing.assert_array_equal(read_array(tmp_path / "rows.csv", reading), [[1, 2, 3], [4, 5, 6]])
