"""The commands at the end of a report give the same model again."""

import shlex

import numpy as np
import pytest
from onnx_bundles import bundle_of
from onnx_models import saved
from typer.testing import CliRunner

from radaredge import api
from radaredge.cli import app
from radaredge.edge.manifest import read_manifest
from radaredge.evaluate.rebuilding import commands, recipe_toml
from radaredge.graph.executor import evaluate
from radaredge.graph.run import load_run

X = np.random.default_rng(0).normal(size=(60, 4, 6)).astype(np.float32)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_import_command_has_every_option_that_shaped_the_model(tmp_path):
    body = "r = Relu (x) m = ReduceMean <axes = [1], keepdims = 0> (r) gait = Gemm (m, a) who = Gemm (m, b)"
    signature = "(float[N, T, 6] x) => (float[N, 2] gait, float[N, 3] who)"
    model = saved(tmp_path, signature, body, opset=17, a=(6, 2), b=(6, 3))
    options = {"input_shape": {"x": (4, 6)}, "output": "who", "front_end_until": "r", "hop": 2}
    first = api.import_model(model, classes=["Ann", "Bo's", "C y"], sample_rate_hz=20, **options).contents

    words = shlex.split(commands(read_manifest(bundle_of(first, tmp_path / "bundle"))).splitlines()[0])
    result = CliRunner().invoke(app, [word for word in words[1:] if word not in ("--data", "DATA")])
    assert result.exit_code == 0, result.exception
    again = load_run(tmp_path / "RUN")
    assert (again.classes, again.input) == (first.classes, first.input)
    assert [node.section for node in again.graph.nodes] == [node.section for node in first.graph.nodes]
    np.testing.assert_array_equal(evaluate(again.graph, X), evaluate(first.graph, X))


def test_the_recipe_has_the_reading_options(tmp_path):
    np.savez("data.npz", raw=X[:, 0], noise=X[:, 1], y=X[:, 0, 0] > 0)
    first = api.train("tabular-trees", "data.npz", array="raw", rounds=2).contents
    (tmp_path / "recipe.toml").write_text(recipe_toml(first.origin))
    again = api.train("recipe.toml", "data.npz").contents
    assert again.input == first.input
    np.testing.assert_array_equal(evaluate(again.graph, X[:, 0]), evaluate(first.graph, X[:, 0]))
