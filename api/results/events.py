"""What is printed of a model's events."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...evaluate.event_wording import EVENT_COLUMNS, event_cells, event_phrase, settings_sentence
from ...evaluate.validation import validation_name
from ...recordings.samples import InputSpec
from ...system.background import is_background
from ...system.origin import Origin
from .tables import Block, Table, one_line

_MISTAKES_SHOWN = 10


def chosen_settings(classes: Sequence[str], spec: InputSpec, origin: Origin) -> Iterator[str]:
    if chosen := origin.notes.get("events"):
        yield settings_sentence(chosen["settings"], spec)
        outcome = event_phrase(chosen["validation"])
        yield f"These settings were tuned on {validation_name(origin)}, where they give {outcome}."
    elif spec.window and not any(map(is_background, classes)):
        yield (
            "The model has no background class, so event detection takes any signal for one of its classes. "
            "If you want events, add recordings with the label idle."
        )


def event_table(comparison: Mapping[str, Any]) -> Iterator[Block]:
    if events := comparison.get("events"):
        rows = [(variant, *event_cells(figures)) for variant, figures in events["variants"].items()]
        yield from (Table(("test events", *EVENT_COLUMNS), rows), "")


def event_breakdowns(comparison: Mapping[str, Any]) -> Iterator[Block]:
    """Of fp32: the trade-off, each class, and where on the timelines it errs."""
    if not (events := comparison.get("events")):
        return
    variant, chosen = comparison["baseline"], events["settings"]["threshold"]
    rows = [
        (f"{row['threshold']:g}{' (chosen)' * (row['threshold'] == chosen)}", *event_cells(row))
        for row in events["variants"][variant]["trade_off"]
    ]
    yield from (Table((f"threshold, {variant}", *EVENT_COLUMNS), rows), "")
    by_class = events["variants"][variant]["by_class"]
    rows = [(one_line(label), *event_cells(figures)) for label, figures in by_class.items()]
    yield from (Table((f"class, {variant}", *EVENT_COLUMNS), rows), "")
    mistakes = sorted(
        (timeline["recording"], start_s, end_s, label, name)
        for timeline in events["timelines"]
        for kind, name in (("missed", "missed"), ("false_alarms", "false alarm"))
        for label, start_s, end_s in timeline["variants"][variant][kind]
    )
    if cells := [
        (one_line(recording), f"{start_s:.2f} to {end_s:.2f}", one_line(label), name)
        for recording, start_s, end_s, label, name in mistakes[:_MISTAKES_SHOWN]
    ]:
        yield from (Table((f"first errors of {variant}", "seconds", "event", ""), cells), "")
