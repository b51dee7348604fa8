"""What an imported model learns from data: how files are read, and what its columns are called."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..datasets.collection import Dataset
from ..datasets.rows import as_number
from ..datasets.scores import Labels
from ..graph.run import Run
from ..recordings.samples import Floats, InputSpec
from ..system.errors import InputError
from ..system.spelling import option
from .class_order import find_order

_ON_TARGET = 0.25  # of the distance between two labels
_REGRESSION = "so it is a regression, and only classifiers can be imported"


def with_iq_pairs(spec: InputSpec, is_complex: bool = False) -> InputSpec:
    """A last axis of two is I and Q if the data is complex, or an option gives their order."""
    is_ordered = spec.reading.iq_order in ("iq", "qi")
    if spec.dtype == "complex64" or not (is_complex or is_ordered):
        return spec
    if len(spec.shape) > 1 and spec.shape[-1] == 2:
        return replace(spec, shape=spec.shape[:-1], dtype="complex64")
    if is_ordered:
        raise InputError(
            f"{option('iq_order')}: the model's input of shape {spec.shape} has no last axis of I and Q"
        )
    return spec


def settled_by(training: Dataset, spec: InputSpec, options: Mapping[str, Any]) -> InputSpec:
    spec = replace(spec, reading=training.settled(spec.reading, options))
    return with_iq_pairs(spec, next(training.recordings(spec.reading)).dtype.kind == "c")


def check_label_count(run: Run, dataset: Dataset) -> None:
    count = len(dataset.classes)
    if count > 2 and run.origin.single_output:
        raise InputError(
            f"{dataset.path}: has {count} different labels and the model one output, {_REGRESSION}"
        )
    if count > len(run.classes):
        raise InputError(f"{dataset.path}: has {count} classes, and the model {len(run.classes)}")


def with_classes_of(run: Run, dataset: Dataset, truth: Labels, scores: Floats) -> tuple[Run, Labels]:
    """The run with its columns named, and the column of each of `dataset.classes`, which `truth` indexes."""
    labels = dataset.classes
    try:
        if run.origin.single_output and run.scores == "logits":
            _check_logit(labels, truth, scores[:, 1])
        order = find_order(run.classes, run.origin.classes_from, labels, truth, scores.argmax(axis=1))
    except InputError as error:
        raise InputError(f"{dataset.path}: {error}") from None
    origin = replace(run.origin, classes_from=order.source)
    if order.is_corrected:
        note = "The classes were matched to the columns by the model's answers, not by sorting their names."
        origin = replace(origin, assumed=(*origin.assumed, note))
    if not set(labels) <= set(order.classes):
        origin = replace(origin, labels_are_column_numbers=True)
    return replace(run, classes=order.classes, origin=origin), np.array(order.columns, np.int64)


def _check_logit(labels: Sequence[str], truth: Labels, outputs: Floats) -> None:
    """A single output that is no probability is read as a logit, whose sign is the answer."""
    if len(np.unique(truth)) < 2:
        return
    low, high = map(as_number, labels)
    # Targets on either side of zero, such as -1 and 1, are told apart by the sign all the same.
    if low is not None and high is not None and low * high >= 0:
        medians = [np.median(outputs[truth == label]) for label in (0, 1)]
        if np.abs(np.subtract(medians, [low, high])).max() < _ON_TARGET * (high - low):
            raise InputError(f"the model's one output follows the labels' values, {_REGRESSION}")
    if outputs.min() > 0 or outputs.max() < 0:
        raise InputError(
            f"the model's one output stays between {outputs.min():.3g} and {outputs.max():.3g} on both "
            "classes, so it is no logit or probability; only classifiers can be imported"
        )
