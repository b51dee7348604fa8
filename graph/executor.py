"""Runs any graph in torch, float or fake-quantized. It is the reference for every int8 format.

The contract of an int8 node: compute in real numbers from its rounded inputs, then round to the
nearest step of its own scale and saturate.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..edge.samples import Floats
from .model import Graph, Node, Scale
from .operators import Attrs

BATCH_SIZE = 32
Probe = Callable[[Tensor], Tensor]


def evaluate(graph: Graph, batch: Floats, output: int = 0) -> Floats:
    """(n, *sample) -> (n, *output)."""
    return observe(graph, batch, {graph.outputs[output]: lambda value: value[0]})[graph.outputs[output]]


def observe(graph: Graph, batch: Floats, probes: Mapping[str, Probe]) -> dict[str, Floats]:
    """Each probe's result for the value of its name, stacked over the samples."""
    with torch.no_grad():
        constants = load_constants(graph)
        parts = [execute(graph, constants, part, probes) for part in torch.tensor(batch).split(BATCH_SIZE)]
    return {name: np.concatenate([part[name].numpy() for part in parts]) for name in probes}


def load_constants(graph: Graph) -> dict[str, Tensor]:
    return {
        name: _on_grid(torch.tensor(array), graph.scales.get(name)) for name, array in graph.constants.items()
    }


def execute(
    graph: Graph, constants: Mapping[str, Tensor], batch: Tensor, probes: Mapping[str, Probe]
) -> dict[str, Tensor]:
    """The differentiable core: gradients pass straight through the rounding."""

    def one_sample(sample: Tensor) -> dict[str, Tensor]:
        values = {**constants, graph.input: sample[None]}
        seen = {name: probe(values[name]) for name, probe in probes.items() if name in values}
        for node in graph.nodes:
            values[node.name] = _on_grid(
                _compute(node, [values[name] for name in node.inputs]), graph.scales.get(node.name)
            )
            if node.name in probes:
                seen[node.name] = probes[node.name](values[node.name])
            for name in set(node.inputs):
                if graph.readers[name][-1] is node:
                    del values[name]
        return seen

    return torch.vmap(one_sample)(batch)


def _on_grid(value: Tensor, scale: Scale | None) -> Tensor:
    if scale is None:
        return value
    step = torch.tensor(scale.steps(value.ndim))
    low, high = (limit - scale.zero for limit in scale.limits)
    steps = (value / step).clamp(low, high)
    if torch.is_grad_enabled():
        return (steps + (steps.round() - steps).detach()) * step
    return steps.round() * step


def _compute(node: Node, inputs: list[Tensor]) -> Tensor:
    result = _WITH_ATTRS[node.op](node.attrs, *inputs) if node.op in _WITH_ATTRS else _PLAIN[node.op](*inputs)
    return result.relu() if node.attrs.get("relu") else result


def _window(attrs: Attrs, x: Tensor, fill: float, apply: Probe) -> Tensor:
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


_PLAIN: dict[str, Callable[..., Tensor]] = {
    "Abs": torch.abs,
    "Add": torch.add,
    "Convert": lambda x: x,
    "Dense": functional.linear,
    "Div": torch.div,
    "Equal": lambda a, b: (a == b).float(),
    "Exp": torch.exp,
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
    "MaxPool": _pool(functional.max_pool2d),
    "Pad": lambda attrs, x: functional.pad(
        x, [width for pair in reversed(attrs["widths"]) for width in pair]
    ),
    "ReduceMax": _reduction(torch.amax),
    "ReduceMean": _reduction(torch.mean),
    "ReduceMin": _reduction(torch.amin),
    "ReduceSum": _reduction(torch.sum),
    "Reshape": lambda attrs, x: x.reshape(attrs["shape"]),
    "Slice": lambda attrs, x: x[tuple(slice(r.start, r.stop, r.step) for r in attrs["ranges"])],
    "Softmax": lambda attrs, x: x.softmax(attrs["axis"]),
    "Transpose": lambda attrs, x: x.permute(attrs["perm"]),
}
