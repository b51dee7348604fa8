import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import parser
from tiny_runs import chips
from torch import nn

from radaredge.edge import InputError, load
from radaredge.evaluate.comparison import compare
from radaredge.evaluate.scoring import score_variants
from radaredge.workflows.export import export_run
from radaredge.workflows.importing import import_run
from radaredge.workflows.quantize import quantize_run


@pytest.fixture
def data(tmp_path):
    x, y = chips(90)
    np.savez(tmp_path / "data.npz", x=x[:, 0], y=np.array([10, 2, 33])[y])
    return tmp_path / "data.npz"


def saved(folder, signature, body, opset=13, **weights):
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> net {signature} {{ {body} }}')
    random = np.random.default_rng(0)
    for name, shape in weights.items():
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(
                (random.normal(size=shape) / np.sqrt(np.prod(shape))).astype(np.float32), name
            )
        )
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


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
    run = import_run(tmp_path / "model.onnx", tmp_path / "run", data)
    manifest = export_run(tmp_path / "run", tmp_path / "bundle")
    assert (run.classes, len(manifest.variants), manifest.scores) == (("2", "10", "33"), 6, "logits")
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
    assert import_run(path, tmp_path / "run").classes == ("0", "1", "2")
    assert list(export_run(tmp_path / "run", tmp_path / "bundle").variants) == [
        "onnx-fp32",
        "tflite-fp32",
        "native-fp32",
    ]
    check_against_the_original(path, tmp_path / "bundle", chips(5)[0].transpose(0, 2, 3, 1) / 1000)
    quantize_run(tmp_path / "run", data, max_drop_points=100)
    manifest = export_run(tmp_path / "run", tmp_path / "bundle")
    assert (manifest.classes, len(manifest.variants), manifest.scores) == (
        ["2", "10", "33"],
        6,
        "probabilities",
    )


def test_other_operators_are_refused_by_name_and_keep_the_onnx_variants(tmp_path, data):
    body = """
        maps = Conv (x, w)
        even = LRN <size = 3> (maps)
        flat = Flatten (even)
        peak = ArgMax <axis = 1> (flat)
        picked = GatherElements <axis = 1> (flat, peak)
        scaled = Div (flat, picked)
        y = Gemm (scaled, m)
    """
    path = saved(tmp_path, "(float[1, 1, 16, 16] x) => (float[1, 3] y)", body, w=(4, 1, 13, 13), m=(64, 3))
    import_run(path, tmp_path / "run", data)
    manifest = export_run(tmp_path / "run", tmp_path / "bundle")
    assert list(manifest.variants) == ["onnx-fp32", "onnx-int8"]
    assert all("LRN" in why and "GatherElements" in why for why in manifest.left_out.values())
    check_against_the_original(path, tmp_path / "bundle", chips(10, seed=4)[0])


def test_one_output_becomes_two_columns(tmp_path):
    path = saved(
        tmp_path, "(float[4, 5] x) => (float[4, 1] y)", "z = MatMul (x, m) y = Sigmoid (z)", m=(5, 1)
    )
    import_run(path, tmp_path / "run")
    export_run(tmp_path / "run", tmp_path / "bundle")
    batch = np.eye(4, 5, dtype=np.float32)
    (positive,) = onnxruntime.InferenceSession(path).run(None, {"x": batch})
    np.testing.assert_allclose(
        load(tmp_path / "bundle").scores(batch), np.c_[1 - positive, positive], atol=1e-6
    )


@pytest.mark.parametrize(
    ("signature", "body", "cause"),
    [
        ("(float[N, L] x) => (float[N, L] y)", "y = Relu (x)", "axes of fixed size"),
        ("(double[1, 3] x) => (double[1, 3] y)", "y = Relu (x)", "export it with float32"),
        ("(float[1, 3] x, float[1, 3] z) => (float[1, 3] y)", "y = Add (x, z)", "2 inputs"),
        ("(float[1, 3, 3] x) => (float[1, 3, 3] y)", "y = Relu (x)", "not one score for each class"),
    ],
)
def test_what_is_no_classifier_is_refused(tmp_path, signature, body, cause):
    with pytest.raises(InputError, match=f"model.onnx: .*{cause}"):
        import_run(saved(tmp_path, signature, body), tmp_path / "run")


def test_a_damaged_file_and_the_wrong_data_are_refused(tmp_path, data):
    path = saved(
        tmp_path, "(float[1, 16, 16] x) => (float[1, 2] y)", "z = Flatten (x) y = Gemm (z, m)", m=(256, 2)
    )
    with pytest.raises(InputError, match="has 3 classes, and the model 2"):
        import_run(path, tmp_path / "run", data)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=r"model\.onnx: is not an ONNX model"):
        import_run(path, tmp_path / "run")
    assert not (tmp_path / "run").exists()
