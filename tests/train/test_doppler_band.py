"""Simulated CW recordings, whose Doppler fills only a little of what was recorded."""

import io

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import signal

from radaredge import api
from radaredge.datasets import dataset
from radaredge.datasets.collection import open_dataset
from radaredge.datasets.in_memory import dataset_of
from radaredge.datasets.splits import split_dataset
from radaredge.edge import InputError, load, read_array, stream
from radaredge.export.bundle import write_bundle
from radaredge.train.front_ends.doppler import Doppler
from radaredge.train.front_ends.doppler_map import Decimator
from radaredge.train.loading import load_task
from radaredge.train.recipe import load_recipe
from radaredge.train.task import outputs
from recordings import save_wav

RATE_HZ, SECONDS = 16_000, 3


def mover(top_hz, seed=0, rate_hz=RATE_HZ):
    """Its Doppler shift rises to `top_hz` and falls again."""
    times = np.arange(SECONDS * rate_hz) / rate_hz
    return np.cos(top_hz * (1.4 * np.pi * times - 0.6 * np.cos(np.pi * times + seed)))


def line(frequency_hz):
    return np.cos(2 * np.pi * frequency_hz * np.arange(SECONDS * RATE_HZ) / RATE_HZ)


def task_of(signal_of, *settings, recipe="doppler"):
    """`signal_of(class, seed)` lies in noise."""
    random = np.random.default_rng(0)
    x = [signal_of(seed % 2, seed) + random.normal(0, 0.02, SECONDS * RATE_HZ) for seed in range(8)]
    parts = split_dataset(dataset_of(x, np.arange(8) % 2), validation_share=0.25, test_share=0)
    return load_task(load_recipe(recipe, settings), parts)


def movers(label, seed):
    return mover((150, 500)[label], seed)


@pytest.mark.parametrize(
    ("signal_of", "highest_hz"),
    [
        (movers, 500),
        (lambda label, seed: movers(label, seed) + 0.5 * line(7000) + line(50), 500),  # interference and hum
        (lambda label, seed: line((300, 900)[label] + 5 * seed), 935),  # nothing but steady tones
        (lambda label, seed: mover(100, seed) + 0.05 * label * line(2500), 2500),  # a faint line is the class
        (lambda label, seed: mover((2000, 6000)[label], seed), 6000),
        (lambda label, seed: 0, 8000),
    ],
)
def test_the_band_holds_the_targets_and_little_more_though_no_rate_is_known(signal_of, highest_hz):
    nyquist_hz = RATE_HZ / 2 / task_of(signal_of).spec.decimation
    assert highest_hz <= nyquist_hz <= 3.5 * highest_hz


def test_a_segment_in_samples_keeps_the_whole_band():
    assert task_of(movers, "segment=256").spec.decimation == 1


def test_hertz_and_seconds_put_a_tone_in_its_bin():
    settings = ("band_hz=800", "segment_s=0.05", "length_s=1", "hop_s=0.25", f"sample_rate_hz={RATE_HZ}")
    task = task_of(lambda *_: line(600), *settings[:-1], f"reading.{settings[-1]}")
    assert (task.spec.window.hop, task.spec.rate_hz) == (4000, RATE_HZ)
    assert 0.97 * RATE_HZ <= task.spec.window.length <= RATE_HZ
    design = load_recipe("doppler", settings[:-1]).front_end
    maps = outputs(design.fit(task, 0)[0], task.training.x[:2])
    assert (maps.argmax(-1) == 600 * 0.05).all()
    assert maps.shape[-1] == 1000 * 0.05 + 1


@pytest.mark.parametrize("key", ["band_hz=500", "length_s=1", "segment_s=0.1"])
def test_hertz_and_seconds_need_a_rate(key):
    with pytest.raises(InputError, match=f"{key.partition('=')[0]} needs the rate.*sample_rate_hz"):
        task_of(movers, key)


@pytest.mark.parametrize("factor", [2, 7])
def test_the_decimator_is_scipys_filter_and_lets_nothing_alias(factor):
    x = np.random.default_rng(0).normal(size=(2, 60 * factor, 3))
    taps = signal.firwin(16 * factor, 0.95 / factor, window=("kaiser", 5))
    expected = signal.fftconvolve(x - x[:, :1], taps[None, :, None], "valid", axes=1)[:, ::factor]
    assert_allclose(Decimator(factor)(torch.tensor(x, dtype=torch.float32)), expected, atol=1e-5)
    alias = torch.sin(torch.arange(60.0 * factor) * 1.2 * torch.pi / factor)[None, :, None]
    assert Decimator(factor)(alias).abs().max() < 10 ** (-50 / 20)


