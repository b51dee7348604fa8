"""Files of TensorFlow's converter, and damaged ones. tests/fixtures/tflite/make.py has the networks."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_files import CONVERTED, Writer, litert_scores, packed

from radaredge import api
from radaredge.edge import InputError, load
from radaredge.graph.executor import evaluate
from radaredge.graph.passes.layout import channels_last
from radaredge.importers.tflite import agreement, layers
from radaredge.system.errors import CheckError

ANSWERS = np.load(CONVERTED / "answers.npz")
# Long enough one way for the cells of lstm-float.tflite to reach their limit
THERE_AND_BACK = np.float32(
    np.random.default_rng(1).normal(size=(40, 1, 2)) * np.repeat([[6], [-6]], [16, 8], 0)
)
ALL_SIX = {f"{kind}-{precision}" for kind in ("native", "onnx", "tflite") for precision in ("fp32", "int8")}


def file(name):
    return CONVERTED / f"{name}.tflite"


def noise(name, count=40):
    shape = ANSWERS[f"{name.partition('-')[0]}/x"].shape[1:]
    return np.random.default_rng(1).standard_normal((count, *shape), np.float32)


@pytest.mark.parametrize(
    ("name", "tolerance", "loops"),
    [
        ("attention-float", 1e-5, 0),
        ("clip-float", 1e-5, 0),
        ("cnn-dynamic", 0.02, 0),
        ("cnn-float", 1e-5, 0),
        ("cnn-float16", 0.002, 0),
        ("odd_cell-float", 1e-5, 0),
        ("recurrent-anybatch", 1e-5, 5),
        ("recurrent-float", 1e-5, 5),
        ("spectrogram-float", 1e-4, 0),
    ],
)
def test_a_converted_model_gives_what_keras_gave(name, tolerance, loops):
    graph = api.import_model(file(name)).contents.graph
    x, expected = (ANSWERS[f"{name.partition('-')[0]}/{part}"] for part in "xy")
    np.testing.assert_allclose(evaluate(graph, x), expected, atol=tolerance)
    assert not graph.nodes_of("Foreign")
    assert len(graph.nodes_of("Recurrent")) == loops


def test_a_fused_lstm_clips_its_cells_as_litert_does():
    x = THERE_AND_BACK
    expected = litert_scores(file("lstm-float"), x)
    graph = api.import_model(file("lstm-float")).contents.graph
    np.testing.assert_allclose(evaluate(graph, x), expected, atol=1e-5)
    assert [node.attrs["reverse"] for node in graph.nodes_of("Recurrent")] == [False, True, False]

    unclipped = schema.ModelT.InitFromPackedBuf(file("lstm-float").read_bytes())
    for operator in unclipped.subgraphs[0].operators:
        if hasattr(operator.builtinOptions, "cellClip"):
            operator.builtinOptions.cellClip = 0.0
    assert np.abs(litert_scores(packed(unclipped), x) - expected).max() > 1e-3


@pytest.mark.parametrize("name", ["cnn-float", "cnn-int8"])
def test_channels_stay_last_and_a_dilated_convolution_is_one_layer(name):
    graph = channels_last(api.import_model(file(name)).contents.graph)
    assert not graph.nodes_of("Transpose")
    assert graph.nodes_of("Conv")[-1].attrs["dilations"] == (1, 3)


def test_a_free_size_is_settled_by_the_data_or_asked_for():
    path, x = file("any_length-anybatch"), ANSWERS["any_length/x"]
    with pytest.raises(InputError, match="input_shape"):
        api.import_model(path)
    for run in (api.import_model(path, input_shape=(9, 2)), api.import_model(path, noise("any_length"))):
        np.testing.assert_allclose(evaluate(run.contents.graph, x), ANSWERS["any_length/y"], atol=1e-5)


def test_a_file_that_litert_cannot_run_is_said_to_be_unchecked():
    assert "could not be checked" in str(api.import_model(file("clip-float")))


def test_data_in_the_integers_of_the_input_is_refused():
    pixels = np.random.default_rng(0).integers(0, 256, (40, 8, 8, 1))
    with pytest.raises(InputError, match=r"uint8io\.tflite: takes real numbers from .* \(integer - \d+\) \*"):
        api.import_model(file("cnn-uint8io"), pixels.astype(np.float32))


@pytest.mark.parametrize("name", ["cnn-float", "cnn-dynamic", "cnn-int8"])
def test_a_wrong_reading_is_caught(monkeypatch, name):
    convolved = layers.convolved
    monkeypatch.setattr(layers, "convolved", lambda x, weight, *rest: convolved(x, weight[..., ::-1], *rest))
    with pytest.raises(CheckError, match=rf"{name}\.tflite: .* disagrees with LiteRT"):
        api.import_model(file(name))


def test_every_unsupported_operator_is_named(tmp_path):
    writer = Writer((1, 4, 4))
    x = writer.add("MATRIX_DIAG", writer.add("SEGMENT_SUM", 0, [0]))
    writer.add("GATHER", x, [[0]], options="Gather", axis=1, batchDims=1)
    (tmp_path / "odd.tflite").write_bytes(writer.content())
    with pytest.raises(
        InputError, match=r"odd\.tflite: .*: SEGMENT_SUM, MATRIX_DIAG, GATHER with batch dimensions$"
    ):
        api.import_model(tmp_path / "odd.tflite")


@pytest.mark.parametrize(
    ("program", "message"),
    [("import os; os.abort()", "LiteRT crashes on it"), ("import time; time.sleep(99)", "does not finish")],
)
def test_litert_may_crash_or_hang(monkeypatch, tmp_path, program, message):
    (tmp_path / "fails.py").write_text(program)
    monkeypatch.setattr(agreement, "_PROGRAM", tmp_path / "fails.py")
    monkeypatch.setattr(agreement, "_MOST_SECONDS", 1 if "sleep" in program else 99)
    with pytest.raises(InputError, match=rf"cnn-float\.tflite: .*{message}"):
        api.import_model(file("cnn-float"))


def damaged(content, seed):
    """Cut off, or with a few bytes or aligned numbers changed."""
    random, content = np.random.default_rng(seed), bytearray(content)
    if seed % 4 == 0:
        return bytes(content[: random.integers(len(content))])
    for place in random.integers(len(content) // 4, size=random.integers(1, 6)) * 4:
        if seed % 2:
            content[place + random.integers(4)] = random.integers(256)
        else:
            content[place : place + 4] = np.int32(random.choice([-1, 0, 2, 2**16, 2**31 - 1])).tobytes()
    return bytes(content)


def count_refusals(folder, name, seeds):
    path, refused = folder / "damaged.tflite", 0
    for seed in seeds:
        path.write_bytes(damaged(file(name).read_bytes(), seed))
        try:
            api.import_model(path)
        except (CheckError, InputError) as error:
            assert str(error).startswith(f"{path}: ") and "\n" not in str(error), seed
            refused += 1
    return refused


def test_a_damaged_file_is_read_or_refused_in_one_line(tmp_path, capfd):
    assert count_refusals(tmp_path, "cnn-uint8io", range(12)) >= 3
    assert capfd.readouterr().err == ""


@pytest.mark.slow
@pytest.mark.parametrize("name", ["attention-int8", "clip-float", "lstm-int8", "recurrent-float"])
def test_more_damaged_files(tmp_path, name):
    assert count_refusals(tmp_path, name, range(16)) >= 4


@pytest.mark.parametrize("content", [b"", b"TFL3", b"\x08\0\0\0TFL3", b"not a model at all"])
def test_a_stub_is_refused(tmp_path, content):
    (tmp_path / "stub.tflite").write_bytes(content)
    with pytest.raises(InputError, match=r"stub\.tflite: is (not a TFLite model|damaged or cut off)"):
        api.import_model(tmp_path / "stub.tflite")


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("net.h5", "from_keras_model"),
        ("net.keras", "from_keras_model"),
        ("net/saved_model.pb", "from_saved_model"),
        ("net.pth", "torch.onnx.export"),
        ("net.joblib", "is a pickle"),
    ],
)
def test_other_formats_get_one_line_of_advice(tmp_path, name, advice):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(b"anything")
    with pytest.raises(InputError, match=rf"^[^\n]*{advice}[^\n]*$"):
        api.export(tmp_path / name.partition("/")[0], tmp_path / "bundle")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lstm-float", "cnn-uint8io", "attention-int8"])
def test_every_variant_answers_as_litert_does(tmp_path, name):
    x = THERE_AND_BACK if "lstm" in name else noise(name)
    bundle = api.export(file(name), tmp_path / "bundle", data=x if "float" in name else None)
    assert set(bundle.manifest.variants) == ALL_SIX
    expected = litert_scores(file(name), x)
    for variant in sorted(ALL_SIX):
        # Its mask has stretched one of the file's scales so far that rounding is most of what attention does.
        if (name, variant[-4:]) != ("attention-int8", "fp32"):
            limit = 1e-4 if "float" in name and "fp32" in variant else 0.1 * np.ptp(expected)
            found = load(bundle.path, variant).scores(x)
            np.testing.assert_allclose(found, expected, atol=limit, err_msg=variant)
