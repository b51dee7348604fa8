"""Quantization-aware fine-tuning: the int8 graph learns the float one's answers, on fixed scales."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn

from ..graph.ensemble import logit_terms
from ..graph.executor import as_input, evaluate, execute, load_constants
from ..graph.model import Graph, Plan
from ..graph.operators import WEIGHTED
from ..graph.passes.int8 import apply_plan
from ..graph.recurrent import is_projection
from ..recordings.samples import Floats
from .ranges import member_logits

# (module, row numbers -> loss, row count, () -> score of an epoch). Leaves the best epoch's weights.
Trainer = Callable[[nn.Module, Callable[[Tensor], Tensor], int, Callable[[], float]], object]


def fine_tuned(
    graph: Graph, plan: Plan, samples: Floats, trainer: Trainer, score: Callable[[Plan], float]
) -> Plan:
    rounded = apply_plan(graph, plan)
    # Everything after the network is fixed, so its own last value is what must match.
    last = next(node.name for node in reversed(graph.nodes) if node.section == "network")
    # Logits count only through their softmax, and their range may have been cut on purpose.
    softmax = last in member_logits(graph)
    if len(logit_terms(graph)) > 1:  # an ensemble's members make up for each other's errors
        last, softmax = graph.nodes_of("Softmax")[-1].inputs[0], True
    wanted = torch.from_numpy(evaluate(graph.ending_at(last), samples).reshape(len(samples), -1))
    wanted = wanted.nan_to_num()  # a mask may rule a class out with minus infinity
    steps = {}
    for node in rounded.nodes:
        is_int8 = (node.inputs[0] if is_projection(rounded, node) else node.name) in rounded.scales
        if node.op in WEIGHTED and is_int8:
            _, weight, bias = node.inputs
            steps[weight] = torch.from_numpy(rounded.scales[weight].steps(len(rounded.shapes[weight])))
            if node.name in rounded.scales:
                steps[bias] = torch.from_numpy(rounded.scales[node.name].steps(0))
    # Changes are learnt in steps of the scale, so that one rate suits every layer of every model.
    changes = nn.ParameterList(torch.zeros(rounded.shapes[name]) for name in steps)

    def tuned() -> dict[str, Tensor]:
        values = {
            name: torch.from_numpy(rounded.constants[name]) + change.cpu() * steps[name]
            for name, change in zip(steps, changes, strict=True)
        }
        return {
            name: value.clamp(-127 * steps[name], 127 * steps[name]) if value.ndim > 1 else value
            for name, value in values.items()
        }

    def loss(rows: Tensor) -> Tensor:
        values = execute(
            rounded, load_constants(rounded, tuned()), {rounded.input: as_input(samples[rows.numpy()])}
        )
        found = next(value for name, value in values if name == last).reshape(len(rows), -1).nan_to_num()
        if softmax:
            return nn.functional.cross_entropy(found, wanted[rows].softmax(1))
        return (found - wanted[rows]).square().mean() / wanted.var()

    def current() -> Plan:
        return replace(
            plan,
            constants={**plan.constants, **{name: value.detach().numpy() for name, value in tuned().items()}},
        )

    # No gradient passes through a comparison, an index or a part that ONNX Runtime runs.
    with torch.enable_grad():  # the caller may have turned them off
        if not loss(torch.arange(1)).requires_grad:
            return plan
    trainer(changes, loss, len(samples), lambda: score(current()))
    return current()
