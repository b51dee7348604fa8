import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, roc_curve

from radaredge.evaluate.divergence import FloatBaseline, fit_temperature
from radaredge.evaluate.metrics import (
    accuracies,
    confusion,
    paired_difference,
    share_interval,
    true_positive_rates,
    verdict,
)
from radaredge.evaluate.noise import with_noise


def paired(gained, lost, same):
    return paired_difference(
        np.repeat([True, False, True], [gained, lost, same]),
        np.repeat([False, True, True], [gained, lost, same]),
    )


@given(st.integers(0, 3000), st.integers(1, 3000))
def test_the_interval_and_mcnemar_are_scipys(first, second):
    assert share_interval(first, first + second) == pytest.approx(
        binomtest(first, first + second).proportion_ci(method="wilson"), abs=1e-6
    )
    assert paired(first, second, 5)["mcnemar_p"] == pytest.approx(
        binomtest(first, first + second).pvalue, abs=1e-12
    )


@pytest.mark.parametrize(
    ("rows", "gain", "loss"), [(100, 0.0, 0.01), (2400, 0.001, 0.004), (500, 0.05, 0.05)]
)
def test_the_paired_interval_covers_the_truth(rows, gain, loss):
    draws = np.random.default_rng(0).multinomial(rows, [gain, loss, 1 - gain - loss], 2000)
    intervals = np.array([paired(*draw)["difference_interval_points"] for draw in draws])
    assert (
        (intervals[:, 0] <= (gain - loss) * 100) & ((gain - loss) * 100 <= intervals[:, 1])
    ).mean() >= 0.94


def test_few_rows_are_inconclusive_even_without_a_change():
    found = [verdict(paired(*counts), 0.3) for counts in ((0, 0, 200), (0, 0, 2400), (0, 40, 2400))]
    assert found == ["inconclusive", "within budget", "over budget"]


def test_counts_and_curves_are_scikit_learns():
    random = np.random.default_rng(0)
    truth = random.choice(3, 500, p=[0.1, 0.2, 0.7])
    scores = (random.normal(size=(500, 3)) + np.eye(3)[truth]).round(1)
    assert accuracies(scores.argmax(1), truth)["balanced_accuracy"] == pytest.approx(
        balanced_accuracy_score(truth, scores.argmax(1))
    )
    np.testing.assert_array_equal(
        confusion(scores.argmax(1), truth, 3), confusion_matrix(truth, scores.argmax(1))
    )
    false, true, _ = roc_curve(truth == 1, scores[:, 1], drop_intermediate=False)
    rates = np.geomspace(1e-3, 1, 20)
    assert true_positive_rates(scores[:, 1], truth == 1, rates) == pytest.approx(
        [true[false <= rate].max() for rate in rates], abs=1e-4
    )


def calibrated(count):
    random = np.random.default_rng(0)
    logits = random.normal(0, 3, (count, 4))
    return logits, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


def test_a_known_temperature_is_found():
    logits, labels = calibrated(5000)
    assert fit_temperature(logits * 2, labels) == pytest.approx(2, rel=0.05)
    assert fit_temperature(logits / 2, labels) == pytest.approx(0.5, rel=0.05)


def test_divergence_bounds_the_accuracy_that_noise_costs():
    logits, labels = calibrated(200_000)
    exact, noisy = (
        softmax(each, axis=1)
        for each in (logits, logits + np.random.default_rng(1).normal(0, 0.4, logits.shape))
    )
    baseline = FloatBaseline.of(exact, labels, "probabilities")
    assert baseline.counts_labels(0.3)
    assert 1 < baseline.divergence_points(noisy, exact) / baseline.drop_points(noisy, 0.3) < 4


def test_few_rows_never_lose_less_than_their_table_shows():
    labels = np.arange(100) % 2
    exact = np.where(np.eye(2)[labels] > 0, 0.99, 0.01)
    found = exact.copy()
    exact[0], found[0] = (0.501, 0.499), (0.499, 0.501)
    baseline = FloatBaseline.of(exact, labels, "probabilities")
    assert baseline.divergence_points(found, exact) < 0.01
    assert baseline.drop_points(found, 0.3) == 1
    # A near tie that falls the right way costs nothing.
    assert FloatBaseline.of(found, labels, "probabilities").drop_points(exact, 0.3) < 0.01
    found[0] = np.nan
    assert baseline.drop_points(found, 0.3) == 1


def test_added_noise_has_the_power_asked_for():
    signals = np.random.default_rng(5).normal(size=(2, 50_000)).astype(np.float32) * np.float32([[1], [30]])
    power = np.square(signals).mean(axis=1)
    np.testing.assert_allclose(
        np.square(with_noise(signals, 10) - signals).mean(axis=1), power / 10, rtol=0.03
    )
    magnitudes = with_noise(np.abs(signals), 0)
    assert magnitudes.min() >= 0
    np.testing.assert_allclose(np.square(magnitudes).mean(axis=1), 2 * power, rtol=0.03)
