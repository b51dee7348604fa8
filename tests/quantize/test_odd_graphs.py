"""Every step of quantization copes with the shapes and infinities that imported models have."""

import numpy as np
import pytest
import torch
from formats import FORMATS, run_in
from onnx_models import saved

from radaredge import api
from radaredge.graph.executor import evaluate
from radaredge.graph.passes.guard import with_guard
from radaredge.graph.passes.int8 import apply_plan
from radaredge.quantize.budget import Budget, quantize_to_budget
from radaredge.quantize.calibration import calibrate
from radaredge.quantize.equalisation import equalised

X = np.random.default_rng(0).standard_normal((16, 2, 4, 4), np.float32)
CONSTANTS = {
    **{"filters": (3, 2, 3, 3), "single": (3, 1, 4, 4), "w": (32, 3), "v": (3, 3), "column": (32, 1)},
    **{"by_class": (32, 12), "shared": (4, 1), "mask": np.float32([0, 0, -np.inf])},
    **{"zero": np.float32(0), "never": np.float32(-np.inf), "last": np.int64(-1)},
    **{"frames": np.int64([2, 1, 4, 4]), "rows": np.int64([1, -1, 4]), "steps": np.int64([1, -1, 3])},
    **{"flat": np.int64([1, -1]), "pads": np.int64([0, 0, 0, 0, 0, 0, 1, 1])},
}
# Each reads x, or f, which is x flattened, and gives z.
NETWORKS = {
    "logits as channels": "a = Conv (x, filters) b = GlobalAveragePool (a) z = Softmax <axis = 1> (b)",
    "logits behind two axes": "a = MatMul (f, w) b = Reshape (a, steps) z = Softmax (b)",
    "logits without a batch axis": "a = MatMul (f, w) b = Squeeze (a) z = Softmax (b)",
    "one layer for every class": """
        a = MatMul (f, by_class) b = Reshape (a, rows) c = MatMul (b, shared) z = Softmax <axis = 1> (c)""",
    "a softmax at each step": """
        a = MatMul (f, by_class) b = Reshape (a, steps) c = Softmax (b) z = Gather <axis = 1> (c, last)""",
    "a scalar logit": "a = MatMul (f, column) b = Squeeze (a) z = Sigmoid (b)",
    "a masked class": "a = MatMul (f, w) b = Add (a, mask) z = Softmax (b)",
    "padding of minus infinity": """
        a = Conv (x, filters) b = Pad (a, pads, never) c = MaxPool <kernel_shape = [3, 3]> (b)
        d = Flatten (c) z = MatMul (d, v)""",
    "a threshold before a batch of frames": """
        a = Greater (x, zero) b = Where (a, x, zero) c = Reshape (b, frames) d = Conv (c, single)
        z = ReduceMean <axes = [0]> (d)""",
    "a root of zero": "a = MatMul (f, w) b = Relu (a) c = Mul (b, b) d = Sqrt (c) z = MatMul (d, v)",
    "no gradient at all": "a = MatMul (f, w) b = ArgMax <axis = 1> (a) z = Gather (v, b)",
}


def imported(name, folder):
    body = f"f = Flatten (x) {NETWORKS[name]} y = Reshape (z, flat)"
    constants = {key: np.asarray(own) if np.isscalar(own) else own for key, own in CONSTANTS.items()}
    path = saved(folder, "(float[1, 2, 4, 4] x) => (float[1, C] y)", body, **constants)
    return api.import_model(path).contents.graph


def distance(found, expected):
    return float(np.abs(found - expected).mean())


def check_gradients(module, loss, rows, _):
    gradients = torch.autograd.grad(value := loss(torch.arange(rows)), list(module.parameters()))
    assert value.isfinite() and all(gradient.isfinite().all() for gradient in gradients)
    assert gradients[0].any()


@pytest.mark.parametrize("name", NETWORKS)
def test_every_step_is_tried_and_stays_near_the_float_scores(name, tmp_path, monkeypatch):
    monkeypatch.setattr("radaredge.quantize.diagnosis._MOST_WORK", 0)  # as for a large model
    graph = imported(name, tmp_path)
    expected = evaluate(graph, X)
    unreachable = Budget(-1, X, lambda scores: distance(scores, expected), distance)
    notes = quantize_to_budget(graph, X, unreachable, check_gradients).notes
    assert notes["steps"][-1]["step"] == "layers left in float"
    assert max(step["drop_points"] for step in notes["steps"]) < 0.05 * expected.std()
    assert np.isfinite([layer["lost_alone_points"] for layer in notes["layers"]]).all()
    np.testing.assert_allclose(evaluate(graph.with_constants(equalised(graph, X)), X), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["a masked class", "padding of minus infinity"])
def test_an_infinite_constant_gives_the_same_scores_in_every_format(name, tmp_path):
    graph = imported(name, tmp_path)
    rounded = with_guard(apply_plan(graph, calibrate(graph, X)))
    for kind in FORMATS:
        np.testing.assert_allclose(run_in(kind, rounded, X), evaluate(graph, X), atol=0.01, err_msg=kind)
