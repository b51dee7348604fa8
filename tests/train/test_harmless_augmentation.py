import numpy as np
import pytest
from labelled_data import simulated_archive, task_of
from scipy.ndimage import gaussian_filter

from radaredge.train.augment.choice import harmless
from radaredge.train.fitting import fit
from radaredge.train.recipe import load_recipe, recipe_text

Y = np.arange(240) % 3  # only the last class is changed, and only from the second


def chips(change):
    x = np.random.default_rng(0).rayleigh(10, (len(Y), 32, 32))
    x[:, 10:22, 13:15] += 120
    x[:, 20:22, 13:21] += 120
    x[:, 2:9, 11:21] *= 0.2
    x[Y == 0, 10:15, 11:21] += 120
    x[Y == 2] = change(x[Y == 2])
    return x


def ground():
    x = np.random.default_rng(0).rayleigh(10, (len(Y), 32, 32))
    x[Y == 2] = gaussian_filter(x[Y == 2], (0, 0.7, 0.7))
    return x


def echoes(cells=0, turns=None, noise=0.1):
    random = np.random.default_rng(0)
    turns = random.random(len(Y)) if turns is None else turns
    cycles = np.outer(np.where(Y, 20, 5) + cells, np.arange(64) / 64) + turns[:, None]
    return np.exp(2j * np.pi * cycles) + np.reshape(noise, (-1, 1)) * (
        random.normal(size=(len(Y), 64, 2)) @ [1, 1j]
    )


def turned_off(recipe, task):
    front_end, _ = recipe.front_end.fit(task, 0)
    augment, notes = harmless(recipe.augment, recipe.front_end, front_end, task)
    assert not any(getattr(augment, key) for key in notes.get("augment_turned_off", ()))
    return notes.get("augment_turned_off", [])


def task_for(recipe, folder, x):
    np.savez(folder / "d.npz", x=x, y=Y)
    return task_of(recipe, folder / "d.npz")


@pytest.mark.parametrize(
    ("key", "samples"),
    [
        ("mirror", lambda: chips(lambda x: x[:, :, ::-1])),
        ("shift_px", lambda: chips(lambda x: np.roll(x, 1, 1))),
        ("new_scene", ground),
        ("range_cells", lambda: echoes(cells=Y == 2)),
        ("phase", lambda: echoes(turns=(Y == 2) / 4)),
        ("noise", lambda: echoes(noise=0.05 + 0.15 * (Y == 2))),
    ],
)
def test_only_the_change_that_erases_a_class_is_turned_off(tmp_path, key, samples):
    x = samples()
    recipe = load_recipe("sar", ["size=32"]) if x.ndim == 3 else load_recipe("echo")
    assert turned_off(recipe, task_for(recipe, tmp_path, x)) == [key]


@pytest.mark.parametrize(("name", "kind", "rows"), [("sar-tiny", "sar", 40), ("echo", "echo", 100)])
def test_the_simulators_keep_every_change(tmp_path, name, kind, rows):
    recipe = load_recipe(name)
    assert turned_off(recipe, task_of(recipe, simulated_archive(tmp_path, kind, [rows], [0]))) == []


def test_mirror_images_are_learned_by_default_and_the_user_is_told(tmp_path):
    recipe = load_recipe("sar-tiny", ["size=32", "model=dense", "epochs=10", "learning_rate=0.002"])
    notes = fit(recipe, task_for(recipe, tmp_path, chips(lambda x: x[:, :, ::-1])), 0).notes
    assert notes["validation_balanced_accuracy"] > 0.95
    assert "augment.mirror was turned off: it erases what tells 1 from 2" in notes["assumed"][0]


def test_what_the_user_sets_is_obeyed(tmp_path):
    (tmp_path / "own.toml").write_text('extends = "sar"\n[augment]\nmirror = true\n')
    typed, written = (
        load_recipe("sar", ["size=32", "mirror=true"]),
        load_recipe(str(tmp_path / "own.toml"), ["size=32"]),
    )
    assert typed.augment == written.augment
    assert turned_off(typed, task_for(typed, tmp_path, chips(lambda x: x[:, :, ::-1]))) == []


def test_a_saved_recipe_keeps_which_changes_are_conditional(tmp_path):
    recipe = load_recipe("sar-tiny", ["mirror=false"])
    (tmp_path / "saved.toml").write_text(recipe_text(recipe))
    assert load_recipe(str(tmp_path / "saved.toml")).augment == recipe.augment
    assert (recipe.augment.mirror, recipe.augment.if_harmless["shift_px"]) == (False, 3)
