"""Runs any graph in torch, float or fake-quantized. It is the reference for every int8 format.

The contract of an int8 node: compute in real numbers from its rounded inputs, then round to the
nearest step of its own scale and saturate.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..recordings.samples import Floats
from ..system.output_names import SCORES
from .model import Graph, Node, Scale
from .operators import Attrs, node_operations
from .torch_fourier import fourier
from .torch_recurrent import recurrent

_BATCH_ELEMENTS = 2**20  # of the largest value: enough to hide torch's overhead, few enough for the cache
_PRODUCTS_PER_VALUE = 30  # in a layer's sums, which take as long as one element-wise value
# Sees, and may change, a node's result before its ReLU and its rounding.
Adjust = Callable[[Node, Tensor], Tensor]


def evaluate(graph: Graph, samples: Floats, output: str = SCORES, adjust: Adjust | None = None) -> Floats:
    """(n, *sample) -> (n, *output). An output whose first axis is longer than one gives that many rows."""
    name = graph.outputs[output]
    parts = [value.numpy() for found, value in observe(graph, samples, adjust) if found == name]
    return np.concatenate([np.empty((0, *graph.shapes[name]), np.float32), *parts]).reshape(
        -1, *graph.shapes[name][1:]
    )


@torch.no_grad()
def observe(graph: Graph, samples: Floats, adjust: Adjust | None = None) -> Iterator[tuple[str, Tensor]]:
    """Every value in turn, for one batch after another."""
    constants = load_constants(graph)
    size = max(
        1,
        _BATCH_ELEMENTS // max(int(np.prod(graph.shapes[name])) for name in (graph.input, *graph.producers)),
    )
    for start in range(0, len(samples), size):
        yield from execute(graph, constants, {graph.input: as_input(samples[start : start + size])}, adjust)


def rows_at_once(graph: Graph) -> int:
    """How many samples fit in half a gigabyte if every value is kept."""
    return max(8, 2**27 // sum(int(np.prod(graph.shapes[name])) for name in (graph.input, *graph.producers)))


def work_per_sample(graph: Graph) -> int:
    """What a sample costs here, counted in values that are computed one by one."""
    products = sum(node_operations(node, graph.shapes) for node in graph.nodes)
    return 1 + sum(prod(graph.shapes[name]) for name in graph.producers) + products // _PRODUCTS_PER_VALUE


def as_input(samples: Floats) -> Tensor:
    return torch.tensor(samples)[:, None]


def load_constants(graph: Graph, trained: Mapping[str, Tensor] | None = None) -> dict[str, Tensor]:
    """Rounded to their scales. Those in `trained` stand in for the graph's own."""
    return {
        name: on_grid(
            trained[name] if trained and name in trained else torch.from_numpy(array), graph.scales.get(name)
        )
        for name, array in graph.constants.items()
    }


def execute(
    graph: Graph, constants: Mapping[str, Tensor], known: Mapping[str, Tensor], adjust: Adjust | None = None
) -> Iterator[tuple[str, Tensor]]:
    """The input and each value not yet `known`, as (n, *shape). Gradients pass straight through rounding."""
    values = {**constants, **known}
    yield graph.input, values[graph.input]
    for node in graph.nodes:
        if node.name in known:
            continue
        inputs = [values[name] for name in node.inputs]
        result = _compute(node, inputs, tuple(None if name in constants else 0 for name in node.inputs))
        if adjust:
            result = adjust(node, result)
        if node.attrs.get("relu"):
            result = result.clamp(0, node.attrs.get("cap"))
        values[node.name] = on_grid(result, graph.scales.get(node.name))
        yield node.name, values[node.name]
        for name in set(node.inputs):
            if graph.consumers[name][-1] is node:
                values.pop(name, None)


def on_grid(value: Tensor, scale: Scale | None) -> Tensor:
    if scale is None:
        return value
    step = torch.tensor(scale.steps(value.ndim))
    low, high = (limit - scale.zero for limit in scale.limits)
    if not value.requires_grad:
        return (value / step).clamp_(low, high).round_().mul_(step)
    steps = (value / step).clamp(low, high)
    return (steps + (steps.round() - steps).detach()) * step


