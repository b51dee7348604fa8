import json

import pytest

from radaredge.system.errors import InputError
from radaredge.train.recipe import Recipe, built_in_recipes, load_recipe


@pytest.mark.parametrize("name", built_in_recipes())
def test_a_built_in_recipe_survives_the_json_that_a_run_keeps(name):
    recipe = load_recipe(name)
    assert recipe.name == name
    assert Recipe.model_validate(json.loads(recipe.model_dump_json(exclude_none=True))) == recipe


def test_overrides_are_typed_and_need_no_quotes():
    sets = ["training.learning_rate=1", "epochs = 7", "loss=focal", "model.excite=False", "modules=1,1,1,1,2"]
    recipe = load_recipe("sar", sets)
    assert (recipe.training.learning_rate, recipe.training.epochs, recipe.training.batch_size) == (1, 7, 64)
    assert (recipe.loss.kind, recipe.loss.label_smoothing) == ("focal", 0.1)
    assert (recipe.model.excite, recipe.model.modules) == (False, [1, 1, 1, 1, 2])
    assert load_recipe("hrrp", ["features=[entropy, mean]"]).front_end.features == ["entropy", "mean"]


def test_one_value_will_do_for_a_list():
    assert load_recipe("hrrp", ["widths=48"]).model.widths == [48]


def test_a_users_file_extends_a_built_in_or_another_file(tmp_path):
    (tmp_path / "base.toml").write_text('extends = "sar"\n[training]\nepochs = 5\n')
    (tmp_path / "mine.toml").write_bytes(
        b'\xef\xbb\xbfextends = "base.toml"\r\n[model]\r\nkind = "dense"\r\n'
    )
    recipe = load_recipe(str(tmp_path / "mine.toml"))
    assert (recipe.name, recipe.training.epochs, recipe.augment.shift_px) == ("mine", 5, 4)
    assert recipe.model.widths == [48, 24, 36]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("training.epoch=3", r"unknown key training\.epoch; did you mean training\.epochs\?"),
        ("trainig.epochs=3", r"did you mean training\.epochs\?"),
        ("model.batch_size=3", r"did you mean training\.batch_size\?"),
        ("model.width=3", r"unknown key model\.width; did you mean model\.widths\?"),
        ("loss.zzz=1", r"there are loss\.kind, loss\.gamma"),
        ("training.epochs=0", r"training\.epochs: .*greater than or equal to 1, not 0"),
        ("training.epochs=true", r"training\.epochs: .*integer"),
        ("training.learning_rate=nan", "finite"),
        ("model.widths=8,8", "one entry each"),
        ("model.modules=1,0,1,1,1", "only the first stage"),
        ("model.kind=resnet", "res-sexdsc"),
        ("model=trees", "trees take no"),
        ("training=3", "training: "),
        ("epochs", "KEY=VALUE"),
    ],
)
def test_a_bad_override_is_explained_in_one_line(override, message):
    with pytest.raises(InputError, match=message) as caught:
        load_recipe("sar", [override])
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[model", "not a TOML file"),
        ("", r"has no \[front_end\]; .*extends"),
        ('extends = "r.toml"', "never ends"),
        ('extends = "sra"', "no such recipe"),
        ('extend = "sar"', r"did you mean extends\?"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_recipe(str(tmp_path / "r.toml"))
