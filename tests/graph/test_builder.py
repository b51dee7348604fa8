"""What the builder promises the passes: unique names, right shapes, and nothing that is not needed."""

import numpy as np

from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate

ROWS = np.arange(12, dtype=np.float32).reshape(2, 2, 3)


def test_a_name_that_is_taken_gets_a_number():
    builder = Builder("samples", (1, 2, 3))
    assert [builder.add("Neg", "samples", name=name) for name in ("a", "a", "samples")] == [
        "a",
        "a_2",
        "samples_2",
    ]


def test_only_what_an_output_needs_is_kept():
    builder = Builder("samples", (1, 2, 3))
    builder.add("Mul", "samples", 5.0, name="unused")
    graph = builder.finish(
        builder.add("Neg", "samples"), unknown=builder.add("ReduceMax", "samples", axes=(1, 2))
    )
    assert ([node.op for node in graph.nodes], graph.constants) == (["Neg", "ReduceMax"], {})
    np.testing.assert_array_equal(evaluate(graph, ROWS), -ROWS)
    assert evaluate(graph, ROWS, "unknown").ravel().tolist() == [5, 11]


def test_reshapes_never_pile_up():
    builder = Builder("samples", (1, 2, 3))
    flat = builder.reshape("samples", (1, 6))
    assert builder.reshape(flat, (1, 2, 3)) == "samples"
    assert len(builder.finish(builder.reshape(flat, (1, 3, 2))).nodes) == 1


def test_slices_and_padding_are_numpys():
    builder = Builder("samples", (1, 2, 3))
    graph = builder.finish(builder.padded(builder.sliced("samples", 2, range(0, 3, 2)), 1, 2, 1))
    np.testing.assert_array_equal(evaluate(graph, ROWS), np.pad(ROWS[:, :, ::2], ((0, 0), (2, 1), (0, 0))))
