"""The Fourier operator in the executor and in every format, against its definition in float64."""

from dataclasses import replace
from math import prod

import numpy as np
import pytest
from formats import EMULATED, HOST, RUNNABLE, run_in

from radaredge.export.native.lowering.pipeline import lower
from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.fourier import Transform, as_pairs
from radaredge.graph.passes.time_axis import framewise_values
from radaredge.graph.stored import dump_graph, load_graph

MOVERS = {"less_first": True, "less_mean": True}
ROW = (0, 1, 2, 3, 0, 0, 0, 0, 2, 3, 4, 5)  # antennas, some of them in one place
# The input's shape, the weights' shape and type, and the transform
CASES = {
    "range": ((37, 128, 1, 2), (1, 128, 1), float, Transform(128, range(128), less_mean=True)),
    "real range": ((40, 100, 1, 1), (1, 100, 1), float, Transform(100, range(3, 50))),
    "few bins": ((33, 255, 1, 2), (1, 255, 1), float, Transform(256, range(20), power=True)),
    "doppler": ((2, 64, 21, 2), (1, 64, 1), float, Transform(64, range(-32, 32), True, **MOVERS)),
    "real doppler": ((1, 45, 19, 1), (1, 45, 1), float, Transform(45, range(23), True, **MOVERS)),
    "short prime": ((1, 17, 32, 2), (1, 17, 1), float, Transform(17, range(-8, 9))),
    "long prime": ((17, 251, 1, 2), (1, 251, 1), float, Transform(251, range(-100, 140), **MOVERS)),
    "prime factor": ((1, 222, 16, 1), (1, 222, 1), float, Transform(222, range(112), power=True)),
    "beams": ((6, 12, 35, 2), (3, 12, 1), complex, Transform(16, range(16), True, places=ROW)),
    "many beams": ((1, 12, 16, 2), (1, 12, 1), complex, Transform(60, range(60), places=ROW)),
    "uneven beams": ((4, 3, 9, 2), (2, 3, 1), complex, Transform(8, range(8), True, places=(0, 0.7, 2))),
    "two receivers": ((24, 96, 2, 1), (1, 96, 1), float, Transform(96, range(40))),
    "one long signal": ((1, 3000, 1, 2), (1, 3000, 1), float, Transform(3072, range(-1000, 999), True)),
    "one real signal": ((1, 1000, 1, 1), (1, 1000, 1), float, Transform(1000, range(501), **MOVERS)),
    "three long signals": ((1, 1500, 3, 1), (1, 1500, 1), float, Transform(1500, range(5, 700))),
    "tiny": ((3, 4, 2, 1), (1, 4, 2), complex, Transform(5, range(1, 3))),
}
PRODUCTS = {"uneven beams", "tiny"}  # which native code may compute as matrix products


