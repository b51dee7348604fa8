"""One recording, sent through every way into a bundle, for every recipe and reading option.

The oracle is the trained graph on samples that the test cuts and orders itself.
"""

import io
import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
import soundfile
from command_line import radaredge, refusal
from PIL import Image

from radaredge import api
from radaredge.boards.frames import Intake, Source
from radaredge.boards.service import Engine, script_text
from radaredge.edge import Answer, InputError, Reading, load, open_recording, read_array, stream
from radaredge.edge.files import predict_files
from radaredge.edge.manifest import RUNNER
from radaredge.evaluate.scoring import score_variants
from radaredge.export.bundle import write_bundle
from radaredge.export.reference import references
from radaredge.train.recipe import load_recipe
from recordings import noise, phoenix_bytes, save_dca1000, save_sigmf, save_wav

LENGTH, HOP = 64, 24
DOPPLER = (f"front_end.length={LENGTH}", f"front_end.hop={HOP}", "front_end.segment=16", "model.widths=4")
FRAMED = ("front_end.length=4", "front_end.hop=3", "model.widths=4")
SMALL_SAR = ("front_end.size=16", "model.widths=8", "model.modules=0", "model.branches=1", "augment=false")


@dataclass
class Take:
    path: Path
    samples: np.ndarray  # as the model must see them
    raw: np.ndarray  # as the sensor sends them
    frame_shape: tuple = None


@dataclass
class Case:
    recipe: str
    write: object  # (path without a suffix, seed) -> Take
    settings: tuple = ()
    reading: dict = field(default_factory=dict)
    read_array_refuses: str = None


def windows(frames, length=LENGTH, hop=HOP):
    return np.array([frames[start : start + length] for start in range(0, len(frames) - length + 1, hop)])


def wav(channels, signal):
    def write(stem, seed):
        sides = noise(300, channels, dtype=np.int16, seed=seed)
        save_wav(stem.with_suffix(".wav"), sides)
        return Take(stem.with_suffix(".wav"), windows(signal(sides.astype(float))), sides)

    return write


def deep_wav(stem, seed):
    """Trained on 24 bits, and then given 16."""
    signal = noise(40, dtype=np.int16, seed=seed)
    soundfile.write(stem.with_suffix(".wav"), signal, 8000, "PCM_16" if stem.name == "new" else "PCM_24")
    return Take(stem.with_suffix(".wav"), signal[None] * 256.0, signal)


def sigmf(stem, seed):
    channels = noise(300, 3, dtype=np.complex64, seed=seed)
    save_sigmf(stem, channels, "cf32_le", num_channels=3, sample_rate=1000)
    return Take(
        stem.with_suffix(".sigmf-meta"), windows(1j * channels[:, 1].conj()), channels.view(np.float32)
    )


def dca1000(samples, chirp=6, **lanes):
    def write(stem, seed):
        frames = noise(13, 4, 4, chirp, dtype=complex, seed=seed)
        save_dca1000(path := stem.with_suffix(".bin"), frames, **lanes)
        return Take(path, windows(samples(frames), 4, 3), np.fromfile(path, "<i2"))

    return write


def point_clouds(stem, seed):
    """Two frames are empty, and a new file has its columns in another order."""
    counts = np.array([3, 1, 0, 8, 5, 2, 7, 0, 4, 6, 8, 1, 3])
    frames = np.concatenate([np.ones((13, 8, 1)), noise(13, 8, 4, seed=seed)], axis=2, dtype=np.float32)
    frames[np.arange(8) >= counts[:, None]] = 0
    names, numbers = np.array(["frame", "x", "y", "z", "velocity"]), np.arange(13).repeat(counts)
    order = [4, 2, 0, 1, 3] if stem.name == "new" else range(5)
    rows, path = np.c_[numbers, frames[frames[..., 0] > 0][:, 1:]], stem.with_suffix(".csv")
    np.savetxt(path, rows[:, order], "%.9g", ",", header=",".join(names[order]), comments="")
    return Take(path, windows(frames, 4, 3), frames)


