import json
import subprocess

import numpy as np
import pytest
from scipy.special import softmax
from tiny_runs import chips, tiny_forest_run, tiny_run

from radaredge.edge import InputError, load
from radaredge.export.confidence import with_temperature, with_unknown
from radaredge.graph.executor import evaluate
from radaredge.graph.run import save_run
from radaredge.workflows.export import export_run


def test_temperature_is_in_the_graph():
    run = tiny_run()
    cooled = with_temperature(run, 0.5)
    expected = softmax(2 * np.log(run.samples.validation_scores), axis=1)
    np.testing.assert_allclose(evaluate(cooled.graph, run.samples.validation), expected, atol=1e-6)
    np.testing.assert_allclose(cooled.samples.validation_scores, expected, atol=1e-6)


def test_unknown_samples_are_rejected_by_every_variant_and_the_runner(tmp_path):
    save_run(tiny_run(), tmp_path / "run")
    manifest = export_run(tmp_path / "run", tmp_path / "bundle", unknown_keep=0.9)
    known = chips(600, seed=7)[0]
    odd = np.random.default_rng(0).choice([0, 255], (50, 1, 16, 16), p=[0.9, 0.1]).astype(np.float32)
    for variant, entry in manifest.variants.items():
        model = load(tmp_path / "bundle", variant)
        assert entry.validation["kept_share"] >= 0.9
        assert np.mean([answer.label != "unknown" for answer in model.predict(known)]) >= 0.9
        assert {answer.label for answer in model.predict(odd)} == {"unknown"}
    (runner,) = (path for path in (tmp_path / "bundle").rglob("radaredge-run*"))
    lines = subprocess.run(
        [runner, "classify"], input=np.r_[known[:1], odd[:1]].tobytes(), capture_output=True, check=True
    ).stdout
    assert [json.loads(line)["label"] for line in lines.splitlines()] == ["car", "unknown"]


@pytest.mark.parametrize(
    ("run", "keep", "cause"),
    [
        (tiny_run, 0.99, "takes 299 validation rows"),
        (tiny_run, 95, "--keep takes a share"),
        (tiny_forest_run, 0.9, "needs a network"),
    ],
)
def test_an_unknown_score_that_would_mean_nothing_is_refused(run, keep, cause):
    with pytest.raises(InputError, match=cause):
        with_unknown(run(), keep)
