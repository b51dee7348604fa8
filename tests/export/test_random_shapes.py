"""Volumes, resampling and indexing in every format, against ONNX Runtime on the model as it was written."""

import numpy as np
import onnx_ir as ir
import pytest
from agreement import assert_formats_agree
from formats import EMULATED, RUNNABLE, STAND_INS
from random_shapes import LAYERS, model_around

from radaredge.graph.executor import evaluate
from radaredge.graph.foreign import plain_session
from radaredge.graph.onnx.reader import from_onnx
from radaredge.graph.stored import dump_graph, load_graph

each_layer = pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: layer.__name__)


def read(layer, seed):
    model, samples = model_around(layer, seed)
    session = plain_session(model)
    expected = np.concatenate([session.run(None, {"x": sample[None]})[0] for sample in samples])
    graph = load_graph(*dump_graph(from_onnx(ir.from_proto(model))))
    assert not graph.nodes_of("Foreign")
    np.testing.assert_allclose(
        evaluate(graph, samples), expected, atol=1e-4, rtol=1e-4, err_msg=f"seed {seed}"
    )
    return graph, samples


@each_layer
def test_reading(layer):
    for seed in range(8):
        read(layer, seed)


@pytest.mark.slow
@each_layer
def test_every_format(layer):
    targets = [*RUNNABLE, *STAND_INS, *EMULATED]
    for seed in range(3):
        assert_formats_agree(*read(layer, seed), targets[(3 * LAYERS.index(layer) + seed) % len(targets)])