def echo(stem, seed):
    pairs = noise(40, 2, seed=seed)
    np.save(stem.with_suffix(".npy"), pairs)
    return Take(stem.with_suffix(".npy"), pairs[None, :, 1] + 1j * pairs[None, :, 0], pairs)


def beat_signals(stem, seed):
    beat, other = noise(2, 32, dtype=np.complex64, seed=seed)
    np.savez(stem.with_suffix(".npz"), beat=beat, other=other)
    return Take(stem.with_suffix(".npz"), beat[None], beat.view(np.float32))


def range_by_time(stem, seed):
    frames = noise(300, 3, seed=seed)
    np.save(stem.with_suffix(".npy"), frames.T)
    return Take(stem.with_suffix(".npy"), windows(frames), frames)


def chip(stem, seed):
    pixels = noise(22, 25, dtype=np.uint8, seed=seed)
    Image.fromarray(pixels).save(stem.with_suffix(".png"))
    return Take(stem.with_suffix(".png"), pixels[None, None, 3:19, 4:20], pixels, pixels.shape)


def matlab_stack(stem, seed):
    chips = np.abs(noise(5, 20, 20, seed=seed))
    np.save(stem.with_suffix(".npy"), chips.transpose(1, 2, 0))
    return Take(stem.with_suffix(".npy"), chips[:, None, 2:18, 2:18], chips, (20, 20))


def complex_chip(stem, seed):
    magnitude, phase = np.abs(noise(2, 6, 7, seed=seed))
    stem.with_suffix(".015").write_bytes(phoenix_bytes(magnitude, phase))
    values = (magnitude * np.exp(1j * phase)).astype(np.complex64)
    return Take(stem.with_suffix(".015"), values[None], values.view(np.float32))


def table(stem, seed):
    """A new table has its columns in another order."""
    rows = noise(60 if stem.name == "data" else 7, 3, seed=seed)
    cells = {
        "rcs": rows[:, 0],
        "speed": rows[:, 1],
        "range": rows[:, 2],
        "label": np.where(rows[:, 0] > 0, "a", "b"),
    }
    names = ["range", "label", "rcs", "speed"] if stem.name == "new" else list(cells)
    lines = [names, *zip(*(cells[name] for name in names), strict=True)]
    stem.with_suffix(".csv").write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return Take(stem.with_suffix(".csv"), rows, rows)


QUICK = {
    "q first": Case(
        "doppler", wav(2, lambda sides: sides[:, 1] + 1j * sides[:, 0]), DOPPLER, {"iq_order": "qi"}
    ),
    "columns by name": Case("tabular-trees", table, ("model.rounds=3",)),
}
SLOW = {
    "one side of stereo": Case("doppler", wav(2, lambda sides: sides[:, 1]), DOPPLER, {"channel": 1}),
    "one of four channels": Case("doppler", wav(4, lambda sides: sides[:, 2]), DOPPLER, {"channel": 2}),
    "two real receivers": Case("doppler", wav(2, lambda sides: sides), DOPPLER, {"iq_order": "none"}),
    "bit depth": Case("tabular", deep_wav, reading={"sample_rate_hz": 8000}),
    "sigmf": Case("doppler", sigmf, DOPPLER, {"channel": 1, "iq_order": "qi"}),
    "dca1000": Case("doppler", dca1000(lambda frames: frames, q_first=True, interleaved=True), FRAMED),
    "dca1000 receiver": Case(
        "doppler",
        dca1000(lambda frames: 1j * frames[:, :, 3].conj()),
        FRAMED,
        {"channel": 3, "iq_order": "qi"},
    ),
    "fmcw": Case("fmcw", dca1000(lambda frames: frames, chirp=16, q_first=True), FRAMED),
    "points": Case("points", point_clouds, (*FRAMED[:2], "model.width=8"), read_array_refuses="as a table"),
    "time axis": Case("doppler", range_by_time, DOPPLER, {"time_axis": 1}, "shape"),
    "echo": Case("echo", echo, reading={"iq_order": "qi"}),
    "hrrp": Case("hrrp", beat_signals, ("select=false",), {"array": "beat"}, "several arrays"),
    "hrrp-trees": Case("hrrp-trees", echo, ("select=false", "model.rounds=3"), {"iq_order": "qi"}),
    "sar": Case("sar", chip, SMALL_SAR),
    "sar-tiny": Case("sar-tiny", matlab_stack, SMALL_SAR, {"stack_axis": 2}),
    "sar-dsae": Case(
        "sar-dsae", chip, ("front_end.size=12", "front_end.margin=2", "model.pretraining.epochs=1")
    ),
    "phase": Case("tabular", complex_chip, reading={"phase": True}, read_array_refuses="shape"),
    "picked columns": Case("tabular", table, reading={"columns": "rcs,speed,range"}),
}
CASES = QUICK | SLOW


