"""A bundle that takes windows of I/Q frames, and whose answers are known in closed form."""

from dataclasses import replace

import numpy as np

from radaredge import api
from radaredge.datasets.hashes import sample_hashes
from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.run import Run, Samples, save_run
from radaredge.recordings.readers import Reading
from radaredge.recordings.samples import InputSpec
from radaredge.recordings.windows import Windowing

CLASSES = ("near\tby", "far")
LENGTH, HOP, RANGES = 8, 3, 2
SPEC = InputSpec((LENGTH, RANGES), "complex64", window=Windowing(LENGTH, HOP))
_WEIGHTS = np.random.default_rng(0).normal(size=(2, LENGTH * RANGES * 2)) / 5000
_built = {}


def expected_scores(frames, starts):
    """The probabilities of the windows from `starts` in complex (time, RANGES)."""
    windows = np.array([frames[start : start + LENGTH] for start in starts], np.complex64)
    odds = np.exp(windows.view(np.float32).reshape(len(windows), -1) @ _WEIGHTS.T)
    return odds / odds.sum(axis=1, keepdims=True)


def windowed_bundle(tmp_path_factory):
    """Built once a session. It remembers that its training files had the array `iq`."""
    if not _built:
        folder = tmp_path_factory.mktemp("windowed")
        builder = Builder("samples", (1, *SPEC.float_shape))
        builder.section = "network"
        logits = builder.add(
            "Dense", builder.reshape("samples", (1, _WEIGHTS.shape[1])), _WEIGHTS, np.zeros(2)
        )
        builder.section = "head"
        graph = builder.finish(builder.add("Softmax", logits, axis=1))
        rows = np.random.default_rng(1).normal(0, 1000, (24, *SPEC.float_shape)).astype(np.float32)
        scores = evaluate(graph, rows)
        samples = Samples(rows, rows, scores.argmax(axis=1), scores, sample_hashes(rows))
        save_run(Run(graph, CLASSES, replace(SPEC, reading=Reading(array="iq")), samples), folder / "run")
        api.export(folder / "run", folder / "bundle")
        _built["bundle"] = folder / "bundle"
    return _built["bundle"]
