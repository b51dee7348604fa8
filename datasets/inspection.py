"""What a labelled collection holds, found in one pass over its files."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..recordings.readers import Reading, Recording, open_recording
from ..recordings.readers.recording import Array
from ..recordings.windows import along_time
from ..system.errors import InputError
from .collection import Dataset
from .inspection_leaks import Finding, Fingerprint, duplicates, find_leaks, fingerprint
from .point_clouds import as_points
from .rows import Row
from .splits import TEST_SHARE, VALIDATION_SHARE, Parts, split_dataset
from .timed_files import within_files
from .timelines import Timeline, stated_rate_hz

PREVIEWS_PER_CLASS, PREVIEWED_CLASSES = 5, 24
IMBALANCE = 3  # of the largest class to the smallest, from which it is pointed out


@dataclass(frozen=True)
class Inspection:
    report: dict[str, Any]  # ready for JSON
    previews: dict[str, list[Array]]  # class -> the start of a few recordings
    parts: Parts | None  # as training would split the data, if it can
    points: tuple[str, ...] = ()  # the values of a point, if the previews are packed point clouds


def inspect_dataset(dataset: Dataset, reading: Reading) -> Inspection:
    """Files that cannot be read are listed, and the rest are still looked at."""
    with suppress(InputError):  # a bad first file is listed below
        reading = dataset.settled(as_points(dataset, reading), options={})
    if dataset.is_timed:
        return _of_events(dataset, reading)
    shown = _previewed_rows(dataset)
    previews: dict[str, list[Array]] = defaultdict(list)
    fingerprints: dict[Row, Fingerprint] = {}
    unreadable = []
    in_source = dataset.recordings(reading) if dataset.source else None
    for row in dataset.rows:
        part = next(in_source) if in_source else None
        try:
            recording = open_recording(row.path, reading) if part is None else part
            fingerprints[row] = fingerprint(recording, row.path.stat().st_size if part is None else None)
            if row in shown:
                previews[row.label].append(_preview(recording))
        except InputError as error:
            unreadable.append(str(error))
    counts = Counter(row.label for row in dataset.rows)
    shapes = Counter((found.shape, found.dtype) for found in fingerprints.values())
    parts, refusals = _as_training_splits(dataset)
    named = zip(("train", "validation", "test"), parts.sides, strict=True) if parts else ()
    sides = {row: split for split, part in named for row in part.rows}
    as_split = {
        replace(row, columns={**row.columns, "split": sides.get(row, row.split)}): found
        for row, found in fingerprints.items()
    }
    report = {
        "data": str(dataset.path),
        "samples": len(dataset.rows),
        "groups": len({row.group for row in dataset.rows} - {""}),
        "splits": dict(Counter(row.split for row in dataset.rows if row.split)),
        "split_for_training": dict(Counter(sides.values())),
        "classes": _classes(dataset),
        "imbalance": max(counts.values()) / min(counts.values()),
        "shapes": [
            {"shape": list(shape), "dtype": dtype, "count": n} for (shape, dtype), n in shapes.most_common()
        ],
        "columns": {"used": list(reading.points), "left_out": {}}
        if reading.points
        else reading.column_report(),
        "leaks": [finding._asdict() for finding in find_leaks(as_split)],
        "notes": [finding._asdict() for finding in (*_notes(dataset, counts, fingerprints), *refusals)],
        "unreadable": unreadable,
        "passed_over": [entry._asdict() for entry in (parts or dataset).passed_over],
    }
    return Inspection(
        report,
        {label: previews[label] for label in dataset.classes if label in previews},
        parts,
        reading.points,
    )


def _of_events(dataset: Dataset, reading: Reading) -> Inspection:
    """With timed labels the samples are the events, and each file is looked at once, under no label."""
    files = {row.path: Row(row.path, {**row.columns, "label": ""}) for row in dataset.rows}
    of_files = inspect_dataset(dataset.subset(files.values()), reading)
    report = {**of_files.report, "split_for_training": {}}
    if report["unreadable"]:
        return Inspection(report, {}, None)
    dataset = within_files(dataset, reading)
    events = dataset.subset(
        Row(
            row.path, {**row.columns, "label": event.label}, timeline=Timeline((event,), has_background=False)
        )
        for row in dataset.rows
        for event in row.events
    )
    previews: dict[str, list[Array]] = defaultdict(list)
    shown = events.subset(sorted(_previewed_rows(events), key=lambda row: (row.path, row.events[0].start_s)))
    for row, recording in zip(shown.rows, shown.recordings(reading), strict=True):
        (event,), rate_hz = row.events, stated_rate_hz(recording)
        start, end = int(event.start_s * rate_hz), int(event.end_s * rate_hz)
        previews[row.label].append(np.array(along_time(recording)[start : end + 1]))
    parts, refusals = _as_training_splits(dataset)
    named = zip(("train", "validation", "test"), parts.sides, strict=True) if parts else ()
    counts = Counter(row.label for row in events.rows).values() or [1]
    report |= {
        "samples": len(events.rows),
        "splits": dict(Counter(row.split for row in events.rows if row.split)),
        "split_for_training": {split: len(part.events) for split, part in named if part.events},
        "classes": _classes(events),
        "imbalance": max(counts) / min(counts),
        "notes": [note for note in report["notes"] if note["kind"] != "cannot_be_split"]
        + [finding._asdict() for finding in refusals],
        "passed_over": [entry._asdict() for entry in (parts or dataset).passed_over],
    }
    return Inspection(report, dict(sorted(previews.items())), parts, reading.points)


def _as_training_splits(dataset: Dataset) -> tuple[Parts | None, list[Finding]]:
    """The split by default, or why training would refuse the data."""
    try:
        return split_dataset(dataset, validation_share=VALIDATION_SHARE, test_share=TEST_SHARE), []
    except InputError as error:
        return None, [Finding("cannot_be_split", f"training would stop: {error}", [])]


def _classes(dataset: Dataset) -> list[dict[str, Any]]:
    splits: dict[str, Counter[str]] = defaultdict(Counter)
    for row in dataset.rows:
        splits[row.label][row.split] += 1
    return [
        {
            "label": label,
            "count": splits[label].total(),
            "splits": {split: count for split, count in splits[label].items() if split},
        }
        for label in dataset.classes
    ]


def _notes(dataset: Dataset, counts: Counter[str], fingerprints: dict[Row, Fingerprint]) -> Iterator[Finding]:
    (largest, most), (smallest, fewest) = counts.most_common()[0], counts.most_common()[-1]
    if most >= IMBALANCE * fewest:
        message = f"class {largest!r} has {most / fewest:.1f} times the samples of {smallest!r}"
        yield Finding("imbalance", f"{message}; judge models by balanced accuracy", [])
    trained, tested = (
        {row.label for row in dataset.rows if row.split == split} for split in ("train", "test")
    )
    if trained and tested and (lacking := sorted(trained ^ tested)):
        yield Finding("missing_class", "some classes are in only one of train and test", lacking[:10])
    copies = duplicates(fingerprints)
    if mixed := [rows for rows in copies if len({row.label for row in rows}) > 1]:
        yield Finding.of("conflicting_labels", "sets of equal samples with different labels", mixed)
    if alike := [rows for rows in copies if len({(row.label, row.split) for row in rows}) == 1]:
        yield Finding.of("duplicates", "sets of equal samples within one split", alike)
    if gapped := [[row] for row, found in fingerprints.items() if found.lost_frames]:
        yield Finding.of("lost_frames", "recordings with lost frames, which no window spans", gapped)
    if holed := [[row] for row, found in fingerprints.items() if not (found.is_finite or found.lost_frames)]:
        yield Finding.of("missing_values", "samples with NaN, infinity or empty cells", holed)


def _previewed_rows(dataset: Dataset) -> set[Row]:
    """Spread over each class, since neighbours look alike."""
    members: dict[str, list[Row]] = {label: [] for label in dataset.classes[:PREVIEWED_CLASSES]}
    for row in dataset.rows:
        members.get(row.label, []).append(row)
    return {
        rows[place]
        for rows in members.values()
        for place in np.linspace(0, len(rows) - 1, PREVIEWS_PER_CLASS, dtype=int)
    }


def _preview(recording: Recording) -> Array:
    if not recording.is_picture:
        return np.array(next(recording.pieces()))
    picture = recording[:]
    step = max(1, max(picture.shape) // 256)
    return np.array((picture.mean(axis=0) if picture.ndim == 3 else picture)[::step, ::step])
