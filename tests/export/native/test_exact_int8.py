"""Native code against the integer reference, to the bit; and that against real numbers."""

import ctypes
from dataclasses import replace

import numpy as np
import pytest
from exact_int8 import assert_native_is_exact, quantized, varied_inputs, worst_errors
from formats import EMULATED, HOST, RUNNABLE, STAND_INS, run_native_int8, write
from hypothesis import Phase, given, settings
from random_graphs import networks
from tiny_runs import conv

from radaredge.export.native.arithmetic import layer_gains, q15
from radaredge.export.native.integer_reference import int8_inputs, int8_outputs, run_int8
from radaredge.graph.builder import Builder
from radaredge.graph.model import Scale
from radaredge.graph.passes.int8 import apply_plan
from radaredge.quantize.calibration import calibrate, measure, plan_for

ARITHMETICS = ("float", "fixed_point")
TARGETS = [
    *(pytest.param(target, id=target.name) for target in RUNNABLE),
    pytest.param(HOST.with_arithmetic_of(EMULATED[0]), id="host-as-a-board"),
    *(pytest.param(target, id=target.name, marks=pytest.mark.slow) for target in (*EMULATED, *STAND_INS)),
]


def finish(builder, values):
    """All of `values` leave int8, and are the scores."""
    floats = [builder.add("Convert", value) for value in values]
    flat = [builder.reshape(value, (1, int(np.prod(builder.shapes[value])))) for value in floats]
    return builder.finish(builder.add("Concat", *flat, axis=1))


def elementwise_operators():
    """(graph, samples, inputs) that give each operator every pair of bytes, at near and far scales."""
    builder = Builder("samples", (1, 256, 256))
    a = builder.add("Convert", "samples", scale=Scale(0.031, 7))
    b = builder.add("Convert", builder.add("Neg", "samples"), scale=Scale(0.0173, -128))
    values = [
        builder.add(op, a, b, name=f"{op} {reach}", scale=Scale(step, 3), relu=op == "Add")
        for op, steps in {"Add": (0.043, 0.0007), "Sub": (0.0081, 0.0031), "Mul": (0.071, 0.0011)}.items()
        for reach, step in zip(("near", "far"), steps, strict=True)
    ]
    values += [
        builder.add("Relu", a, scale=Scale(0.0117, -100)),
        builder.add("Convert", a, scale=Scale(0.062, 5)),  # every other result is a tie
        builder.add("Sigmoid", a, scale=Scale(1 / 256, -128)),
        builder.add("Tanh", a, scale=Scale(1 / 128, 0)),
        builder.add("ReduceMean", a, axes=(2,), scale=Scale(0.029, -9)),
    ]
    pairs = (np.indices((256, 256)) - 128).astype(np.int8).reshape(1, -1)
    return finish(builder, values), np.ones((1, 256, 256), np.float32), pairs


def sums_near_ties(gains):
    """(graph, samples, inputs): a grouped layer whose channels have those gains, and many different sums."""
    random, builder = np.random.default_rng(0), Builder("samples", (1, 4, 64, 64))
    x = builder.add("Convert", "samples", scale=Scale(1.0, -3))
    steps = tuple(map(float, gains))
    sizes = np.clip(0.5 / gains, 1, 127).reshape(-1, 1, 1, 1)
    weight = np.rint(random.uniform(-1, 1, (len(gains), 2, 1, 1)) * sizes) * gains.reshape(-1, 1, 1, 1)
    layer = builder.add(
        "Conv",
        x,
        builder.constant(weight, "weight", Scale(steps)),
        builder.constant(random.integers(-9, 9, len(gains)) * gains, "bias", Scale(steps, bits=32)),
        name="layer",
        scale=Scale(1.0, 5),
        **{"kernel": (1, 1), "strides": (1, 1), "dilations": (1, 1), "pads": (0, 0, 0, 0), "groups": 2},
    )
    inputs = random.integers(-128, 128, (2, 4 * 64 * 64)).astype(np.int8)
    return finish(builder, [layer]), np.ones((2, 4, 64, 64), np.float32), inputs


# A multiple of 1/6 or 1/10 is often a tie, or a float's rounding error away from one.
GAINS = np.array(
    [1 / 6, 0.1, 0.3, 0.5, 1 / 14, 0.0123, 1 / 254, 0.999999, 0.7, 1, 1.5, 2.1, 127.3, 300, 0.25, 1e-4]
)