def by_definition(x, weights, transform):
    """(n, outer, length, inner, parts) -> (n, values)"""
    x = x.astype(float) @ [1, 1j][: x.shape[-1]]
    x = x - x[:, :, :1] * transform.less_first
    x = x - x.mean(2, keepdims=True) * transform.less_mean
    x = x * np.tile(weights, (x.shape[1] // len(weights), 1, 1))
    if transform.places:
        roots = np.exp(-2j * np.pi * np.outer(transform.bins, transform.places) / transform.size)
        spectra = roots @ x
    else:
        spectra = np.fft.fft(x, transform.size, axis=2).take(transform.bins, axis=2, mode="wrap")
    return (np.abs(spectra) ** 2 if transform.power else np.ascontiguousarray(spectra).view(float)).reshape(
        len(x), -1
    )


def example(cases, section="front_end"):
    """One graph of all the cases side by side; samples; and what each case makes of them."""
    random, ends = np.random.default_rng(0), np.cumsum([prod(case[0]) for case in cases])
    samples = random.normal(1, 1, (2, ends[-1])).astype(np.float32)
    builder, results, expected = Builder("samples", (1, int(ends[-1]))), [], []
    builder.section = section
    for (shape, weight_shape, kind, transform), end in zip(cases, ends, strict=True):
        weights = random.uniform(0.5, 1, weight_shape) / shape[1] ** 0.5
        weights = weights * np.exp(2j * random.normal(size=weight_shape)) if kind is complex else weights
        own = range(end - prod(shape), end)
        x = builder.reshape(builder.sliced(builder.input, 1, own), shape)
        spectra = builder.add("Fourier", x, as_pairs(weights), **vars(transform))
        results.append(builder.reshape(spectra, (1, prod(builder.shapes[spectra]))))
        expected.append(by_definition(samples[:, own].reshape(-1, *shape), weights, transform))
    return builder.finish(builder.add("Concat", *results, axis=1)), samples, expected


def assert_close(found, expected, names, tolerance=1e-5):
    ends = np.cumsum([own.shape[1] for own in expected])
    for name, ours, exact in zip(names, np.split(found, ends[:-1], axis=1), expected, strict=True):
        assert np.abs(ours - exact).max() <= tolerance * np.abs(exact).max(), name


@pytest.mark.parametrize("kind", ["executor", "stored", "onnx", "tflite", "native"])
def test_every_format_gives_the_transform(kind):
    graph, samples, expected = example(CASES.values())
    if kind in ("executor", "stored"):
        found = evaluate(load_graph(*dump_graph(graph)) if kind == "stored" else graph, samples)
    else:
        found = run_in(kind, graph, samples)
    assert_close(found, expected, CASES)


@pytest.mark.parametrize("name", sorted(CASES.keys() - PRODUCTS))
def test_native_code_takes_an_fft_where_it_pays(name):
    graph, _, _ = example([CASES[name]])
    for target in (HOST, *EMULATED):
        assert lower(graph, target.isa).graph.nodes_of("Fourier")


def random_case(random):
    length, parts, inner = (
        int(2 ** random.uniform(1, 8.5)),
        random.integers(1, 3),
        random.choice([1, 1, 3, 20]),
    )
    size = length + random.choice([0, 0, random.integers(length)])
    first, flags = random.integers(-size, size), random.random(3) < 0.5
    transform = Transform(int(size), range(first, first + random.integers(1, size + 1)), *map(bool, flags))
    return (int(random.integers(1, 24)), length, int(inner), int(parts)), (1, length, 1), float, transform


@pytest.mark.slow
@pytest.mark.parametrize(
    "target", [*{own.isa.lanes: own for own in RUNNABLE}.values(), *EMULATED[::2]], ids=lambda own: own.name
)
def test_every_instruction_set_gives_transforms_of_any_size(target):
    random = np.random.default_rng(list(target.name.encode()))
    cases = [CASES["beams"], CASES["long prime"], *(random_case(random) for _ in range(6))]
    graph, samples, expected = example(cases)
    assert_close(run_in("native", graph, samples, target), expected, cases, 2e-5)


def test_a_transform_inside_a_float16_network_is_computed_in_float32():
    graph, samples, expected = example([CASES["doppler"]], "network")
    assert_close(run_in("native", graph, samples, replace(HOST, half=True)), expected, ["doppler"], 2e-3)


@pytest.mark.parametrize(("rows", "period", "is_framewise"), [(3, 3, True), (3, 1, True), (3, 2, False)])
def test_frames_are_transformed_alone_if_each_meets_the_same_weights(rows, period, is_framewise):
    builder = Builder("samples", (1, 4, rows, 8))
    signals = builder.reshape(builder.input, (4 * rows, 8, 1, 1))
    weights = np.arange(period * 8).reshape(period, 8, 1, 1)
    graph = builder.finish(builder.add("Fourier", signals, weights, **vars(Transform(8, range(8)))))
    assert (graph.scores in framewise_values(graph)) == is_framewise
