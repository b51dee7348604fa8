"""The TFLite and native writers, and the executor, against ONNX Runtime; native int8 also to the bit."""

import numpy as np
from exact_int8 import assert_native_is_exact
from formats import run_in

from radaredge.export.native.integer_reference import int8_inputs
from radaredge.graph.executor import evaluate
from radaredge.graph.passes.int8 import apply_plan
from radaredge.quantize.calibration import calibrate


def assert_formats_agree(graph, samples, target):
    expected = run_in("onnx", graph, samples)
    for found in (
        evaluate(graph, samples),
        run_in("tflite", graph, samples),
        run_in("native", graph, samples, target),
    ):
        np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-4)

    rounded = apply_plan(graph, calibrate(graph, samples))
    reference = evaluate(rounded, samples)
    # A tie may round either way, so allow what rounding itself costs; a wrong index costs far more.
    noise = np.abs(reference - expected)
    step = max(
        [
            float(np.max(rounded.scales[node.name].step))
            for node in rounded.nodes
            if node.name in rounded.scales
        ][-1:]
        or [0]
    )
    scores = {kind: run_in(kind, rounded, samples) for kind in ("onnx", "tflite")}
    if int8_inputs(rounded):
        scores["native"] = assert_native_is_exact(rounded, samples, target)
    for kind, found in scores.items():
        error = np.abs(found - reference)
        assert error.max() <= 2 * noise.max() + 1.01 * step + 1e-4, kind
        assert error.mean() <= 1.5 * noise.mean() + step / 4 + 1e-5, kind
