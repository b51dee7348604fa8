"""What a stream yields, and its tallies."""

from dataclasses import dataclass
from typing import NamedTuple


class Answer(NamedTuple):
    frame: int  # the first of its window; frames are counted from 0, bad and dropped ones too
    label: str
    confidence: float
    latency_ms: float | None = None  # UDP: since its last frame arrived
    late: bool | None = None  # UDP: whether that missed the deadline


class BadFrames(NamedTuple):
    frame: int
    frames: int
    error: str


class Dropped(NamedTuple):
    frame: int
    frames: int


Event = Answer | BadFrames | Dropped


@dataclass
class Counts:
    frames: int = 0  # good, bad and dropped
    answers: int = 0
    bad_frames: int = 0
    dropped_frames: int = 0
    missed_deadlines: int = 0
