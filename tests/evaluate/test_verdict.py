"""When "Ship" is withheld, and what stands beside the model."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from onnx_bundles import bundle_of
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import StandardScaler

from radaredge import api
from radaredge.api.results.bundle import bundle_summary
from radaredge.api.results.tables import as_text
from radaredge.api.validation_baselines import with_baselines
from radaredge.datasets.collection import open_dataset
from radaredge.datasets.hashes import sample_hashes
from radaredge.datasets.splits import split_dataset
from radaredge.edge.manifest import read_manifest
from radaredge.evaluate import quick_models, training_rows
from radaredge.evaluate.report import render
from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.run import Run, Samples
from radaredge.recordings.samples import InputSpec
from radaredge.system.origin import Origin, RowCounts

Y = np.arange(900) % 2
# The first column tells the classes apart at 77 %, and the second at 98 %.
X = (np.random.default_rng(0).normal(size=(900, 2)) + np.outer(Y - 0.5, [1.5, 4])).astype(np.float32)
SPLIT = np.repeat(["train", "test"], [500, 400])
TEST_ONLY, TRAINING = (X[500:], Y[500:]), (X[:500], Y[:500])
WEAK, GOOD = [1, 0], [1.5, 4]


def linear_run(weights, **origin):
    builder = Builder("samples", (1, 2))
    graph = builder.finish(builder.add("Dense", "samples", np.outer([-1, 1], weights) * 1.0, np.zeros(2)))
    samples = Samples(X[:300], X[300:500], Y[300:500], evaluate(graph, X[300:500]), sample_hashes(X[:500]))
    return Run(graph, ("0", "1"), InputSpec((2,)), samples, Origin(**origin), "logits")


def whole(x=X, **columns):
    return {"x": x, "y": Y, "split": SPLIT, **columns}


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("linear")
    for name, weights in (("weak", WEAK), ("good", GOOD)):
        bundle_of(linear_run(weights), folder / name)
    return folder


@pytest.fixture
def weak(bundles, tmp_path):
    return shutil.copytree(bundles / "weak", tmp_path / "weak")


@pytest.fixture
def good(bundles, tmp_path):
    return shutil.copytree(bundles / "good", tmp_path / "good")


def test_a_model_that_loses_to_a_baseline_is_not_shipped_and_a_good_one_is(weak, good, report_of):
    report = report_of(weak, whole())
    assert report.verdict.startswith("Do not ship") and "It loses to a baseline" in report.verdict
    assert "Try the recipe `auto`" in report.verdict
    assert [doubt["kind"] for doubt in report.doubts] == ["baseline"]
    for text in (repr(report), render(report.findings), repr(api.compare(weak, whole()))):
        assert all(part in text for part in ("SVM on raw values", "the majority class", "chance", "loses to"))
    verdict = report_of(good, whole()).verdict
    assert verdict.startswith("Ship ") and "the best baseline" in verdict


@pytest.mark.parametrize("data", [whole(), (X, Y), (X[::-1], Y[::-1])], ids=["split", "unsplit", "reordered"])
def test_baselines_learn_from_the_models_own_rows_and_are_scored_on_its_test_rows(weak, data):
    scaler = StandardScaler().fit(X[:500])
    answers = LogisticRegression().fit(scaler.transform(X[:500]), Y[:500]).predict(scaler.transform(X[500:]))
    found = {row["name"]: row["balanced_accuracy"] for row in api.compare(weak, data).baselines}
    assert found["logistic regression on raw values"] == balanced_accuracy_score(Y[500:], answers)
    assert found["the model, in fp32"] == balanced_accuracy_score(Y[500:], X[500:, 0] > 0)
    assert found["chance"] == found["the majority class"] == 0.5


def test_test_rows_alone_train_no_baseline_and_that_is_said(weak, report_of):
    for data in (TEST_ONLY, (X[450:], Y[450:])):
        assert "No baseline could be trained" in repr(api.compare(weak, data))
    assert "give them as `train_data`" in report_of(weak, TEST_ONLY).verdict
    assert api.compare(weak, TEST_ONLY, train_data=TRAINING).doubts[0]["kind"] == "baseline"
    assert report_of(weak, TEST_ONLY, train_data=TRAINING).verdict.startswith("Do not ship")


def test_a_loss_is_remembered_and_not_worked_out_again(weak, report_of, monkeypatch):
    first = report_of(weak, whole())
    monkeypatch.setattr(quick_models, "quick_answers", None)
    assert api.compare(weak, whole()).baselines == api.compare(weak, TEST_ONLY).baselines == first.baselines
    for verdict in (report_of(weak, (X[700:], Y[700:])).verdict, report_of(weak).verdict):
        assert verdict.startswith("Do not ship") and "the test set of an earlier report" in verdict


def test_a_board_without_scikit_learn_still_compares(weak, monkeypatch):
    monkeypatch.setattr(training_rows, "find_spec", lambda _: None)
    assert "since scikit-learn is not installed" in repr(api.compare(weak, whole()))


def test_an_unreadable_training_file_does_not_stop_the_test(weak, tmp_path):
    for place, row in enumerate(X[500:504]):
        np.save(tmp_path / f"{place}.npy", row)
    (tmp_path / "4.npy").write_text("damaged")
    lines = [f"{place}.npy,{place % 2},{'test' if place < 4 else 'train'}" for place in range(5)]
    (tmp_path / "manifest.csv").write_text("\n".join(["path,label,split", *lines]))
    assert "training files cannot be read" in repr(api.compare(weak, tmp_path / "manifest.csv"))


def test_a_model_imported_without_data_meets_baselines_of_the_datas_training_rows(tmp_path):
    run = linear_run(WEAK, imported="a.onnx")
    run = replace(run, samples=replace(run.samples, seen=np.empty(0, np.uint64)))
    comparison = api.compare(bundle_of(run, tmp_path / "bundle"), whole(np.r_[X[500:600], X[100:]]))
    assert comparison.details["baselines"]["training_rows"] == 400  # without the copies of test rows
    assert comparison.doubts[0]["kind"] == "baseline"


def test_without_test_rows_the_baselines_are_scored_on_the_validation_rows(tmp_path, report_of):
    np.savez(tmp_path / "a.npz", x=X[:500], y=Y[:500], split=np.repeat(["train", "validation"], [300, 200]))
    parts = split_dataset(open_dataset(tmp_path / "a.npz"), validation_share=0.1, test_share=0.2)
    verdict = report_of(bundle_of(with_baselines(linear_run(WEAK), parts), tmp_path / "bundle")).verdict
    assert verdict.startswith("Do not ship") and "% on the validation set, against the model's" in verdict


def test_without_test_rows_a_refitted_model_meets_the_baselines_out_of_fold():
    """Trees know every row that they were refitted on, though the labels are noise."""
    noise = np.random.default_rng(0).integers(0, 2, 200)
    settings = {"model.kind": "extra-trees", "model.trees": 5, "data.folds": 2, "data.test_share": 0.0}
    origin = api.train("tabular-trees", (X[:200], noise), settings=settings).contents.origin
    assert origin.baselines["rows"] == origin.rows.validation
    assert origin.baselines["model"]["accuracy"] < 0.8


def test_a_fall_from_validation_to_test_withholds_ship_but_noise_does_not(good, report_of):
    noisy = X[500:] + np.random.default_rng(1).normal(0, 2, (400, 2))
    report = report_of(good, (noisy, Y[500:]))
    assert report.verdict.startswith("Do not ship") and [doubt["kind"] for doubt in report.doubts] == ["fall"]
    assert "Train on data from more conditions" in report.verdict
    assert report_of(good, (X[500:], np.r_[1 - Y[500:520], Y[520:]])).verdict.startswith("Ship ")


def test_each_group_has_its_accuracy_and_the_bundle_keeps_no_names(good, report_of):
    people = np.array(["<b>Ann", "Bo", "Cy", "Di"])[np.arange(900) // 2 % 4]
    report = report_of(good, whole(groups=people))
    right = (X @ GOOD > 0) == Y
    expected = {name: right[500:][people[500:] == name].mean() for name in set(people)}
    assert {group["value"]: group["accuracy"]["onnx-fp32"] for group in report.groups} == expected
    assert f"on the worst group is {min(expected.values()) * 100:.2f} %" in report.verdict
    assert "400 test samples from 4 groups" in report.verdict
    assert "<b>Ann" in repr(api.compare(good, whole(groups=people)))
    assert "&lt;b&gt;Ann" in render(report.findings)
    assert "Ann" not in (good / "measurements" / "comparison.json").read_text()


def test_one_outing_of_two_classes_proves_nothing(tmp_path, report_of):
    bundle = bundle_of(linear_run(GOOD, validation_groups=2), tmp_path / "bundle")
    verdict = report_of(bundle, whole(groups=SPLIT)).verdict
    assert verdict.startswith("No verdict") and "400 test samples from 1 group." in verdict


def test_a_refitted_model_goes_by_its_cross_validation(tmp_path, report_of):
    folds = {"balanced_accuracy": 0.8, "accuracy": 0.81, "folds": 5, "unit": "row", "rows": 500}
    candidate = {"name": "kernel on <values>", "balanced_accuracy": 0.8, "latency_us": 3.0, "weight": 1.0}
    notes = {"cross_validation": folds, "leaderboard": [candidate]}
    run = linear_run(GOOD, rows=RowCounts(300, 200), recipe={"members": [{"weight": 1}]}, notes=notes)
    bundle = bundle_of(run, tmp_path / "bundle")
    out_of_fold = replace(run.samples, held_out_scores=np.eye(2, dtype=np.float32)[[0] * 200])
    report, trained = report_of(bundle), api.TrainedRun(replace(run, samples=out_of_fold))
    assert [row["recall"] for row in trained.rows] == [1, 0]
    assert "81.00 % accuracy on the cross-validation folds" in report.verdict
    assert trained.balanced_accuracy == 0.8 and "kernel on <values>" in repr(trained)
    assert "80.00 %" in as_text(bundle_summary("bundle", read_manifest(bundle)))
    assert "kernel on &lt;values&gt;" in render(report.findings)
    noisy = X[500:] + np.random.default_rng(1).normal(0, 2, (400, 2))
    assert report_of(bundle, (noisy, Y[500:])).verdict.startswith("Ship ")


def test_the_scoring_that_an_older_release_saved_still_gives_a_verdict(good, report_of):
    report_of(good, whole())
    file = good / "measurements" / "comparison.json"
    newer = {"unit", "digest", "baselines", "no_baselines", "groups"}
    file.write_text(
        json.dumps({key: value for key, value in json.loads(file.read_text()).items() if key not in newer})
    )
    report = report_of(good)
    assert report.verdict.startswith("Ship ") and "No baseline has been trained" in render(report.findings)
