"""Recurrent layers, normalizations and attention in every format, against ONNX Runtime on the original."""

from dataclasses import replace

import numpy as np
import onnx_sequences
import pytest
from formats import EMULATED, FORMATS, HOST, RUNNABLE, STAND_INS, run_in
from onnx_sequences import read

from radaredge.export.tflite import to_tflite
from radaredge.graph.executor import evaluate
from radaredge.graph.foreign import plain_session
from radaredge.graph.stored import dump_graph, load_graph

KINDS = (onnx_sequences.recurrent, onnx_sequences.normalization, onnx_sequences.attention)


def original(model, samples):
    session = plain_session(model)
    return np.concatenate([session.run(None, {"x": sample[None]})[0] for sample in samples])


def check(model, samples, target=HOST):
    graph, expected = load_graph(*dump_graph(read(model))), original(model, samples)
    found = {kind: run_in(kind, graph, samples, target) for kind in FORMATS}
    for kind, scores in {**found, "executor": evaluate(graph, samples)}.items():
        np.testing.assert_allclose(scores, expected, rtol=1e-4, atol=2e-5, err_msg=kind)


@pytest.mark.parametrize(("seed", "op"), list(enumerate(["GRU", "GRU", "LSTM", "RNN"])))
def test_each_cell(seed, op):
    check(*onnx_sequences.recurrent(seed, op), RUNNABLE[seed % len(RUNNABLE)])


def test_normalizations():
    check(*onnx_sequences.normalization(1))


def test_attention():
    check(*onnx_sequences.attention(2))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_on_every_vector_unit(kind, seed):
    targets = [*EMULATED, *RUNNABLE, *STAND_INS]
    check(*kind(100 + seed), targets[seed % len(targets)])


def test_a_long_sequence_loops():
    model, samples = onnx_sequences.recurrent(5, "LSTM", steps=1003)
    check(model, samples)
    short = read(onnx_sequences.recurrent(5, "LSTM", steps=30)[0])
    assert len(to_tflite(read(model))) < len(to_tflite(short)) + 1000


@pytest.mark.slow
def test_float16_keeps_the_state():
    model, samples = onnx_sequences.recurrent(5, "LSTM", steps=300)
    found = run_in("native", read(model), samples, replace(EMULATED[1], half=True))
    np.testing.assert_allclose(found, original(model, samples), rtol=0.01, atol=0.01)
