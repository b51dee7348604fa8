"""Which part of each value's range the 256 int8 levels should cover."""

from collections.abc import Collection
from math import prod

import numpy as np
import torch
from numpy.typing import NDArray

from ..graph.ensemble import logit_terms
from ..graph.executor import evaluate, observe
from ..graph.model import Graph
from ..recordings.samples import Floats
from ..system.errors import InputError

Range = tuple[float, float]
Ranges = dict[str, Range]

_BINS = 2048
_DECISIVE_LEAD = 8.0  # of a logit
_TAIL = 1e-4  # the share that the percentile rule clips at each end


def extremes(graph: Graph, names: Collection[str], samples: Floats) -> Ranges:
    """Min-max, with zero inside."""
    ranges = dict.fromkeys(names, (0.0, 0.0))
    constants = ((name, torch.from_numpy(array)) for name, array in graph.constants.items())
    for source in (constants, observe(graph, samples)):
        for name, value in source:
            if name in ranges:
                low, high = map(float, value.aminmax())
                if not np.isfinite([low, high]).all():
                    raise InputError(f"layer {name} gives NaN or infinity on the calibration samples")
                ranges[name] = (min(ranges[name][0], low), max(ranges[name][1], high))
    return ranges


def clipped(graph: Graph, whole: Ranges, samples: Floats) -> dict[str, Ranges]:
    """The ranges of the two rules that give up outliers for finer steps."""
    counts = {
        name: np.zeros(_BINS)
        for name, (low, high) in whole.items()
        if high > low and name not in graph.constants
    }
    for name, value in observe(graph, samples):
        if name in counts:
            counts[name] += torch.histc(value, _BINS, *whole[name]).numpy()
    edges = {name: np.linspace(*whole[name], _BINS + 1) for name in counts}
    rules = {"percentile": _percentile, "least error": _least_error}
    logits = _contested_logits(graph, whole, samples)
    return {
        rule: whole | {name: choose(counts[name], edges[name]) for name in counts} | logits
        for rule, choose in rules.items()
    }


def _contested_logits(graph: Graph, whole: Ranges, samples: Floats) -> Ranges:
    """A softmax does not care how far a hopeless class is behind, or a certain one ahead."""
    names = member_logits(graph)
    # In an ensemble it does, since the other members may outvote this one.
    if len(logit_terms(graph)) > 1 or not names or (name := names[0]) not in whole:
        return {}
    logits = evaluate(graph.ending_at(name), samples).reshape(len(samples), -1)
    second, first = np.sort(logits)[:, -2:].T
    low, high = float(first.min()) - _DECISIVE_LEAD, float(second.max()) + _DECISIVE_LEAD
    return {name: (min(0.0, max(low, whole[name][0])), max(0.0, min(high, whole[name][1])))}


def member_logits(graph: Graph) -> list[str]:
    """The values that only the final softmax reads, through weights and sums: one for each member.

    Each is one row of logits, which may lie along any axis. A softmax over several rows has none.
    """
    names = [name for name in logit_terms(graph) if graph.only_consumer(name)]
    return [name for name in names if prod(graph.shapes[name]) == max(graph.shapes[name]) > 1]


def _percentile(counts: NDArray[np.float64], edges: NDArray[np.float64]) -> Range:
    first, last = np.searchsorted(np.cumsum(counts) / counts.sum(), [_TAIL, 1 - _TAIL])
    return min(float(edges[first]), 0.0), max(float(edges[last + 1]), 0.0)


def _least_error(counts: NDArray[np.float64], edges: NDArray[np.float64]) -> Range:
    """Rounding costs step**2 / 12 for each value, and clipping the square of what is cut off."""
    centres, shares = (edges[1:] + edges[:-1]) / 2, np.geomspace(1, 0.01, 48)
    lows, highs = edges[0] * shares, edges[-1] * shares
    below, above = (
        np.maximum(cut, 0) ** 2 @ counts for cut in (lows[:, None] - centres, centres - highs[:, None])
    )
    rounded = counts.sum() - counts[np.abs(centres).argmin()]  # zero is exact, and a ReLU gives it often
    errors = below[:, None] + above + rounded * ((highs - lows[:, None]) / 255) ** 2 / 12
    low, high = np.unravel_index(errors.argmin(), errors.shape)
    return float(lows[low]), float(highs[high])
