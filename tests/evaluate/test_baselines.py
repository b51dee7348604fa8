"""The baselines themselves, and the test of their lead."""

import numpy as np
import pytest
from scipy.special import ndtri
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from radaredge.evaluate import baselines
from radaredge.evaluate.baselines import AHEAD, MAY_BE_AHEAD, BaselineRows, Predictions, outcome, standing
from radaredge.evaluate.even_sample import EvenSample
from radaredge.evaluate.quick_models import quick_answers
from radaredge.evaluate.views import features_of, views_of
from radaredge.recordings.samples import InputSpec
from radaredge.recordings.windows import Windowing

LABELS = np.arange(120) % 2


def standing_on(x, spec, labels=LABELS):
    """The first half trains, and a model that always gives class 0 answers the second."""
    rows, half = BaselineRows(spec), len(x) // 2
    floats = x.astype(spec.dtype).view(np.float32).reshape(len(x), *spec.float_shape)
    rows.training.add(floats[:half], labels[:half])
    rows.held_out.add(floats[half:], labels[half:])
    return standing(rows, Predictions(np.zeros(half, int), labels[half:], np.arange(half)))


def louder_echoes(random):
    noise = random.normal(size=(120, 128, 2)) @ [1, 1j]
    return noise * (1 + LABELS[:, None] / 2), InputSpec((128,), "complex64")


def slow_doppler_at_an_audio_rate(random):
    cycles = (6 + 6 * LABELS + random.random(120))[:, None] * np.linspace(0, 1, 8192)
    tones = np.sin(2 * np.pi * (cycles + random.random((120, 1))))
    return tones + random.normal(size=tones.shape), InputSpec((8192,), window=Windowing(8192, 8192))


def towards_or_away(random):
    cycles = (LABELS[:, None] - 0.5) / 3 * np.arange(32) + random.random((120, 1))
    frames = np.exp(2j * np.pi * cycles)[..., None] + random.normal(size=(120, 32, 3))
    return frames, InputSpec((32, 3), "complex64", window=Windowing(32, 32))


def a_restless_feature_by_time(random):
    x = random.normal(size=(120, 5, 60))
    x[:, 2] *= 1 + LABELS[:, None]
    return x, InputSpec((5, 60))


@pytest.mark.parametrize(
    "make", [louder_echoes, slow_doppler_at_an_audio_rate, towards_or_away, a_restless_feature_by_time]
)
def test_some_baseline_sees_what_a_weak_model_misses(make):
    best = standing_on(*make(np.random.default_rng(0)))["results"][0]
    assert best["balanced_accuracy"] > 0.95 and best["outcome"] == AHEAD


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize(
    "shape", [(1,), (1, 7), (65,), (50_001,), (2, 2), (3, 4000), (1, 130, 75), (3, 40, 40), (9, 2, 30, 30)]
)
def test_every_shape_has_a_bounded_number_of_features(shape, dtype):
    for more in ({}, {"crop": True}, {"window": Windowing(shape[0], 1)}):
        spec = InputSpec(shape, dtype, **more)
        samples = np.random.default_rng(0).normal(size=(2, *spec.float_shape)).astype(np.float32)
        samples[0] = 0
        for view, features in zip(views_of(spec), features_of(samples, spec), strict=True):
            assert features.shape[0] == 2 and 0 < features.shape[1] <= 1024, view.name
            assert np.isfinite(features).all(), view.name


def test_the_svm_is_scikit_learns_own():
    random = np.random.default_rng(0)
    x = (random.normal(size=(400, 4)) * [1, 10, 100, 1]).astype(np.float32)
    y = (x[:, 0] * x[:, 1] + random.normal(0, 3, 400) > 3).astype(int)
    expected = make_pipeline(StandardScaler(), SVC(C=10, class_weight="balanced")).fit(x[:200], y[:200])
    assert (dict(quick_answers(x[:200], y[:200], x[200:], False))["SVM"] == expected.predict(x[200:])).all()


def test_missing_constant_and_huge_cells_do_no_harm():
    x = np.c_[LABELS + np.random.default_rng(0).normal(0, 0.1, 120), np.ones((120, 3))]
    x[:, 1], x[::7, 2], x[3, 3], x[64, 2] = np.nan, np.inf, 3e38, -3e38
    results = standing_on(x, InputSpec((4,), allow_missing=True))["results"]
    assert min(result["accuracy"] for result in results) > 0.95


def test_large_data_is_thinned_but_keeps_its_rare_class_and_its_shares(monkeypatch):
    monkeypatch.setattr(baselines, "_MOST_TRAINING_ROWS", 100)
    monkeypatch.setattr(baselines, "_MOST_TEST_ROWS", 100)
    labels = (np.arange(4000) % 100 == 0).astype(int)
    found = standing_on(labels[:, None] + np.zeros((4000, 1)), InputSpec((1,)), labels)
    assert found["rows_used"] <= 100 and found["training_rows_used"] <= 100
    assert found["model"] == pytest.approx({"accuracy": 0.99, "balanced_accuracy": 0.5})
    assert found["results"][0]["accuracy"] == 1


def test_an_even_sample_knows_the_places_of_its_rows():
    sample, labels = EvenSample(50, np.negative), np.random.default_rng(0).integers(0, 3, 1000)
    for start in range(0, 1000, 70):
        sample.add(np.arange(1000.0)[start : start + 70], labels[start : start + 70])
    values, kept_labels = sample.arrays()
    assert (values == -sample.places()).all() and (kept_labels == labels[sample.places()]).all()


def outcomes(recordings, windows, model, baseline):
    """For each of 100 tests, the outcomes of three baselines of one true accuracy, among nine tried."""
    random, clusters = np.random.default_rng(0), np.arange(recordings).repeat(windows)
    truth = clusters % 4

    def difficulty():
        return (random.normal(size=recordings)[clusters] + random.normal(size=len(truth))) / 2

    def answers(shared, accuracy):
        return (truth + (shared + difficulty() > ndtri(accuracy))) % 4

    for shared in (difficulty() for _ in range(100)):
        held_out = Predictions(answers(shared, model), truth, clusters)
        yield {outcome(answers(shared, baseline), held_out, 9) for _ in range(3)} - {None}


@pytest.mark.parametrize(("recordings", "windows"), [(600, 1), (40, 20), (8, 50)])
def test_losing_by_noise_is_not_losing_but_a_real_loss_is_seen(recordings, windows):
    equal = list(outcomes(recordings, windows, 0.9, 0.9))
    assert sum(AHEAD in found for found in equal) <= 4
    assert sum(map(bool, equal)) <= 12
    assert sum(map(bool, outcomes(recordings, windows, 0.69, 0.87))) >= 85


def test_a_large_lead_on_two_recordings_is_neither_proven_nor_passed_over():
    truth = np.arange(2).repeat(200)
    answers = np.r_[truth[:300], 1 - truth[300:]]
    assert outcome(truth, Predictions(answers, truth, truth), 9) == MAY_BE_AHEAD
    assert outcome(truth, Predictions(answers, truth, np.arange(400)), 9) == AHEAD
    assert outcome(truth, Predictions(answers, truth, truth, overlap=50), 9) is None


def test_a_lead_of_under_a_point_is_tolerated():
    truth = np.arange(100_000) % 2
    answers = np.r_[1 - truth[:900], truth[900:]]
    assert outcome(truth, Predictions(answers, truth, np.arange(100_000)), 9) is None
