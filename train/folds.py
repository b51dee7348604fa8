"""A task for cross-validation, in which every row belongs to a fold."""

from collections import Counter
from dataclasses import replace

import numpy as np

from ..datasets.dataset import Dataset
from ..datasets.folds import folds_of
from ..datasets.timed_pieces import event_rows, ways_to_divide
from ..recordings.samples import InputSpec
from .task import Folds, Labelled, Task

_FOLD = "FOLD"  # a column that no data has, since its own are in lower case


def task_in_folds(pool: Dataset, spec: InputSpec, most_folds: int) -> Task:
    """Training and validation rows together, in the data's order."""
    if pool.is_timed:
        pool, fold_of_row, unit = _timed_folds(pool, most_folds)
    else:
        fold_of_row, unit = folds_of(pool, most_folds)
    marked = (
        replace(row, columns={**row.columns, _FOLD: str(fold)})
        for row, fold in zip(pool.rows, fold_of_row, strict=True)
    )
    samples, x = pool.subset(marked).samples(spec)
    everything = Labelled(x, samples.label_indices(pool.classes))
    # A fold of short pieces may have no window.
    numbers = np.unique([int(row.columns[_FOLD]) for row in samples.rows], return_inverse=True)[1]
    # Every row gets an out-of-fold score, so most of each class can judge int8, and the rest calibrate it.
    validating = np.zeros(len(numbers), bool)
    for label in np.unique(everything.y):
        own = np.unique(numbers[everything.y == label])
        validating |= (everything.y == label) & np.isin(numbers, own[max(1, len(own) * 2 // 5) :])
    folds, windowless = Folds(numbers, unit, validating), tuple(pool.without_windows(samples.rows))
    return Task(spec, pool.classes, everything, everything[validating], folds=folds, windowless=windowless)


def _timed_folds(pool: Dataset, most: int) -> tuple[Dataset, list[int], str]:
    """Of whole recordings where every class is in two of them, and else of their pieces."""
    for stretches, groups in ways_to_divide(pool):
        rows = event_rows(stretches, groups)
        if min(Counter(label for label, _ in {(row.label, row.group) for row in rows}).values()) > 1:
            break
    folds = dict(zip((row.index for row in rows), folds_of(pool.subset(rows), most)[0], strict=True))
    unit = (
        "piece of a recording"
        if len(stretches) > len(pool.rows)
        else "group"
        if pool.rows[0].group
        else "file"
    )
    return pool.subset(stretches), list(folds.values()), unit
