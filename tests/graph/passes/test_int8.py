"""A plan puts conversions between float and int8 nodes, and nowhere else."""

import numpy as np

from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.model import Plan, Scale
from radaredge.graph.passes.int8 import apply_plan

HALVES, WHOLES = Scale(0.5), Scale(1.0)
ROWS = np.float32([[-1.1, 0.3, 2.6, 100]])


def test_a_value_is_converted_once_for_all_its_int8_readers_and_back_for_float_ones():
    builder = Builder("samples", (1, 4))
    total = builder.add("Add", builder.add("Relu", "samples"), "samples")
    graph = builder.finish(builder.add("Neg", total))
    rounded = apply_plan(graph, Plan(("relu", "add"), dict.fromkeys(("samples", "relu", "add"), HALVES)))
    assert [node.op for node in rounded.nodes] == ["Convert", "Relu", "Add", "Convert", "Neg"]
    assert evaluate(rounded, ROWS).tolist() == [[1, -1, -5, -63.5]]


def test_the_pieces_of_a_concat_are_brought_to_its_scale_and_outputs_are_float():
    builder = Builder("samples", (1, 4))
    graph = builder.finish(builder.add("Concat", builder.add("Relu", "samples"), "samples", axis=1))
    rounded = apply_plan(
        graph, Plan(("relu", "concat"), {"samples": HALVES, "relu": HALVES, "concat": WHOLES})
    )
    assert [rounded.scales[name] for name in rounded.nodes_of("Concat")[0].inputs] == [WHOLES, WHOLES]
    assert rounded.scores not in rounded.scales
    assert evaluate(rounded, ROWS).tolist() == [[0, 0, 2, 64, -1, 0, 3, 100]]


def test_tuned_constants_replace_the_graphs_own_in_the_copy_only():
    builder = Builder("samples", (1, 4))
    graph = builder.finish(builder.add("Mul", "samples", builder.constant(2, "gain")))
    tuned = apply_plan(graph, Plan((), {}, {"gain": np.array(3, np.float32)}))
    assert (evaluate(graph, ROWS)[0, 3], evaluate(tuned, ROWS)[0, 3]) == (200, 300)