def _compute(node: Node, inputs: list[Tensor], batch_axes: tuple[int | None, ...]) -> Tensor:
    if node.op == "Foreign":
        return torch.from_numpy(node.attrs["part"].run([value.detach().numpy() for value in inputs]))
    if node.op == "Forest":
        return torch.from_numpy(node.attrs["forest"].margins(inputs[0].detach().numpy()[:, 0]))[:, None]
    if node.op in ("Pow", "Sqrt") and (base := inputs[0]).requires_grad:
        # A root's slope at zero is infinite, which would make NaN of every gradient before it.
        inputs = [torch.where(base == 0, base.detach(), base), *inputs[1:]]
    function = partial(_WITH_ATTRS[node.op], node.attrs) if node.op in _WITH_ATTRS else _PLAIN[node.op]
    return torch.vmap(function, batch_axes)(*inputs)


def _window(attrs: Attrs, x: Tensor, fill: float, apply: Callable[[Tensor], Tensor]) -> Tensor:
    top, left, bottom, right = attrs["pads"]
    if attrs.get("channels_last"):
        return _window({**attrs, "channels_last": False}, x.permute(0, 3, 1, 2), fill, apply).permute(
            0, 2, 3, 1
        )
    return apply(functional.pad(x, (left, right, top, bottom), value=fill) if any(attrs["pads"]) else x)


def _conv(attrs: Attrs, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    shape = (attrs["strides"], 0, attrs["dilations"], attrs["groups"])
    return _window(attrs, x, 0.0, lambda image: functional.conv2d(image, weight, bias, *shape))


def _pool(pool: Callable[..., Tensor]) -> Callable[[Attrs, Tensor], Tensor]:
    return lambda attrs, x: _window(
        attrs, x, -np.inf, lambda image: pool(image, attrs["kernel"], attrs["strides"])
    )


def _reduction(function: Callable[..., Tensor]) -> Callable[[Attrs, Tensor], Tensor]:
    return lambda attrs, x: function(x, attrs["axes"], keepdim=True)


def _gather(attrs: Attrs, x: Tensor) -> Tensor:
    for axis, indices in enumerate(attrs["indices"]):
        x = x.index_select(axis, torch.tensor(indices)) if indices else x
    return x


def _lookup(attrs: Attrs, x: Tensor, places: Tensor) -> Tensor:
    axis = attrs["axis"]
    return x.index_select(axis, places.flatten().long().clamp(0, x.shape[axis] - 1))


def _top_k(attrs: Attrs, x: Tensor) -> Tensor:
    values, indices = x.sort(dim=attrs["axis"], descending=True, stable=True)
    return (values if attrs["gives"] == "values" else indices.float()).narrow(attrs["axis"], 0, attrs["k"])


_PLAIN: dict[str, Callable[..., Tensor]] = {
    "Abs": torch.abs,
    "Add": torch.add,
    "Convert": lambda x: x,
    "Dense": functional.linear,
    "Div": torch.div,
    "Equal": lambda a, b: (a == b).float(),
    "Exp": torch.exp,
    "Floor": torch.floor,
    "Greater": lambda a, b: (a > b).float(),
    "GreaterOrEqual": lambda a, b: (a >= b).float(),
    "Log": torch.log,
    "MatMul": torch.matmul,
    "Max": torch.maximum,
    "Min": torch.minimum,
    "Mul": torch.mul,
    "Neg": torch.neg,
    "Pow": torch.pow,
    "Relu": torch.relu,
    "Sigmoid": torch.sigmoid,
    "Sqrt": torch.sqrt,
    "Sub": torch.sub,
    "Tanh": torch.tanh,
    "Where": lambda mask, a, b: torch.where(mask != 0, a, b),
}

_WITH_ATTRS: dict[str, Callable[..., Any]] = {
    "AveragePool": _pool(functional.avg_pool2d),
    "Concat": lambda attrs, *parts: torch.cat(parts, attrs["axis"]),
    "Conv": _conv,
    "Fourier": fourier,
    "Gather": _gather,
    "Lookup": _lookup,
    "MaxPool": _pool(functional.max_pool2d),
    "Pad": lambda attrs, x: functional.pad(
        x, [width for pair in reversed(attrs["widths"]) for width in pair]
    ),
    "Recurrent": recurrent,
    "ReduceMax": _reduction(torch.amax),
    "ReduceMean": _reduction(torch.mean),
    "ReduceMin": _reduction(torch.amin),
    "ReduceSum": _reduction(torch.sum),
    "Reshape": lambda attrs, x: x.reshape(attrs["shape"]),
    "Slice": lambda attrs, x: x[tuple(slice(r.start, r.stop, r.step) for r in attrs["ranges"])],
    "Softmax": lambda attrs, x: x.softmax(attrs["axis"]),
    "TopK": _top_k,
    "Transpose": lambda attrs, x: x.permute(attrs["perm"]),
}
