import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from labelled_data import TINY, simulated_archive, task_of, tiny_recipe
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, signal, stats
from scipy.fft import next_fast_len

from radaredge.datasets.simulators import simulated
from radaredge.recordings.samples import InputSpec
from radaredge.system.errors import InputError
from radaredge.train.front_ends.chips import ChipScaling
from radaredge.train.front_ends.guided import Guided, GuidedFilter, Reconstructed
from radaredge.train.front_ends.profile_features import FEATURES, ProfileFeatures
from radaredge.train.front_ends.range_profile import NormalisedProfile
from radaredge.train.front_ends.signals import UnitPower
from radaredge.train.front_ends.spectrum import PowerSpectrum
from radaredge.train.task import Labelled, Task, outputs


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(8, 600), st.sampled_from([1, 2]))
def test_the_spectrum_is_scipys_periodogram(length, parts):
    x = noise(2, length, parts)
    size = next_fast_len(length, real=True)
    samples = x @ np.array([1, 1j][:parts])
    _, power = signal.periodogram(samples, 1, "hann", size, False, return_onesided=False, scaling="spectrum")
    expected = power if parts == 2 else power[:, : size // 2 + 1]
    np.testing.assert_allclose(outputs(PowerSpectrum(length, parts), x), expected, atol=2e-6 * power.max())


def features_by_hand(p):
    cells, share = np.arange(len(p)), p**2 / np.sum(p**2)
    centroid = np.average(cells, weights=share)
    second, third = (np.average((cells - centroid) ** order, weights=share) for order in (2, 3))
    (target,) = np.nonzero(p > 0.2003)
    length = np.ptp(target) + 1
    return {
        "power_spectrum": np.mean(np.abs(np.fft.fft(p)[1:9]) ** 2) / p.sum() ** 2,
        "radial_length": length,
        "strong_scatterers": len(signal.find_peaks(np.pad(p, 1), height=0.2003)[0]),
        "second_moment": second,
        "third_moment": third / (second + 1 / 12) ** 1.5,
        "entropy": stats.entropy(share),
        "mean": p.mean(),
        "variance": p.var(),
        "fluctuation": np.abs(np.diff(p, prepend=0, append=0)).mean(),
        "symmetry": np.interp(centroid, np.arange(len(p) + 1) - 0.5, np.cumsum([0, *share])),
        "dispersion": np.average(np.abs(cells - centroid), weights=share) / length,
        "structure": p[target].sum() / length,
        "radial_energy": np.sum(p**2),
    }


def test_the_13_features_agree_with_numpy_and_scipy():
    beats = np.array([x for x, _ in simulated("hrrp", train=[12], test=[0])])
    magnitudes = np.abs(np.fft.fft(beats * signal.get_window("hann", 256)))
    plateau = np.zeros(256)
    plateau[[0, 50, 51, 52, 90, 255]] = 1, 0.5, 0.5, 0.5, 0.2, 0.7
    profiles = np.array([*magnitudes / magnitudes.max(1, keepdims=True), plateau])
    found = outputs(ProfileFeatures(256, FEATURES), profiles.astype(np.float32))
    expected = [features_by_hand(profile) for profile in profiles]
    assert len(FEATURES) == 13
    for place, name in enumerate(FEATURES):
        np.testing.assert_allclose(found[:, place], [row[name] for row in expected], 1e-4, 2e-5, err_msg=name)


def test_a_beat_signal_and_its_ready_made_profiles_give_one_result():
    beat = noise(3, 64, 2)
    magnitude = np.abs(np.fft.fft(beat @ [1, 1j] * signal.get_window("hann", 64))).astype(np.float32)
    for dtype, form, x in [
        ("complex64", "beat", beat),
        ("float32", "profile", magnitude),
        ("float32", "profile-db", 20 * np.log10(magnitude) - 90),
    ]:
        found = outputs(NormalisedProfile(InputSpec((64,), dtype), form), x)
        np.testing.assert_allclose(found, magnitude / magnitude.max(1, keepdims=True), atol=1e-5)


def test_real_samples_with_negative_values_are_not_taken_for_magnitudes(tmp_path):
    np.savez(tmp_path / "d.npz", x=noise(16, 32), y=[0, 1] * 8)
    task = task_of(tiny_recipe("hrrp"), tmp_path / "d.npz")
    with pytest.raises(InputError, match=r"'front_end\.input': 'beat'"):
        tiny_recipe("hrrp").front_end.fit(task, 0)
    assert outputs(tiny_recipe("hrrp", "input=beat").front_end.fit(task, 0)[0], task.training.x).shape == (
        12,
        13,
    )


def profile_task(x):
    rows = Labelled(np.float32(x), np.arange(len(x)) % 2)
    return Task(InputSpec(x.shape[1:]), ("a", "b"), rows, rows)


def magnitude_profiles():
    return np.abs(np.fft.fft([x for x, _ in simulated("hrrp", train=[5], test=[0])]))


@pytest.mark.parametrize(
    ("unit", "form"),
    [
        (lambda p: p, "profile"),
        (lambda p: p * 1e-6, "profile"),
        (lambda p: np.round(p / p.max() * 255), "profile"),
        (lambda p: 20 * np.log10(p / p.max(1, keepdims=True)), "profile-db"),
        (lambda p: 20 * np.log10(p / p.max()) - 60, "profile-db"),
        (lambda p: 20 * np.log10(p / p.min()) + 3, None),
        (lambda p: 20 * np.log10(p / np.median(p)), None),
        (lambda p: 2048 + 100 * np.fft.ifft(p).real / p.std(), None),  # a beat signal from an unsigned ADC
    ],
)
def test_real_profiles_are_taken_in_their_own_unit_or_the_user_is_asked(unit, form):
    task, design = profile_task(unit(magnitude_profiles())), tiny_recipe("hrrp").front_end
    if form is None:
        with pytest.raises(InputError, match=r"'front_end\.input': 'profile-db'"):
            design.fit(task, 0)
    else:
        _, notes = design.fit(task, 0)
        assert notes["input"] == form
        assert ("decibels" in notes["assumed"][0]) == (form == "profile-db")


@pytest.mark.parametrize(("cells", "span_db"), [(128, 0.15), (256, 30), (4096, 60)])
def test_features_do_not_magnify_rounding_on_flat_or_long_profiles(cells, span_db):
    random = np.random.default_rng(0)
    target = np.abs(np.arange(cells) - 0.7 * cells) < 10
    x = np.float32(span_db * (0.7 * target + 0.3 * random.random((64, cells)) - 1))
    front_end, _ = tiny_recipe("hrrp", "input=profile-db").front_end.fit(profile_task(x), 0)
    exact = outputs(copy.deepcopy(front_end).double(), x.astype(np.float64))
    np.testing.assert_allclose(outputs(front_end, x), exact, atol=3e-5, rtol=0)


def guided_by_regression(source, guide, radius, regulariser):
    """A ridge regression in each window, then the mean of the windows' lines at each pixel."""

    def windows(image):
        return sliding_window_view(np.pad(image, radius, "edge"), (2 * radius + 1,) * 2).reshape(
            *image.shape, -1
        )

    lines = np.empty((2, *guide.shape))
    for place in np.ndindex(guide.shape):
        x, y = windows(guide)[place], windows(source)[place]
        design = np.vstack([np.column_stack([x, np.ones_like(x)]), [np.sqrt(len(x) * regulariser), 0]])
        lines[:, place[0], place[1]] = np.linalg.lstsq(design, np.append(y, 0), rcond=None)[0]
    return windows(lines[0]).mean(-1) * guide + windows(lines[1]).mean(-1)


@pytest.mark.parametrize("radius", [1, 3])
def test_the_guided_filter_is_a_local_ridge_regression(radius):
    source, guide = noise(2, 1, 1, 12, 12)
    found, _ = GuidedFilter(12, radius, 0.05, slice(None))(torch.tensor(source), torch.tensor(guide))
    np.testing.assert_allclose(
        found[0, 0], guided_by_regression(source[0, 0], guide[0, 0], radius, 0.05), atol=1e-5
    )


def test_the_reconstruction_agrees_with_scipy():
    chip = next(simulated("sar", train=[1]))[0][28:52, 28:52].astype(np.float64)
    image = stats.zscore(np.sqrt(chip - chip.min()), None)
    saliency = ndimage.gaussian_filter(
        np.abs(ndimage.laplace(image, mode="nearest")), 5, mode="nearest", radius=5
    )
    weight = guided_by_regression(saliency / saliency.max(), image, 2, 0.1)
    base = ndimage.uniform_filter(image, 5, mode="nearest")
    expected = stats.zscore((base + weight * (image - base))[4:-4, 4:-4], None)
    module = Reconstructed(Guided(kind="guided", size=16, radius=2), ChipScaling("sqrt"))
    np.testing.assert_allclose(
        outputs(module, chip[None, None].astype(np.float32))[0, 0], expected, atol=1e-4
    )


def test_a_chip_in_decibels_keeps_the_order_of_its_pixels():
    chip = noise(1, 1, 8, 8) * 10 - 60
    found = outputs(ChipScaling("sqrt"), chip)
    np.testing.assert_array_equal(found.argsort(None), chip.argsort(None))
    assert [found.mean(), found.std()] == pytest.approx([0, 1], abs=1e-5)


def test_echoes_get_unit_power_with_i_and_q_as_channels():
    x = noise(2, 20, 2) * np.float32([[[1e-6]], [[1e9]]])
    expected = x.transpose(0, 2, 1) / np.sqrt(np.mean(x**2, (1, 2), keepdims=True))
    np.testing.assert_allclose(outputs(UnitPower(InputSpec((20,), "complex64")), x), expected, 1e-5)


@pytest.mark.parametrize("name", ["sar", "sar-dsae", "echo", "hrrp"])
def test_zeros_flats_and_impulses_neither_overflow_nor_magnify_rounding(tmp_path, name):
    recipe = tiny_recipe(name)
    task = task_of(recipe, simulated_archive(tmp_path, TINY[name][0]))
    front_end, _ = recipe.front_end.fit(task, 0)
    flat = np.ones(task.spec.float_shape)
    impulses = [np.arange(flat.size).reshape(flat.shape) == place for place in (0, flat.size // 2 + 7)]
    x = np.array(
        [level * shape for level in (0, 1e-6, 0.1, -37.3, 1e12) for shape in (flat, *impulses)], np.float32
    )
    exact = outputs(copy.deepcopy(front_end).double(), x.astype(np.float64))
    assert np.abs(exact).max() < 40
    np.testing.assert_allclose(outputs(front_end, x), exact, atol=1e-4, equal_nan=False)
