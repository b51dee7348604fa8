import csv
from collections import Counter

import numpy as np
import pytest
from scipy.constants import c

from radaredge.api.simulating import simulate, simulate_gestures
from radaredge.datasets.collection import open_dataset
from radaredge.datasets.simulators import SIMULATORS, echo, gestures, hrrp, sar, simulated
from radaredge.datasets.simulators.dechirp import beat_signal
from radaredge.system.errors import InputError


@pytest.mark.parametrize(("sweep", "samples"), [(echo.SWEEP, 500), (hrrp.SWEEP, 256)])
@pytest.mark.parametrize("cell", [-7, 0, 3, 100])
def test_a_scatterer_lands_in_the_bin_of_its_range(sweep, samples, cell):
    spectrum = np.fft.fft(
        beat_signal(sweep, np.array([cell * c / (2 * sweep.bandwidth_hz)]), np.array([2.0]))
    )
    np.testing.assert_allclose(
        np.abs(spectrum), 2 * samples * (np.arange(samples) == cell % samples), atol=1e-6
    )


def test_the_beat_signal_is_the_sweep_times_its_delayed_conjugate():
    def sweep(time_s):
        return np.exp(2j * np.pi * (3e9 * time_s + 1e12 * time_s**2 / 2))

    time_s = np.arange(-250, 250) / 5e6
    expected = sweep(time_s) * sweep(time_s - 2 * 41.3 / c).conj()
    np.testing.assert_allclose(beat_signal(echo.SWEEP, np.array([41.3]), np.ones(1)), expected, atol=1e-6)


@pytest.mark.parametrize("kind", ["echo", "hrrp"])
@pytest.mark.parametrize("snr_db", [-4, 10])
def test_the_measured_snr_is_the_one_asked_for(kind, snr_db):
    noisy, clean = (
        np.array([x for x, _ in simulated(kind, train=[40], test=[0], snr_db=s)]) for s in (snr_db, 100)
    )
    noise_over_signal = np.mean(np.abs(noisy - clean) ** 2, 1) / np.mean(np.abs(clean) ** 2, 1)
    assert -10 * np.log10(noise_over_signal.mean()) == pytest.approx(snr_db, abs=0.1)


@pytest.mark.parametrize(("label", "section_m2"), [("truck", 100), ("motorcycle", 5), ("person", 1)])
def test_an_echo_carries_its_cross_section(label, section_m2):
    rng = np.random.default_rng(0)
    power = np.mean([np.abs(echo.record(label, 0, 100, rng)[0]) ** 2 for _ in range(600)])
    assert power == pytest.approx(section_m2 * np.exp((0.2 * np.log(10)) ** 2 / 2), rel=0.15)


@pytest.mark.parametrize(("towards", "count"), [((1, 0, 0), 4), ((1, 0, 0.3), 6), ((1, 1, 0.3), 7)])
def test_a_cube_hides_its_far_corners(towards, count):
    corners = hrrp.visible_corners("cube", np.array(towards, float)).tolist()
    assert len(corners) == count
    assert [-1, -1, 0] not in corners


def test_profiles_cover_every_sector_equally():
    counts = Counter((row["label"], row["sector"]) for _, row in simulated("hrrp", train=[144], test=[0]))
    assert len(counts) == 4 * 72
    assert set(counts.values()) == {2}


def test_a_point_is_imaged_at_its_place_with_its_amplitude():
    image = sar.point_image(np.array([-1.0]), np.array([2.4]), np.array([3.0]))
    assert np.unravel_index(np.abs(image).argmax(), image.shape) == (40 - 5, 40 + 12)
    assert image[35, 52] == pytest.approx(3)


def test_speckle_intensity_is_exponential():
    rng = np.random.default_rng(0)
    intensity = np.abs([sar.speckle(np.full((80, 80), 2.0), rng) for _ in range(20)]) ** 2
    assert [intensity.mean(), intensity.std(), np.median(intensity)] == pytest.approx(
        [4, 4, 4 * np.log(2)], 0.03
    )


