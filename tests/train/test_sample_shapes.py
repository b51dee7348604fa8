"""What training takes for one sample, and the way out where it cannot tell."""

import re
from itertools import cycle

import numpy as np
import pytest
import soundfile
from labelled_data import task_of
from PIL import Image
from scipy.io import savemat

from radaredge.system.errors import InputError
from radaredge.train.fitting import fit
from radaredge.train.recipe import load_recipe

SAVE = {
    "npy": np.save,
    "mat": lambda path, array: savemat(path, {"x": array}),
    "csv": lambda path, array: np.savetxt(path, array, delimiter=","),
    "wav": lambda path, array: soundfile.write(path, array - 0.5, 8000),
    "png": lambda path, array: Image.fromarray(np.uint8(255 * array)).save(path),
}
SMALL = {"sar": ["size=16"], "sar-dsae": ["size=12", "margin=2"], "hrrp": ["select=false"]}


def folders(root, shapes, layout=None, suffix="npy", files=4):
    """Class folders whose files take the shapes in turn. Returns the arrays as they were before `layout`."""
    random, arrays = np.random.default_rng(0), []
    for label in "ab":
        (root / label).mkdir()
        for number, shape in zip(range(files), cycle(shapes)):
            arrays.append(random.random(shape, np.float32))
            SAVE[suffix](root / label / f"{number}.{suffix}", np.einsum(layout or "...", arrays[-1]))
    return arrays


def recipe_of(name, *overrides):
    return load_recipe(name, [*SMALL.get(name, ()), *overrides])


def assert_holds(task, arrays):
    found = np.concatenate([task.training.x, task.validation.x])
    expected = np.concatenate([array.reshape(-1, found[0].size) for array in arrays])
    np.testing.assert_allclose(
        sorted(found.reshape(len(found), -1).tolist()), sorted(expected.tolist()), 1e-6
    )


@pytest.mark.parametrize(
    ("name", "shapes", "layout", "suffix", "sample"),
    [
        ("sar", [(20, 16, 16)], None, "npy", (1, 16, 16)),
        ("sar", [(20, 16, 16)], "nhw->hwn", "mat", (1, 16, 16)),
        ("sar", [(2, 16, 16), (16, 16, 16), (7, 16, 16)], None, "npy", (1, 16, 16)),
        ("sar", [(2, 16, 16), (16, 16, 16), (7, 16, 16)], "nhw->hwn", "npy", (1, 16, 16)),
        ("sar", [(5, 16, 16), (16, 16)], None, "npy", (1, 16, 16)),
        ("sar", [(16, 16, 1)], None, "npy", (1, 16, 16)),
        ("sar", [(6, 1, 16, 16)], "nchw->hwcn", "mat", (1, 16, 16)),
        ("sar", [(6, 1, 16, 16)], "nchw->nhwc", "npy", (1, 16, 16)),
        ("sar", [(3, 16, 16)], None, "npy", (3, 16, 16)),
        ("sar-dsae", [(4, 16, 16)], "chw->hwc", "npy", (4, 16, 16)),
        ("sar", [(2, 3, 16, 16)], "nchw->hwcn", "mat", (3, 16, 16)),
        ("echo", [(10, 64)], None, "npy", (64,)),
        ("echo", [(10, 64)], "nl->ln", "mat", (64,)),
        ("hrrp", [(100, 40), (40, 40), (3, 40)], None, "npy", (40,)),
        ("hrrp", [(100, 40), (40, 40), (3, 40)], "nl->ln", "npy", (40,)),
        ("echo", [(10, 64, 2), (2, 64, 2)], None, "npy", (64, 2)),
        ("echo", [(64, 2)], "lp->pl", "npy", (64, 2)),
        ("echo", [(1, 64)], None, "npy", (1, 64)),
        ("tabular", [(9, 5), (12, 5)], None, "csv", (5,)),
        ("tabular-trees", [(9, 5), (12, 5)], "nf->fn", "mat", (5,)),
        ("tabular", [(3, 5)], None, "npy", (3, 5)),
    ],
)
def test_stacks_are_stacks_and_channels_are_channels(tmp_path, name, shapes, layout, suffix, sample):
    arrays = folders(tmp_path, shapes, layout, suffix)
    task = task_of(recipe_of(name), tmp_path)
    assert task.spec.float_shape == sample
    assert_holds(task, arrays)
    if task.spec.stacked:
        assert f"along the {task.spec.stacked} axis" in task.assumed[0]


