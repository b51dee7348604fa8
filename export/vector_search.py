"""Samples that a model gives to each of its classes, found from the model alone.

Noise is of little use as a test: a classifier gives all of it to one class, with its int8 values clipped
and its softmax flat, and most faults then change nothing. So random waves are improved, by gradient descent
where the graph has a gradient and by evolution where it has none. The work is counted and not timed, so
that every export finds the same samples.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..graph.executor import execute, load_constants
from ..graph.model import Graph, Node
from ..graph.operators import COMPARISONS, OPERATORS, WEIGHTED
from ..recordings.samples import Floats
from .synthetic import CoarseStatistics, random_waves

_LEAD = 1.5  # of the wanted class's logit over the next: safe from rounding, and far from a flat softmax
_GOOD_ENOUGH = 0.5  # a loss
_CLIPPING_WEIGHT = 4.0
_WORK = 2e9  # for each of the two methods, in values computed
_MACS_PER_VALUE, _VALUES_PER_NODE = 30, 50_000  # what takes as long as a value, and as torch's overhead
_MOST_STEPS, _MOST_GENERATIONS, _CHILDREN = 80, 60, 8
_LEARNING_RATE = 0.1


def operation_count(graph: Graph) -> int:
    """For one sample: the values that are computed, each with the products that are summed into it."""
    count = 1
    for node in graph.nodes:
        terms = 1
        if node.op in WEIGHTED:
            terms = prod(graph.shapes[node.inputs[1]][1:])
        elif node.op == "MatMul":
            terms = graph.shapes[node.inputs[0]][-1]
        count += terms * prod(graph.shapes[node.name])
    return count


@dataclass(frozen=True)
class _Problem:
    """Candidates are standardised: `statistics` turns them into samples."""

    graph: Graph
    rounded: Graph | None  # whose scales say where values clip
    statistics: CoarseStatistics
    scores: Callable[[Floats], Floats]
    are_logits: bool

    @property
    def is_differentiable(self) -> bool:
        return all(OPERATORS[node.op].kind not in ("forest", "foreign") for node in self.graph.nodes)

    def affordable_passes(self, rows: int) -> int:
        graph = self.graph
        values = (
            sum(prod(graph.shapes[name]) for name in graph.makers) + operation_count(graph) / _MACS_PER_VALUE
        )
        return int(
            _WORK
            / (rows * (values + 20 * prod(graph.shapes[graph.input])) + _VALUES_PER_NODE * len(graph.nodes))
        )

    def losses(self, candidates: Tensor, classes: Tensor) -> Tensor:
        """(n,), or (n, m) for `classes` of shape (n, m). Infinite where the model has no answer."""
        samples = self.statistics.samples(candidates)
        logits, clipping = self._logits_and_clipping(samples)
        wanted = classes.reshape(len(samples), -1)
        top = logits.topk(min(2, logits.shape[1]), dim=1)
        rival = torch.where(wanted == top.indices[:, :1], top.values[:, -1:], top.values[:, :1])
        lead = logits.gather(1, wanted) - rival
        # Any sample of the right class beats any of a wrong one.
        miss = (lead - _LEAD).abs().log1p() + 10 * (lead < 0.1)
        losses = miss + _CLIPPING_WEIGHT * clipping[:, None]
        return losses.nan_to_num(np.inf, np.inf).reshape(classes.shape)

    def _logits_and_clipping(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        graph, clipping = self.graph, torch.zeros(len(samples))
        if not self.is_differentiable and not self.rounded:
            return self._logits(torch.from_numpy(self.scores(samples.numpy()))), clipping
        values = load_constants(graph)

        def with_slope(node: Node, result: Tensor) -> Tensor:
            """A comparison keeps its value, and borrows the gradient of a sigmoid."""
            if node.op not in COMPARISONS or node.op == "Equal" or not samples.requires_grad:
                return result
            left, right = (values[name] for name in node.inputs)
            if len({values[name].ndim for name in node.inputs if name in graph.makers}) > 1:
                return result
            gap = (left - right).expand_as(result)
            width = gap.detach().abs().flatten(1).mean(1).reshape(-1, *[1] * (gap.ndim - 1)) / 4 + 1e-30
            soft = torch.sigmoid(gap / width)
            return result + (soft - soft.detach())

        compared = {name for node in graph.nodes if node.op in COMPARISONS for name in node.inputs}
        last = graph.makers.get(graph.outputs[0])
        logits_name = last.inputs[0] if last and last.op == "Softmax" else graph.outputs[0]
        for name, value in execute(graph, dict(values), {graph.input: samples[:, None]}, with_slope):
            if name in compared or name == logits_name:
                values[name] = value
            clipping = clipping + self._beyond_range(name, value)
        logits = values[logits_name].flatten(1)
        return self._logits(logits) if logits_name == graph.outputs[0] else logits, clipping

    def _logits(self, scores: Tensor) -> Tensor:
        return scores.clamp(min=-1e30) if self.are_logits else (scores + 1e-30).log()

    def _beyond_range(self, name: str, value: Tensor) -> Tensor | float:
        """(n,): by how much of their int8 range the elements lie outside it, as a root mean square."""
        if not self.rounded:
            return 0.0
        holders = [name, *(node.name for node in self.rounded.readers[name] if node.op == "Convert")]
        scale = next((self.rounded.scales[each] for each in holders if each in self.rounded.scales), None)
        if scale is None:
            return 0.0
        low, high = ((limit - scale.zero) * float(scale.steps(0)) for limit in scale.limits)
        beyond = (value - value.clamp(low, high)).flatten(1)
        return (beyond.norm(dim=1) / (beyond.shape[1] ** 0.5 * (high - low))).log1p()


class _Best:
    """For each wanted class, the best candidate so far."""

    def __init__(self, candidates: Tensor, losses: Tensor) -> None:
        self.candidates, self.losses = candidates.clone(), losses.clone()

    def offer(self, places: Tensor, candidates: Tensor, losses: Tensor) -> None:
        better = losses < self.losses[places]
        self.candidates[places[better]], self.losses[places[better]] = candidates[better], losses[better]

    def unfinished(self) -> Tensor:
        return torch.nonzero(self.losses > _GOOD_ENOUGH)[:, 0]


def samples_of_classes(
    classes: NDArray[np.int64],
    graph: Graph,
    rounded: Graph | None,
    statistics: CoarseStatistics,
    scores: Callable[[Floats], Floats],
    are_logits: bool,
) -> Floats:
    """A sample for each entry of `classes`, or the nearest miss. `rounded` is `graph` in int8."""
    problem, wanted = _Problem(graph, rounded, statistics, scores, are_logits), torch.from_numpy(classes)
    random = np.random.default_rng(0)
    best = _first_guesses(problem, wanted, random)
    if problem.is_differentiable:
        _descend(problem, wanted, best)
    _evolve(problem, wanted, best, random)
    return statistics.samples(best.candidates).numpy()


@torch.no_grad()
def _first_guesses(problem: _Problem, wanted: Tensor, random: np.random.Generator) -> _Best:
    count, shape = len(wanted), problem.graph.shapes[problem.graph.input][1:]
    batches = int(np.clip(problem.affordable_passes(count) // 8, 1, _CHILDREN))
    pool = torch.from_numpy(random_waves(batches * count, shape, random))
    losses = torch.cat([problem.losses(part, wanted.expand(count, -1)) for part in pool.split(count)])
    free, picks = list(range(len(pool))), []
    for place in range(count):
        picks.append(free.pop(int(losses[free, place].argmin())))
    return _Best(pool[picks], losses[picks, range(count)])


def _descend(problem: _Problem, wanted: Tensor, best: _Best) -> None:
    """Adam, by hand: torch.optim takes a second to import."""
    candidates = best.candidates.clone()
    mean, power = torch.zeros_like(candidates), torch.zeros_like(candidates)
    each_row = (-1, *[1] * (candidates.ndim - 1))
    steps = min(_MOST_STEPS, problem.affordable_passes(len(wanted)) // 3)
    for step in range(steps):
        if not len(places := best.unfinished()):
            return
        moving = candidates[places].requires_grad_()
        with torch.enable_grad():
            losses = problem.losses(moving, wanted[places])
            if not losses.requires_grad:
                return
            (gradient,) = torch.autograd.grad(losses[losses.isfinite()].sum(), moving)
        best.offer(places, moving.detach(), losses.detach())
        gradient = gradient.nan_to_num(0, 0, 0)
        gradient /= gradient.flatten(1).abs().amax(1).reshape(each_row) + 1e-30
        mean[places] = mean[places].lerp(gradient, 0.3)
        power[places] = power[places].lerp(gradient.square(), 0.1)
        rate = _LEARNING_RATE * (1 - step / steps)
        candidates[places] -= rate * mean[places] / (power[places].sqrt() + 0.01)


@torch.no_grad()
def _evolve(problem: _Problem, wanted: Tensor, best: _Best, random: np.random.Generator) -> None:
    """A child is its parent plus some of a new wave or of another parent, at another strength."""
    shape = best.candidates.shape[1:]
    affordable_rows = problem.affordable_passes(len(wanted)) * len(wanted)
    for _ in range(_MOST_GENERATIONS):
        places = best.unfinished()
        count = len(places) * _CHILDREN
        affordable_rows -= count
        if not count or affordable_rows < 0:
            return
        each_row = (count, *[1] * len(shape))
        others = best.candidates.numpy()[random.integers(len(wanted), size=count)]
        added = np.where(random.random(each_row) < 0.25, others, random_waves(count, shape, random))
        parents = best.candidates[places].repeat(_CHILDREN, *[1] * len(shape)).numpy()
        mixed = parents + added * 10 ** random.uniform(-1.5, 0.3, each_row)
        children = torch.from_numpy((mixed * 2 ** random.normal(-0.1, 0.25, each_row)).astype(np.float32))
        losses = problem.losses(children, wanted[places].repeat(_CHILDREN))
        for brood, its_losses in zip(children.split(len(places)), losses.split(len(places)), strict=True):
            best.offer(places, brood, its_losses)
