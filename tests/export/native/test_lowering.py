"""Each pass of the lowering on its own, with nothing compiled."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from random_graphs import networks
from tiny_runs import conv

from radaredge.export.native.integer_reference import int8_inputs, int8_outputs
from radaredge.export.native.lowering.copies import with_copies
from radaredge.export.native.lowering.fusion import Group, fuse
from radaredge.export.native.lowering.memory import Buffer, plan_arena
from radaredge.export.native.lowering.pipeline import lower
from radaredge.export.native.lowering.program import BorderFill
from radaredge.export.native.lowering.rewrites import rewritten
from radaredge.export.native.target import ISAS
from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.passes.int8 import apply_plan
from radaredge.graph.passes.layout import channels_last
from radaredge.quantize.calibration import calibrate

AVX2 = next(isa for isa in ISAS if isa.lanes == 8 and isa.widened)
NEON = next(isa for isa in ISAS if isa.needs == ("asimd",))
POOL = {"kernel": (2, 2), "strides": (2, 2), "dilations": (1, 1), "pads": (0, 0, 0, 0)}
RANDOM = np.random.default_rng(0)


def graph_of(shape, layers):
    """(graph, samples), where `layers(builder, input)` names the output."""
    builder = Builder("samples", (1, *shape))
    samples = np.random.default_rng(0).normal(size=(3, *shape)).astype(np.float32)
    return builder.finish(layers(builder, "samples")), samples


def separable(builder, x):
    x = conv(builder, x, RANDOM, 16, name="stem", relu=True)
    y = conv(builder, conv(builder, x, RANDOM, 16, groups=16, name="dw"), RANDOM, 16, (1, 1), name="pw")
    return builder.add("ReduceMean", builder.add("Add", x, y, name="sum"), axes=(2, 3), name="mean")


def in_int8(graph, samples):
    return apply_plan(graph, calibrate(graph, samples))


def names(group):
    return [node.name for node in group.nodes]


def test_lowering_and_the_reference_import_neither_halide_nor_torch():
    script = (
        "import pkgutil, sys, radaredge.export.native.lowering as package;"
        "[__import__(m.name) for m in pkgutil.iter_modules(package.__path__, package.__name__ + '.')];"
        "assert 'radaredge.export.native.integer_reference' in sys.modules;"
        "assert not {'halide', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("shape", "layers", "op", "count"),
    [
        ((5,), lambda b, x: b.add("Softmax", x, axis=1), "Exp", 1),
        ((2, 3), lambda b, x: b.add("Pad", x, widths=((0, 0), (1, 0), (2, 1))), "Concat", 2),
        ((4, 1), lambda b, x: b.add("MatMul", x, np.arange(5.0)[None]), "Mul", 1),
        ((32, 3), lambda b, x: b.add("MatMul", np.eye(32) + np.eye(32, k=1), x), "MatMul", 4),
        ((32,), lambda b, x: b.add("Dense", x, np.eye(32, k=-2), np.arange(32)), "Dense", 4),
        ((6, 5, 5), lambda b, x: conv(b, x, RANDOM, 9, groups=3), "Conv", 3),
        ((6, 5, 5), lambda b, x: conv(b, x, RANDOM, 6, groups=6), "Conv", 1),
        ((1, 1, 16), lambda b, x: conv(b, x, RANDOM, 2, (1, 5)), "Reshape", 2),
    ],
    ids=["softmax", "pad", "outer", "bands", "dense bands", "groups", "depthwise", "narrow"],
)
def test_each_rewrite_applies_and_keeps_the_values(shape, layers, op, count):
    graph, samples = graph_of(shape, layers)
    after = rewritten(channels_last(graph), AVX2)
    assert [node.op for node in after.nodes].count(op) == count
    np.testing.assert_allclose(evaluate(after, samples), evaluate(graph, samples), atol=5e-5)


def test_depthwise_joins_pointwise_and_a_sum_joins_its_mean():
    graph, _ = graph_of((3, 8, 8), separable)
    stem, block, mean = fuse(channels_last(graph), NEON)
    assert (names(stem), names(block), names(mean)) == (["stem"], ["dw", "pw"], ["sum", "mean"])
    assert (block.kind, block.anchor.name, block.depthwise.name) == ("convolution", "pw", "dw")
    assert (mean.kind, mean.inputs) == ("reduction", ["stem", "pw"])


@pytest.mark.parametrize(("change", "fused"), [({}, True), ({"strides": (1, 1)}, False)])
def test_only_a_max_pool_of_tiles_joins_its_convolution(change, fused):
    graph, _ = graph_of((3, 8, 8), lambda b, x: b.add("MaxPool", conv(b, x, RANDOM, 16), **POOL | change))
    first = fuse(channels_last(graph), AVX2)[0]
    assert (first.kind, first.pool_size) == ("convolution", (2, 2) if fused else (1, 1))


def test_nothing_is_fused_through_a_broadcast():
    graph, _ = graph_of((4, 6), lambda b, x: b.add("Mul", x, b.add("Exp", b.add("ReduceMax", x, axes=(2,)))))
    assert [names(group) for group in fuse(graph, AVX2)] == [["reducemax"], ["exp"], ["mul"]]


@pytest.mark.parametrize(("isa", "widened"), [(AVX2, 1), (NEON, 0)], ids=["avx2", "neon"])
def test_only_what_a_16_bit_multiplication_reads_from_memory_is_widened(isa, widened):
    graph, wide = with_copies(channels_last(in_int8(*graph_of((3, 8, 8), separable))), isa)
    readers = sorted([node.name for node in graph.consumers[name]] for name in wide)
    assert readers == [["pw"], ["stem"]] * widened


def test_padding_is_a_border_of_the_zero_point_that_is_filled_first():
    graph = in_int8(*graph_of((3, 8, 8), separable))
    program = lower(graph, AVX2)
    buffer = program.views["stem"].buffer
    assert buffer.border.fill == graph.scales["stem"].zero + 128
    assert program.views["stem"].strides[1:] == (9 * 16, 16, 1)
    assert names(program.steps[program.steps.index(BorderFill("stem", buffer)) + 1]) == ["stem"]


def test_only_the_network_is_kept_in_float16():
    def layers(builder, x):
        builder.section = "front_end"
        x = builder.add("Abs", x)
        builder.section = "network"
        return builder.add("Dense", x, np.ones((3, 5)), np.ones(3))

    program = lower(graph_of((5,), layers)[0], replace(NEON, half=True))
    types = [program.views[name].buffer.dtype for name in ("abs", "dense", program.graph.scores)]
    assert types == [np.float32, np.float16, np.float32]


@settings(max_examples=30, phases=[Phase.generate])
@given(networks(), st.sampled_from(ISAS))
def test_every_int8_boundary_is_in_memory_with_its_own_axes(network, isa):
    graph = in_int8(*network)
    program = lower(graph, isa)
    boundaries = (*program.int8_inputs, *program.int8_outputs)
    for name, boundary in zip((*int8_inputs(graph), *int8_outputs(graph)), boundaries, strict=True):
        assert [size for size in boundary.shape if size > 1] == [
            size for size in graph.shapes[name] if size > 1
        ]
        done = [step for step in program.steps[: boundary.after_step + 1] if isinstance(step, Group)]
        assert boundary.view.buffer in [program.views[group.last.name].buffer for group in done]


@given(
    st.lists(st.integers(1, 300), min_size=1, max_size=8),
    st.lists(st.sets(st.integers(0, 7)), min_size=1, max_size=8),
)
def test_buffers_that_are_alive_together_never_overlap(sizes, uses):
    buffers = [Buffer(np.dtype(np.float32), size) for size in sizes]
    steps = [[buffers[i] for i in step if i < len(buffers)] for step in uses]
    offsets, size = plan_arena(steps)
    for now in range(len(steps)):
        taken = np.zeros(size, int)
        for buffer, start in offsets.items():
            if any(buffer in step for step in steps[: now + 1]) and any(
                buffer in step for step in steps[now:]
            ):
                assert start % 64 == 0 and start + buffer.size * 4 <= size
                taken[start : start + buffer.size * 4] += 1
        assert taken.max() <= 1


def test_a_chain_reuses_its_memory():
    buffers = [Buffer(np.dtype(np.uint8), 640) for _ in range(9)]
    assert plan_arena([buffers[i : i + 2] for i in range(8)])[1] == 2 * 640 + 64
