"""What torch writes for moves and indexing, and the edges of those operators, against torch and NumPy."""

from dataclasses import replace

import numpy as np
import onnx_ir as ir
import pytest
import torch
from formats import FORMATS, HOST, run_in
from onnx import TensorProto
from random_shapes import Net
from torch.nn import functional

from radaredge.graph.executor import evaluate
from radaredge.graph.foreign import plain_session
from radaredge.graph.onnx.reader import from_onnx
from radaredge.graph.passes.guard import with_guard
from radaredge.graph.passes.layout import channels_last


def net_of(*shape):
    net = Net(0)
    net.input_shape = [1, *shape]
    return net


def graph_of(net, result):
    flat = net.add("Reshape", net.add("Cast", result, to=TensorProto.FLOAT), [1, -1])
    return from_onnx(ir.from_proto(net.model(flat)))


def in_every_format(graph, samples):
    return [evaluate(graph, samples), *(run_in(kind, graph, samples) for kind in FORMATS)]


def test_what_follows_a_3d_convolution_is_fused_and_nothing_is_transposed_between_layers():
    net = net_of(4, 5, 6, 7)
    ones = np.ones(4, np.float32)
    first = net.add("Relu", net.add("BatchNormalization", net.conv("x", 4, 3), ones, ones, ones, ones))
    graph = graph_of(
        net, net.add("GlobalAveragePool", net.add("Relu", net.add("Add", net.conv(first, 4, 3), first)))
    )
    assert [node.op for node in graph.nodes if node.attrs.get("relu")] == ["Conv", "Add"]
    assert not graph.nodes_of("Mul") and len(graph.nodes_of("Add")) == 1
    assert len(channels_last(graph).nodes_of("Transpose")) == 1  # of the input


@pytest.mark.slow
def test_an_uneven_adaptive_pool_is_one_sum():
    class Pool(torch.nn.Module):
        def forward(self, x):
            return functional.adaptive_avg_pool2d(x, (3, 4)).flatten(1)

    x = torch.randn(2, 2, 11, 9, generator=torch.Generator().manual_seed(0))
    graph = from_onnx(torch.onnx.export(Pool().eval(), (x[:1],), verbose=False).model)
    assert len(graph.nodes_of("ReduceSum")) == 1 and not graph.nodes_of("Add")
    np.testing.assert_allclose(evaluate(graph, x.numpy()), Pool()(x), atol=1e-6)


def test_a_sum_of_slices_that_leaves_one_out_stays_as_it_is():
    net = net_of(4, 3)
    rows = [net.add("Gather", "x", np.int64(row), axis=1) for row in (0, 1, 2, 2)]
    x = np.arange(12, dtype=np.float32).reshape(1, 4, 3)
    np.testing.assert_array_equal(
        evaluate(graph_of(net, net.add("Sum", *rows)), x), x[:, [0, 1, 2, 2]].sum(axis=1)
    )


def test_an_index_out_of_range_gives_no_answer():
    net = net_of(2)
    table = net.weights(5, 3)
    graph = with_guard(graph_of(net, net.add("Gather", table, net.add("Cast", "x", to=TensorProto.INT64))))
    samples = np.float32([[0, 4.9], [-1.5, -5], [0, 5], [-6, 1], [1e12, 0]])
    for found in in_every_format(graph, samples):
        np.testing.assert_array_equal(found[:2], table[[0, 4, -1, -5]].reshape(2, -1))
        assert np.isnan(found[2:]).all()


@pytest.mark.parametrize(("rows", "k"), [(1, 1), (2, 35), (19, 35)])
def test_ties_go_to_the_earlier_index(rows, k):
    net = net_of(rows, 40)
    values, indices = net.add("TopK", "x", [k], outputs=2)
    graph = graph_of(net, net.add("Concat", values, net.add("Cast", indices, to=TensorProto.FLOAT), axis=2))
    samples = net.random.choice(np.float32([-3, -1, -0.0, 0, 2]), (4, rows, 40))
    order = np.argsort(-samples, kind="stable")[..., :k]
    expected = np.concatenate([np.take_along_axis(samples, order, 2), order], axis=2)
    for found in in_every_format(graph, samples):
        np.testing.assert_array_equal(found, expected.reshape(4, -1))


