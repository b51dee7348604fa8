"""Timed labels beside their recordings: where these end, and which stretches a model has learned from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from ..recordings.readers import Reading, open_recording
from ..system.errors import InputError
from ..system.spelling import option
from .copies import values_digest
from .dataset import Dataset
from .passed_over import tally
from .rows import Row
from .timelines import length_s

Fitted = Mapping[str, Sequence[Sequence[float]]]  # starts and ends in seconds, by a recording's digest

_MOST_PAST_THE_END = 0.25  # of a file's events. More mean a wrong unit or rate, not a file cut short.


def within_files(dataset: Dataset, reading: Reading) -> Dataset:
    """Its stretches end where their recordings do. The events beyond are passed over."""
    kept, beyond = [], []
    for path, group in groupby(dataset.rows, lambda row: row.path):
        rows, end_s = list(group), length_s(open_recording(path, reading))
        events = dataset.subset(rows).events
        late = [event for event in events if event.start_s >= end_s]
        if len(late) > _MOST_PAST_THE_END * len(events):
            raise InputError(
                f"{path}: ends at {end_s:.6g} s, but {len(late):,} of its {len(events):,} events start "
                f"later, up to {late[-1].start_s:.6g} s; times are seconds from its first frame, so check "
                f"their unit, {option('sample_rate_hz')} and {option('time_axis')}"
            )
        beyond += [f"{path.name} at {event.start_s:g} s" for event in late]
        for row in rows:
            if row.timeline and row.timeline.start_s < end_s:
                kept.append(row.with_timeline(row.timeline.until(end_s)))
    passed_over = tally((name, "an event that starts after its recording ends") for name in beyond)
    return replace(dataset, rows=tuple(kept), passed_over=dataset.passed_over + passed_over, reading=reading)


def fitted_stretches(dataset: Dataset, reading: Reading) -> Fitted:
    """The spans of time that a model is trained on. They name no file, so that a bundle may keep them."""
    fitted: dict[str, list[list[float]]] = {}
    for row, digest, _ in _identified(dataset, reading):
        assert row.timeline
        fitted.setdefault(digest, []).append([row.timeline.start_s, row.timeline.end_s])
    return {digest: sorted(spans) for digest, spans in fitted.items()}


def seen_and_unseen(dataset: Dataset, fitted: Fitted) -> tuple[Dataset, Dataset]:
    """Whole stretches count, since a window beside a training window has most of its frames."""
    seen, unseen = [], []
    for row, digest, file_s in _identified(dataset, dataset.reading):
        assert row.timeline
        timeline = row.timeline.until(file_s)
        now_s = timeline.start_s
        for start_s, end_s in [*fitted.get(digest, ()), (timeline.end_s,) * 2]:
            start_s, end_s = (min(max(time_s, now_s), timeline.end_s) for time_s in (start_s, end_s))
            unseen += [row.with_timeline(timeline.between(now_s, start_s))] if now_s < start_s else []
            seen += [row.with_timeline(timeline.between(start_s, end_s))] if start_s < end_s else []
            now_s = end_s
    return dataset.subset(seen), dataset.subset(unseen)


def _identified(dataset: Dataset, reading: Reading) -> Iterator[tuple[Row, str, float]]:
    """Each stretch, with its recording's digest and length in seconds. A file may have many stretches."""
    for path, rows in groupby(dataset.rows, lambda row: row.path):
        recording = open_recording(path, reading)
        digest, file_s = values_digest(recording).hex(), length_s(recording)
        yield from ((row, digest, file_s) for row in rows)
