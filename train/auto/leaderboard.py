"""The best candidate of each kind, in words."""

from collections.abc import Sequence
from typing import Any

from ..front_ends.doppler import Doppler
from ..front_ends.fmcw import Fmcw
from ..front_ends.plain_signal import Signal
from ..front_ends.points import Points
from ..models.linear import Linear
from ..recipe import FrontEnd
from .choice import Entry, Selection

_SHOWN = 8
_MODELS = {
    "kernel": "kernel ridge",
    "extra-trees": "extra trees",
    "trees": "boosted trees",
    "dense": "dense network",
    "sequence-cnn": "1-D CNN",
    "point-net": "point network",
    "res-sexdsc": "2-D CNN",
}


def name_of(entry: Entry) -> str:
    """Such as "kernel ridge on statistics of Doppler maps"."""
    model, summary = entry.candidate.model, entry.candidate.features.summary
    name = _MODELS.get(model.kind, model.kind)
    if isinstance(model, Linear):
        name = "logistic regression" if model.fit_by == "logistic" else "ridge"
    values = _values_of(entry.view.front_end)
    described = (
        values if summary == "none" else f"{'the spectrum' if summary == 'spectrum' else summary} of {values}"
    )
    return f"{'distilled ' * bool(entry.teachers)}{name} on {described}"


def _values_of(front_end: FrontEnd) -> str:
    match front_end:
        case Signal(view="magnitude"):
            return "magnitudes"
        case Signal(view="spectrum"):
            return "spectra"
        case Doppler(cells="keep"):
            return "range-Doppler maps"
        case Doppler():
            return "Doppler maps"
        case Fmcw(view="maps"):
            return "range-Doppler and range-angle maps"
        case Fmcw():
            return "range, Doppler and angle profiles"
        case Points(view="statistics"):
            return "per-frame statistics"
        case Points():
            return "points"
    return "samples"


def best_of_each_kind(ranked: Sequence[Entry]) -> list[Entry]:
    best: dict[str, Entry] = {}
    for entry in ranked:
        best.setdefault(name_of(entry), entry)
    return list(best.values())


def leaderboard_table(ranked: Sequence[Entry]) -> tuple[tuple[str, ...], ...]:
    """With its header."""
    rows = (
        (
            name_of(entry),
            f"{100 * entry.score.balanced_accuracy:.1f} %",
            f"{Selection.alone(entry).latency_us:,.0f}",
        )
        for entry in best_of_each_kind(ranked)[:_SHOWN]
    )
    return (("candidate", "balanced accuracy", "estimated us"), *rows)


def leaderboard_notes(ranked: Sequence[Entry], winner: Selection) -> list[dict[str, Any]]:
    """For a run's origin: an ensemble that has won, its members with their shares, then the others."""
    say = [
        weight * float(entry.outcome.logits.std())
        for entry, weight in zip(winner.entries, winner.score.weights, strict=True)
    ]
    rows = [
        (name_of(entry), Selection.alone(entry), share / sum(say))
        for entry, share in zip(winner.entries, say, strict=True)
    ]
    others = [entry for entry in best_of_each_kind(ranked) if name_of(entry) not in {row[0] for row in rows}]
    rows += [(name_of(entry), Selection.alone(entry), 0.0) for entry in others]
    if len(winner.entries) > 1:
        rows.insert(0, (f"ensemble of {len(winner.entries)}", winner, 0.0))
    return [
        {
            "name": name,
            "balanced_accuracy": selection.score.balanced_accuracy,
            "latency_us": round(selection.latency_us, 1),
            "weight": round(share, 3),
        }
        for name, selection, share in rows
    ]