@pytest.mark.parametrize(("recipe", "length"), [("doppler", 1024), ("sequence", 64)])
def test_frames_of_one_sweep_have_their_doppler_along_the_frames(recipe, length):
    x = [np.exp(0.5j * np.pi * np.arange(2048) + seed)[:, None, None] * np.ones((1, 5)) for seed in range(4)]
    parts = split_dataset(dataset_of(x, [0, 1, 0, 1]), validation_share=0.5, test_share=0)
    task = load_task(load_recipe(recipe, [f"length={length}"]), parts)
    maps = outputs(Doppler(kind="doppler").fit(task, 0)[0], task.training.x[:2])
    assert (maps.argmax(-1) == maps.shape[-1] * 3 // 4).all()


def test_training_windows_overlap_less_where_they_would_fill_the_memory(monkeypatch):
    plenty = task_of(movers, "length=4096")
    monkeypatch.setattr(dataset, "_MOST_WINDOW_BYTES", plenty.training.x.nbytes // 3)
    scarce = task_of(movers, "length=4096")
    assert plenty.training.x.nbytes // 6 < scarce.training.x.nbytes <= plenty.training.x.nbytes // 3
    assert scarce.spec == plenty.spec


def sound(label, seed, rate_hz):
    return (10_000 * mover((150, 500)[label], seed, rate_hz)).round().astype(np.int16)


@pytest.fixture(scope="module")
def recorders(tmp_path_factory):
    """Most files are at RATE_HZ, but not the first."""
    folder = tmp_path_factory.mktemp("recorders")
    for seed in range(8):
        (folder / "ab"[seed % 2]).mkdir(exist_ok=True)
        rate_hz = {0: 22_050, 3: 8000}.get(seed, RATE_HZ)
        save_wav(folder / "ab"[seed % 2] / f"{seed}.wav", sound(seed % 2, seed, rate_hz), rate_hz)
    return folder


@pytest.mark.parametrize(("settings", "rate_hz"), [([], RATE_HZ), (["reading.sample_rate_hz=4000"], 4000)])
def test_training_files_are_brought_to_the_commonest_rate_or_the_given_one(recorders, settings, rate_hz):
    data = open_dataset(recorders)
    task = load_task(
        load_recipe("doppler", settings), split_dataset(data, validation_share=0.25, test_share=0)
    )
    assert task.spec.rate_hz == rate_hz
    assert f"22050 Hz were resampled to {rate_hz} Hz" in task.assumed[0]
    start = task.spec.window.hop
    second = data.subset(data.rows[:1]).load(task.spec)[1]
    assert_allclose(second, sound(0, 0, rate_hz)[start : start + len(second)], atol=5)


def test_every_path_that_knows_the_rate_resamples_and_the_others_say_what_they_expect(recorders, tmp_path):
    run = api.train("doppler", recorders, epochs=1, settings={"model.widths": 4}).contents
    write_bundle(run, tmp_path / "bundle", lambda _: ({}, True), only=["onnx-fp32"])
    model, fast = load(tmp_path / "bundle"), sound(1, 9, 44_100)
    save_wav(tmp_path / "own.wav", sound(1, 9, RATE_HZ), RATE_HZ)
    save_wav(tmp_path / "fast.wav", fast, 44_100)
    np.save(tmp_path / "fast.npy", fast)
    expected, stated = model.predict(model.read(tmp_path / "own.wav")), {"sample_rate_hz": 44_100}

    def streamed(source, **options):
        with stream(model, source, **options) as events:
            assert events.expected_rate_hz is None
            return [event[1:3] for event in events]

    paths = {
        "read": model.predict(model.read(tmp_path / "fast.wav")),
        "read, of an array file": model.predict(model.read(tmp_path / "fast.npy", **stated)),
        "stream": streamed(tmp_path / "fast.wav"),
        "raw stream": streamed(io.BytesIO(fast.tobytes()), encoding="int16", reading=stated),
        "stream of blocks": streamed(np.array_split(fast, 30), reading=stated),
    }
    for way, answers in paths.items():
        assert_allclose([sure for _, sure in answers], [sure for _, sure in expected], atol=1e-4, err_msg=way)
    assert stream(model, io.BytesIO()).expected_rate_hz == model.sample_rate_hz == RATE_HZ
    with pytest.raises(InputError, match=r"takes 16000 Hz; `model.read\(path\)` resamples it"):
        model.predict([read_array(tmp_path / "fast.wav")[: model.input_shape[0]]])
