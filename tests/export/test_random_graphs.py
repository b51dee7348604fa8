"""Random graphs in every format, and on every instruction set."""

from dataclasses import replace

import numpy as np
import pytest
from agreement import assert_formats_agree
from formats import EMULATED, HOST, RUNNABLE, STAND_INS, run_in
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from random_graphs import LAYERS, networks

from radaredge.graph.builder import Builder


def examples(count):
    return settings(max_examples=count, phases=[Phase.generate])


def one_of(targets):
    """The graphs that are drawn must not depend on how many instruction sets this CPU has."""
    return st.integers(0, 2**10).map(lambda number: targets[number % len(targets)])


@pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: layer.__name__.strip("_"))
@examples(3)
@given(st.data(), one_of(RUNNABLE))
def test_each_layer(layer, data, target):
    assert_formats_agree(*data.draw(networks(layer)), target)


@pytest.mark.parametrize("target", RUNNABLE, ids=lambda target: target.name)
def test_a_long_sum_keeps_its_digits(target):
    builder, samples = Builder("samples", (1, 1, 200, 63)), np.full((1, 1, 200, 63), 0.1, np.float32)
    graph = builder.finish(builder.add("ReduceMean", "samples", axes=(2, 3)))
    np.testing.assert_allclose(run_in("native", graph, samples, target), 0.1, rtol=1e-5)


@examples(12)
@given(networks(), one_of(RUNNABLE))
def test_networks(network, target):
    assert_formats_agree(*network, target)


@pytest.mark.slow
@examples(120)
@given(networks(most_layers=4), one_of([*RUNNABLE, *STAND_INS, HOST.with_arithmetic_of(EMULATED[0])]))
def test_many_networks(network, target):
    assert_formats_agree(*network, target)


@pytest.mark.slow
@examples(120)
@given(networks(), st.sampled_from(EMULATED))
def test_networks_on_arm(network, target):
    assert_formats_agree(*network, target)


@pytest.mark.slow
@examples(40)
@given(networks(), st.sampled_from([HOST, EMULATED[1]]))
def test_networks_in_float16(network, target):
    expected = run_in("onnx", *network)
    np.testing.assert_allclose(
        run_in("native", *network, replace(target, half=True)),
        expected,
        atol=0.03 * np.abs(expected).max() + 1e-3,
    )