def build(case, folder):
    if case.write is table:
        data = table(folder / "data", 0).path
    else:
        data = folder / "data"
        for seed in range(16):
            (data / "ab"[seed % 2]).mkdir(parents=True, exist_ok=True)
            case.write(data / "ab"[seed % 2] / f"take{seed}", seed)
    is_trees = case.recipe.endswith("trees")
    recipe = load_recipe(case.recipe, [*case.settings, *([] if is_trees else ["training.epochs=2"])])
    run = api.train(recipe.model_copy(update={"reading": case.reading}), data, folder / "run").contents
    formats = ("native-fp32", "onnx-fp32", *([] if is_trees else ["tflite-fp32"]))
    write_bundle(run, folder / "bundle", lambda _: ({}, True), only=formats)
    return run, folder / "bundle", case.write(folder / "new", 99)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    made = {}
    return lambda name: (
        made.get(name) or made.setdefault(name, build(CASES[name], tmp_path_factory.mktemp("inference")))
    )


def printed(command, **options):
    lines = subprocess.run(command, capture_output=True, check=True, **options).stdout.splitlines()
    return [(line["label"], line["confidence"]) for line in map(json.loads, lines)]


def streamed(model, source, **options):
    return [event[1:3] for event in stream(model, source, **options) if isinstance(event, Answer)]


def by_read_array(model, take):
    """As the manual does it, with no word of how the training files were read."""
    if window := model.manifest.input.window:
        recording = open_recording(take.path)
        starts = range(0, len(take.samples) * window.hop, window.hop)
        return model.predict([recording[start : start + window.length] for start in starts])
    values = read_array(take.path)
    return model.predict(values if len(take.samples) > 1 else [values])


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)])
def test_every_inference_path_gives_the_trained_models_answer(built, name):
    (run, bundle, take), case = built(name), CASES[name]
    samples = np.ascontiguousarray(take.samples, run.input.dtype).view(np.float32)
    scores = references(run)["fp32"].scores(samples.reshape(-1, *run.input.float_shape))
    model, encoding, raw = load(bundle), take.raw.dtype.name, bundle.with_name("raw")
    take.raw.tofile(raw)
    sizes = ["--frame-shape", "x".join(map(str, take.frame_shape))] if take.frame_shape else []
    source = Source(str(raw), encoding, chip_size=take.frame_shape)
    service = script_text(source, Intake.of(model.manifest), Engine())
    answers_by_way = {
        "predict": [answer for *_, answer in predict_files(model, [take.path])],
        "predict, with the options again": [
            answer for *_, answer in predict_files(model, [take.path], case.reading)
        ],
        "stream of the file": streamed(model, take.path),
        "stream of raw frames": streamed(model, raw, encoding=encoding, frame_shape=take.frame_shape),
        "runner": printed([bundle / RUNNER, "stream", "--type", encoding, *sizes], input=take.raw.tobytes()),
        "service": printed(["sh", "-c", service, "service", bundle.with_name("answers")], cwd=bundle),
        **{
            variant: load(bundle, variant).predict(model.read(take.path))
            for variant in model.manifest.variants
        },
    }
    if case.read_array_refuses:
        with pytest.raises(InputError, match=case.read_array_refuses):
            by_read_array(model, take)
    else:
        answers_by_way["read_array"] = by_read_array(model, take)
    if case.write is table:
        answers_by_way["stream of text"] = streamed(model, take.path, encoding="text")
    for way, answers in answers_by_way.items():
        assert [label for label, _ in answers] == [run.classes[best] for best in scores.argmax(1)], way
        np.testing.assert_allclose([score for _, score in answers], scores.max(1), atol=2e-6, err_msg=way)


