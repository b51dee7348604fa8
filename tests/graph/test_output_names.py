"""An output keeps its name through every pass, the stored form and the files that runtimes read."""

import numpy as np
import pytest

from radaredge.edge.runtimes import open_runtime
from radaredge.export.tflite import to_tflite
from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.onnx.writer import to_onnx
from radaredge.graph.passes.fusion import fuse
from radaredge.graph.passes.guard import with_guard
from radaredge.graph.passes.layout import channels_last
from radaredge.graph.stored import dump_graph, load_graph

ROWS = np.float32([[1, 4, 9]])
EXPECTED = {"scores": [[1, 2, 3]], "state": [[-1, -4, -9]], "unknown": [[9]]}


@pytest.fixture
def graph():
    """Its layers are named as the wrong outputs are."""
    builder = Builder("samples", (1, 3))
    return builder.finish(
        builder.add("Sqrt", "samples", name="unknown"),
        state=builder.add("Neg", "samples"),
        unknown=builder.add("ReduceMax", "samples", axes=(1,), name="scores"),
    )


def test_in_the_graph(graph):
    changed = load_graph(*dump_graph(channels_last(with_guard(fuse(graph)))))
    assert {name: evaluate(changed, ROWS, name).tolist() for name in changed.outputs} == EXPECTED


@pytest.mark.parametrize("suffix", ["onnx", "tflite"])
def test_in_files(graph, suffix, tmp_path):
    path = tmp_path / f"model.{suffix}"
    path.write_bytes(to_tflite(graph) if suffix == "tflite" else to_onnx(graph).SerializeToString())
    found = open_runtime(path, 1).run(ROWS)
    assert found.keys() == EXPECTED.keys()
    for name, rows in found.items():
        np.testing.assert_allclose(rows, EXPECTED[name], rtol=1e-6)
