"""The reasons not to ship a model, each with what to try."""

from collections.abc import Iterator, Mapping
from math import sqrt
from typing import Any, NamedTuple

from ..edge.manifest import Manifest
from ..system.origin import Origin
from ..system.spelling import option
from .baselines import AHEAD
from .chance import Evidence, beats_chance, shortfall
from .event_wording import event_figures_of, false_alarms
from .metrics import share_interval
from .validation import validation_evidence, validation_figures, validation_name
from .wording import Comparison, baseline_name, known_baselines, standing_of

_MAX_FALL = 0.1  # in balanced accuracy, from validation to test
_MAX_FALL_IF_IMPORTED = 0.2  # it may have been trained on the samples that validate it here
_MIN_CLASS_F1, _MIN_F1, _GOOD_F1 = 0.6, 0.8, 0.95  # of events
_FALL_Z = 2.33  # noise makes such a fall once in 100 times

_MORE_TESTS = "Test it on more recordings or groups."
_MORE_EVENTS = "Test it on more labelled events."
_CHECK_TIMES = "Check the labels' times against the report's timeline, and label more recordings."
_MORE_VARIED = "Train on data from more conditions, such as other days, places or people."
_GROUPS = " Name them in a `group` column, so that validation holds out whole groups."


class Doubt(NamedTuple):
    kind: str  # "chance", "baseline", "fall" or "events"
    is_proven: bool  # else more held-out data may clear the model
    reason: str
    advice: str


def doubts(manifest: Manifest, name: str, comparison: Comparison | None) -> list[Doubt]:
    """Of the variant `name`. Without a comparison, they rest on the validation rows."""
    origin, figures = manifest.origin, validation_figures(manifest, name)
    validation = validation_evidence(figures, origin) if "balanced_accuracy" in figures else None
    result = next((row for row in (comparison or {}).get("results", ()) if row["variant"] == name), None)
    if not result and not validation:
        return [Doubt("chance", False, "Its accuracy has not been measured.", "Test it on labelled data.")]
    found, events = [*_at_chance(result, validation, origin)], event_figures_of(origin, name, comparison)
    of_events = [*_poor_events(events, origin)] if events else []
    # Then the wrong windows lie at the edges of events, where they cost nothing.
    if events and not of_events and events["f1"] >= _GOOD_F1:
        return found
    found += _behind_a_baseline(comparison, origin)
    if comparison and result and validation:
        found += _generalisation_gap(comparison, result, figures, manifest)
    return found + of_events


def doubt_sentences(found: list[Doubt]) -> str:
    """The reasons, then what to try. A fall explains the others, so its advice comes first."""
    proven = [doubt for doubt in found if doubt.is_proven]
    advice = dict.fromkeys(doubt.advice for doubt in reversed(proven or found))
    return " ".join([*(doubt.reason for doubt in found), *advice])


def _at_chance(
    result: Mapping[str, Any] | None, validation: Evidence | None, origin: Origin
) -> Iterator[Doubt]:
    test = Evidence(**result["against_chance"]) if result else None
    if test and (test.is_slight or not beats_chance(test, validation)):
        yield _chance_doubt(test, "the test set", origin)
    elif result and len(result["recall"]) > 1:
        return
    # Test rows of one class are all right for a model that always gives that class.
    elif validation is None:
        reason = "A test set of one class cannot show that it is better than chance."
        yield Doubt("chance", False, reason, "Test it on every class.")
    elif validation.is_slight or not beats_chance(validation):
        yield _chance_doubt(validation, validation_name(origin), origin)


def _chance_doubt(evidence: Evidence, rows: str, origin: Origin) -> Doubt:
    advice = _better_model(origin) if evidence.is_hopeless else _MORE_TESTS
    return Doubt("chance", evidence.is_hopeless, shortfall(evidence, rows), advice)