@pytest.mark.parametrize(
    ("name", "shape", "named", "choices"),
    [
        (
            "sar",
            (9, 16, 16),
            "'front_end.channels': 9",
            {"channels=1": (1, 16, 16), "channels=9": (9, 16, 16)},
        ),
        ("sar", (16, 16, 16), "stack_axis=2", {"reading.stack_axis=2": (1, 16, 16)}),
        (
            "echo",
            (100, 40),
            "stack_axis=1",
            {"reading.stack_axis=0": (40,), "reading.stack_axis=1": (100,)},
        ),
        ("echo", (100, 3), "stack_axis=1", {"reading.stack_axis=1": (100,)}),
        ("tabular", (30, 5), "'front_end.stacks': True", {"stacks=true": (5,), "stacks=false": (30, 5)}),
        ("doppler", (3, 600), "time_axis=1", {"reading.time_axis=1": (576, 3)}),
    ],
)
def test_an_ambiguous_shape_names_a_choice_that_works(tmp_path, name, shape, named, choices):
    folders(tmp_path, [shape])
    with pytest.raises(InputError, match=named):
        task_of(recipe_of(name), tmp_path)
    for setting, sample in choices.items():
        assert task_of(recipe_of(name, setting), tmp_path).spec.shape == sample


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("sar-tiny", [(32, 32), (33, 29)]),
        ("sar", [(8, 8)]),
        ("sar-dsae", [(32, 32)]),
        ("sar-dsae", [(9, 9)]),
        ("doppler", [(40,)]),
        ("doppler", [(9,)]),
        ("doppler", [(5000,), (5000,), (300,)]),
    ],
)
def test_following_the_advice_for_small_samples_trains_a_model(tmp_path, name, shapes):
    folders(tmp_path, shapes)
    with pytest.raises(InputError) as refusal:
        task_of(load_recipe(name), tmp_path)
    advice = re.findall(r"'([\w.]+)': (\w+)", str(refusal.value))
    advice = [f"{key}={value}" for key, value in advice]
    recipe = load_recipe(name, [*advice, "epochs=1", *["model.pretraining.epochs=1"] * (name == "sar-dsae")])
    task = task_of(recipe, tmp_path)
    assert np.isfinite(fit(recipe, task, 0).scores(task.validation.x)).all()


def test_the_only_recording_of_a_class_is_not_cut_across_time(tmp_path):
    folders(tmp_path, [(300, 256)], files=1)
    with pytest.raises(InputError, match="may be one long recording or a stack"):
        task_of(recipe_of("doppler"), tmp_path)


def test_a_file_that_the_first_look_missed_gets_the_same_advice(tmp_path):
    folders(tmp_path, [(20, 20)], files=60)
    for number in (20, 21):
        np.save(tmp_path / "b" / f"{number}.npy", np.eye(34 - number))
    with pytest.raises(InputError, match=r"13x13 .* settings={'front_end\.size': 9}$"):
        task_of(recipe_of("sar-dsae"), tmp_path)


def test_signals_of_several_lengths_name_both_and_the_recipe_that_takes_them(tmp_path):
    folders(tmp_path, [(500,), (480,)])
    with pytest.raises(InputError, match=r"\(480,\).*\(500,\).*recipe doppler"):
        task_of(recipe_of("echo"), tmp_path)
    assert task_of(recipe_of("doppler"), tmp_path).spec.shape == (448,)


def test_a_grey_picture_among_coloured_ones(tmp_path):
    folders(tmp_path, [(16, 16), (16, 16, 3)], suffix="png")
    assert task_of(recipe_of("sar"), tmp_path).spec.shape == (3, 16, 16)


@pytest.mark.parametrize("suffix", ["npy", "wav"])
@pytest.mark.parametrize("name", ["echo", "doppler"])
def test_a_pair_is_stated_to_be_i_and_q_unless_the_user_says_otherwise(tmp_path, name, suffix):
    folders(tmp_path, [(256, 2)], suffix=suffix)
    for order, dtype in ((None, "complex64"), ("iq", "complex64"), ("none", "float32")):
        recipe = recipe_of(name, "epochs=1", *[f"reading.iq_order={order}"] * bool(order))
        task = task_of(recipe, tmp_path)
        assert (task.spec.dtype, task.spec.float_shape) == (dtype, (256, 2))
        assert any("--iq-order none" in line for line in fit(recipe, task, 0).notes["assumed"]) == (not order)


def test_a_range_profile_is_not_made_of_two_real_channels(tmp_path):
    folders(tmp_path, [(256, 2)])
    with pytest.raises(InputError, match=r"two real channels.*recipe echo"):
        task_of(recipe_of("hrrp", "reading.iq_order=none"), tmp_path)


def test_an_order_of_i_and_q_is_refused_where_there_are_none(tmp_path):
    folders(tmp_path, [(256,)], suffix="wav")
    with pytest.raises(InputError, match="has no I and Q"):
        task_of(recipe_of("echo", "reading.iq_order=qi"), tmp_path)


def test_a_column_that_numbers_the_class_folders_is_no_feature(tmp_path):
    for number, name in enumerate(["run", "sit", "walk"], 1):
        (tmp_path / name).mkdir()
        for file in range(4):
            rows = np.c_[np.random.default_rng([number, file]).normal(size=(20, 2)), np.full(20, number)]
            np.savetxt(tmp_path / name / f"{file}.csv", rows, delimiter=",", header="rcs,speed,activity")
    with pytest.raises(InputError, match="'activity' numbers the classes"):
        task_of(load_recipe("tabular", ["front_end.stacks=true"]), tmp_path)
    chosen = load_recipe("tabular", ["front_end.stacks=true", 'reading.columns=["rcs","speed"]'])
    assert task_of(chosen, tmp_path).spec.shape == (2,)
