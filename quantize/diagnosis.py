"""Where the int8 error comes from, layer by layer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from ..graph.executor import (
    as_input,
    evaluate,
    execute,
    load_constants,
    on_grid,
    rows_at_once,
    work_per_sample,
)
from ..graph.model import Graph, Plan, Scale
from ..graph.operators import OPERATORS
from ..graph.passes.int8 import apply_plan
from ..recordings.samples import Floats

Values = Mapping[str, Tensor]

_MOST_WORK = 2**33  # in the units of `work_per_sample`, over all the one-layer trials
_FEWEST_ROWS = 16  # in each trial
_NO_NOISE_DB = 100.0


@dataclass(frozen=True)
class LayerError:
    layer: str
    op: str
    sqnr_db: float  # signal to noise of its output, with every layer in int8
    clipped_share: float  # of its float outputs, beyond its scale
    lost_alone_points: float  # accuracy lost if it alone is int8, as judged by divergence
    changed_alone: int  # labels changed if it alone is int8
    rows: int


@torch.no_grad()
def diagnose(
    graph: Graph, plan: Plan, samples: Floats, divergence: Callable[[Floats, Floats], float]
) -> list[LayerError]:
    """`divergence(scores, float scores)` is in points of accuracy."""
    exact, rounded = graph.with_constants(plan.constants), apply_plan(graph, plan)
    layers = [name for name in plan.int8_nodes if OPERATORS[graph.producers[name].op].int8 != "inherited"]
    affordable = _MOST_WORK // (max(1, len(layers)) * work_per_sample(graph))
    is_estimated = affordable < _FEWEST_ROWS
    most = min(rows_at_once(graph), _FEWEST_ROWS if is_estimated else affordable)
    # If not all rows can be tried, the least certain are: nearly all of any loss falls on them.
    margins = np.diff(np.sort(evaluate(exact, samples))[:, -2:]).ravel()
    hardest = samples[np.argsort(margins, kind="stable")[:most]]
    batch, share = {graph.input: as_input(hardest)}, len(hardest) / len(samples)
    values = dict(execute(exact, load_constants(exact), batch))
    sqnr_db = {
        name: _sqnr_db(values[name], value)
        for name, value in execute(rounded, load_constants(rounded), batch)
        if name in layers
    }
    expected, errors = values[graph.scores][:, 0].numpy(), []
    trials = (_estimated if is_estimated else _tried)(graph, plan, layers, values)
    for name, found in zip(layers, trials, strict=True):
        changed = int((found.argmax(1) != expected.argmax(1)).sum())
        clipped = _clipped_share(values[name], plan.scales[name]) if name in plan.scales else 0.0
        errors.append(
            LayerError(
                name,
                graph.producers[name].op,
                sqnr_db[name],
                clipped,
                divergence(found, expected) * share,
                changed,
                len(found),
            )
        )
    return errors


def _scores_from(graph: Graph, constants: Values, values: Values, changed: str, given: Values) -> Floats:
    """The scores after recomputing `changed` and every value that depends on it, except those `given`."""
    affected = {changed}
    for node in graph.nodes:
        if affected.intersection(node.inputs):
            affected.add(node.name)
    known = {name: value for name, value in values.items() if name not in affected} | dict(given)
    found = chain(known.items(), execute(graph, constants, known))
    return next(value for name, value in found if name == graph.scores)[:, 0].numpy()


def _tried(graph: Graph, plan: Plan, layers: Sequence[str], values: Values) -> Iterator[Floats]:
    """The scores with each layer alone in int8. That costs the square of the depth."""
    for name in layers:
        alone = apply_plan(graph, replace(plan, int8_nodes=(name,)))
        yield _scores_from(alone, load_constants(alone), values, name, {})


def _estimated(graph: Graph, plan: Plan, layers: Sequence[str], values: Values) -> Iterator[Floats]:
    """The same to first order: a layer's rounding error, times the gradient of the best class's lead."""
    exact, logits = graph.with_constants(plan.constants), _logits(graph)
    constants, shape = load_constants(exact), values[logits].shape
    flat_logits = values[logits].reshape(shape[0], -1)
    best = flat_logits.topk(min(2, flat_logits.shape[1])).indices
    rounded = replace(exact, scales=plan.scales)
    rounded_constants, shifts = load_constants(rounded), torch.zeros(len(layers), len(best))
    for row, classes in enumerate(best):
        with torch.enable_grad():
            sample = values[graph.input][row : row + 1].clone().requires_grad_()
            own = dict(execute(exact, constants, {graph.input: sample}))
            lead = own[logits].flatten()[classes] @ torch.tensor([1.0, -1.0])[: len(classes)]
            reached = [name for name in layers if own[name].requires_grad] if lead.requires_grad else []
            gradients = (
                torch.autograd.grad(lead, [own[name] for name in reached], materialize_grads=True)
                if reached
                else ()
            )
        for name, gradient in zip(reached, gradients, strict=True):
            node = graph.producers[name]
            inputs = {x: on_grid(own[x].detach(), plan.scales.get(x)) for x in node.inputs if x in own}
            alone = execute(
                replace(rounded, nodes=(node,)), rounded_constants, {graph.input: sample, **inputs}
            )
            shifts[layers.index(name), row] = (gradient * (dict(alone)[name] - own[name])).sum()
    for shift in shifts:
        moved = flat_logits.scatter_add(1, best[:, :1], shift[:, None]).reshape(shape)
        yield _scores_from(exact, constants, values, logits, {logits: moved})


def _logits(graph: Graph) -> str:
    """What the head's softmax or sigmoid reads, or else the scores."""
    squashing = (node for node in graph.nodes if node.section == "head" and node.op in ("Sigmoid", "Softmax"))
    return next((node.inputs[0] for node in squashing), graph.scores)


def _sqnr_db(exact: Tensor, rounded: Tensor) -> float:
    signal, noise = float(exact.square().sum()), float((exact - rounded).square().sum())
    if not np.isfinite(noise):
        return -_NO_NOISE_DB
    if not noise:
        return _NO_NOISE_DB
    return float(np.clip(10 * np.log10(max(signal, 1e-30) / noise), -_NO_NOISE_DB, _NO_NOISE_DB))


def _clipped_share(exact: Tensor, scale: Scale) -> float:
    steps = exact / float(scale.steps(0)) + scale.zero
    return float(((steps < -128.5) | (steps > 127.5)).float().mean())
