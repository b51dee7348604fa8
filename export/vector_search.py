"""Samples that a model gives to each of its classes, found from the model alone.

Noise is of little use as a test: a classifier gives all of it to one class, with its int8 values clipped
and its softmax flat, and most faults then change nothing. So random waves are improved, by gradient descent
where the graph has a gradient and by evolution where it has none. The work is counted and not timed, so
that every export finds the same samples.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..graph.executor import execute, load_constants, work_per_sample
from ..graph.model import Graph, Scale, Shape
from ..graph.operators import OPERATORS
from ..recordings.samples import Floats
from .synthetic import CoarseStatistics, random_waves

_LEAD = 1.5  # of the wanted class's logit over the next: safe from rounding, and far from a flat softmax
_GOOD_ENOUGH, _POOR, _WRONG_CLASS = 0.6, 1.2, 100  # losses
_CLIPPING_WEIGHT = 15.0
_WORK = 7e8  # for each of the two methods, in values computed
_VALUES_PER_NODE = 50_000  # that take as long as torch's overhead
_VALUES_PER_INPUT = 20  # that take as long as making one value of a candidate
_MOST_STEPS, _MOST_GENERATIONS, _CHILDREN = 60, 60, 8
_LEAST_GAIN, _PATIENCE = 0.05, 8  # of the mean loss, within so many rounds
_USABLE_RANGE = 0.9  # of int8's, so that a clamp at its very end counts as clipping
_MOST_GUESSES, _POOL_FLOATS, _BATCH = 2048, 2**21, 64
_FIRST_STEP_SIZE = 0.05  # of a candidate's RMS


@dataclass(frozen=True)
class _Problem:
    """Candidates are standardised: `statistics` turns them into samples."""

    graph: Graph
    scales: Mapping[str, Scale]  # of the values that int8 will clip
    statistics: CoarseStatistics
    are_logits: bool
    frame_order: NDArray[np.int64] | None  # of a candidate's few frames, in the window that it stands for

    @property
    def candidate_shape(self) -> Shape:
        shape = self.graph.shapes[self.graph.input][1:]
        return shape if self.frame_order is None else (int(self.frame_order.max()) + 1, *shape[1:])

    def samples(self, candidates: Tensor) -> Tensor:
        samples = self.statistics.samples(candidates)
        return samples if self.frame_order is None else samples[:, self.frame_order]

    @property
    def is_differentiable(self) -> bool:
        return all(OPERATORS[node.op].kind not in ("forest", "foreign") for node in self.graph.nodes)

    def affordable_passes(self, rows: int) -> int:
        """How often a batch of so many rows can go through the graph within `_WORK`."""
        graph = self.graph
        row_work = work_per_sample(graph) + _VALUES_PER_INPUT * prod(graph.shapes[graph.input])
        return int(_WORK / (rows * row_work + _VALUES_PER_NODE * len(graph.nodes)))

    def losses(self, candidates: Tensor, classes: Tensor) -> Tensor:
        """(n,), or (n, m) for `classes` of shape (n, m). Infinite where the model has no answer."""
        samples = self.samples(candidates)
        logits, clipping = self._logits_and_clipping(samples)
        wanted = classes.reshape(len(samples), -1)
        top = logits.topk(min(2, logits.shape[1]), dim=1)
        rival = torch.where(wanted == top.indices[:, :1], top.values[:, -1:], top.values[:, :1])
        lead = logits.gather(1, wanted) - rival
        # Any sample of the right class beats any of a wrong one.
        miss = (lead - _LEAD).abs().log1p() + _WRONG_CLASS * (lead < 0.1)
        losses = miss + _CLIPPING_WEIGHT * clipping[:, None]
        return losses.nan_to_num(np.inf, np.inf).reshape(classes.shape)

    def _logits_and_clipping(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        graph, clipping = self.graph, torch.zeros(len(samples))
        last = graph.producers.get(graph.scores)
        logits_name = last.inputs[0] if last and last.op == "Softmax" else graph.scores
        for name, value in execute(graph, self._constants, {graph.input: samples[:, None]}):
            if name == logits_name:
                logits = value.flatten(1)
            clipping = torch.maximum(clipping, self._clipping(name, value))
        return self._logits(logits) if logits_name == graph.scores else logits, clipping

    @cached_property
    def _constants(self) -> dict[str, Tensor]:
        return load_constants(self.graph)

    def _logits(self, scores: Tensor) -> Tensor:
        return scores.clamp(min=-1e30) if self.are_logits else (scores + 1e-30).log()

    def _clipping(self, name: str, value: Tensor) -> Tensor:
        """(n,): about the share of the elements outside their int8 range; more if far outside."""
        if (scale := self.scales.get(name)) is None:
            return torch.zeros(len(value))
        low, high = ((limit - scale.zero) * float(scale.steps(0)) * _USABLE_RANGE for limit in scale.limits)
        beyond = (value - value.detach().clamp(low, high)).abs().flatten(1) / (high - low)
        return (beyond * 30).log1p().mean(dim=1) / 2


class _Best:
    """For each wanted class, the best candidate so far."""

    def __init__(self, candidates: Tensor, losses: Tensor) -> None:
        self.candidates, self.losses = candidates.clone(), losses.clone()

    def offer(self, places: Tensor, candidates: Tensor, losses: Tensor) -> None:
        better = losses < self.losses[places]
        self.candidates[places[better]], self.losses[places[better]] = candidates[better], losses[better]

    def rounds(self, most: int, good_enough: float) -> Iterator[Tensor]:
        """For each round of a method, the places that need it. It ends early once it gains little."""
        history = []
        for _ in range(most):
            places = torch.nonzero(self.losses > good_enough)[:, 0]
            history.append(self.losses.clone())
            gains = (history[-1 - _PATIENCE] - self.losses)[places] if history[_PATIENCE:] else None
            if not len(places) or (gains is not None and gains.nan_to_num().mean() < _LEAST_GAIN):
                return
            yield places


def samples_of_classes(
    classes: NDArray[np.int64],
    graph: Graph,
    rounded: Graph | None,
    statistics: CoarseStatistics,
    are_logits: bool,
    frame_order: NDArray[np.int64] | None = None,
) -> Floats:
    """A sample for each entry of `classes`, or the nearest miss. `rounded` is `graph` in int8."""
    problem = _Problem(graph, _first_scales(rounded) if rounded else {}, statistics, are_logits, frame_order)
    wanted, random = torch.from_numpy(classes), np.random.default_rng(0)
    best = _first_guesses(problem, wanted, random)
    if not graph.nodes_of("Foreign"):  # one member of an ensemble may have a gradient where another has none
        _descend(problem, wanted, best)
    _evolve(problem, wanted, best, random)
    return problem.samples(best.candidates).numpy()


def _first_scales(rounded: Graph) -> dict[str, Scale]:
    """By the name in the float graph: where each value is rounded as it is made, or as it enters int8."""
    return {
        node.inputs[0] if node.op == "Convert" else node.name: rounded.scales[node.name]
        for node in rounded.nodes
        if node.name in rounded.scales and OPERATORS[node.op].int8 in (None, "measured")
    }


@torch.no_grad()
def _first_guesses(problem: _Problem, wanted: Tensor, random: np.random.Generator) -> _Best:
    count, shape = len(wanted), problem.candidate_shape
    affordable = problem.affordable_passes(_BATCH) * _BATCH // 4
    size = max(
        min(affordable, _POOL_FLOATS // prod(problem.graph.shapes[problem.graph.input]), _MOST_GUESSES), count
    )
    pool = torch.from_numpy(random_waves(size, shape, random))
    losses = torch.cat([problem.losses(part, wanted.expand(len(part), -1)) for part in pool.split(_BATCH)])
    free, picks = list(range(len(pool))), []
    for place in range(count):
        picks.append(free.pop(int(losses[free, place].argmin())))
    return _Best(pool[picks], losses[picks, range(count)])


def _descend(problem: _Problem, wanted: Tensor, best: _Best) -> None:
    """With momentum, and for each candidate a step size that grows while its loss falls and halves if not."""
    candidates, each_row = best.candidates.clone(), (-1, *[1] * (best.candidates.ndim - 1))
    momentum, step_sizes = torch.zeros_like(candidates), torch.full_like(best.losses, _FIRST_STEP_SIZE)
    previous = best.losses.clone()
    for places in best.rounds(min(_MOST_STEPS, problem.affordable_passes(len(wanted)) // 3), _GOOD_ENOUGH):
        moving = candidates[places].requires_grad_()
        with torch.enable_grad():
            losses = problem.losses(moving, wanted[places])
            if not losses.requires_grad:
                return
            (gradient,) = torch.autograd.grad(losses[losses.isfinite()].sum(), moving)
        losses = losses.detach()
        best.offer(places, moving.detach(), losses)
        factors = torch.where(losses <= previous[places], 1.4, 0.5)
        step_sizes[places], previous[places] = (step_sizes[places] * factors).clamp(0.002, 0.5), losses
        gradient = gradient.nan_to_num(0, 0, 0)
        gradient /= gradient.flatten(1).square().mean(dim=1).sqrt().reshape(each_row) + 1e-30
        momentum[places] = momentum[places].lerp(gradient, 0.5)
        candidates[places] -= step_sizes[places].reshape(each_row) * momentum[places]


@torch.no_grad()
def _evolve(problem: _Problem, wanted: Tensor, best: _Best, random: np.random.Generator) -> None:
    """A child is its parent plus some of a new wave or of another parent, at another strength."""
    shape = best.candidates.shape[1:]
    affordable = problem.affordable_passes(len(wanted) * _CHILDREN)
    affordable_rows, good_enough = affordable * len(wanted) * _CHILDREN, _GOOD_ENOUGH
    if problem.is_differentiable:  # a few generations add little to the descent
        good_enough = _POOR if affordable > 2 * _PATIENCE else _WRONG_CLASS
    for places in best.rounds(_MOST_GENERATIONS, good_enough):
        count = len(places) * _CHILDREN
        affordable_rows -= count
        if affordable_rows < 0:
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