def test_the_shadow_falls_away_from_the_radar():
    mean = np.mean([x for x, row in simulated("sar", train=[0, 0, 10, 0], test=[0])], 0)
    assert mean[58:66, 37:43].mean() < 0.5 * mean[2:10, 37:43].mean()


def test_the_echo_counts_are_the_papers_and_the_test_set_does_not_depend_on_them():
    assert dict(zip(SIMULATORS["echo"].classes, SIMULATORS["echo"].train, strict=True)) == {
        "truck": 30,
        "motorcycle": 300,
        "person": 3000,
    }
    few, more = ([x for x, _ in simulated("echo", train=train, test=[2])] for train in ([2], [3, 4, 5]))
    np.testing.assert_array_equal(few[-6:], more[-6:])
    assert not np.array_equal(few[0], few[6])


@pytest.mark.parametrize("kind", SIMULATORS)
def test_the_written_folder_holds_what_was_simulated(tmp_path, kind):
    simulate(kind, tmp_path / "d", train=[3], test=[1], seed=1)
    simulate(kind, tmp_path / "d", train=[2], test=[1])
    dataset = open_dataset(tmp_path / "d")
    saved = [np.fromfile(row.path, "<i2") for row in dataset.rows] if kind == "fmcw" else dataset.recordings()
    np.testing.assert_array_equal(list(saved), [x for x, _ in simulated(kind, train=[2], test=[1])])
    assert {row.columns["source"] for row in dataset.rows} == {"simulated"}


def test_a_folder_with_the_users_own_recording_is_not_replaced(tmp_path):
    simulate("echo", tmp_path, train=[1], test=[1])
    np.save(tmp_path / "mine.npy", np.ones(500))
    with (tmp_path / "manifest.csv").open("a") as file:
        file.write("mine.npy,truck,train\n")
    with pytest.raises(InputError, match="choose another `out`"):
        simulate("echo", tmp_path, train=[1], test=[1])
    assert (tmp_path / "mine.npy").exists()


@pytest.mark.parametrize(
    "options",
    [
        {"train": [1, 2]},
        {"test": [-1]},
        {"train": [0], "test": [0]},
        {"train": [10**9]},
        {"snr_db": np.nan},
        {"seed": -1},
    ],
)
def test_bad_options_write_nothing(tmp_path, options):
    with pytest.raises(InputError):
        simulate("echo", tmp_path / "d", **options)
    assert not list(tmp_path.iterdir())


def test_a_hand_moves_as_its_gesture_says_and_only_then():
    take = gestures.record(2, np.random.default_rng(0))
    _, time_s, x, _, _, velocity, _ = take.points.T
    assert Counter(label for *_, label in take.events) == dict.fromkeys(gestures.GESTURES, 2)
    for start_s, end_s, label in take.events:
        middle_s = (start_s + end_s) / 2
        before, early, late = (
            (low <= time_s) & (time_s < high)
            for low, high in ((start_s - 0.4, start_s), (start_s, middle_s), (middle_s, end_s))
        )
        assert abs(np.median(velocity[before])) < 0.15
        if label == "push":
            assert velocity[early].mean() < -0.2 and velocity[late].mean() > 0.2
        elif label.startswith("swipe"):
            assert (np.median(x[late]) > np.median(x[early])) == (label == "swipe_right")


def test_simulated_gestures_replace_their_own_folder_and_keep_people_apart(tmp_path):
    simulate("hrrp", tmp_path, train=[1], test=[1])
    held_out = simulate_gestures(tmp_path)
    assert held_out == simulate_gestures(tmp_path) and not (tmp_path / "train").exists()
    with (tmp_path / "manifest.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert all((row["split"] == "test") == (tmp_path / row["path"] in held_out) for row in rows)
    assert {row["source"] for row in rows} == {"simulated"}
