"""What format 1 wrote must open in every later release. Never write these fixtures again."""

from pathlib import Path

import numpy as np
import pytest
from tiny_runs import CLASSES, chips

from radaredge.edge import load
from radaredge.graph.executor import evaluate
from radaredge.graph.int8 import apply_plan
from radaredge.graph.run import load_run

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
