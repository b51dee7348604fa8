"""Forms of ONNX model that need care before or while they are read, against torch and NumPy."""

import numpy as np
import pytest
import torch
from onnx_models import saved

from radaredge import api
from radaredge.graph.executor import evaluate
from radaredge.graph.passes.layout import foreign_faults

X = np.random.default_rng(0).standard_normal((4, 8, 3), np.float32)


def imported(folder, body, **weights):
    path = saved(folder, "(float[1, 8, 3] x) => (float[1, C] y)", body, **weights)
    return api.import_model(path).contents.graph


@pytest.mark.parametrize(("mode", "pads"), [("SAME_UPPER", (1, 2)), ("SAME_LOWER", (2, 1))])
def test_a_dilated_convolution_with_same_padding(mode, pads, tmp_path):
    weight = X[:2, :, :2].copy()
    body = f'a = Conv <auto_pad = "{mode}", dilations = [3], kernel_shape = [2]> (x, w) y = Flatten (a)'
    expected = torch.conv1d(torch.tensor(np.pad(X, [(0, 0), (0, 0), pads])), torch.tensor(weight), dilation=3)
    np.testing.assert_allclose(
        evaluate(imported(tmp_path, body, w=weight), X), expected.flatten(1), atol=1e-5
    )


def test_a_sum_of_overlapping_slices_of_a_slice(tmp_path):
    slices = " ".join(f"s{i} = Slice (a, c{i}, c{i + 2}, c1)" for i in range(4))
    body = f"a = Slice (x, c0, c5, c1) {slices} b = Sum (s0, s1, s2, s3) y = Flatten (b)"
    graph = imported(tmp_path, body, **{f"c{i}": np.int64([i]) for i in range(6)})
    expected = sum(X[:, i : i + 2] for i in range(4))
    np.testing.assert_allclose(evaluate(graph, X), expected.reshape(4, -1), atol=1e-6)


def test_an_unfolded_constant_is_an_operand_of_an_unsupported_operator(tmp_path):
    body = "a = CumSum (w, axis) b = Conv (a, x) y = Flatten (b)"  # ONNX folds CumSum only with a scalar axis
    weight = X[:1].copy()
    graph = imported(tmp_path, body, w=weight, axis=np.int64([2]))
    assert foreign_faults(graph)
    np.testing.assert_allclose(evaluate(graph, X)[:, 1], (X * weight.cumsum(2)).sum((1, 2)), atol=1e-5)


def test_a_decoder_of_a_constant_sequence_is_left_to_onnx_runtime(tmp_path):
    body = "every, last = GRU <hidden_size = 3> (queries, w, r, , , x) y = Flatten (last)"
    graph = imported(tmp_path, body, queries=(2, 8, 5), w=(1, 9, 5), r=(1, 9, 3))
    assert foreign_faults(graph) == ["operator GRU with a constant sequence is not supported"]
