"""Whether a model does better than guessing.

Balanced accuracy decides. Every way of answering that ignores the sample, such as always giving the
majority class, has an expected balanced accuracy of one over the number of classes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, sqrt
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from ..datasets.scores import Labels, balanced_accuracy
from ..system.origin import Origin
from .independence import class_weights, cluster_count, design_effect

if TYPE_CHECKING:  # it imports ONNX, which `compare` can do without
    from ..graph.run import Run

_LUCK = 0.005  # how often guessing may pass for skill
_Z = -NormalDist().inv_cdf(_LUCK)
_MOST_TRIES = 30  # neighbouring epochs are much alike, so more of them add little luck
_PROMISING, _NEARLY_FLAWLESS = 0.5, 0.8  # of the way from chance to no mistake
_FLAWLESS_BY_LUCK = 0.1


@dataclass(frozen=True)
class Evidence:
    """What one set of held-out rows shows."""

    balanced_accuracy: float
    chance: float
    independent_rows: float
    tries: int = 1  # the epochs among which these rows chose the best

    @property
    def lead(self) -> float:
        """0 at chance, and 1 without a mistake."""
        return (self.balanced_accuracy - self.chance) / (1 - self.chance)

    @property
    def standard_error(self) -> float:
        """Of a model that guesses."""
        return sqrt(self.chance * (1 - self.chance) / self.independent_rows)

    @property
    def reach_of_luck(self) -> float:
        """The balanced accuracy that guessing exceeds once in 200 times."""
        return self.chance - NormalDist().inv_cdf(_LUCK / self.tries) * self.standard_error

    @property
    def z_score(self) -> float:
        """The lead over chance in standard errors, less what the tries account for."""
        return _Z + (self.balanced_accuracy - self.reach_of_luck) / (self.standard_error or 1e-9)

    @property
    def is_conclusive(self) -> bool:
        return self.balanced_accuracy > self.reach_of_luck

    @property
    def is_hopeless(self) -> bool:
        """Within the reach of luck, and not just for want of rows."""
        return not self.is_conclusive and self.lead < _PROMISING


def beats_chance(first: Evidence, second: Evidence | None = None) -> bool:
    """`first` decides. Where it looks good but is too small to prove that, `second` may bear it out."""
    if first.is_conclusive or first.is_hopeless:
        return first.is_conclusive
    sets = [first, second] if second else [first]
    if second and (first.z_score + second.z_score) / sqrt(2) > _Z:  # Stouffer's method
        return True
    # A few recordings can never reach that level, however good the model is.
    flawless_by_luck = np.prod([own.chance**own.independent_rows for own in sets])
    return all(own.lead >= _NEARLY_FLAWLESS for own in sets) and bool(flawless_by_luck <= _FLAWLESS_BY_LUCK)


def shortfall(evidence: Evidence, rows: str) -> str:
    """Why `beats_chance` said no, as sentences. `rows` is such as "the validation rows"."""
    figures = (
        f"its balanced accuracy on {rows} is {evidence.balanced_accuracy * 100:.2f} %, where guessing gives "
        f"{evidence.chance * 100:.2f} %, and by luck up to {min(1, evidence.reach_of_luck) * 100:.2f} %"
    )
    if evidence.is_hopeless:
        return f"It is no better than chance: {figures}."
    return f"It may be no better than chance: {figures}. More held-out recordings would settle that."


def evidence_of(answers: Labels, truth: Labels, clusters: Labels, class_count: int) -> Evidence:
    """Of rows that have chosen nothing."""
    weights, present = class_weights(truth), len(np.unique(truth))
    # What is guessed for one class of a group says nothing of its other classes.
    clusters = np.unique(clusters * class_count + truth, return_inverse=True)[1]
    independent = cluster_count(clusters, weights)
    if effect := design_effect((answers == truth).astype(np.int64), clusters, weights):
        # Korn and Graubard: clusters that score alike count for more, as far as their number bears that out.
        trust = (_Z / student_quantile(1 - _LUCK, int(clusters.max()))) ** 2
        independent = max(independent, trust / effect / float(np.square(weights).sum()))
    return Evidence(
        balanced_accuracy(answers, truth), 1 / (present if present > 1 else class_count), independent
    )


def student_quantile(share: float, degrees: int) -> float:
    """Of Student's t, for a share from 0.5 to 0.995. `compare` runs on boards, which have no SciPy."""
    # With t = sqrt(degrees) tan(angle), the density is a power of the angle's cosine.
    edges = np.linspace(0, min(np.pi / 2, 10 / sqrt(degrees)), 20001)
    mass = np.r_[0, np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (degrees - 1))]
    return float(sqrt(degrees) * np.tan(np.interp(2 * share - 1, mass / mass[-1], edges)))


def validation_size(run: "Run") -> dict[str, float]:
    """What `validation_evidence` needs beside the score. A bundle keeps it with each variant."""
    labels, origin = run.samples.validation_labels, run.origin
    recordings = origin.rows.validation if origin.rows and run.input.window else None
    rows = cluster_count(np.arange(len(labels)), class_weights(labels))
    return {
        "chance": 1 / max(2, len(np.unique(labels))),
        "independent_rows": min(rows, origin.validation_groups or recordings or inf),
    }


def validation_evidence(measured: Mapping[str, float], origin: Origin) -> Evidence:
    """These rows have chosen the best epoch, so luck has had several tries at them."""
    tries = min(_MOST_TRIES, len(origin.history.validation)) if origin.history else 1
    return Evidence(
        measured["balanced_accuracy"], measured["chance"], measured["independent_rows"], max(1, tries)
    )


def chance_warning(run: "Run") -> str:
    """Empty unless the run's labelled validation rows fail to show that it beats guessing."""
    kept = run.samples
    if not run.origin.labelled or not len(kept.validation):
        return ""
    score = balanced_accuracy(kept.validation_scores.argmax(axis=1), kept.validation_labels)
    evidence = validation_evidence({"balanced_accuracy": score, **validation_size(run)}, run.origin)
    return "" if beats_chance(evidence) else shortfall(evidence, "the validation rows")
