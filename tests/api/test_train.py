import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from labelled_data import TINY, simulated_archive, tiny_recipe

from radaredge import api
from radaredge.datasets.collection import open_dataset
from radaredge.datasets.hashes import sample_hashes
from radaredge.graph.executor import evaluate
from radaredge.graph.run import load_run
from radaredge.system.errors import InputError


@pytest.mark.parametrize("name", TINY)
def test_the_saved_graph_takes_raw_samples_to_the_trained_models_scores(tmp_path, name):
    data = simulated_archive(tmp_path, TINY[name][0])
    api.train(tiny_recipe(name), data, tmp_path / "run")
    run = load_run(tmp_path / "run")
    scores = evaluate(run.graph, run.samples.validation)
    np.testing.assert_allclose(scores, run.samples.validation_scores, atol=1e-5)
    np.testing.assert_allclose(scores.sum(1), 1, 1e-5)

    dataset = open_dataset(data)
    seen = np.isin(sample_hashes(dataset.load(run.input)), run.samples.seen)
    assert seen.tolist() == [row.split == "train" for row in dataset.rows]
    assert not np.isin(sample_hashes(run.samples.calibration), sample_hashes(run.samples.validation)).any()
    assert str(tmp_path) not in json.dumps(run.origin.to_json())
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted([data.name, "run"])


def test_selected_features_learn_the_shapes_and_dropped_ones_are_not_computed(tmp_path):
    data = simulated_archive(tmp_path, "hrrp", train=[144])
    recipe = tiny_recipe(
        "hrrp", "features=radial_length,strong_scatterers,dispersion", "epochs=30", "batch_size=32"
    )
    run = api.train(recipe, data, tmp_path / "run").contents
    assert run.origin.validation_balanced_accuracy > 0.7
    assert "Log" not in {node.op for node in run.graph.nodes}  # only the entropy needs it


def test_an_out_that_holds_something_else_is_refused_before_the_data_is_read(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(InputError, match=r"thesis\.tex"):
        api.train(tiny_recipe("sar"), tmp_path / "missing", tmp_path)


@pytest.mark.parametrize(
    ("name", "overrides", "kind", "cause"),
    [
        ("sar", [], "echo", "is not a chip"),
        ("echo", [], "sar", "is neither a signal"),
        ("sar", ["size=96"], "sar", "too small"),
        ("echo", ["shift_px=2"], "echo", "for chips"),
        ("hrrp", ["model=echo-cnn"], "hrrp", "takes signals"),
    ],
)
def test_a_recipe_that_does_not_suit_the_data_leaves_nothing_behind(tmp_path, name, overrides, kind, cause):
    data = simulated_archive(tmp_path, kind, train=[4])
    with pytest.raises(InputError, match=cause):
        api.train(tiny_recipe(name, *overrides), data, tmp_path / "run")
    assert list(tmp_path.iterdir()) == [data]


@pytest.mark.slow
def test_a_killed_run_resumes_and_equals_an_unbroken_one(tmp_path):
    data = simulated_archive(tmp_path, "sar", train=[60])
    sets = [f"--set={setting}" for setting in (*TINY["sar"][1], "epochs=80")]
    command = [sys.executable, "-m", "radaredge.cli", "train", "sar", "--data", data, *sets, "--out"]
    checkpoint = tmp_path / ".broken.checkpoint/training.safetensors"
    with subprocess.Popen([*command, tmp_path / "broken"]) as process:
        while process.poll() is None and not checkpoint.exists():
            time.sleep(0.02)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert not (tmp_path / "broken").exists()

    resumed = subprocess.run([*command, tmp_path / "broken"], capture_output=True, text=True, check=True)
    subprocess.run([*command, tmp_path / "whole"], check=True)
    assert "resuming after epoch" in resumed.stderr
    assert not checkpoint.parent.exists()
    for file in (tmp_path / "whole").iterdir():
        assert (tmp_path / "broken" / file.name).read_bytes() == file.read_bytes(), file.name