def _behind_a_baseline(comparison: Comparison | None, origin: Origin) -> Iterator[Doubt]:
    standing, rows = known_baselines(standing_of(comparison, origin)) or ({"results": []}, "")
    leading = [result for result in standing["results"] if result["outcome"]]
    if not leading:
        return
    best = next((result for result in leading if result["outcome"] == AHEAD), leading[0])
    figures = (
        f"{baseline_name(best)} has a balanced accuracy of {best['balanced_accuracy'] * 100:.2f} % "
        f"on {rows}, against the model's {standing['model']['balanced_accuracy'] * 100:.2f} %"
    )
    if best["outcome"] == AHEAD:
        yield Doubt("baseline", True, f"It loses to a baseline: {figures}.", _better_model(origin))
    else:
        reason = f"It may lose to a baseline: {figures}. There are too few recordings or groups to be sure."
        yield Doubt("baseline", False, reason, _better_model(origin))


def _generalisation_gap(
    comparison: Comparison, result: Mapping[str, Any], figures: Mapping[str, float], manifest: Manifest
) -> Iterator[Doubt]:
    """Only per-sample noise excuses a gap. Variation between recordings or groups is what this warns of."""
    before, after, origin = figures["balanced_accuracy"], result["balanced_accuracy"], manifest.origin
    counts, overlap = [sum(row) for row in result["confusion"] if any(row)], manifest.input.window_overlap
    rows = len(counts) ** 2 / sum(1 / count for count in counts)  # classes of few rows weigh as much

    def exceeds_noise(test_units: float) -> bool:
        validation_units, test_units = max(1, figures["rows"] / overlap), max(1, test_units)
        pooled = (before * validation_units + after * test_units) / (validation_units + test_units)
        return before - after > _FALL_Z * sqrt(
            pooled * (1 - pooled) * (1 / validation_units + 1 / test_units)
        )

    limit = _MAX_FALL_IF_IMPORTED if origin.imported else _MAX_FALL
    if before - after >= limit and exceeds_noise(rows / overlap):
        reason = (
            f"Its balanced accuracy falls from {before * 100:.2f} % on {validation_name(origin)} "
            f"to {after * 100:.2f} % on the test set."
        )
        is_proven = exceeds_noise(result["against_chance"]["independent_rows"])
        yield Doubt("fall", is_proven, reason, _MORE_VARIED + _GROUPS * (comparison.get("unit") != "group"))


def _poor_events(figures: Mapping[str, Any], origin: Origin) -> Iterator[Doubt]:
    """Windows that are mostly right may still give events that are split, run together or invented."""
    if not figures["events"]:
        yield Doubt(
            "events", False, "Its miss rate cannot be measured on recordings without events.", _MORE_EVENTS
        )
        return
    advice = _CHECK_TIMES if origin.notes.get("events") else "Train it on timed labels."
    # The good events of a common class must not hide that a rare one is never found.
    lost = [
        (label, own)
        for label, own in figures["by_class"].items()
        if own["events"] and own["f1"] < _MIN_CLASS_F1
    ]
    for label, own in [(None, figures)] if figures["f1"] < _MIN_F1 else lost:
        reason = (
            f"Its detections{f' of class {label!r}' if label else ''} are unreliable: F1 is {own['f1']:.3f}, "
            f"with {own['misses']:,} of {own['events']:,} missed and {false_alarms(own['false_alarms'])}."
        )
        yield Doubt("events", _f1_interval(own)[1] < _MIN_F1, reason, advice)
    if figures["f1"] >= _MIN_F1 and _f1_interval(figures)[0] < _MIN_CLASS_F1:
        reason = f"It was tested on too few events to judge ({figures['events']:,})."
        yield Doubt("events", False, reason, _MORE_EVENTS)


def _f1_interval(counts: Mapping[str, Any]) -> tuple[float, float]:
    size = counts["events"] + (counts["false_alarms"] - counts["misses"]) / 2  # what F1 is a share of
    return share_interval(counts["f1"] * size, size)


def _better_model(origin: Origin) -> str:
    if origin.leaderboard:
        return f"Give `auto` a longer {option('time_limit')} or more varied recordings, and check the labels."
    return "Try the recipe `auto`, which searches many model families, including those of the baselines."
