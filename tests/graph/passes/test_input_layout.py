"""The graph itself picks the channel and puts I before Q."""

import numpy as np
import pytest

from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.passes.input_layout import taking_recorded
from radaredge.recordings.input_spec import InputSpec
from radaredge.recordings.readers import Reading


@pytest.mark.parametrize("q_first", [False, True])
@pytest.mark.parametrize("channel", [None, 0, 2])
def test_recorded_samples_become_those_of_training(channel, q_first):
    builder = Builder("samples", (1, 5, 2))
    graph = builder.finish(builder.add("Mul", "samples", [1, 10]))
    shape, axis = ((5,), None) if channel is None else ((5, 3), 1)
    spec = InputSpec(shape, "complex64", reading=Reading(channel=channel), channel_axis=axis, q_first=q_first)
    recorded = np.random.default_rng(0).normal(size=(2, *shape, 2)).astype(np.float32)
    trained = recorded if channel is None else recorded[:, :, channel]
    expected = (trained[..., ::-1] if q_first else trained) * np.float32([1, 10])
    np.testing.assert_array_equal(evaluate(taking_recorded(graph, spec), recorded), expected)
