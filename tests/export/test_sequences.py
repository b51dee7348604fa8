"""Recurrent layers, normalizations and attention in every format, against ONNX Runtime on the original."""

from dataclasses import replace

import numpy as np
import onnx_sequences
import pytest
from formats import EMULATED, FORMATS, HOST, RUNNABLE, STAND_INS, run_in
from onnx_sequences import Draft, read

from radaredge.export.native.lowering.pipeline import lower
from radaredge.export.tflite import to_tflite
from radaredge.graph.executor import evaluate
from radaredge.graph.foreign import plain_session
from radaredge.graph.passes.guard import with_guard
from radaredge.graph.stored import dump_graph, load_graph

KINDS = (
    onnx_sequences.recurrent,
    onnx_sequences.normalization,
    onnx_sequences.attention,
    onnx_sequences.written_out_attention,
)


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
@pytest.mark.parametrize("seed", range(9))
@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_on_every_instruction_set(kind, seed):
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


@pytest.mark.slow
def test_sums_of_more_than_halide_would_keep_on_the_stack():
    check(*onnx_sequences.recurrent(3, "LSTM", steps=2, batch=6, units=300))


def test_attention_of_many_keys_is_one_kernel():
    model, samples = onnx_sequences.written_out_attention(0, keys=301)
    assert lower(with_guard(read(model)), HOST.isa).graph.nodes_of("Attention")
    check(model, samples)


@pytest.mark.parametrize(("row", "steps"), [(-1, [8, 1]), (2, [3, 6])])
def test_a_layer_stops_at_the_last_step_that_is_read(row, steps):
    draft = Draft(0)
    weights = draft.weights(2, 12, 3), draft.weights(2, 12, 4)
    states = draft.add("GRU", draft.computed(8, 2, 3), *weights, hidden_size=4, direction="bidirectional")
    states = draft.reshape(draft.add("Transpose", states, perm=(2, 0, 1, 3)), 2, 8, 8)
    model, samples = draft.finish(draft.add("Gather", states, draft.constant(row), axis=1))
    graph = read(model)
    assert [graph.shapes[node.name][0] for node in graph.nodes_of("Recurrent")] == steps
    check(model, samples)
