"""What format 1 wrote must open in every later release. Never write these fixtures again."""

import shutil
from pathlib import Path

import lightgbm
import numpy as np
import pytest
from tiny_runs import CLASSES, chips

from radaredge import api
from radaredge.edge import load
from radaredge.edge.runtimes import open_runtime
from radaredge.graph.executor import evaluate
from radaredge.graph.passes.int8 import apply_plan
from radaredge.graph.run import load_run, save_run

FIXTURES = Path(__file__).parent / "fixtures/format-1"


@pytest.mark.parametrize("variant", ["onnx-fp32", "onnx-int8", "tflite-fp32", "tflite-int8"])
def test_the_bundle_opens(variant):
    model, (batch, labels) = load(FIXTURES / "bundle", variant), chips(6, seed=9)
    assert model.passes_self_test()
    assert [answer.label for answer in model.predict(batch)] == [CLASSES[label] for label in labels]


def test_the_run_folder_opens():
    run = load_run(FIXTURES / "run")
    kept = run.samples
    assert run.classes == CLASSES and run.plan.notes["met"]
    np.testing.assert_allclose(evaluate(run.graph, kept.validation), kept.validation_scores, atol=1e-5)
    np.testing.assert_allclose(
        evaluate(apply_plan(run.graph, run.plan), kept.validation), kept.validation_scores, atol=0.03
    )


@pytest.mark.parametrize("name", ["imported-with-data", "quantized-later"])
def test_a_plan_finds_its_layers_whichever_names_it_was_made_with(name):
    """Both hold a dense layer on a sequence and a foreign part, whose names changed in ONNX."""
    run = load_run(FIXTURES / name)
    kept, rounded = run.samples, apply_plan(run.graph, run.plan)
    assert run.plan.scales.keys() <= run.graph.shapes.keys()
    assert [node.name in rounded.scales for node in rounded.nodes if node.op == "Dense"] == [True, True]
    np.testing.assert_allclose(evaluate(run.graph, kept.validation), kept.validation_scores, atol=1e-5)
    errors = np.abs(evaluate(rounded, kept.validation) - kept.validation_scores)
    assert np.median(errors) < 0.01 * np.ptp(kept.validation_scores)


def test_an_old_run_folder_is_quantized_again_and_replaced(tmp_path):
    folder = shutil.copytree(FIXTURES / "quantized-later", tmp_path / "run")
    plan = api.quantize(folder, max_drop=100).contents.plan
    run = load_run(folder)
    assert run.plan.scales == plan.scales and plan.scales.keys() <= run.graph.shapes.keys()
    save_run(run, folder)
    assert not (folder / "model.onnx").exists()
    assert load_run(folder).graph.shapes == run.graph.shapes


def test_trees_that_were_kept_apart_become_a_node(tmp_path):
    folder = shutil.copytree(FIXTURES / "trees", tmp_path / "run")
    booster, run = lightgbm.Booster(model_file=folder / "forest.txt"), load_run(folder)
    save_run(run, folder)
    assert not (folder / "forest.txt").exists()
    rows = np.random.default_rng(0).normal(size=(50, 5)).astype(np.float32)
    for graph in (run.graph, load_run(folder).graph):
        np.testing.assert_allclose(evaluate(graph, rows), booster.predict(rows), atol=1e-6)


@pytest.mark.parametrize("name", ["model-fp32.onnx", "model-fp32.tflite"])
def test_an_unknown_score_that_had_no_name_gets_it(name):
    outputs = open_runtime(FIXTURES / "with-unknown" / name, 1).run(np.float32([[1, 2, 3]]))
    assert {name: rows.tolist() for name, rows in outputs.items()} == {"scores": [[1, 2]], "unknown": [[5]]}
