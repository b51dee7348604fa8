"""What follows a layer is folded into it only where that changes no score."""

import numpy as np
import pytest
from hypothesis import given, settings
from random_graphs import networks
from tiny_runs import conv

from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.passes.fusion import fuse

SAMPLES = np.random.default_rng(0).normal(0, 5, (3, 2, 4, 4)).astype(np.float32)
BY_CHANNEL, BY_COLUMN = np.reshape([2, -1, 3, 0.5], (4, 1, 1)), [2, -1, 3, 0.5]


def ops_after_fusing(graph, samples=SAMPLES):
    fused = fuse(graph)
    np.testing.assert_allclose(evaluate(fused, samples), evaluate(graph, samples), rtol=1e-4, atol=1e-4)
    return [node.op for node in fused.nodes]


@pytest.mark.parametrize(
    ("followers", "left"),
    [
        ([("Mul", BY_CHANNEL), ("Add", BY_CHANNEL), ("Relu",), ("Min", 6.0)], []),
        ([("Mul", BY_COLUMN), ("Relu",)], ["Mul", "Relu"]),
        ([("Relu",), ("Mul", BY_CHANNEL)], ["Mul"]),
        ([("Relu",), ("Min", 5.0)], ["Min"]),
    ],
)
def test_what_a_convolution_absorbs(followers, left):
    builder = Builder("samples", (1, 2, 4, 4))
    x = conv(builder, "samples", np.random.default_rng(0), 4)
    for op, *constants in followers:
        x = builder.add(op, x, *constants)
    assert ops_after_fusing(builder.finish(x)) == ["Conv", *left]


@pytest.mark.parametrize("reason", ["another reader", "an output", "another section"])
def test_a_value_that_is_needed_as_it_is_stays(reason):
    builder = Builder("samples", (1, 2, 4, 4))
    layer = conv(builder, "samples", np.random.default_rng(0), 4)
    builder.section = "head" if reason == "another section" else "network"
    x = builder.add("Relu", layer)
    x = builder.add("Sub", x, layer) if reason == "another reader" else x
    graph = builder.finish(x, unknown=layer) if reason == "an output" else builder.finish(x)
    assert "Relu" in ops_after_fusing(graph)


@settings(max_examples=25)
@given(networks())
def test_any_network_keeps_its_scores(case):
    assert len(ops_after_fusing(*case)) <= len(case[0].nodes)
