"""Model selection: the cost of a candidate or an ensemble, in loss and latency, and the choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, log2

import numpy as np

from ...recordings.samples import Floats
from ..recipe import Member
from .scoring import Score, Scorer
from .trials import Outcome
from .views import View

NEGLIGIBLE_LOSS = 0.01  # added to every loss, so that the last few errors do not seem worth any latency
# Twice the latency must divide the loss by the first, and beyond a fair latency by the second as well.
_CHEAP_DOUBLING, _COSTLY_DOUBLING = 1.02, 1.15
_NEGLIGIBLE_US = 5.0
_MOST_MEMBERS = 4
_ROOM_FOR_AN_ENSEMBLE = 1.5  # times the latency of one model


@dataclass(frozen=True, eq=False)
class Entry:
    """A candidate that has been cross-validated."""

    candidate: Member
    view: View
    outcome: Outcome
    score: Score
    teachers: tuple[Member, ...] = ()

    @property
    def kind(self) -> str:
        """Models of one kind make much the same errors."""
        summary = self.candidate.features.summary
        return summary if summary in ("convolutions", "patches") else self.candidate.model.kind


@dataclass(frozen=True)
class Selection:
    """One entry, or an ensemble of several."""

    entries: tuple[Entry, ...]
    score: Score

    @classmethod
    def alone(cls, entry: Entry) -> "Selection":
        return cls((entry,), entry.score)

    @property
    def members(self) -> list[Member]:
        weighted = zip(self.entries, self.score.weights, strict=True)
        return [entry.candidate.model_copy(update={"weight": weight}) for entry, weight in weighted]

    @property
    def logits(self) -> Floats:
        each = np.stack([entry.outcome.logits for entry in self.entries])
        return np.tensordot(np.array(self.score.weights, np.float32), each, 1)

    @property
    def latency_us(self) -> float:
        """Estimated. Members share a front end that they have in common."""
        front_ends = {entry.view.front_end.model_dump_json(): entry.view.latency_us for entry in self.entries}
        return sum(front_ends.values()) + sum(entry.outcome.latency_us for entry in self.entries)


@dataclass(frozen=True)
class LatencyPenalty:
    """What latency is worth in loss, so that among models within noise of each other the faster wins."""

    fair_us: float  # up to here time is cheap
    most_us: float = inf

    def cost(self, selection: Selection) -> tuple[float, float]:
        """Lower is better. First comes how far the selection is over the limit."""
        cheap = log2(1 + selection.latency_us / _NEGLIGIBLE_US)
        costly = log2(max(1, selection.latency_us / self.fair_us))
        penalised = (
            (selection.score.loss + NEGLIGIBLE_LOSS) * _CHEAP_DOUBLING**cheap * _COSTLY_DOUBLING**costly
        )
        return max(0.0, selection.latency_us - self.most_us), penalised

    def is_better(self, selection: Selection, other: Selection) -> bool:
        """By more than luck would make it."""
        (over, cost), (other_over, other_cost) = self.cost(selection), self.cost(other)
        return over < 0.9 * other_over if over or other_over else cost < other_cost * (1 - other.score.luck)

    def affording(self, plain: Sequence[Entry], everyone: Sequence[Entry]) -> "LatencyPenalty":
        """With a fair latency that admits any plain model which may win, so that none loses for its time."""
        best = min((entry.score for entry in everyone), key=lambda score: score.loss)
        cheap = [entry.score for entry in everyone if Selection.alone(entry).latency_us <= self.fair_us]

        def may_win(rival: Score) -> bool:
            is_matched = any(own.loss + own.margin(rival) < rival.loss + NEGLIGIBLE_LOSS for own in cheap)
            return not (is_matched or rival.is_clearly_worse(best))

        plain_us = max(
            (Selection.alone(entry).latency_us for entry in plain if may_win(entry.score)), default=0
        )
        return replace(self, fair_us=max(self.fair_us, _ROOM_FOR_AN_ENSEMBLE * plain_us))


ANY_LATENCY = LatencyPenalty(inf)


def select_ensemble(
    entries: Sequence[Entry], scorer: Scorer, penalty: LatencyPenalty, most_fit_s: float = inf
) -> Selection:
    """Greedy ensemble selection (Caruana et al., 2004): add whichever entry helps most, while one does."""
    fitted = [entry for entry in entries if not entry.teachers]
    best_single = selection = min(map(Selection.alone, fitted), key=penalty.cost)
    while len(selection.entries) < _MOST_MEMBERS:
        extended = [(*selection.entries, new) for new in fitted if new not in selection.entries]
        larger = [
            Selection(members, scorer.score([entry.outcome.logits for entry in members]))
            for members in extended
            if sum(entry.outcome.fit_s for entry in members) <= most_fit_s
        ]
        if not (accepted := [other for other in larger if _accepts(other, selection, best_single, penalty)]):
            break
        # Where the rows are too few to tell, random convolutions are the safest bet on data in order.
        lacks_them = all(entry.kind != "convolutions" for entry in selection.entries)
        safest = [other for other in accepted if lacks_them and other.entries[-1].kind == "convolutions"]
        selection = min(safest or accepted, key=penalty.cost)
    return min(
        [selection, *(Selection.alone(entry) for entry in entries if entry.teachers)], key=penalty.cost
    )


def _accepts(
    larger: Selection, selection: Selection, best_single: Selection, penalty: LatencyPenalty
) -> bool:
    """Averaging with an equal seldom does harm, and least so with a model of another kind."""
    new = larger.entries[-1]
    if new.score.is_clearly_worse(best_single.score):
        return penalty.is_better(larger, selection)
    is_unlike = all(entry.kind != new.kind for entry in selection.entries)
    room_us = min(max(penalty.fair_us, _ROOM_FOR_AN_ENSEMBLE * best_single.latency_us), penalty.most_us)
    if is_unlike and larger.latency_us <= room_us:
        return not penalty.is_better(selection, larger)
    return penalty.cost(larger) < penalty.cost(selection)
