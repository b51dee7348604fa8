"""Take the mean error of each int8 layer out through its bias."""

from collections import deque
from dataclasses import replace

import torch
from torch import Tensor

from ..graph.executor import Adjust, as_input, execute, load_constants, rows_at_once
from ..graph.model import Graph, Node, Plan
from ..graph.operators import WEIGHTED
from ..graph.passes.int8 import apply_plan
from ..recordings.samples import Floats
from .equalisation import channel_axis


@torch.no_grad()
def bias_corrected(graph: Graph, plan: Plan, samples: Floats) -> Plan:
    """Layer by layer, so that each correction sees the effect of those before it."""
    exact, batch = graph.with_constants(plan.constants), as_input(samples[: rows_at_once(graph)])
    layers = {name for name in plan.int8_nodes if graph.producers[name].op in WEIGHTED}
    wanted: dict[str, Tensor] = {}
    biases: dict[str, Floats] = {}

    def mean(node: Node, value: Tensor) -> Tensor:
        return value.movedim(channel_axis(node), 0).flatten(1).mean(1)

    def record(node: Node, value: Tensor) -> Tensor:
        if node.name in layers:
            wanted[node.name] = mean(node, value)
        return value

    def correct(node: Node, value: Tensor) -> Tensor:
        if node.name not in layers:
            return value
        shift = wanted[node.name] - mean(node, value)
        biases[node.inputs[2]] = exact.constants[node.inputs[2]] + shift.numpy()
        return value + (shift[:, None, None] if node.op == "Conv" else shift)

    def run(own: Graph, adjust: Adjust) -> None:
        deque(execute(own, load_constants(own), {own.input: batch}, adjust), maxlen=0)

    run(exact, record)
    run(apply_plan(graph, plan), correct)
    return replace(plan, constants={**plan.constants, **biases})