def test_integers_divide_exactly():
    net, divisors = net_of(1), np.r_[-60:0, 1:60]
    whole = net.add("Cast", "x", to=TensorProto.INT64)
    is_odd = net.add("Cast", net.add("Mod", whole, [2]), to=TensorProto.BOOL)
    either = net.add("Cast", net.add("Xor", is_odd, net.add("Less", whole, [0])), to=TensorProto.INT64)
    results = net.add("Div", whole, divisors), net.add("Mod", whole, divisors), either
    x = np.arange(-2500, 2500)[:, None]
    expected = np.hstack([np.trunc(x / divisors), x % divisors, (x % 2 == 1) ^ (x < 0)])
    for found in in_every_format(graph_of(net, net.add("Concat", *results, axis=1)), x.astype(np.float32)):
        np.testing.assert_array_equal(found, expected)


def test_nan_and_infinity_can_be_replaced():
    net = net_of(4)
    ratio = net.add("Div", "x", np.float32([0, 0, 0, 2]))
    number = net.add("Where", net.add("IsNaN", ratio), np.float32(7), ratio)
    bounded = net.add("Where", net.add("IsInf", number, detect_negative=0), np.float32(8), number)
    graph = with_guard(graph_of(net, net.add("Where", net.add("IsInf", bounded), np.float32(9), bounded)))
    for found in in_every_format(graph, np.float32([[0, 1, -1, 1]])):
        np.testing.assert_array_equal(found, [[7, 8, 9, 0.5]])


def test_float16_code_keeps_large_indices():
    net = net_of(3001)
    place = net.add("ArgMax", "x", axis=1)
    graph = graph_of(
        net, net.add("Gather", np.arange(3001, dtype=np.float32) % 7, net.add("Sub", place, [2]))
    )
    found = run_in("native", graph, np.eye(3001, dtype=np.float32)[-4:], replace(HOST, half=True))
    np.testing.assert_array_equal(found.ravel(), np.arange(2995, 2999) % 7)


def test_constants_that_onnx_leaves_unfolded_are_worked_out():
    net = net_of(6)
    places = net.add("CumSum", [1, 2, 2], [0])  # ONNX's reference takes only a scalar axis
    graph = graph_of(net, net.add("Gather", "x", places, axis=1))
    np.testing.assert_array_equal(evaluate(graph, np.float32([range(6)])), [[1, 3, 5]])
    assert [node.op for node in graph.nodes] == ["Slice"]


@pytest.mark.parametrize(("op", "exact"), [("Sin", np.sin), ("Cos", np.cos), ("Atan", np.arctan)])
def test_trigonometry_is_as_exact_as_the_angle(op, exact):
    x = np.r_[np.linspace(-7, 7, 2001), np.geomspace(1e-9, 1e4, 500), -np.geomspace(1e-9, 1e4, 500)]
    x, net = x.astype(np.float32)[None], net_of(len(x))
    for found in in_every_format(graph_of(net, net.add(op, "x")), x):
        assert (np.abs(found - exact(x.astype(np.float64))) <= 5e-7 + 2e-7 * np.abs(x) * (op != "Atan")).all()


@pytest.mark.slow
def test_a_phase_is_torchs_on_the_axes_and_at_the_origin():
    class Phase(torch.nn.Module):
        def forward(self, x):
            return torch.atan2(x[:, 1], x[:, 0])

    x = torch.cartesian_prod(*[torch.tensor([-2.0, -0.5, 0.0, 0.5, 2.0])] * 2).T[None]
    model = torch.onnx.export(Phase().eval(), (x,), verbose=False)
    (expected,) = plain_session(model.model_proto).run(None, {"x": x.numpy()})
    for found in in_every_format(with_guard(from_onnx(model.model)), x.numpy()):
        np.testing.assert_allclose(found, expected, atol=1e-6)