def islands():
    """Two int8 inputs of which one is transposed and one widened with a border, and three outputs."""
    random, builder = np.random.default_rng(0), Builder("samples", (1, 3, 6, 10))
    first = conv(builder, "samples", random, 8, relu=True)
    kept = conv(builder, first, random, 5, name="kept")
    last = conv(builder, kept, random, 4, strides=(2, 1))
    gate = builder.add("ReduceMax", builder.add("Transpose", first, perm=(0, 3, 1, 2)), axes=(3,))
    flat = [builder.reshape(builder.add("Abs", x), (1, size)) for x, size in ((last, 120), (gate, 80))]
    builder.section = "head"
    graph, samples = builder.finish(builder.add("Concat", *flat, axis=1)), random.normal(size=(4, 3, 6, 10))
    samples = samples.astype(np.float32)
    return apply_plan(graph, plan_for(graph, measure(graph, samples), left_float=["kept"])), samples


@pytest.mark.parametrize("target", TARGETS)
def test_elementwise_operators_on_every_pair_of_bytes(target):
    graph, samples, inputs = elementwise_operators()
    assert all(bool(q15(graph, node)) == ("near" in node.name) for node in graph.nodes)
    assert_native_is_exact(graph, samples, target, inputs)


@pytest.mark.parametrize("target", TARGETS)
def test_sums_are_rescaled_alike_near_ties_and_at_any_gain(target):
    graph, samples, inputs = sums_near_ties(GAINS)
    assert_native_is_exact(graph, samples, target, inputs)


def test_those_sums_tell_the_arithmetics_apart():
    graph, _, inputs = sums_near_ties(GAINS)
    assert layer_gains(graph, graph.producers["layer"]).max() > 256
    assert (run_int8(graph, inputs, "float") != run_int8(graph, inputs, "fixed_point")).any()


@pytest.mark.parametrize("target", TARGETS)
def test_each_island_is_given_its_inputs(target):
    graph, samples = islands()
    assert (len(int8_inputs(graph)), len(int8_outputs(graph))) == (2, 3)
    assert_native_is_exact(graph, samples, target)


def test_wrong_counts_are_refused_and_a_float_model_has_none(tmp_path):
    builder = Builder("samples", (1, 4))
    library = ctypes.CDLL(write("native", builder.finish(builder.add("Neg", "samples")), tmp_path))
    sample, scores, arena, size = (
        np.ones(4, np.float32),
        np.zeros(4, np.float32),
        np.empty(999),
        ctypes.c_size_t,
    )

    def status(inputs, outputs):
        arguments = sample.ctypes, None, None, size(inputs), None, size(outputs), scores.ctypes
        return library.radaredge_run_int8(*arguments, arena.ctypes, size(arena.nbytes))

    assert (status(1, 0), status(0, 1), scores[0]) == (2, 2, 0)
    assert (status(0, 0), scores[0]) == (0, -1)


def test_a_board_lends_its_arithmetic():
    assert {target.arithmetic for target in EMULATED} == {"fixed_point"}
    twin = replace(EMULATED[0], arch="x86_64", features=frozenset({"sse4_1"}))
    assert (twin.arithmetic, twin.with_arithmetic_of(EMULATED[0]).arithmetic) == ARITHMETICS


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
def test_the_reference_is_near_real_numbers_on_the_hard_cases(arithmetic):
    for graph, _, inputs in (elementwise_operators(), sums_near_ties(GAINS)):
        assert max(worst_errors(graph, inputs, arithmetic).values()) < 0.55


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
@settings(max_examples=40, phases=[Phase.generate])
@given(networks())
def test_the_reference_is_near_real_numbers_on_random_networks(arithmetic, network):
    graph, samples = network
    graph = apply_plan(graph, calibrate(graph, samples))
    if int8_inputs(graph):
        errors = worst_errors(graph, varied_inputs(graph, samples), arithmetic)
        assert max(errors.values(), default=0) < 0.55, errors


@pytest.mark.parametrize("target", TARGETS)
def test_a_sum_of_products_is_rounded_once_on_its_way_to_int8(target):
    random, builder = np.random.default_rng(0), Builder("samples", (1, 12, 10, 32))
    terms = [
        builder.add("Mul", x, random.random((12, 1, 1))) for x in ("samples", builder.add("Abs", "samples"))
    ]
    graph = finish(builder, [builder.add("Convert", builder.add("Add", *terms), scale=Scale(0.02, -9))])
    samples = random.normal(size=(4, 12, 10, 32)).astype(np.float32)
    expected = quantized(graph, samples)
    assert expected.max() == 127
    assert np.mean(run_native_int8(graph, samples, expected, target)["quantized"] != expected) < 0.001
