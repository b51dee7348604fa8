"""What the verdict, the terminal and the page all say of baselines, candidates and the test rows."""

from collections.abc import Mapping
from typing import Any

from ..system.origin import Origin
from ..system.spelling import command, option
from .training_rows import NO_ROWS

Comparison = Mapping[str, Any]

_LEADERS_SHOWN = 8


def standing_of(comparison: Comparison | None, origin: Origin) -> Comparison:
    """The comparison, or without one, as much of it as training has left."""
    return comparison or {"baselines": origin.baselines}


def units_of(comparison: Comparison) -> str:
    """Such as " from 3 groups", if that is what the intervals count."""
    count = comparison["clusters"]
    if count == comparison["rows"]:
        return ""
    unit = comparison.get("unit")  # an older report did not keep it
    return f" from {count:,} {unit + 's' * (count > 1) if unit else 'recordings or groups'}"


def baseline_name(result: Mapping[str, Any]) -> str:
    return f"{result['name']} on {result['view']}"


def known_baselines(comparison: Comparison) -> tuple[Mapping[str, Any], str] | None:
    """The model's standing against the baselines, and the rows on which it was measured."""
    if not (found := comparison.get("baselines")):
        return None
    if found["digest"] is None:
        return found, "the validation set"
    is_current = found["digest"] == comparison["digest"]
    return found, "the test set" if is_current else "the test set of an earlier report"


def missing_baselines(comparison: Comparison) -> str:
    if not (obstacle := comparison.get("no_baselines")):
        return f"No baseline has been trained; {command('report')} does that when given {option('data')}."
    way_out = f"; give them as {option('train_data')}" * (obstacle == NO_ROWS)
    return f"No baseline could be trained, since {obstacle}{way_out}."


def baseline_table(comparison: Comparison) -> list[dict[str, Any]]:
    """The model, each baseline, the majority class and chance, all on the same rows."""
    if known := known_baselines(comparison):
        model, results, guesses = known[0]["model"], known[0]["results"], known[0]
    elif "results" in comparison:
        model = next(row for row in comparison["results"] if row["variant"] == comparison["baseline"])
        results, guesses = [], {**comparison, **model["against_chance"]}
    else:
        return []
    named = {
        "the model, in fp32": model,
        **{baseline_name(result): result for result in results},
        "the majority class": {"accuracy": guesses["majority_share"], "balanced_accuracy": guesses["chance"]},
        "chance": {"accuracy": guesses["chance"], "balanced_accuracy": guesses["chance"]},
    }
    keys = ("accuracy", "balanced_accuracy", "outcome")
    return [{"name": name, **{key: scores.get(key) for key in keys}} for name, scores in named.items()]


def baselines_note(comparison: Comparison) -> str:
    """What `baseline_table` learned from and were scored on."""
    if not (known := known_baselines(comparison)):
        return missing_baselines(comparison)
    found, rows = known
    learned = _part(found["training_rows_used"], found["training_rows"])
    scored = f" ({_part(found['rows_used'], found['rows'])} samples)"
    note = f"The baselines were fitted on {learned} training samples, and all are scored on {rows}{scored}."
    if comparison.get("no_baselines"):
        return f"{missing_baselines(comparison)} These results are from an earlier run. {note}"
    return note


def top_candidates(origin: Origin) -> list[Mapping[str, Any]]:
    """The best of the candidates that `auto` tried, and all that are part of the model."""
    ranked = sorted(origin.leaderboard, key=lambda entry: -entry["balanced_accuracy"])
    return [entry for place, entry in enumerate(ranked) if place < _LEADERS_SHOWN or entry["weight"]]


def names_by_reason(reasons: Mapping[str, str]) -> dict[str, str]:
    """So that a reason that several variants share is given once."""
    return {why: ", ".join(name for name in reasons if reasons[name] == why) for why in reasons.values()}


def _part(used: int, count: int) -> str:
    return f"{count:,}" if used == count else f"a stratified subset of {used:,} of {count:,}"
