"""Imported pipelines that fill in missing values, against scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from radaredge import api
from radaredge.edge import CheckError, load, vectors
from radaredge.export import verification
from radaredge.export.bundle import write_bundle

RANDOM = np.random.default_rng(0)
LABELS = np.arange(120) % 3
ROWS = (RANDOM.normal(size=(120, 6)) + 2 * np.eye(6)[LABELS]).astype(np.float32)
ROWS[RANDOM.random(ROWS.shape) < 0.1] = np.nan


def imported(classifier):
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), classifier).fit(ROWS, LABELS)
    return pipeline, api.import_model(pipeline).contents


def test_the_test_vectors_have_gaps_in_every_column_and_every_format_fills_them(tmp_path):
    pipeline, run = imported(LogisticRegression())
    variants = ["onnx-fp32", "tflite-fp32", "native-fp32"]
    write_bundle(run, tmp_path / "bundle", lambda _: ({}, True), only=variants, search_vectors=False)
    for variant in variants:
        model = load(tmp_path / "bundle", variant)
        np.testing.assert_allclose(model.scores(ROWS), pipeline.predict_proba(ROWS), atol=1e-5)
        assert model.passes_self_test()
    assert np.isnan(vectors.read_samples(tmp_path / "bundle", model.manifest)).any(axis=0).all()


def test_a_wrong_row_with_a_gap_is_reported_as_a_disagreement(tmp_path, monkeypatch):
    _, run = imported(RandomForestClassifier(5, random_state=0))
    run = replace(run, samples=replace(run.samples, calibration=ROWS[np.isnan(ROWS).any(axis=1)]))
    verify_float = verification._verify_float

    def with_last_row_wrong(kind, files, outputs, *rest):
        outputs["scores"][-1] += 0.1
        return verify_float(kind, files, outputs, *rest)

    monkeypatch.setattr(verification, "_verify_float", with_last_row_wrong)
    with pytest.raises(CheckError, match="given its own features, on 1 of 1 samples"):
        write_bundle(run, tmp_path / "b", lambda _: ({}, True), only=["native-fp32"], search_vectors=False)
