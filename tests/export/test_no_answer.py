"""A sample that makes NaN inside a model gets no answer, and a dead sensor's is unknown, in every variant."""

import io
import json
import subprocess

import numpy as np
import pytest
from command_line import radaredge
from formats import run_in
from tiny_runs import CLASSES, chips

from radaredge.datasets.hashes import sample_hashes
from radaredge.edge import Answer, BadFrames, NoAnswerError, Reading, load, stream
from radaredge.edge.manifest import RUNNER
from radaredge.export.bundle import write_bundle
from radaredge.export.bundle_input import bundle_input
from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.passes.guard import with_guard
from radaredge.graph.run import Run, Samples
from radaredge.quantize.calibration import calibrate
from radaredge.recordings.samples import InputSpec
from radaredge.recordings.windows import Windowing

SIZE = 40
VARIANTS = [f"{kind}-{precision}" for kind in ("onnx", "tflite", "native") for precision in ("fp32", "int8")]
each_variant = pytest.mark.parametrize("variant", VARIANTS)


def network(front_end):
    """Its ReLU and its rounding to int8 would both turn NaN into a number."""
    builder, random = Builder("samples", (1, SIZE)), np.random.default_rng(0)
    builder.section = "front_end"
    features = front_end(builder.add, "samples")
    builder.section = "network"
    hidden = builder.add("Dense", features, random.normal(size=(8, SIZE)) / 6, np.zeros(8), relu=True)
    return builder.finish(builder.add("Dense", hidden, random.normal(size=(3, 8)), np.zeros(3)))


def standardised(add, x, floor=0.0):
    centred = add("Sub", x, add("ReduceMean", x, axes=(1,)))
    variance = add("ReduceMean", add("Mul", centred, centred), axes=(1,))
    return add("Div", centred, add("Sqrt", add("Add", variance, floor) if floor else variance))


def run_of(graph, spec, rows, labels=None, quantized=False):
    scores = evaluate(graph, rows)
    samples = Samples(rows, rows, scores.argmax(1) if labels is None else labels, scores, sample_hashes(rows))
    plan = calibrate(graph, rows) if quantized else None
    return Run(graph, CLASSES, spec, samples, scores="logits", plan=plan)


def positive_rows(count):
    return np.random.default_rng(1).uniform(0.5, 2, (count, SIZE)).astype(np.float32)


@pytest.fixture(scope="module")
def fragile_bundle(tmp_path_factory):
    """A logarithm without a floor, and a division by the sample's own spread."""
    graph, out = (
        network(lambda add, x: standardised(add, add("Log", x))),
        tmp_path_factory.mktemp("nan") / "b",
    )
    write_bundle(
        run_of(graph, InputSpec((SIZE,)), positive_rows(64), quantized=True), out, lambda _: ({}, True)
    )
    return out


@pytest.fixture
def mixed_rows():
    rows = positive_rows(6)
    rows[1, 7], rows[2, -1], rows[4] = 0, -1, 3.7
    return rows


@each_variant
def test_such_a_sample_is_an_error(fragile_bundle, mixed_rows, variant):
    model = load(fragile_bundle, variant)
    with pytest.raises(NoAnswerError, match="sample 1 makes NaN") as caught:
        model.predict(mixed_rows)
    assert caught.value.rows == [1, 2, 4]
    for row in caught.value.rows:
        with pytest.raises(NoAnswerError):
            model.scores(mixed_rows[row : row + 1])
    assert np.isfinite(model.scores(mixed_rows[[0, 3, 5]])).all() and model.passes_self_test()


def test_streams_go_on_past_it(fragile_bundle, mixed_rows):
    events = list(stream(load(fragile_bundle), io.BytesIO(mixed_rows.tobytes()), smooth=2))
    assert [type(event) for event in events] == [Answer, BadFrames, BadFrames, Answer, BadFrames, Answer]
    assert [event.frame for event in events] == list(range(6))
    for command, status in (("stream", 0), ("classify", 2)):
        result = subprocess.run(
            [fragile_bundle / RUNNER, command], input=mixed_rows.tobytes(), capture_output=True
        )
        errors = [
            line["frame"] for line in map(json.loads, result.stdout.splitlines()) if "label" not in line
        ]
        assert (errors, result.returncode) == ([1, 2, 4], status)


def test_predict_names_it_and_prints_valid_json(fragile_bundle, mixed_rows, tmp_path):
    np.save(tmp_path / "rows.npy", mixed_rows)
    result = radaredge("predict", fragile_bundle, tmp_path / "rows.npy", "--json")
    assert result.returncode == 2 and "rows.npy[1]: makes NaN" in result.stderr
    assert [entry["index"] for entry in json.loads(result.stdout, parse_constant=pytest.fail)] == [0]


