"""Channels last changes no score, and moves data only where it must."""

import numpy as np
import pytest
from hypothesis import given, settings
from random_graphs import networks
from tiny_runs import conv

from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.passes.layout import channels_last


def transposes(graph, samples):
    turned = channels_last(graph)
    np.testing.assert_allclose(evaluate(turned, samples), evaluate(graph, samples), rtol=1e-4, atol=1e-4)
    assert all(node.attrs["channels_last"] for node in turned.nodes_of("Conv"))
    return len(turned.nodes_of("Transpose"))


@settings(max_examples=40)
@given(networks())
def test_any_network_keeps_its_scores(case):
    transposes(*case)


@pytest.mark.parametrize(("channels", "count"), [(1, 0), (3, 1)])
def test_a_residual_network_moves_its_input_at_most(channels, count):
    random, builder = np.random.default_rng(0), Builder("samples", (1, channels, 5, 7))
    x = conv(builder, "samples", random, 4, relu=True)
    x = builder.add("Add", x, builder.add("Mul", conv(builder, x, random, 4), random.normal(size=(4, 1, 1))))
    logits = builder.add("Dense", builder.reshape(x, (1, 140)), random.normal(size=(3, 140)), np.zeros(3))
    samples = random.normal(size=(2, channels, 5, 7)).astype(np.float32)
    assert transposes(builder.finish(logits), samples) == count
