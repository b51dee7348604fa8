"""How a model's answers become events: the settings that its run and its bundle keep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from ..recordings.input_spec import InputSpec
from ..recordings.windows import Windowing
from ..system.background import is_background
from ..system.origin import Origin

_THRESHOLD = 0.6
_STEADY_S = 1.0  # an activity that was recorded at length goes on for about this long, at least
MOST_SMOOTHED = 64  # answers


@dataclass(frozen=True)
class EventSettings:
    """Lengths and offsets are in frames."""

    labels: tuple[str, ...]  # the classes that are reported
    threshold: float  # of the smoothed probability
    smooth: int  # the last so many answers are averaged
    shortest: int  # of an event, from its first answer at the threshold to its last, and one hop
    longest_pause: int  # below the threshold, within one event
    start_offset: int  # from the first frame of an event's first window to the event's start
    end_offset: int  # from the first frame of its last window to its end
    nests: bool = False  # else an event within a stronger one of another class is dropped as a flicker

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "EventSettings":
        known = {own.name: saved[own.name] for own in fields(cls)}
        return cls(**{**known, "labels": tuple(saved["labels"])})


def centred(
    labels: Sequence[str], window: Windowing, threshold: float, smooth: int, shortest: int, longest_pause: int
) -> EventSettings:
    """An answer stands for one hop, in the middle of the frames that were averaged for it."""
    start = (window.length - smooth * window.hop) // 2
    return EventSettings(tuple(labels), threshold, smooth, shortest, longest_pause, start, start + window.hop)


def event_settings(classes: Sequence[str], spec: InputSpec, origin: Origin) -> EventSettings:
    """Those that validation chose, if the model was trained on timed labels."""
    chosen = origin.notes.get("events")
    return EventSettings.from_json(chosen["settings"]) if chosen else _defaults(classes, spec)


def _defaults(classes: Sequence[str], spec: InputSpec) -> EventSettings:
    """For a model of whole-file labels, which say nothing of where events start and end."""
    window, rate_hz = spec.window or Windowing(1, 1), frame_rate_hz(spec)
    # Windows overlap, so they are steady already. Much more would run two gestures together.
    if spec.cuts_windows and rate_hz:
        steady = max(window.length // 4, round(_STEADY_S * rate_hz))
    else:
        steady = window.length // 2
    labels = [label for label in classes if not is_background(label)]
    smooth = min(max(1, steady // window.hop // 2), MOST_SMOOTHED)
    return centred(labels, window, _THRESHOLD, smooth, shortest=steady // 2, longest_pause=steady)


def frame_rate_hz(spec: InputSpec) -> float | None:
    """None if nobody stated it, or if a frame is a whole sample."""
    return (spec.rate_hz or spec.reading.sample_rate_hz) if spec.window else None
