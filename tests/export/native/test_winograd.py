"""Winograd's method: its matrices against a plain filter, and its kernels against the references."""

from dataclasses import replace

import numpy as np
import pytest
from exact_int8 import assert_native_is_exact, quantized
from formats import EMULATED, HOST, RUNNABLE, STAND_INS, run_in
from tiny_runs import conv

from radaredge.export.native.codegen import winograd_plan
from radaredge.export.native.lowering.fusion import Group
from radaredge.export.native.lowering.pipeline import lower
from radaredge.export.native.lowering.winograd import butterflies, transforms
from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.passes.int8 import apply_plan
from radaredge.quantize.calibration import calibrate

PI4, PI5, _ = EMULATED
# (input shape, outputs, kernel, strides, pads, what follows). Few sizes are multiples of a patch or a vector.
LAYERS = {
    "image": ((33, 13, 11), 35, (3, 3), (1, 1), None, ""),
    "pooled": ((24, 17, 14), 14, (3, 3), (1, 1), (0, 1, 2, 0), "pool"),
    "residual": ((20, 9, 10), 20, (3, 3), (1, 1), None, "sum"),
    "sequence": ((45, 1, 61), 67, (1, 5), (1, 1), (0, 0, 0, 3), ""),
    "strided": ((38, 18, 9), 6, (5, 3), (2, 1), None, ""),
}
QUICK = [*zip(LAYERS, RUNNABLE * len(LAYERS), strict=False)]
CASES = [
    pytest.param(
        name, target, id=f"{name}-{target.name}", marks=() if (name, target) in QUICK else pytest.mark.slow
    )
    for place, target in enumerate((*RUNNABLE, *EMULATED, *STAND_INS))
    for number, name in enumerate(LAYERS)
    if (name, target) in QUICK or target == PI4 or (number + place) % 3 == 0
]


@pytest.fixture
def at_any_cost(monkeypatch):
    """Small layers, so that the tests are quick, and on every CPU."""
    monkeypatch.setattr(winograd_plan, "_WORTHWHILE", 100)


def layer(shape, outputs, kernel, strides, pads, follower):
    random, builder = np.random.default_rng(0), Builder("samples", (1, *shape))
    x = conv(builder, "samples", random, outputs, kernel, strides, pads=pads, relu=True, cap=6.0)
    if follower == "pool":
        x = builder.add("MaxPool", x, kernel=(2, 2), strides=(2, 2), dilations=(1, 1), pads=(0, 0, 0, 0))
    if follower == "sum":
        x = builder.add("Add", x, "samples")
    graph = builder.finish(builder.reshape(x, (1, int(np.prod(builder.shapes[x])))))
    return graph, random.normal(0, 3, (4, *shape)).astype(np.float32)


def plan_of(graph, target):
    program = lower(graph, target.isa)
    (group,) = (step for step in program.steps if isinstance(step, Group) and step.kind == "convolution")
    return winograd_plan.plan_winograd(program.graph, group, target.isa)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(
    ("taps", "stride"), [(1, 2), (2, 1), (3, 1), (3, 2), (4, 3), (5, 1), (5, 2), (11, 1)]
)
def test_each_transform_is_the_plain_filter(taps, stride, whole):
    random = np.random.default_rng(0)
    for one in transforms(taps, stride, whole):
        x, weights = random.normal(size=one.blend.shape[1]), random.normal(size=taps)
        found = one.finish @ ((one.blend @ x) * (one.taps @ weights)) / one.divisor
        np.testing.assert_allclose(found, np.correlate(x, weights)[::stride], atol=1e-9)
        for matrix in (one.blend, one.finish):
            factors = butterflies(matrix)
            np.testing.assert_array_equal(np.linalg.multi_dot(factors[::-1]), matrix)
            assert not whole or not any((part % 1).any() for part in (*factors, one.taps))


@pytest.mark.usefixtures("at_any_cost")
@pytest.mark.parametrize(("name", "target"), CASES)
def test_floats_are_close_and_integers_exact(name, target):
    graph, samples = layer(*LAYERS[name])
    rounded = apply_plan(graph, calibrate(graph, samples))
    assert all(
        plan.down.outputs * plan.across.outputs > 1
        for plan in (plan_of(graph, target), plan_of(rounded, target))
    )
    np.testing.assert_allclose(run_in("native", graph, samples, target), evaluate(graph, samples), atol=5e-5)
    assert_native_is_exact(rounded, samples, target)


@pytest.mark.slow
@pytest.mark.parametrize("target", [HOST, PI5], ids=lambda target: target.name)
def test_float16_keeps_its_digits(target):
    graph, samples = layer((40, 16, 15), 36, (3, 3), (1, 1), None, "")
    target = replace(target, half=True)
    assert plan_of(graph, target)
    np.testing.assert_allclose(run_in("native", graph, samples, target), evaluate(graph, samples), atol=0.15)


@pytest.mark.parametrize(("inputs", "divisor"), [(112, 24 * 24), (120, 24 * 6)])
def test_the_largest_sums_are_exact_or_get_a_smaller_transform(inputs, divisor):
    """All weights are 127, so 115 inputs of 255 are the most that leave room for six twos."""
    builder, window = Builder("samples", (1, inputs, 16, 16)), {"strides": (1, 1), "dilations": (1, 1)}
    weights = np.ones((32, inputs, 3, 3))
    x = builder.add(
        "Conv", "samples", weights, np.zeros(32), kernel=(3, 3), pads=(1,) * 4, groups=1, **window
    )
    graph = builder.finish(builder.reshape(x, (1, 32 * 256)))
    samples = np.ones((2, inputs, 16, 16), np.float32)
    samples[1] = np.random.default_rng(0).integers(0, 2, (16, 16))
    graph, target = apply_plan(graph, calibrate(graph, samples)), RUNNABLE[-1]
    plan = plan_of(graph, target)
    assert plan.down.divisor * plan.across.divisor == divisor
    assert_native_is_exact(graph, samples, target, quantized(graph, samples))


def test_it_is_used_where_it_pays():
    wide, samples = layer((64, 16, 16), 64, (3, 3), (1, 1), None, "")
    rounded = apply_plan(wide, calibrate(wide, samples))
    assert plan_of(wide, PI5) and plan_of(rounded, PI4)
    assert not plan_of(rounded, PI5)  # whose dot product is eight times as fast as its 16-bit multiplication
    assert not plan_of(layer((1, 16, 16), 64, (3, 3), (1, 1), None, "")[0], PI5)
