"""The two halves of the int8 contract: native code equals the integer reference, and that is nearly real."""

import numpy as np
import torch
from formats import HOST, run_native_int8, size_of

from radaredge.export.native.integer_reference import int8_inputs, int8_outputs, run_int8, run_nodes
from radaredge.graph.executor import execute, load_constants, observe


def quantized(graph, samples):
    """What the executor makes of the int8 inputs, as `run_int8` takes them."""
    names = int8_inputs(graph)
    values = {name: value.numpy() for name, value in observe(graph, samples) if name in names}
    return np.hstack([graph.scales[name].quantize(values[name]).reshape(len(samples), -1) for name in names])


def varied_inputs(graph, samples):
    """The first half are those of the samples. The rest are any bytes, and the last of them extremes."""
    given, random = quantized(graph, samples), np.random.default_rng(0)
    given[len(given) // 2 :] = random.integers(-128, 128, given[len(given) // 2 :].shape)
    given[-1] = random.choice([-128, 127], given.shape[1])
    return given


def assert_native_is_exact(graph, samples, target=HOST, given=None):
    """Returns the samples' scores."""
    given = varied_inputs(graph, samples) if given is None else given
    rows = run_native_int8(graph, samples, given, target)
    np.testing.assert_array_equal(rows["results"], run_int8(graph, given, target.arithmetic))
    first = size_of(graph, int8_inputs(graph)[:1])  # the later ones may follow from `given`
    assert np.abs(rows["quantized"].astype(int) - quantized(graph, samples))[:, :first].max() <= 1
    assert rows["results"].shape[1] == size_of(graph, int8_outputs(graph)) > 0
    return rows["scores"]


def worst_errors(graph, given, arithmetic):
    """For each int8 node, in steps: against the executor's real result of the very same operands."""
    integers, errors = run_nodes(graph, given, arithmetic), {}
    reals = {
        name: torch.from_numpy(
            (value.astype(np.float32) - graph.scales[name].zero) * graph.scales[name].steps(0)
        )
        for name, value in integers.items()
    }

    def compare(node, result):
        if node.name not in integers:
            return result
        if node.name not in int8_inputs(graph):
            scale = graph.scales[node.name]
            real = result.clamp(0, node.attrs.get("cap")) if node.attrs.get("relu") else result
            exact = np.clip(real.numpy() / scale.steps(0) + scale.zero, -128, 127)
            errors[node.name] = np.abs(integers[node.name] - exact).max()
        return reals[node.name]

    anything = torch.ones(len(given), *graph.shapes[graph.input])
    list(execute(graph, load_constants(graph), {graph.input: anything}, compare))
    return errors