FRONT_ENDS = {
    "decibels with a floor after the logarithm": lambda add, x: add("Max", add("Log", x), -5.0),
    "decibels below the peak": lambda add, x: add(
        "Max", add("Sub", level := add("Log", x), add("ReduceMax", level, axes=(1,))), -9.0
    ),
    "a masked logarithm": lambda add, x: add("Where", add("Greater", x, 0.0), add("Log", x), 0.0),
    "a root under a ReLU": lambda add, x: add("Relu", add("Sqrt", x)),
    "a squashed reciprocal": lambda add, x: add("Tanh", add("Div", 1.0, x)),
    "a squashed ratio": lambda add, x: add("Sigmoid", add("Div", x, add("Abs", x))),
    "a power": lambda add, x: add("Pow", x, 0.3),
    "a negative power": lambda add, x: add("Min", add("Pow", x, -0.7), 4.0),
    "a softmax by hand": lambda add, x: add(
        "Div", power := add("Exp", x), add("ReduceSum", power, axes=(1,))
    ),
    "an exponential with a cap": lambda add, x: add("Min", add("Exp", add("Log", x)), 3.0),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FRONT_ENDS)
def test_every_format_follows_ieee_arithmetic_as_torch_does(name):
    rows, graph = positive_rows(6), network(FRONT_ENDS[name])
    rows[1, 3], rows[2, -1], rows[3, 17], rows[4] = 0, -1, 200, 0
    expected = evaluate(graph, rows)
    answered = np.isfinite(expected).all(axis=1)
    for kind in ("onnx", "tflite", "native"):
        found = run_in(kind, with_guard(graph), rows)
        assert np.isfinite(found).all(axis=1).tolist() == answered.tolist(), kind
        np.testing.assert_allclose(found[answered], expected[answered], atol=1e-4, rtol=1e-4, err_msg=kind)


@pytest.mark.parametrize(
    "front_end",
    [
        lambda add, x: standardised(add, x, 1e-6),
        lambda add, x: add("Log", add("Add", add("Abs", x), 1e-8)),
        lambda add, x: add("Div", x, add("Max", add("ReduceMax", x, axes=(1,)), 1e-9)),
        lambda add, x: add("Sqrt", add("Add", add("Mul", x, x), add("Relu", x))),
    ],
)
def test_a_model_with_floors_pays_nothing(front_end):
    graph = network(front_end)
    assert with_guard(graph) is graph


@each_variant
def test_a_constant_chip_is_unknown(tiny_bundle, variant):
    (batch, labels), model = chips(5), load(tiny_bundle, variant)
    batch[1], batch[3], batch[4] = 0, 17.3, 5
    batch[4, 0, -1, -1] = 6
    found = [label for label, _ in model.predict(batch)]
    assert found[:4] == [CLASSES[labels[0]], "unknown", CLASSES[labels[2]], "unknown"] and found[4] in CLASSES
    assert [model.predict(chip[None])[0].label for chip in batch] == found


def test_a_dead_channel_is_unknown_in_python_and_the_runner_though_another_lives(tmp_path):
    builder = Builder("samples", (1, SIZE // 2, 2))
    graph = builder.finish(
        builder.add("Dense", builder.reshape("samples", (1, SIZE)), np.eye(3, SIZE), np.zeros(3))
    )
    window, reading = Windowing(SIZE // 2, SIZE // 2), Reading(channel=1, channel_count=3)
    spec = InputSpec((SIZE // 2,), "complex64", reading=reading, window=window)
    run = run_of(graph, spec, positive_rows(8).reshape(8, -1, 2))
    write_bundle(run, tmp_path / "b", lambda _: ({}, True), only=("native-fp32", "onnx-fp32"))
    frames = positive_rows(9).reshape(3, SIZE // 2, 3, 2)
    frames[0, :, 0], frames[1, :, 1] = 0, (5, -9)  # I and Q rest at different levels
    result = subprocess.run([tmp_path / "b" / RUNNER, "stream"], input=frames.tobytes(), capture_output=True)
    found = [[json.loads(line)["label"] for line in result.stdout.splitlines()]]
    found += [[label for label, _ in load(tmp_path / "b", name).predict(frames)] for name in VARIANTS[::4]]
    assert [[label == "unknown" for label in labels] for labels in found] == [[False, True, False]] * 3


def test_constant_samples_keep_their_class_if_training_knew_them_so():
    graph, rows, labels = network(lambda add, x: x), positive_rows(12), np.arange(12) % 3
    rows[0] = 0
    assert bundle_input(run_of(graph, InputSpec((SIZE,)), rows, labels)).dead_period == 1
    rows[labels == 0] = 0
    assert bundle_input(run_of(graph, InputSpec((SIZE,)), rows, labels)).dead_period is None
