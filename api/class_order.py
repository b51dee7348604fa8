"""Which of an imported model's columns each of the data's labels belongs to.

A model's file seldom says, and sorted names are only a habit. So whatever order is stated or presumed is
held to the model's own answers on labelled rows.
"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import perm

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtri

from ..datasets.scores import Labels
from ..evaluate.chance import Evidence, beats_chance
from ..system.errors import InputError
from ..system.spelling import current_spelling, option, stored_option

# Where a run's class names come from: the user's option, "the model's file" or "the data".
# None: they are column numbers, or sorted labels that nothing checked.
Source = str | None

_ALPHA = 0.01  # how often a right order may be taken for a wrong one
_CLEAR, _NOISE = 2.0, 1.0  # standard errors
_MOST_ORDERS = 10**300  # what a float holds


@dataclass(frozen=True)
class Order:
    classes: tuple[str, ...]  # by column
    source: Source
    columns: tuple[int, ...]  # by label
    is_corrected: bool = False


def column_numbers(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def find_order(
    classes: Sequence[str], source: Source, labels: Sequence[str], truth: Labels, answers: Labels
) -> Order:
    """`truth` is each row's place in the sorted `labels`, and `answers` the column that the model chose.

    An order that someone stated is never changed, only refused. The errors leave it to the caller to name
    the data.
    """
    counts = np.zeros((len(labels), len(classes)))
    np.add.at(counts, (truth, answers), 1)
    confusion = _Confusion(counts)
    best = confusion.best_columns()
    found = Order(_names(labels, best, len(classes)), "the data", tuple(best.tolist()), is_corrected=True)
    is_informed = confusion.beats_chance(best, tries=_orders(len(classes), len(labels)))
    if stated := _stated_order(tuple(classes), source, labels):
        if not (is_informed and confusion.contradicts(np.array(stated.columns))):
            return stated
        if stated.source:
            raise InputError(_contradiction(stated, found, labels))
    elif len(labels) == len(classes):
        as_sorted = np.arange(len(labels))
        if confusion.beats_chance(as_sorted) and all(lead < _NOISE for lead, _ in confusion.leads(as_sorted)):
            return Order(tuple(labels), "the data", tuple(as_sorted.tolist()))
    if not is_informed:
        raise InputError(
            "in no order of its classes does the model do better than chance on it, so the classes cannot be "
            "matched to the model's columns; check that the samples are scaled as in training, or give the "
            f"order with {_option(['A', 'B', 'C'])}"
        )
    if not confusion.is_clear(best):
        raise InputError(
            "the model's answers do not settle the order of its classes; if the likeliest is right, "
            f"import it with {_option(found.classes)}"
        )
    return found


def _stated_order(classes: tuple[str, ...], source: Source, labels: Sequence[str]) -> Order | None:
    """By name or by column number. None if the columns have no names yet that these labels could be."""
    numbers = column_numbers(len(classes))
    if set(labels) <= set(classes):
        return Order(classes, source, tuple(map(classes.index, labels)))
    lacks_names = any(name == _unnamed(column) for column, name in enumerate(classes))
    if lacks_names or (classes == numbers and not source):
        return None
    if set(labels) <= set(numbers) - set(classes):
        return Order(classes, source or "the data", tuple(map(int, labels)))
    unknown = next(label for label in labels if label not in classes)
    raise InputError(
        f"its class {unknown!r} is not among the model's, {', '.join(map(repr, classes))}; "
        f"rename it, or import the model with {option('classes')} in the data's spelling"
    )


def _names(labels: Sequence[str], columns: Labels, count: int) -> tuple[str, ...]:
    named = dict(zip(columns.tolist(), labels, strict=True))
    return tuple(named.get(column, _unnamed(column)) for column in range(count))


def _unnamed(column: int) -> str:
    return f"column {column}"


def _option(classes: Sequence[str]) -> str:
    return option(
        "classes", list(classes) if current_spelling() == "python" else shlex.quote(",".join(classes))
    )


def _contradiction(stated: Order, found: Order, labels: Sequence[str]) -> str:
    label, column = next(
        (label, column)
        for label, column, other in zip(labels, found.columns, stated.columns, strict=True)
        if column != other
    )
    earlier = {"the data": "earlier data", stored_option("classes"): option("classes")}.get(
        stated.source or "", stated.source
    )
    return (
        f"contradicts the order of classes from {earlier}: the model answers {stated.classes[column]!r} "
        f"where the label is {label!r}; if the labels are right, import it with {_option(found.classes)}"
    )


def _orders(columns: int, labels: int) -> int:
    return min(perm(columns, labels), _MOST_ORDERS)


class _Confusion:
    """Rows are labels and columns the model's answers. An order is a column for each label."""

    def __init__(self, counts: NDArray[np.float64]) -> None:
        self.counts, self.rows = counts, counts.sum(axis=1)
        self.recalls = counts / np.maximum(self.rows, 1)[:, None]
        self.labels = np.arange(len(counts))

    def best_columns(self) -> Labels:
        """The order with the highest balanced accuracy."""
        return np.asarray(linear_sum_assignment(self.recalls, maximize=True)[1])

    def beats_chance(self, columns: Labels, tries: int = 1) -> bool:
        present = self.rows > 0
        if (count := int(present.sum())) < 2:
            return False
        accuracy = float(self.recalls[self.labels, columns][present].mean())
        evidence = Evidence(accuracy, 1 / count, count**2 / float((1 / self.rows[present]).sum()))
        return beats_chance(replace(evidence, tries=tries))

    def contradicts(self, columns: Labels) -> bool:
        """The more labels change places, the more ways there are of gaining by luck."""
        return any(
            lead > -ndtri(_ALPHA / _orders(self.counts.shape[1], size)) for lead, size in self.leads(columns)
        )

    def leads(self, columns: Labels) -> list[tuple[float, int]]:
        """Each set of labels that trade places in the best order: its gain as a z-score, and its size."""
        best, groups = self.best_columns(), np.arange(self.counts.shape[1])
        for old, new in zip(columns, best, strict=True):
            groups[groups == groups[old]] = groups[new]
        gains, variances = self._gains(self.labels, best, columns)
        moved = (groups[best] == group for group in np.unique(groups[best[best != columns]]))
        return [(float(gains[own].sum() / np.sqrt(variances[own].sum())), int(own.sum())) for own in moved]

    def is_clear(self, columns: Labels) -> bool:
        """Whether moving any label to another column, in exchange for the label there, does worse."""
        everywhere = np.arange(self.counts.shape[1])
        gains, variances = self._gains(self.labels[:, None], columns[:, None], everywhere)
        for values in (gains, variances):
            values[:, columns] += values[:, columns].T
        leads = gains / np.sqrt(variances)
        leads[self.labels, columns] = np.inf
        return bool(leads.min() > _CLEAR)

    def _gains(
        self, labels: Labels, columns: Labels, others: Labels
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """How much higher each label's recall is in one column than in another, and the variance of that."""
        # Half a row more in each, so that a few rows that all agree do not count as certainty.
        rows = self.rows[labels] + 1
        own, other = ((self.counts[labels, chosen] + 0.5) / rows for chosen in (columns, others))
        return own - other, np.where(rows > 1, (own + other - (own - other) ** 2) / rows, 1e-12)