def test_the_order_of_i_and_q_may_be_said_on_each_inference_path(built):
    _, bundle, take = built("q first")
    model, other = load(bundle), take.path.with_name("i_first.wav")
    save_wav(other, take.raw[:, ::-1])
    expected = streamed(model, take.path)
    assert streamed(model, other) != expected
    for source, order in ((take.path, "qi"), (other, "iq")):
        raw, first = source.read_bytes()[44:], read_array(source, Reading(iq_order=order))[:LENGTH]
        assert streamed(model, source, reading={"iq_order": order}) == expected
        assert streamed(model, io.BytesIO(raw), encoding="int16", reading=Reading(iq_order=order)) == expected
        assert model.predict([first]) == expected[:1]
    result = radaredge("stream", bundle, "--encoding", "int16", "--iq-order", "iq", input=raw, text=False)
    assert [json.loads(line)["confidence"] for line in result.stdout.splitlines()] == [
        score for _, score in expected
    ]


def test_compare_knows_the_training_rows_and_gives_the_same_scores(built):
    run, bundle, take = built("q first")
    scored = score_variants(bundle, take.path.with_name("data"))
    assert scored.selection["rows_left_out"]["seen_in_training"] == len(run.samples.seen) > 0
    model, first = load(bundle), scored.dataset.rows[0]
    np.testing.assert_allclose(
        scored.scores[model.variant][0], model.scores(model.read(first.path))[0], atol=1e-6
    )


def test_a_file_of_another_rate_is_refused_in_python_too(built):
    _, bundle, take = built("q first")
    save_wav(other := take.path.with_name("fast.wav"), take.raw, 16_000)
    with pytest.raises(InputError, match=r"fast\.wav: is sampled at 16000 Hz"):
        load(bundle).predict([read_array(other)[:LENGTH]])


def test_a_pandas_table_goes_by_name(built):
    import pandas

    _, bundle, take = built("columns by name")
    model, frame = load(bundle), pandas.read_csv(take.path)
    expected = model.predict(take.samples)
    assert model.predict(frame) == model.predict([row for _, row in frame.iterrows()]) == expected
    assert model.predict(list(read_array(take.path).astype(np.float32))) == expected
    assert model.predict(read_array(take.path)[:, [1, 2, 0]]) == expected  # put in order by hand
    with pytest.raises(InputError, match="speed"):
        model.predict(frame.drop(columns="speed"))


@pytest.mark.parametrize(
    ("name", "is_raw", "options", "cause"),
    [
        ("q first", True, {"reading": {"channel": 0}}, "`channel`"),
        ("q first", True, {"reading": {"array": "x"}}, "`array`"),
        ("q first", True, {"reading": {"columns": "1,2"}}, "`columns`"),
        ("q first", True, {"reading": {"iq_order": "none"}}, "iq_order='none'"),
        ("q first", True, {"baud": 9600}, "`baud`"),
        ("q first", True, {"idle_s": 1}, "`idle_s`"),
        ("q first", False, {"reading": {"array": "x"}}, "`array`"),
        ("q first", False, {"frame_shape": (1,)}, "`frame_shape`"),
        ("columns by name", False, {"reading": {"iq_order": "qi"}}, "`iq_order`"),
    ],
)
def test_an_option_that_does_not_apply_is_refused(built, name, is_raw, options, cause):
    _, bundle, take = built(name)
    with pytest.raises(InputError, match=f"{cause}.* does not apply"):
        stream(load(bundle), io.BytesIO(take.raw.tobytes()) if is_raw else take.path, **options)


def test_predict_refuses_such_an_option_too(built):
    _, bundle, take = built("q first")
    assert "--columns does not apply" in refusal(radaredge("predict", bundle, take.path, "--columns", "1"))
