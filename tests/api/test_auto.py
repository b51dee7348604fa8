import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from radaredge import api
from radaredge.api import InputError
from radaredge.api.recipes import recipe_of
from radaredge.api.training import chosen_rows, training_data
from radaredge.edge import load
from radaredge.graph.executor import evaluate
from radaredge.system.errors import CheckError
from radaredge.system.progress import silent
from radaredge.train.auto import Budget, find_and_fit, tuner
from radaredge.train.auto.latency import classifier_us
from radaredge.train.loading import load_task, with_settled_input
from radaredge.train.workers import Cluster

QUICK = {"families": ["kernel", "linear"], "workers": 1}


def rings(count=200, seed=0):
    x = np.random.default_rng(seed).normal(size=(count, 3))
    return x, np.where(np.hypot(x[:, 0], x[:, 1]) > 1.18, "outer", "inner")


def tones(count=90, seed=0):
    """Of random phase and in noise, so that only a spectrum tells them apart."""
    random, y = np.random.default_rng(seed), np.arange(count) % 3
    phase = (0.45 + 0.04 * y[:, None]) * np.arange(48) + random.random((count, 1))
    return np.exp(2j * np.pi * phase) + random.normal(size=(count, 48)), y


def searched(data, budget, **keywords):
    recipe = recipe_of("auto", **keywords)
    parts, _ = chosen_rows(training_data(recipe, data), recipe, (), ())
    recipe = with_settled_input(recipe, parts)
    return find_and_fit(
        recipe, load_task(recipe, parts), 0, replace(budget, cluster=Cluster(None, 1)), None, silent
    )


@pytest.fixture
def trials(monkeypatch):
    """The candidates that are cross-validated."""
    seen, cross_validate = [], tuner.cross_validate

    def counted(candidates, *more):
        seen.extend(candidates)
        return cross_validate(candidates, *more)

    monkeypatch.setattr(tuner, "cross_validate", counted)
    return seen


def test_it_finds_the_front_end_that_the_data_needs():
    winner, _, trained = searched(tones(), Budget(), families=["kernel"])
    assert all(member.model.blend for member in winner.members or [winner])
    x, y = tones(seed=1)
    assert (trained.logits(np.float32(np.stack([x.real, x.imag], 2))).argmax(1) == y).mean() > 0.95
    assert any(
        (member.front_end or winner.front_end).view == "spectrum" for member in winner.members or [winner]
    )


def test_a_killed_search_carries_on_and_its_recipe_gives_the_same_model(tmp_path, trials):
    updates, run = [], tmp_path / "run"

    def interrupt(update):
        updates.append(update)
        if len(trials) > 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        api.train("auto", rings(), run, progress=interrupt, **QUICK)
    assert updates[-1].table[1][0] == "kernel ridge on samples"
    before = list(trials)
    found = api.train("auto", rings(), run, **QUICK)
    assert len(trials) > len(before)
    assert not any(candidate in before for candidate in trials[len(before) :])
    assert [path.name for path in tmp_path.iterdir()] == ["run"]

    again, (x, y) = api.train(run / "recipe.toml", rings()), rings(seed=1)
    scores = evaluate(found.contents.graph, np.float32(x))
    assert (np.array(found.classes)[scores.argmax(1)] == y).mean() > 0.9
    assert (evaluate(again.contents.graph, np.float32(x)).argmax(1) == scores.argmax(1)).all()

    (run / "recipe.toml").write_text("# mine")
    with pytest.raises(InputError, match=r"recipe\.toml"):
        again.save(run)


def test_labels_that_mean_nothing_get_no_good_figure_and_test_rows_have_no_say():
    x, _ = rings(300)
    y, split = np.random.default_rng(1).integers(0, 2, 300), np.where(np.arange(300) < 240, "train", "test")
    first, second = (
        searched(
            (np.where(split[:, None] == "test", value, x), y, None, split), Budget(), families=["kernel"]
        )
        for value in (x, np.nan)
    )
    assert first[0] == second[0]
    assert first[2].notes["cross_validation"]["balanced_accuracy"] < 0.62


def test_with_no_time_left_there_is_still_one_model(trials):
    _, _, trained = searched(rings(), Budget(time_s=1e-9))
    assert len(trials) <= 2
    assert trained.notes["cross_validation"]["balanced_accuracy"] > 0.8


