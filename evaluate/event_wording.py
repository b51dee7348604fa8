"""What the verdict, the terminal and the page all say of events."""

from collections.abc import Mapping
from typing import Any

from ..edge.detection import frame_rate_hz
from ..recordings.samples import InputSpec
from ..system.origin import Origin

_FORMATS = {
    "events": ("events", "{:,}"),
    "misses": ("missed", "{:,}"),
    "false_alarms": ("false alarms", "{:,}"),
    "false_alarms_per_hour": ("per hour", "{:,.1f}"),
    "precision": ("precision", "{:.3f}"),
    "recall": ("recall", "{:.3f}"),
    "f1": ("F1", "{:.3f}"),
    "delay_s": ("delay, s", "{:.2f}"),
}
EVENT_COLUMNS = tuple(title for title, _ in _FORMATS.values())


def event_figures_of(
    origin: Origin, variant: str, comparison: Mapping[str, Any] | None
) -> Mapping[str, Any] | None:
    """On the test rows or, if none were scored, where the settings were chosen. None without timed labels."""
    figures: Mapping[str, Any] | None = origin.notes.get("events", {}).get("validation")
    return comparison.get("events", {}).get("variants", {}).get(variant) if comparison else figures


def event_cells(figures: Mapping[str, Any]) -> list[str]:
    return ["" if figures[key] is None else form.format(figures[key]) for key, (_, form) in _FORMATS.items()]


def false_alarms(count: int) -> str:
    return f"{count:,} false alarm{'s' * (count != 1)}"


def event_phrase(figures: Mapping[str, Any]) -> str:
    """No false alarm in a few minutes does not mean none in an hour."""
    count, minutes = figures["false_alarms"], figures["hours"] * 60
    alarms = f"{false_alarms(count)} in {minutes:,.1f} minutes"
    alarms += f", or {figures['false_alarms_per_hour']:,.1f} per hour" * bool(count)
    if not figures["events"]:
        return f"no labelled events ({alarms})"
    misses = f"{figures['misses']:,} of {figures['events']:,} missed"
    return f"an event F1 of {figures['f1']:.3f} ({misses}; {alarms})"


def settings_sentence(settings: Mapping[str, Any], spec: InputSpec) -> str:
    assert spec.window
    rate_hz = frame_rate_hz(spec)

    def span(frames: int) -> str:
        return f"{frames / rate_hz:.3g} s" if rate_hz else f"{frames:,} frames"

    return (
        f"Events: windows of {span(spec.window.length)} every {span(spec.window.hop)}; "
        f"threshold {settings['threshold']:g}, smoothing over {span(settings['smooth'] * spec.window.hop)}, "
        f"shortest event {span(max(settings['shortest'], spec.window.hop))}, "
        f"longest pause {span(settings['longest_pause'])}."
    )
