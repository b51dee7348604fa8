"""Products of two int8 activations: native code to the bit, and every format within a step."""

import numpy as np
import pytest
from exact_int8 import assert_native_is_exact, varied_inputs, worst_errors
from formats import EMULATED, HOST, RUNNABLE, STAND_INS, run_in

from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.model import Plan, Scale
from radaredge.graph.passes.int8 import apply_plan
from radaredge.quantize.calibration import calibrate


def product(left, right, is_transposed):
    """Of two pieces of a sample. Returns the graph and its size."""
    sizes = int(np.prod(left)), int(np.prod(right))
    builder = Builder("samples", (1, sum(sizes)))
    a = builder.reshape(builder.sliced("samples", 1, range(sizes[0])), left)
    b = builder.sliced("samples", 1, range(sizes[0], sum(sizes)))
    b = builder.reshape(b, (*right[:-2], right[-1], right[-2]) if is_transposed else right)
    b = builder.add("Mul", b, 0.5, name="right")
    if is_transposed:
        b = builder.add(
            "Transpose", b, name="turned", perm=(*range(len(right) - 2), len(right) - 1, len(right) - 2)
        )
    result = builder.add("MatMul", a, b, name="product")
    return builder.finish(builder.reshape(result, (1, int(np.prod(builder.shapes[result]))))), sum(sizes)


def random_product(seed):
    """Of any size, and with zero points anywhere."""
    random = np.random.default_rng(seed)
    rows, depth, columns = (int(random.choice([2, 3, 7, 16, 33, 50, 64, 70])) for _ in range(3))
    batches = [((), ()), ((3,), (3,)), ((2, 3), (1, 3)), ((2, 1), (2,))][seed % 4]
    graph, size = product((*batches[0], rows, depth), (*batches[1], depth, columns), seed % 3 == 0)
    left, right, result = (
        Scale(step, int(random.integers(-128, 128))) for step in (0.031, 0.017, 0.011 * depth**0.5)
    )
    scales = {graph.producers["product"].inputs[0]: left, "right": right, "turned": right, "product": result}
    samples = random.normal(0, 1, (4, size)).astype(np.float32)
    return apply_plan(graph, Plan(("turned", "product"), scales)), samples


def check(seed, target):
    graph, samples = random_product(seed)
    assert_native_is_exact(graph, samples, target)
    assert worst_errors(graph, varied_inputs(graph, samples), target.arithmetic)["product"] <= 0.55
    for kind in ("onnx", "tflite"):
        steps = np.abs(run_in(kind, graph, samples) - evaluate(graph, samples)) / graph.scales["product"].step
        assert steps.max() < 1.5, kind


@pytest.mark.parametrize("seed", range(3))
def test_a_product(seed):
    check(seed, RUNNABLE[-seed % len(RUNNABLE)])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3, 15))
def test_products_on_every_instruction_set(seed):
    targets = [*EMULATED, *RUNNABLE, *STAND_INS, HOST.with_arithmetic_of(EMULATED[0])]
    check(seed, targets[seed % len(targets)])


@pytest.mark.slow
def test_the_largest_product():
    graph, size = product((32, 64), (64, 512), is_transposed=False)
    samples = np.random.default_rng(0).normal(0, 1, (4, size)).astype(np.float32)
    rounded = apply_plan(graph, calibrate(graph, samples))
    assert "product" in rounded.scales
    assert_native_is_exact(rounded, samples)


@pytest.mark.parametrize(("depth", "is_int8"), [(8, False), (32, True)])
def test_only_a_product_that_gains_from_it_is_int8(depth, is_int8):
    graph, size = product((2, 40, depth), (2, depth, 40), is_transposed=True)
    samples = np.random.default_rng(0).normal(0, 1, (4, size)).astype(np.float32)
    assert ("product" in calibrate(graph, samples).int8_nodes) == is_int8