def test_the_measured_latency_decides_and_not_the_estimate():
    def on_a_slow_board(trained, task):
        parts = (
            [one.recogniser for one in trained.classifier]
            if isinstance(trained.classifier, tuple)
            else [trained]
        )
        return 100 * sum(classifier_us(part.classifier, task.training.x[:1]) for part in parts), "a stand-in"

    families = {"families": ["kernel", "linear"]}
    assert (
        searched(rings(), Budget(latency_us=1e4, measure=on_a_slow_board), **families)[0].model.kind
        != "linear"
    )
    winner, _, trained = searched(rings(), Budget(latency_us=5, measure=on_a_slow_board), **families)
    assert winner.model.kind == "linear"
    assert trained.notes["measured_latency"]["us"] <= 5
    with pytest.raises(CheckError, match=r"no model is as fast as 0\.1 us"):
        searched(rings(), Budget(latency_us=0.1, measure=on_a_slow_board), **families)


@pytest.mark.slow
def test_an_array_of_many_unrelated_columns_meets_boosted_trees():
    x = np.random.default_rng(0).standard_cauchy((400, 24))
    y = (x[:, 3] > 0) ^ (x[:, 17] > 2)
    winner, _, trained = searched((x, y), Budget(), families=["linear", "trees"])
    assert "trees" in [member.model.kind for member in winner.members or [winner]]
    assert trained.notes["cross_validation"]["balanced_accuracy"] > 0.95


@pytest.mark.slow
def test_on_a_long_table_boosted_trees_come_first_and_on_all_rows(trials, monkeypatch):
    monkeypatch.setattr("radaredge.train.auto.views._LONG_TABLE", 100)
    _, task, trained = searched(rings(), Budget(), families=["linear", "trees"])
    assert all(
        trial.model.kind == "trees" and trial.model.leaves == 31 for trial in trials[: task.folds.count]
    )
    assert trained.notes["cross_validation"]["balanced_accuracy"] > 0.85


def test_a_table_with_gaps_gets_trees():
    x, y = rings()
    x[::7, 1] = np.nan
    winner, task, _ = searched((x, y), Budget(time_s=1e-9))
    assert (winner.model.kind, task.spec.allow_missing) == ("trees", True)
    assert not searched(rings(), Budget(time_s=1e-9))[1].spec.allow_missing


@pytest.mark.parametrize(
    ("recipe", "keywords", "message"),
    [
        ("tabular", {"time_limit": "1m"}, "time_limit.* is for the recipe auto"),
        ("auto", {"time_limit": "soon"}, "such as 90s"),
        ("auto", {"max_latency": -1}, "above zero"),
        ("auto", {"on": "ssh://radar1"}, "max_latency"),
        ("auto", {"workers": 0}, "from 1"),
        ("auto", {"families": ["svm"]}, "families"),
        ("auto", {"epochs": 3}, r"takes no \[training\]"),
    ],
)
def test_bad_limits_are_refused_before_any_work(recipe, keywords, message, tmp_path):
    with pytest.raises(InputError, match=message):
        api.build(recipe, rings(), tmp_path / "bundle", **keywords)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_script_without_a_main_guard_runs_once_on_several_workers(tmp_path):
    np.savez(tmp_path / "data.npz", **dict(zip("xy", rings(), strict=True)))
    (tmp_path / "script.py").write_text(
        "from radaredge.api import train\nopen('starts', 'a').write('x')\n"
        "print(train('auto', 'data.npz', families='kernel', workers=2).balanced_accuracy)"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert float(done.stdout) > 0.9
    assert (tmp_path / "starts").read_text() == "x"


@pytest.mark.slow
def test_build_without_a_recipe_tells_gestures_of_any_length_by_their_order(tmp_path):
    random = np.random.default_rng(0)

    def gesture(label):
        time = np.linspace(0, 1, random.integers(20, 40))[:, None]
        return np.sin(2 * np.pi * (time if label == "push" else -time) + [0, 1, 2]) + random.normal(
            0, 1, (len(time), 3)
        )

    for label in ("push", "pull"):
        (tmp_path / "data" / label).mkdir(parents=True)
        for number in range(40):
            np.save(tmp_path / "data" / label / f"{number}.npy", gesture(label))
    command = ["build", "--data=data", "--out=bundle", "--max-latency=1s", "--workers=1", "--json"]
    done = subprocess.run(
        [sys.executable, "-m", "radaredge.cli", *command],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    built = json.loads(done.stdout)
    assert built["verdict"].startswith("Ship")
    assert {"onnx-fp32", "tflite-fp32", "native-fp32"} <= built["variants"].keys()
    assert built["origin"]["measured_latency"]["us"] > 0
    labels = ["push", "pull"] * 10
    model = load(tmp_path / "bundle")
    assert sum(model.predict([gesture(label)])[0].label == label for label in labels) >= 18
