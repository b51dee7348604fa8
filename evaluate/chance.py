"""Whether a model does better than guessing.

Balanced accuracy decides. Every way of answering that ignores the sample, such as always giving the
majority class, has an expected balanced accuracy of one over the number of classes.
"""

from dataclasses import dataclass
from math import prod, sqrt
from statistics import NormalDist

import numpy as np

from ..datasets.scores import Labels, balanced_accuracy
from .independence import class_cells, class_weights, cluster_count, design_effect

_ALPHA = 0.005  # the significance level: how often guessing may pass for skill
_Z = -NormalDist().inv_cdf(_ALPHA)
_SLIGHT, _PROMISING, _NEARLY_PERFECT = 0.2, 0.5, 0.8  # of the way from chance to no mistake
_PERFECT_ALPHA = 0.04  # the significance level for a nearly perfect score on few recordings


@dataclass(frozen=True)
class Evidence:
    """What one set of held-out rows shows."""

    balanced_accuracy: float
    chance: float
    independent_rows: float
    tries: int = 1  # the epochs or candidates among which these rows chose the best

    @property
    def lead(self) -> float:
        """0 at chance, and 1 without a mistake."""
        return (self.balanced_accuracy - self.chance) / (1 - self.chance)

    @property
    def standard_error(self) -> float:
        """Under the null hypothesis that the model guesses."""
        return sqrt(self.chance * (1 - self.chance) / self.independent_rows)

    @property
    def critical_value(self) -> float:
        """The balanced accuracy that guessing exceeds once in 200 times."""
        return self.chance - NormalDist().inv_cdf(_ALPHA / self.tries) * self.standard_error

    @property
    def z_score(self) -> float:
        """The lead over chance in standard errors, less what the tries account for."""
        return _Z + (self.balanced_accuracy - self.critical_value) / (self.standard_error or 1e-9)

    @property
    def is_conclusive(self) -> bool:
        return self.balanced_accuracy > self.critical_value

    @property
    def is_slight(self) -> bool:
        """Enough rows prove a lead that is of no use."""
        return self.lead < _SLIGHT

    @property
    def is_hopeless(self) -> bool:
        """Near chance, and not just for want of rows."""
        return self.is_slight or (not self.is_conclusive and self.lead < _PROMISING)

    @property
    def p_perfect(self) -> float:
        """How often guessing makes no mistake in any of its tries."""
        return float(1 - (1 - self.chance**self.independent_rows) ** self.tries)


def beats_chance(first: Evidence, second: Evidence | None = None) -> bool:
    """`first` decides. Where it looks good but is too small to prove that, `second` may bear it out."""
    if first.is_conclusive or first.is_hopeless:
        return first.is_conclusive
    sets = [first, second] if second else [first]
    if second and (first.z_score + second.z_score) / sqrt(2) > _Z:  # Stouffer's method
        return True
    # A few recordings can never reach that level, however good the model is.
    is_rare = prod(own.p_perfect for own in sets) <= _PERFECT_ALPHA
    return is_rare and all(own.lead >= _NEARLY_PERFECT for own in sets)


def shortfall(evidence: Evidence, rows: str) -> str:
    """Why it is not clearly above chance, as a sentence. `rows` is such as "the validation set"."""
    reach = evidence.critical_value
    luck = (
        f"could reach {reach * 100:.2f} % by chance"
        if reach < 1
        else "could reach 100 % on so little held-out data"
    )
    figures = (
        f"its balanced accuracy on {rows} is {evidence.balanced_accuracy * 100:.2f} %, where random guessing "
        f"averages {evidence.chance * 100:.2f} % and {luck}"
    )
    if not evidence.is_slight:
        return f"It may be no better than chance: {figures}."
    return f"It is {'barely' if evidence.is_conclusive else 'no'} better than chance: {figures}."


def evidence_of(answers: Labels, truth: Labels, clusters: Labels, class_count: int) -> Evidence:
    """For samples that played no part in model selection."""
    weights, present = class_weights(truth), len(np.unique(truth))
    clusters = class_cells(clusters, truth)
    independent = cluster_count(clusters, weights)
    if effect := design_effect((answers == truth).astype(np.int64), clusters, weights):
        # Korn and Graubard: clusters that score alike count for more, as far as their number bears that out.
        trust = (_Z / student_quantile(1 - _ALPHA, int(clusters.max()))) ** 2
        independent = max(independent, trust / effect / float(np.square(weights).sum()))
    return Evidence(
        balanced_accuracy(answers, truth), 1 / (present if present > 1 else class_count), independent
    )


def student_quantile(share: float, degrees: int) -> float:
    """Of Student's t, for a share from 0.5 to 0.999. `compare` runs on boards, which have no SciPy."""
    # With t = sqrt(degrees) tan(angle), the density is a power of the angle's cosine.
    edges = np.linspace(0, min(np.pi / 2, 10 / sqrt(degrees)), 20001)
    mass = np.r_[0, np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (degrees - 1))]
    return float(sqrt(degrees) * np.tan(np.interp(2 * share - 1, mass / mass[-1], edges)))
