from dataclasses import replace

import numpy as np
import pytest
from tiny_runs import tiny_forest_run, tiny_run

from radaredge.edge import load, vectors
from radaredge.edge.manifest import read_manifest
from radaredge.export.bundle import write_bundle
from radaredge.export.reference import references
from radaredge.export.synthetic import CoarseStatistics
from radaredge.export.vectors import make_vectors
from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate, observe
from radaredge.graph.run import Run, Samples
from radaredge.recordings.input_spec import InputSpec


def run_of(graph, rows):
    scores = evaluate(graph, rows)
    samples = Samples(rows, rows, scores.argmax(axis=1), scores, np.zeros(0, np.uint64))
    return Run(graph, tuple("abc"), InputSpec(rows.shape[1:]), samples)


@pytest.fixture(scope="module")
def shipped(tiny_bundle):
    return vectors.read_samples(tiny_bundle, read_manifest(tiny_bundle))


def test_they_reach_every_class_and_stay_off_saturation(tiny_bundle, shipped):
    (zeros, flat, impulse), found = shipped[:3], shipped[3:]
    assert not zeros.any() and np.ptp(flat) == 0 and flat.all() and np.count_nonzero(impulse) == 1
    scores = load(tiny_bundle, "onnx-fp32").scores(found)
    assert np.bincount(scores.argmax(axis=1)).min() >= 8 and scores.max() < 0.97
    assert read_manifest(tiny_bundle).reached_classes == ["car", "tank", "truck"]
    graph = references(tiny_run())["int8"].graph
    for name, value in observe(graph, found):
        if name in graph.scales:
            assert (graph.scales[name].quantize(value.numpy()) == 127).mean() < 0.03, name
    np.testing.assert_array_equal(shipped.astype(np.float16), shipped)


def test_other_recordings_of_the_same_strength_give_the_same_vectors(shipped):
    run = tiny_run()
    noise = np.random.default_rng(1).uniform(0, 200, (9, 1, 16, 16)).astype(np.float32)
    run = replace(run, samples=replace(run.samples, calibration=noise, validation=noise))
    np.testing.assert_array_equal(make_vectors(run, references(run)), shipped)


def test_a_tables_columns_keep_their_own_units():
    sizes, offsets = np.array([1e-6, 1, 1e7]), np.array([0, 1e5, 0])
    rows = (np.random.default_rng(0).normal(size=(99, 3)) * sizes + offsets).astype(np.float32)
    builder = Builder("samples", (1, 3))
    standardised = builder.add("Div", builder.add("Sub", "samples", offsets), sizes)
    run = run_of(builder.finish(builder.add("Softmax", standardised, axis=1)), rows)
    scores = evaluate(run.graph, make_vectors(run, references(run))[3:])
    assert np.bincount(scores.argmax(axis=1)).min() >= 8 and scores.max() < 0.97
    statistics = CoarseStatistics.of(rows)
    assert not (np.log2(statistics.spread) % 1).any() and not (statistics.centre % statistics.spread).any()


def test_classes_are_reached_without_a_gradient():
    run = tiny_forest_run()
    run = replace(run, input=replace(run.input, allow_missing=False))  # so no rows come from the thresholds
    labels = evaluate(run.graph, make_vectors(run, references(run))).argmax(axis=1)
    assert np.bincount(labels).min() >= 8


def test_a_class_that_cannot_be_reached_is_missing_from_the_manifest(tmp_path):
    builder = Builder("samples", (1, 2))
    logits = builder.add("Dense", "samples", [[1, 0], [0, 0], [-1, 0]], [0, -1, 0])
    rows = np.random.default_rng(0).normal(size=(9, 2)).astype(np.float32)
    run = run_of(builder.finish(builder.add("Softmax", logits, axis=1)), rows)
    write_bundle(run, tmp_path / "bundle", lambda _: ({}, True), only=["onnx-fp32"])
    assert read_manifest(tmp_path / "bundle").reached_classes == ["a", "c"]


def test_zeros_are_left_out_where_a_normalization_makes_noise_of_them():
    random, builder = np.random.default_rng(0), Builder("samples", (1, 40))
    x = builder.add("Add", "samples", 30.0)
    centred = builder.add("Sub", x, builder.add("ReduceMean", x, axes=(1,)))
    variance = builder.add("ReduceMean", builder.add("Mul", centred, centred), axes=(1,))
    x = builder.add("Div", centred, builder.add("Sqrt", builder.add("Add", variance, 1e-5)))
    logits = builder.add("Dense", x, random.normal(0, 0.2, (3, 40)), np.zeros(3))
    rows = random.normal(0, 30, (20, 40)).astype(np.float32)
    run = run_of(builder.finish(builder.add("Softmax", logits, axis=1)), rows)
    kept = make_vectors(run, references(run))
    assert len(kept) >= 12 and np.ptp(kept, axis=1).all()
