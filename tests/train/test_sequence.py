"""Simulated gestures and activities, as time by features."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.io
import scipy.stats
import torch
from numpy.testing import assert_allclose, assert_array_equal

from radaredge import api
from radaredge.datasets.collection import open_dataset
from radaredge.datasets.in_memory import dataset_of
from radaredge.datasets.splits import split_dataset
from radaredge.edge import InputError, load, stream
from radaredge.edge.files import predict_files
from radaredge.evaluate.scoring import score_variants
from radaredge.export.bundle import write_bundle
from radaredge.recordings.as_read import with_time_first
from radaredge.recordings.cut_samples import CutSamples
from radaredge.recordings.readers import arranged
from radaredge.recordings.readers.recording import held
from radaredge.recordings.samples import fit, samples_in
from radaredge.train.augment.sequences import varied_maps
from radaredge.train.augment.settings import Augment
from radaredge.train.front_ends.sequence import Sequences
from radaredge.train.loading import load_task
from radaredge.train.networks.sequence_cnn import SequenceCNN
from radaredge.train.recipe import load_recipe
from radaredge.train.task import outputs

COUNT, FEATURES = 40, 5
LABELS = np.arange(COUNT) % 2


def gesture(seed, frames):
    """A push or a pull, in features of very different units."""
    times = np.linspace(-1, 1, frames)[:, None]
    shape = (-1) ** seed * np.sin(np.pi * times + np.arange(FEATURES)) * np.exp(-2 * times**2)
    return (3 + shape + np.random.default_rng(seed).normal(0, 0.1, shape.shape)) * 10.0 ** np.arange(FEATURES)


def gestures(shortest, longest):
    lengths = np.random.default_rng(0).integers(shortest, longest + 1, COUNT)
    return [gesture(seed, frames) for seed, frames in enumerate(lengths)]


def activities(frames):
    return [np.concatenate([gesture(seed, 25)] * (frames // 25)) for seed in range(COUNT)]


def saved(folder, samples, save=np.save, suffix=".npy"):
    for place, sample in enumerate(samples):
        (folder / "ab"[place % 2]).mkdir(parents=True, exist_ok=True)
        save(folder / "ab"[place % 2] / f"{place}{suffix}", sample)
    return open_dataset(folder)


def task_of(data, *settings):
    rows = dataset_of(data, LABELS[: len(data)]) if isinstance(data, list | np.ndarray) else data
    return load_task(
        load_recipe("sequence", settings), split_dataset(rows, validation_share=0.2, test_share=0)
    )


def sample_count(task):
    return len(task.training.y) + len(task.validation.y)


@pytest.mark.parametrize(
    ("samples", "settings", "is_cut"),
    [
        (lambda: gestures(30, 30), [], True),
        (lambda: gestures(20, 90), [], True),
        (lambda: gestures(400, 900), [], True),
        (lambda: gestures(20, 90), ["length=48"], True),
        (lambda: activities(600), [], False),
        (lambda: activities(200)[:8], [], False),
        (lambda: activities(100), ["length=32"], False),
        (lambda: activities(600), ["samples=cut"], True),
        (lambda: gestures(60, 90), ["samples=long"], False),
    ],
)
def test_cut_samples_are_told_from_long_recordings(tmp_path, samples, settings, is_cut):
    data = saved(tmp_path, samples())
    task = task_of(data, *settings)
    assert task.spec.cuts_windows != is_cut
    assert (sample_count(task) == len(data.rows)) == is_cut


def test_windows_are_set_in_seconds_and_a_short_recording_is_padded():
    recordings = [*activities(600)[:7], gesture(7, 40)]
    task = task_of(recordings, "length_s=2", "hop_s=1", "reading.sample_rate_hz=30")
    assert (task.spec.shape, task.spec.window.hop) == ((60, FEATURES), 30)
    assert sample_count(task) == 7 * 19 + 1


LAYOUTS = {
    "csv": lambda folder, x: saved(
        folder, x, lambda path, each: np.savetxt(path, each, delimiter=","), ".csv"
    ),
    "matlab": lambda folder, x: saved(
        folder, x, lambda path, each: scipy.io.savemat(path, {"x": each}), ".mat"
    ),
    "time last": lambda folder, x: saved(folder, [each.T for each in x]),
    "frames of one row": lambda folder, x: saved(folder, [each[:, None] for each in x]),
}


@pytest.mark.parametrize("lengths", [(30, 30), (20, 50)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_files_as_people_save_them_give_the_same_samples(tmp_path, layout, lengths):
    x = gestures(*lengths)
    expected, task = task_of(saved(tmp_path / "plain", x)), task_of(LAYOUTS[layout](tmp_path / "other", x))
    assert_array_equal(task.training.x.squeeze(), expected.training.x)


def test_arrays_may_have_time_last_as_the_training_samples_had():
    x = [*gestures(12, 30)[:-1], gesture(1, FEATURES)]  # the last one is square
    spec = task_of([each.T for each in x]).spec
    expected = fit(x, spec, "x")
    assert_array_equal(fit(with_time_first([each.T for each in x], spec), spec, "x"), expected)
    assert_array_equal(fit(with_time_first(x[0].T[None], spec), spec, "x"), expected[:1])
    stack = arranged(held("stack", np.stack([x[0].T] * 3)), spec.reading)
    assert_array_equal(next(samples_in(stack, spec))[1], expected[[0, 0, 0]])


def test_a_stack_at_another_rate_is_resampled_along_time():
    spec = task_of(gestures(30, 30), "reading.sample_rate_hz=30").spec
    stack = replace(held("stack", np.ones((3, 30, FEATURES)) * np.arange(30)[:, None]), rate_hz=60)
    samples = next(samples_in(stack, spec))[1]
    assert_allclose(samples[:, 10:19, 0], [np.arange(6, 24, 2)] * 3, atol=0.1)


def test_stacks_are_told_from_recordings_of_maps(tmp_path):
    stacks = [np.stack([gesture(2 * take + file, 30) for take in range(12 + file)]) for file in range(6)]
    task = task_of(saved(tmp_path / "stacks", stacks))
    assert (task.spec.shape, sample_count(task)) == ((30, FEATURES), sum(map(len, stacks)))
    maps = [each[:, None] * np.hanning(12)[:, None] for each in gestures(20, 30)]
    assert task_of(saved(tmp_path / "maps", maps)).spec.shape[1:] == (12, FEATURES)


def test_padding_keeps_the_pace_and_nothing_is_cropped():
    def fitted(fitting, frames, length):
        ramp = np.arange(frames, dtype=np.float32)[None]
        return CutSamples(1, 99, fitting).fitted(ramp, length, has_phase=False)[0]

    assert_array_equal(fitted("pad", 3, 7), [1, 1, 0, 1, 2, 1, 1])
    assert_allclose(fitted("pad", 9, 4), np.linspace(0, 8, 4), 1e-6)
    assert_allclose(fitted("stretch", 3, 7), np.linspace(0, 2, 7), 1e-6)


@pytest.mark.parametrize(("fitting", "length"), [("pad", 9), ("pad", 3), ("stretch", 9)])
def test_a_turning_phase_keeps_its_magnitude(fitting, length):
    pairs = np.array([[[3, 4], [-3, -4]] * 2], np.float32)
    assert_allclose(np.hypot(*CutSamples(1, 99, fitting).fitted(pairs, length, has_phase=True).T), 5, 1e-6)


def test_complex_frames_give_standardised_magnitudes_and_constant_ones_zero():
    magnitudes = np.stack(gestures(30, 30))
    magnitudes[..., 0] = 7
    turned = magnitudes * np.exp(2j * np.pi * np.random.default_rng(0).random(magnitudes.shape))
    task = task_of(turned)
    seen = np.hypot(*np.moveaxis(task.training.x, -1, 0)).transpose(0, 2, 1)
    plain, standardised = (
        outputs(Sequences(kind="sequence", standardise=choice).fit(task, 0)[0], task.training.x)
        for choice in (False, True)
    )
    assert_allclose(plain, seen, 1e-5)
    assert not standardised[:, 0].any()
    assert_allclose(standardised[:, 1:], scipy.stats.zscore(seen[:, 1:], (0, 2)), atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 2), (1, 5000), (26, 60), (4096, 30)])
def test_the_network_stays_small_for_any_shape(shape):
    network = SequenceCNN(kind="sequence-cnn").build(shape, 3)
    assert network(torch.randn(2, *shape)).shape == (2, 3)
    assert sum(weights.numel() for weights in network.parameters()) < 60_000 + 80 * shape[0]


def test_stretches_and_shifts_keep_the_order_and_their_bounds():
    torch.manual_seed(0)
    ramps = torch.arange(101.0).expand(200, 2, 101)
    changed = varied_maps(Augment(time_stretch=0.5, time_shift=0.1), ramps)
    assert (changed.diff() >= 0).all()
    assert torch.equal(changed[:, 0], changed[:, 1])
    paces, shifts = (changed[:, 0, 70] - changed[:, 0, 30]) / 40, changed[:, 0, 50] - 50
    assert_allclose([paces.min(), paces.max()], [1 / 1.5, 1.5], atol=0.04)
    assert_allclose([shifts.min(), shifts.max()], [-10, 10], atol=1)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gestures")
    saved(folder / "data", gestures(20, 50))
    run = api.train("sequence", folder / "data", epochs=8, batch_size=8, width=8).contents
    write_bundle(run, folder / "bundle", lambda _: ({}, True), only=["onnx-fp32"])
    return folder / "bundle"


def test_a_gesture_of_any_length_gets_one_answer_through_every_interface(bundle, tmp_path):
    model, new = (
        load(bundle),
        [gesture(100 + place, frames) for place, frames in enumerate([15, 31, 70, 100])],
    )
    files = [row.path for row in saved(tmp_path, new).rows]
    expected = model.predict(new)
    assert [answer.label for answer in expected] == ["a", "b", "a", "b"]
    assert [model.predict(sample[None])[0].label for sample in new] == ["a", "b", "a", "b"]
    in_file_order = [expected[int(path.stem)].confidence for path in files]
    answers = list(predict_files(model, files))
    assert [place for _, place, _ in answers] == [None] * 4
    assert_allclose([answer.confidence for *_, answer in answers], in_file_order, 1e-5)
    assert_allclose(score_variants(bundle, tmp_path).scores["onnx-fp32"].max(1), in_file_order, 1e-5)
    (short,) = stream(model, tmp_path / "a" / "0.npy")
    assert short.confidence == pytest.approx(expected[0].confidence)


def test_a_model_of_gestures_slides_over_a_long_recording(bundle, tmp_path):
    model = load(bundle)
    length, hop = model.input_shape[0], model.manifest.input.window.hop
    frames = np.concatenate([gesture(seed, length) for seed in range(8)])
    np.save(tmp_path / "long.npy", frames)
    streamed = list(stream(model, iter(frames)))
    assert [event.frame for event in streamed] == list(range(0, 7 * length + 1, hop))
    assert [min(streamed, key=lambda event: abs(event.frame - n * length)).label for n in range(8)] == [
        *"ab"
    ] * 4
    assert [answer.label for *_, answer in predict_files(model, [tmp_path / "long.npy"])] == [
        event.label for event in streamed
    ]
    for sample, way_out in ((frames, "stream it"), (frames[:2], "give a longer one")):
        with pytest.raises(InputError, match=rf"input\[0\]: has {len(sample)} frames.*{way_out}"):
            model.predict([sample])
