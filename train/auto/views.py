"""The front ends that are worth trying on an input, and what they give for the rows of a search."""

import math
from contextlib import suppress
from dataclasses import dataclass
from itertools import filterfalse

import numpy as np
from numpy.typing import NDArray

from ...datasets.balancing import balanced_rows
from ...recordings.samples import InputSpec
from ...system.errors import InputError
from ..front_ends.points import outputs_points
from ..recipe import FrontEnd
from ..sample_kind import SHORTEST_SIGNAL
from ..task import Labelled, Task, outputs
from .alternatives import alternatives
from .latency import module_us

# Rows that are cross-validated; the winner is then fitted on all. Small samples allow more than is usual.
_FEWEST_ROWS, _USUAL_ROWS, _MOST_ROWS, _QUICK_VALUES = 500, 5000, 20_000, 2**20
_MOST_VALUES, _MOST_IN_A_SAMPLE = 2**27, 2**16  # of all views together; and of one but the first
_BLOCK = 256
_FLAT_VALUES, _NARROW_TABLE, _WIDEST_TABLE = 1024, 200, 8192
_LONG_TABLE = 5000  # rows
FEWEST_STEPS = 6  # along an axis whose order means something


@dataclass(frozen=True)
class View:
    front_end: FrontEnd
    shape: tuple[int, ...]  # of its output for one sample
    latency_us: float  # estimated
    rows: int  # in the search

    @property
    def channels(self) -> int:
        return self.shape[0] if len(self.shape) > 1 else 1

    @property
    def longest(self) -> int:
        """Of the axes that are not channels."""
        return max(self.shape[1:] or self.shape)

    @property
    def is_ordered(self) -> bool:
        """A table's columns may be the cells of a profile."""
        return self.longest >= (SHORTEST_SIGNAL if len(self.shape) == 1 else FEWEST_STEPS)

    @property
    def may_be_table(self) -> bool:
        """An array does not say whether its columns are the cells of a signal or unrelated features."""
        return self.longest == math.prod(self.shape) <= _WIDEST_TABLE

    @property
    def is_narrow_table(self) -> bool:
        """Few enough columns for trees that try many of them at each split."""
        return self.may_be_table and self.longest <= _NARROW_TABLE

    @property
    def is_long_table(self) -> bool:
        """Enough rows for boosted trees to do far better than they do in screening."""
        return self.is_narrow_table and self.rows >= _LONG_TABLE

    @property
    def flat_side(self) -> int:
        """The steps along each axis that leave about as many values as a kernel machine starts with."""
        if len(self.shape) == 1:
            return _WIDEST_TABLE
        values = _FLAT_VALUES // self.channels
        return max(
            2, values if len(self.shape) == 2 else max(math.isqrt(values), values // min(self.shape[1:]))
        )

    def within(self, size: int) -> int | None:
        """`size` as a setting, which is None where nothing would shrink."""
        return size if size < self.longest else None


@dataclass(frozen=True)
class Viewed:
    """What the workers get."""

    values: dict[str, NDArray[np.float32]]  # by the front end's settings as JSON
    labels: NDArray[np.int64]
    folds: NDArray[np.int64]
    classes: tuple[str, ...]
    spec: InputSpec  # of the samples

    def through(self, front_end: FrontEnd) -> Labelled:
        return Labelled(self.values[front_end.model_dump_json()], self.labels)


def viewed(front_end: FrontEnd, task: Task, seed: int) -> tuple[list[View], NDArray[np.intp], Viewed]:
    """The views, the indices of the search's rows among the training rows, and those rows in each view.

    A view holds its front end's output, computed once. A front end that outputs points is the exception:
    points are augmented before it, so its view holds the raw samples and each trial runs it.
    """
    assert task.folds
    if outputs_points(front_end):  # the first view must be computed; this one returns as an alternative
        front_end = front_end.model_copy(update={"view": "statistics"})
    sample, modules = task.training.x[:1], [(front_end, front_end.fit(task, seed)[0])]
    others = list(alternatives(front_end, task.spec))
    for other in filterfalse(outputs_points, others):
        with suppress(InputError):  # it does not suit this input
            module = other.fit(task, seed)[0]
            if other != front_end and outputs(module, sample).size <= _MOST_IN_A_SAMPLE:
                modules.append((other, module))
    sizes = [outputs(module, sample).size for _, module in modules]
    wanted = min(_MOST_ROWS, max(_USUAL_ROWS, _QUICK_VALUES // sizes[0]))
    rows = balanced_rows(task.training.y, max(_FEWEST_ROWS, min(wanted, _MOST_VALUES // sum(sizes))))
    views = [
        View(own, outputs(module, sample).shape[1:], module_us(module, sample), len(rows))
        for own, module in modules
    ]
    blocks = np.array_split(rows, math.ceil(len(rows) / _BLOCK))
    values = {
        own.model_dump_json(): np.concatenate(
            [outputs(module, task.training.part(block).x) for block in blocks]
        )
        for own, module in modules
    }
    for other in filter(outputs_points, others):
        views.append(View(other, task.spec.shape, 0.0, len(rows)))
        values[other.model_dump_json()] = task.training.part(rows).x
    return (
        views,
        rows,
        Viewed(values, task.training.y[rows], task.folds.numbers[rows], task.classes, task.spec),
    )
