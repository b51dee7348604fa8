"""The shapes at which the kernels take another path, which small random graphs seldom reach."""

import ctypes

import numpy as np
import pytest
from exact_int8 import assert_native_is_exact
from formats import EMULATED, HOST, RUNNABLE, STAND_INS, run_in, write
from tiny_runs import conv

from radaredge.export.native.lowering.fusion import Group
from radaredge.export.native.lowering.pipeline import lower
from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.passes.int8 import apply_plan
from radaredge.quantize.calibration import calibrate

RANDOM = np.random.default_rng(0)


def side_by_side(shape, branches):
    """(graph, samples): each of `branches(builder, input)` is a part of the scores."""
    builder = Builder("samples", (1, *shape))
    values = branches(builder, "samples")
    flat = [builder.reshape(builder.add("Abs", x), (1, int(np.prod(builder.shapes[x])))) for x in values]
    samples = np.random.default_rng(0).normal(size=(4, *shape)).astype(np.float32)
    return builder.finish(builder.add("Concat", *flat, axis=1)), samples


def depthwise_layers(builder, x):
    windows = [
        ((3, 3), (1, 1), (1, 1)),
        ((5, 5), (1, 1), (1, 1)),
        ((3, 3), (2, 2), (1, 1)),
        ((1, 9), (1, 3), (1, 1)),
        ((3, 2), (1, 1), (2, 3)),
    ]
    return [
        conv(builder, x, RANDOM, 19, kernel, strides, 19, dilations) for kernel, strides, dilations in windows
    ]


def short_and_odd_sums(builder, x):
    """Runs of 3, 15 and 21 inputs, and one of 429 for few outputs."""
    layers = [
        conv(builder, x, RANDOM, outputs, kernel)
        for outputs, kernel in ((12, (1, 1)), (14, (3, 5)), (20, (1, 7)))
    ]
    weights = RANDOM.normal(size=(5, 429)) / 20
    return [*layers, builder.add("Dense", builder.reshape(x, (1, 429)), weights, np.ones(5))]


def residual_sequence(builder, x):
    def layer(source):
        image = conv(builder, builder.reshape(source, (1, 21, 1, 37)), RANDOM, 21, (1, 3))
        return builder.reshape(image, (1, 21, 37))

    first = layer(x)
    return [layer(builder.add("Add", first, layer(first), relu=True))]


NETWORKS = {
    "depthwise": ((19, 11, 13), depthwise_layers),
    "sums": ((3, 11, 13), short_and_odd_sums),
    "sequence": ((21, 37), residual_sequence),
}
TARGETS = [
    pytest.param(target, id=target.name, marks=() if target == RUNNABLE[0] else pytest.mark.slow)
    for target in (RUNNABLE[0], RUNNABLE[-1], *EMULATED, *STAND_INS[:1])
]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", NETWORKS)
def test_floats_are_close_and_integers_exact(name, target):
    graph, samples = side_by_side(*NETWORKS[name])
    if name != "depthwise":
        np.testing.assert_allclose(
            run_in("native", graph, samples, target), evaluate(graph, samples), atol=2e-5
        )
    assert_native_is_exact(apply_plan(graph, calibrate(graph, samples)), samples, target)


def test_a_padded_sum_multiplies_nothing_past_its_input(tmp_path):
    graph, samples = side_by_side(*NETWORKS["sums"])
    expected, size = evaluate(graph, samples[:1]), ctypes.c_size_t
    arena, scores = np.full(2**18, np.nan, np.float32), np.empty_like(expected)
    sample = np.append(samples[0], np.full(64, np.nan, np.float32))
    library = ctypes.CDLL(write("native", graph, tmp_path))
    assert not library.radaredge_run(
        sample.ctypes, size(1), scores.ctypes, None, arena.ctypes, size(arena.nbytes)
    )
    np.testing.assert_allclose(scores, expected, atol=2e-5)


def test_a_sum_of_sequences_joins_its_convolution():
    program = lower(side_by_side(*NETWORKS["sequence"])[0], HOST.isa)
    groups = [[node.op for node in step.nodes] for step in program.steps if isinstance(step, Group)]
    assert ["Conv", "Add"] in groups


def test_a_peak_over_itself_is_one_where_a_comparison_could_tell():
    def scaled(builder, x):
        return builder.add("Div", x, builder.add("ReduceMax", x, axes=(1,)))

    def division_shapes(graph):
        lowered = lower(graph, HOST.isa).graph
        return [lowered.shapes[node.name] for node in lowered.nodes_of("Div")]

    plain, _ = side_by_side((80,), lambda b, x: [scaled(b, x)])
    compared, _ = side_by_side((80,), lambda b, x: [b.add("GreaterOrEqual", scaled(b, x), 1.0)])
    assert (division_shapes(plain), division_shapes(compared)) == ([(1, 1)], [(1, 80)])
    samples = RANDOM.normal(size=(200, 80)).astype(np.float32)
    assert (run_in("native", compared, samples).sum(axis=1) == 1).all()
    np.testing.assert_allclose(run_in("native", plain, samples), evaluate(plain, samples), rtol=3e-7)


def test_a_whole_quotient_is_not_rounded_down_to_the_number_below():
    """In float32, 41 * (1 / 41) is less than 1."""
    graph, _ = side_by_side((80,), lambda b, x: [b.add("Floor", b.add("Div", x, 41.0))])
    quotients = np.arange(80, dtype=np.float32)[None]
    np.testing.assert_array_equal(run_in("native", graph, 41 * quotients), quotients)


@pytest.mark.parametrize("bias_shape", [(), (20,)])
def test_attention_takes_a_bias_of_any_rank(bias_shape):
    def attention(builder, x):
        scores = builder.add("MatMul", x, RANDOM.normal(size=(1, 4, 20)))
        weights = builder.add("Softmax", builder.add("Add", scores, RANDOM.normal(size=bias_shape)), axis=2)
        return [builder.add("MatMul", weights, RANDOM.normal(size=(1, 20, 3)))]

    graph, samples = side_by_side((16, 4), attention)
    assert lower(graph, HOST.isa).graph.nodes_of("Attention")
    np.testing.assert_allclose(run_in("native", graph, samples), evaluate(graph, samples), atol=2e-5)


@pytest.mark.slow
@pytest.mark.parametrize("target", EMULATED, ids=lambda target: target.name)
def test_arms_estimates_of_quotients_and_roots_err_by_a_few_last_bits(target):
    def formulas(builder, x):
        size = builder.add("Abs", x)
        quotient = builder.add("Div", x, builder.add("Add", builder.add("Sqrt", size), 1e-9))
        return [quotient, *(builder.add(op, size) for op in ("Sqrt", "Sigmoid", "Tanh"))]

    graph, samples = side_by_side((301,), formulas)
    assert any(node.attrs.get("is_estimated") for node in lower(graph, target.isa).graph.nodes)
    samples *= np.r_[0, np.geomspace(1e-18, 1e11, 300)].astype(np.float32)
    found, exact = run_in("native", graph, samples, target), evaluate(graph, samples)
    np.testing.assert_allclose(found[:, :602], exact[:, :602], rtol=6e-7)
    np.testing.assert_allclose(found[:, 602:], exact[:, 602:], atol=4e-7)
