import json

import numpy as np
import pytest
from command_line import radaredge
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score
from tiny_runs import CLASSES, chips

from radaredge.evaluate.background import background_check, masked

LABELS = np.arange(600) % 3


def scenes(ground_levels):
    """The middle of each chip says its class. So may the level of the ground."""
    random = np.random.default_rng(0)
    pixels = (
        random.rayleigh(size=(len(LABELS), 1, 32, 32)) * np.take(ground_levels, LABELS)[:, None, None, None]
    )
    pixels[:, 0, 16, 16] = 100
    pixels[np.arange(len(LABELS)), 0, 12, 12 + LABELS] = 50
    return pixels.astype(np.float32)


def by_object(samples):
    return samples[:, 0, 12, 12:15] > 45


def by_contrast(samples):
    level = np.median(samples / samples.max((1, 2, 3), keepdims=True), (1, 2, 3))
    return -np.abs(np.log(level[:, None] / (0.0118 * np.array([1, 2, 4]))))


def test_it_tells_a_model_that_reads_the_ground_from_one_that_reads_the_object():
    samples = scenes([1, 2, 4])
    for model, expected in ((by_contrast, 1), (by_object, 1 / 3)):
        assert np.mean(model(samples).argmax(1) == LABELS) == 1
        found = background_check(samples, LABELS, model)
        assert found == pytest.approx({"model": expected, "brightness": 1, "chance": 1 / 3}, abs=0.06)


def test_a_class_that_the_rows_lack_does_not_hide_what_the_model_reads():
    def with_a_favourite(samples):
        return np.c_[np.ones(len(samples)), by_contrast(samples)]

    assert background_check(scenes([1, 2, 4]), LABELS + 1, with_a_favourite)["model"] > 0.95


@pytest.mark.parametrize("levels", [[1, 1, 1], [1, 1.05, 1.1]])
def test_the_brightness_classifier_finds_what_scikit_learn_finds(levels):
    samples = scenes(levels)
    power = np.square(samples[:, 0, np.r_[:8, 24:32]][:, :, np.r_[:8, 24:32]]).mean((1, 2))  # is sufficient
    expected = cross_val_score(LinearDiscriminantAnalysis(), np.log(power)[:, None], LABELS).mean()
    assert background_check(samples, LABELS, by_object)["brightness"] == pytest.approx(expected, abs=0.06)


def test_nothing_but_the_corners_tells_masked_chips_apart():
    samples = scenes([1, 2, 4])[:, :, :30, :27]
    swapped = samples.copy()
    swapped[:, :, 7:-7], swapped[:, :, :, 6:-6] = samples[::-1, :, 7:-7], samples[::-1, :, :, 6:-6]
    np.testing.assert_allclose(masked(swapped), masked(samples), atol=1e-3)


def test_one_class_or_blank_chips_prove_nothing():
    assert background_check(scenes([1, 1, 1]), np.zeros(600, int), by_object) is None
    blank = background_check(np.zeros((600, 1, 32, 32), np.float32), LABELS, by_object)
    assert blank == pytest.approx(dict.fromkeys(blank, 1 / 3))


def test_compare_shows_it_for_chips(tiny_bundle, tmp_path):
    x, y = chips(60, 7)  # their stripes reach the corners
    np.savez(tmp_path / "d.npz", x=x, y=np.take(CLASSES, y))
    assert "with the target masked" in radaredge("compare", tiny_bundle, "--data", tmp_path / "d.npz").stdout
    found = json.loads(radaredge("compare", tiny_bundle, "--data", tmp_path / "d.npz", "--json").stdout)
    assert found["background"]["model"] > 0.8
