"""Classify frames as they come."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from ...recordings.overrides import Overrides
from ...recordings.readers import Reading
from ...recordings.samples import Floats, value_faults
from ...system.errors import InputError
from ...system.spelling import option
from ..model import NO_ANSWER, Model
from ..runtimes import BadSampleError
from .detector import Detector
from .events import Answer, BadFrames, Counts, Detection, Dropped, Event
from .opening import Request, Source, open_source
from .scoring import FrameByFrame, Scored, Unanswered, scorer_for
from .smoothing import Smoother
from .sources import Block, Borrowed, Frames, Gap

__all__ = ["Answer", "BadFrames", "Counts", "Detection", "Dropped", "Event", "Stream", "stream"]

MAX_SMOOTH = 10_000


class Stream:
    """An iterator of events. Use it in a `with` block, or run it to its end, so that its source is closed."""

    def __init__(
        self,
        model: Model,
        source: Source = "-",
        *,
        events: bool = False,
        threshold: float | None = None,
        smooth: int = 1,
        encoding: str | None = None,
        frame_shape: tuple[int, ...] | None = None,
        reading: Reading | Mapping[str, Any] | None = None,
        queue: int = 256,
        deadline_ms: float = 100.0,
        idle_s: float | None = None,
        baud: int | None = None,
    ) -> None:
        """`source` is "-" (standard input), a path, "udp://:PORT", a sensor such as "ti:///dev/ttyUSB1",
        a binary file or an iterable of frames.

        With `events` it gives a Detection for each occurrence in place of the answers, and `threshold`
        replaces the bundle's. Otherwise each answer is the mean of the last `smooth`.
        `encoding` and `frame_shape` describe frames without a header (float32 by default).
        A file with a known suffix and no `encoding` is a recording.
        `reading` overrides what the bundle remembers, and `baud` sets a serial port.
        For UDP, `queue` datagrams may wait, an answer later than `deadline_ms` is counted, and
        `idle_s` of silence ends the stream.
        """
        if not 1 <= smooth <= MAX_SMOOTH:
            raise InputError(f"{option('smooth')} is 1 to {MAX_SMOOTH:,} answers, not {smooth}")
        if not deadline_ms > 0 or not (idle_s is None or 0 < idle_s < 1e9):
            raise InputError(f"{option('deadline_ms')} and {option('idle_s')} must be above 0")
        self.counts = Counts()
        self._model, self._spec, self._deadline_ms = model, model.manifest.input, deadline_ms
        self._scorer, self._smoother = scorer_for(model), Smoother(smooth)
        given = Overrides.of(reading)
        request = Request(self._spec, source, given, encoding, frame_shape, queue, idle_s, baud)
        if events:
            request.refuse({"smooth": smooth > 1 or None}, "events, whose smoothing the bundle holds")
        else:
            request.refuse({"threshold": threshold}, f"answers, only to {option('events')}")
        with ExitStack() as closing:
            opened = open_source(request, closing)
            if stop := opened.stop:
                closing.callback(lambda: self._drop(stop()))
            self._detector = Detector.of(model.manifest, threshold, opened.rate_hz) if events else None
            self._closing = closing.pop_all()
        self.address = opened.address  # where UDP listens, with the port that the system chose for 0
        # Where neither the source nor the user states a rate, the frames must have this one.
        self.expected_rate_hz = None if opened.states_rate else self._spec.rate_hz
        self._name, self._events = request.name, self._run(opened.blocks)

    def __iter__(self) -> "Stream":
        return self

    def __next__(self) -> Event:
        return next(self._events)

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.close()

    def finish(self) -> list[Detection]:
        """The events that are still open, for a caller that stops before the source ends."""
        return self._detector.close() if self._detector else []

    def check_answered(self) -> None:
        """Raise InputError if frames came and none gave an answer: the source does not suit the model."""
        counts, length = self.counts, self._spec.window.length if self._spec.window else 1
        if counts.frames and not counts.answers:
            raise InputError(
                f"{self._name}: gave no answer: {counts.bad_frames:,} of {counts.frames:,} frames were "
                f"bad and {counts.dropped_frames:,} dropped, and an answer needs {length:,} good in a row"
            )

    def _run(self, blocks: Iterable[Block]) -> Iterator[Event]:
        try:
            with self._closing:
                for block in blocks:
                    if isinstance(block, Borrowed):
                        yield from self._classify_in_place(block)
                    elif isinstance(block, Frames):
                        yield from self._check_and_classify(block)
                    elif isinstance(block, Gap):
                        yield self._drop(block.frames)
                    else:
                        yield self._refuse(1, block.cause)
        except (InputError, KeyboardInterrupt):  # what was seen until the sensor went is still reported
            yield from self.finish()
            raise
        yield from self.finish()

    def _classify_in_place(self, frame: Borrowed) -> Iterable[Event]:
        """A library reads the frame where it lies, and checks it itself."""
        if not isinstance(self._scorer, FrameByFrame):
            return self._check_and_classify(frame.copied())
        self.counts.frames += 1
        try:
            completed = self._scorer.push(frame.values)
        except BadSampleError:  # it has counted the frame as lost
            self.counts.bad_frames += 1
            return [
                BadFrames(self.counts.frames - 1, 1, f"holds {value_faults(frame.values, self._spec)[0]}")
            ]
        return self._report(completed, None) if completed else ()

    def _check_and_classify(self, block: Frames) -> Iterator[Event]:
        """Good frames go on to be classified. Neighbours with the same fault are reported as one."""
        faults, done = value_faults(block.values, self._spec), 0
        for row, fault in faults.items():
            if row >= done:
                yield from self._classify(block.values[done:row], block.arrived_s)
                done = row + 1
                while faults.get(done) == fault:
                    done += 1
                yield self._refuse(done - row, f"holds {fault}")
        yield from self._classify(block.values[done:], block.arrived_s)

    def _classify(self, frames: Floats, arrived_s: float | None) -> Iterator[Event]:
        self.counts.frames += len(frames)
        return self._report(self._scorer.push(frames), arrived_s)

    def _report(self, windows: Iterable[Scored | Unanswered], arrived_s: float | None) -> Iterator[Event]:
        for scored in windows:
            if isinstance(scored, Unanswered):
                self.counts.bad_frames += 1
                yield BadFrames(scored.start, 1, NO_ANSWER)
            elif self._detector:
                self.counts.answers += len(scored.starts)
                self.counts.missed_deadlines += len(scored.starts) * bool(self._timing(arrived_s)[1])
                yield from self._detector.push(*scored)
            else:
                yield from self._answers(scored, arrived_s)

    def _answers(self, scored: Scored, arrived_s: float | None) -> Iterator[Answer]:
        predictions = self._model.decide(*self._smoother(scored.probabilities, scored.unknown_scores))
        for start, prediction in zip(scored.starts, predictions, strict=True):
            latency_ms, late = self._timing(arrived_s)
            self.counts.answers += 1
            self.counts.missed_deadlines += bool(late)
            yield Answer(start, *prediction, latency_ms, late)

    def _timing(self, arrived_s: float | None) -> tuple[float | None, bool | None]:
        """The latency in milliseconds and whether it misses the deadline, where the source has one."""
        if arrived_s is None:
            return None, None
        latency_ms = 1000 * (time.monotonic() - arrived_s)
        return round(latency_ms, 3), latency_ms > self._deadline_ms

    def _refuse(self, frames: int, error: str) -> BadFrames:
        self.counts.bad_frames += frames
        return BadFrames(self._skip(frames), frames, error)

    def _drop(self, frames: int) -> Dropped:
        self.counts.dropped_frames += frames
        return Dropped(self._skip(frames), frames)

    def _skip(self, frames: int) -> int:
        """Gives the number of the first of them."""
        self._scorer.skip(frames)
        self.counts.frames += frames
        return self.counts.frames - frames


stream = Stream
