"""What is known of a model's accuracy before any test: its validation rows, or its cross-validation."""

from collections.abc import Mapping
from math import inf
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from ..datasets.scores import balanced_accuracy
from ..edge.manifest import Manifest
from ..system.origin import Origin, RowCounts
from .chance import Evidence, beats_chance, shortfall
from .independence import class_weights, cluster_count

if TYPE_CHECKING:  # it imports ONNX, which `compare` can do without
    from ..graph.run import Run

_MOST_TRIES = 30  # neighbouring epochs are much alike, so more of them add little luck
_ALIKE = 0.02  # of balanced accuracy

_ROWS_OVER_KEPT = 1.5  # at least: a cross-validated run keeps up to two thirds of its rows to validate on


def validation_kind(origin: Origin) -> str:
    return "cross-validation" if origin.cross_validation else "validation"


def validation_name(origin: Origin) -> str:
    return "the cross-validation folds" if origin.cross_validation else "the validation set"


def validation_size(run: "Run") -> dict[str, float]:
    """What `validation_evidence` needs beside the score. A bundle keeps it with each variant."""
    labels, origin = run.samples.validation_labels, run.origin
    recordings = origin.rows.validation if origin.rows and run.input.cuts_windows else None
    rows = cluster_count(np.arange(len(labels)), class_weights(labels))
    return {
        "chance": 1 / max(2, len(np.unique(labels))),
        "independent_rows": min(rows, origin.validation_groups or recordings or inf),
        "rows": rows,
    }


def validation_figures(manifest: Manifest, name: str) -> dict[str, float]:
    """Of one variant. They have no accuracies if its validation rows had no labels."""
    measured, origin = manifest.variants[name].validation, manifest.origin
    if "balanced_accuracy" not in measured:
        return measured
    # Older bundles lack the sizes.
    rows = measured.get("independent_rows", (origin.rows or RowCounts()).validation or len(manifest.classes))
    assumed = {"chance": 1 / len(manifest.classes), "independent_rows": rows, "rows": rows}
    return _cross_validated({**assumed, **measured}, origin)


def validation_evidence(measured: Mapping[str, float], origin: Origin) -> Evidence:
    """These rows have chosen the best epoch or candidate, so luck may have had several tries at them."""
    candidates = [entry["balanced_accuracy"] for entry in origin.leaderboard]
    tried = candidates or (origin.history.validation if origin.history else ())
    # Where most did about as well as the best, choosing it has gained nothing.
    tries = min(_MOST_TRIES, len(tried)) if tried and max(tried) - median(tried) > _ALIKE else 1
    return Evidence(measured["balanced_accuracy"], measured["chance"], measured["independent_rows"], tries)


def run_figures(run: "Run") -> dict[str, float] | None:
    """Of the float model. None without labelled validation rows."""
    kept = run.samples
    if not run.origin.labelled or not len(kept.validation):
        return None
    score = balanced_accuracy(kept.validation_scores.argmax(axis=1), kept.validation_labels)
    return _cross_validated({"balanced_accuracy": score, **validation_size(run)}, run.origin)


def chance_warning(run: "Run") -> str:
    """Empty unless the run's labelled validation rows fail to show that it beats guessing."""
    if not (figures := run_figures(run)):
        return ""
    evidence = validation_evidence(figures, run.origin)
    if beats_chance(evidence) and not evidence.is_slight:
        return ""
    more = "" if evidence.is_hopeless else " More held-out recordings would settle that."
    return shortfall(evidence, validation_name(run.origin)) + more


def _cross_validated(measured: dict[str, float], origin: Origin) -> dict[str, float]:
    """A cross-validated model is refitted on its validation rows, so its accuracy on them means nothing."""
    if not (folds := origin.cross_validation):
        return measured
    kept = measured.get("kept_share", 1)  # "unknown" counts as wrong, and the folds never answered it
    counts = origin.rows or RowCounts()
    # The folds held out every row in turn, where the validation rows are a share of them.
    growth = (counts.training + counts.validation) / counts.validation if counts.validation else 1
    rows = min(folds["rows"], measured["rows"] * min(growth, _ROWS_OVER_KEPT))
    return {
        **measured,
        "accuracy": folds["accuracy"] * kept,
        "balanced_accuracy": folds["balanced_accuracy"] * kept,
        "independent_rows": min(rows, measured["independent_rows"] * growth),
        "rows": rows,
    }
