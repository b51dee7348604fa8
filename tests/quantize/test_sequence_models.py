"""int8 around recurrent layers and attention."""

import numpy as np
import pytest
import torch
from exact_int8 import assert_native_is_exact
from formats import EMULATED, FORMATS, HOST, RUNNABLE, run_in
from onnx_sequences import Draft, read

from radaredge.graph.executor import evaluate
from radaredge.graph.passes.guard import with_guard
from radaredge.graph.passes.int8 import apply_plan
from radaredge.quantize.calibration import calibrate
from radaredge.quantize.fine_tuning import fine_tuned


def dense(draft, x, inputs, outputs):
    return draft.add("MatMul", x, draft.weights(inputs, outputs, spread=inputs**-0.5))


def recurrent_network(op, units):
    draft, rows = Draft(units), {"LSTM": 4, "GRU": 3}[op] * units
    x = draft.add("Relu", dense(draft, draft.computed(9, 1, 6), 6, 12))
    weights = draft.weights(1, rows, 12, spread=0.3), draft.weights(1, rows, units, spread=units**-0.5)
    model, _ = draft.finish(draft.add(op, x, *weights, hidden_size=units))
    return read(model), draft.random.normal(0, 1, (16, draft.size)).astype(np.float32)


def masked_network(fill):
    """A frame whose first value is negative is padding. The mask is as torch's encoder has it."""
    draft = Draft(0)
    frames, zero = draft.computed(1, 8, 6), draft.constant(np.float32(0))
    firsts = draft.reshape(draft.add("Gather", frames, draft.constant(0), axis=2), 1, 1, 8)
    mask = draft.add("Where", draft.add("Less", firsts, zero), draft.constant(np.float32(fill)), zero)
    x = dense(draft, frames, 6, 16)
    keys = draft.add("Transpose", dense(draft, x, 16, 16), perm=(0, 2, 1))
    scores = draft.add(
        "Add", draft.add("MatMul", draft.add("Mul", x, draft.constant(np.float32(0.25))), keys), mask
    )
    x = draft.add("Add", x, draft.add("MatMul", draft.add("Softmax", scores), x))
    model, _ = draft.finish(dense(draft, draft.add("LayerNormalization", x, draft.weights(16)), 16, 2))
    samples = draft.random.normal(0, 1, (16, draft.size)).astype(np.float32)
    samples[:, 0] = np.abs(samples[:, 0])
    return read(model), samples


def check_recurrent(op, units, target):
    graph, samples = recurrent_network(op, units)
    rounded = apply_plan(graph, calibrate(graph, samples))
    (node,) = rounded.nodes_of("Recurrent")
    assert rounded.producers[node.inputs[0]].inputs[1] in rounded.scales
    assert (node.inputs[1] in rounded.scales) == (units > 50)
    expected = evaluate(rounded, samples)
    assert 1e-4 < np.abs(expected - evaluate(graph, samples)).mean() < 0.01
    for kind in FORMATS:
        # In the middle, as a tie in an earlier layer may round either way.
        assert np.median(np.abs(run_in(kind, rounded, samples, target) - expected).max(axis=1)) < 1e-5, kind


@pytest.mark.parametrize(("op", "units"), [("LSTM", 67), ("GRU", 10)])
def test_a_recurrent_layer_takes_exact_sums(op, units):
    check_recurrent(op, units, HOST)


@pytest.mark.slow
@pytest.mark.parametrize("target", [*EMULATED, *RUNNABLE[-3:]], ids=lambda target: target.name)
def test_int8_recurrent_weights_on_other_vector_units(target):
    check_recurrent("GRU", 61, target)


@pytest.mark.parametrize("fill", [-np.inf, -1e9])
def test_a_mask_does_not_take_the_range_of_the_scores(fill):
    graph, samples = masked_network(fill)
    plan = calibrate(graph, samples)
    assert all(node.name in plan.int8_nodes for node in graph.nodes_of("Dense"))
    assert np.abs(evaluate(apply_plan(graph, plan), samples) - evaluate(graph, samples)).mean() < 0.03


def test_a_sample_that_is_all_padding_gets_no_answer():
    graph, samples = masked_network(-np.inf)
    rounded = with_guard(apply_plan(graph, calibrate(graph, samples)))
    assert_native_is_exact(rounded, samples)
    samples[1] = -1
    for guarded in (with_guard(graph), rounded):
        for kind in FORMATS:
            has_answer = np.isfinite(run_in(kind, guarded, samples[:3])).all(axis=1)
            assert has_answer.tolist() == [True, False, True], kind


@pytest.mark.parametrize("network", [lambda: recurrent_network("LSTM", 8), lambda: masked_network(-np.inf)])
def test_fine_tuning_reaches_every_layer(network):
    graph, samples = network()
    gradients = []

    def trainer(module, loss, rows, _):
        gradients.extend(torch.autograd.grad(loss(torch.arange(rows)), list(module.parameters())))

    fine_tuned(graph, calibrate(graph, samples), samples, trainer, lambda _: 0.0)
    of_weights = [gradient for gradient in gradients if gradient.ndim == 2]
    assert len(of_weights) == len(graph.nodes_of("Dense"))
    assert all(gradient.isfinite().all() and gradient.any() for gradient in of_weights)
