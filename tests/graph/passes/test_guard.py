"""NaN or infinity inside a model reaches its scores, and a model that can make neither is left alone."""

import numpy as np
import pytest

from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.model import Scale
from radaredge.graph.passes.guard import with_guard


def model(*steps, section="network"):
    """It ends in an int8 node, which turns infinity into a plausible number."""
    builder, x = Builder("samples", (1, 2)), "samples"
    builder.section = section
    for op, *constants in steps:
        x = builder.add(op, *constants, x)
    return builder.finish(builder.add("Convert", x, scale=Scale(0.5)))


@pytest.mark.parametrize(("step", "bad"), [(("Log",), 0), (("Sqrt",), -1), (("Div", 1.0), 0), (("Exp",), 99)])
def test_only_the_sample_that_fails_loses_its_answer(step, bad):
    graph, rows = model(step), np.float32([[1, 3], [1, bad]])
    plain, guarded = evaluate(graph, rows), evaluate(with_guard(graph), rows)
    assert np.isfinite(plain[1, 0]) and np.isnan(guarded[1]).all()
    np.testing.assert_array_equal(guarded[0], plain[0])


@pytest.mark.parametrize(
    "steps", [[("Max", 1e-6), ("Log",)], [("Abs",), ("Sqrt",)], [("Abs",), ("Add", 1e-3), ("Div", 1.0)]]
)
def test_a_floor_needs_no_guard(steps):
    graph = model(*steps)
    assert with_guard(graph) is graph


def test_only_our_own_front_ends_are_trusted():
    graph = model(("Log",), section="front_end")
    assert with_guard(graph, trusted_front_end=True) is graph
    assert with_guard(graph) is not graph


def test_a_constant_sample_can_be_refused():
    guarded = with_guard(model(("Log",)), refuse_constant=True)
    assert np.isnan(evaluate(guarded, np.float32([[2, 2], [2, 3]]))).all(axis=1).tolist() == [True, False]
