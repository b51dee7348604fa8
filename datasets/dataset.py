"""A labelled collection: listed at once, read on request."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from statistics import mode
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from ..recordings.readers import (
    DEFAULT_READING,
    Reading,
    Recording,
    arranged,
    check_options,
    open_recording,
    options_in,
    remember,
)
from ..recordings.readers.cfg_files import configuration_beside
from ..recordings.readers.recording import Array, held
from ..recordings.samples import Floats, InputSpec, at_usable_rate, samples_in
from ..recordings.shared_frames import WindowCollector
from ..recordings.windows import NoWholeWindowError
from ..system.errors import InputError
from .passed_over import PassedOver
from .rows import MAX_BYTES, Row, as_number, folded, printable, sorted_labels, split_name
from .timelines import Occurrence, Timeline, model_rate_hz

_RATED_FILES = 32
_OF_STRETCHES = ("path", "split", "group")  # the columns of timed labels that are not about one event
_MOST_WINDOW_BYTES = 2**29  # of all windows, if each were held whole; beyond this they overlap less
_LARGE_FRAME_FLOATS, _ENOUGH_WINDOWS = 256, 2**14


class Source(Protocol):
    """Files or arrays that hold a sample for each of many rows."""

    @property
    def rows(self) -> Sequence[Row]: ...

    @property
    def files(self) -> Sequence[Path]:
        """Empty if the samples are in memory."""

    @property
    def holds_arrays(self) -> bool:
        """False for a table, which has applied the reading options to its rows."""

    def check_options(self, options: Mapping[str, Any]) -> None: ...

    def settled(self, reading: Reading) -> Reading: ...

    def read(self, path: Path, reading: Reading) -> Array | Sequence[Array]:
        """(rows, ...), in the order of `Row.index`."""


@dataclass(frozen=True)
class Dataset:
    path: Path
    rows: tuple[Row, ...] = field(repr=False)
    source: Source | None = field(default=None, repr=False)  # None where each row is a file
    passed_over: tuple[PassedOver, ...] = ()
    reading: Reading = DEFAULT_READING  # that it was opened with

    def __str__(self) -> str:
        return str(self.path)

    @property
    def classes(self) -> tuple[str, ...]:
        if self.is_timed:
            return sorted_labels(label for row in self.rows if row.timeline for label in row.timeline.labels)
        return sorted_labels(row.label for row in self.rows)

    @property
    def is_timed(self) -> bool:
        """If so, each row is a stretch of a recording, with a timeline that labels its windows."""
        return bool(self.rows and self.rows[0].timeline)

    @property
    def events(self) -> list[Occurrence]:
        return [event for row in self.rows for event in row.events]

    @property
    def is_labelled(self) -> bool:
        """If not, every row has the label ""."""
        return any(row.label for row in self.rows)

    @property
    def is_in_memory(self) -> bool:
        """If so, `path` is only a name for messages."""
        return self.source is not None and not self.source.files

    def subset(self, rows: Iterable[Row]) -> "Dataset":
        return replace(self, rows=tuple(rows))

    def select(self, where: Sequence[str]) -> "Dataset":
        """The rows that meet every term, such as `depression=30` or `label=2S1,BRDM_2`."""
        rows = self.rows
        for column, values in _terms(where):
            cells = self._matching_cells(column, values)
            if self.is_timed:
                rows = tuple(_selected_stretches(rows, column, cells))
            else:
                rows = tuple(row for row in rows if row.columns[column] in cells)
        if not rows:
            raise InputError(f"{self.path}: no row has all of {' '.join(where)}")
        return self.subset(rows)

    def of_classes(self, classes: Sequence[str]) -> "Dataset":
        """Timed labels for a model of these classes: other events are background, if it has that class."""
        timelines = ((row, row.timeline.of_classes(classes)) for row in self.rows if row.timeline)
        return (
            self.subset(row.with_timeline(timeline) for row, timeline in timelines) if self.is_timed else self
        )

    def recordings(self, reading: Reading = DEFAULT_READING) -> Iterator[Recording]:
        """Each row's values as recorded. For a stretch, they are those of its whole file."""
        if self.source is None:
            opened = lru_cache(1)(partial(open_recording, reading=reading))
            return (opened(row.path) for row in self.rows)
        named = zip(self.rows, self.values(reading), strict=True)
        recordings = (held(row.name, values) for row, values in named)
        if not self.source.holds_arrays:
            return recordings
        of_one_sample = replace(reading, stack_axis=None)
        return (arranged(recording, of_one_sample) for recording in recordings)

    def values(self, reading: Reading) -> Iterator[Array]:
        """Each row's part of the `source`."""
        assert self.source
        whole = cache(partial(self.source.read, reading=reading))
        return (np.atleast_1d(whole(row.path)[row.index or 0]) for row in self.rows)

    def settled(self, reading: Reading, options: Mapping[str, Any] | None = None) -> Reading:
        """`reading`, with what the first file settles for all the others.

        An option that applies to no file is refused. `options` are those that the user gave, if `reading`
        holds others too.
        """
        self.check_options(options_in(reading) if options is None else options)
        if self.source:
            return self.source.settled(reading)
        settled = remember(self.rows[0].path, reading)
        if settled.points and not settled.sensor:  # the first file may lack the .cfg that others have
            beside = (configuration_beside(row.path, are_points=True) for row in self.rows)
            settled = replace(settled, sensor=next(filter(None, beside), None))
        if settled.sample_rate_hz == reading.sample_rate_hz:
            return settled
        # Files may come from several recorders. The commonest rate is most likely the sensor's.
        some = self.subset(self.rows[:: math.ceil(len(self.rows) / _RATED_FILES)])
        own = replace(settled, sample_rate_hz=None)  # or point files would be brought to the first one's rate
        rate_hz = mode(each.rate_hz for each in some.recordings(own))
        return replace(settled, sample_rate_hz=rate_hz or settled.sample_rate_hz)

    def check_options(self, options: Mapping[str, Any]) -> None:
        if self.source:
            self.source.check_options(options)
        else:
            check_options(options, (row.path for row in self.rows))

    def batches(self, spec: InputSpec) -> Iterator[tuple[list[Row], Floats]]:
        """A row for each window or stacked sample, and their values as (rows, *spec.float_shape).

        A batch never spans two rows of this collection, and has at most `spec.batch_size` samples.
        A recording in which each window has a lost frame gives none.
        """
        windowless = 0
        for row, recording in zip(self.rows, self.recordings(spec.reading), strict=True):
            at_usable_rate(recording, spec, spec.reading)
            if row.timeline:
                yield from _labelled_windows(row, row.timeline, recording, spec)
                continue
            try:
                for places, batch in samples_in(recording, spec):
                    if places and row.index is None:
                        yield [replace(row, index=place) for place in places], batch
                    else:
                        yield [row] * len(batch), batch
            except NoWholeWindowError:
                if (windowless := windowless + 1) == len(self.rows):
                    raise

    def without_windows(self, sampled: Iterable[Row]) -> list[Row]:
        """The recordings in which each window has a lost frame, given the rows that `batches` gave."""
        if self.source or self.is_timed:
            return []
        paths = {row.path for row in sampled}
        return [row for row in self.rows if row.path not in paths]

    def samples(self, spec: InputSpec) -> tuple["Dataset", Floats]:
        """All of `batches` at once.

        Windows that overlap come as `SharedWindows`. If there are too many, the hop is doubled.
        """
        rows: list[Row] = []
        sparser = _with_double_hop(spec)  # None unless windows overlap
        sample_bytes = 4 * math.prod(spec.float_shape)
        shared = WindowCollector(spec.float_shape, spec.window.hop) if sparser and spec.window else None
        values = bytearray()  # grows in place, where a list of batches would need twice the room to be joined
        self._check_room(len(self.rows), len(self.rows) * sample_bytes, spec)
        for some, batch in self.batches(spec):
            if sparser and len(rows) > _most_windows(spec):
                del shared  # frees its frames before the second pass
                return self.samples(sparser)
            rows += some
            self._check_room(len(rows), (shared.nbytes if shared else len(values)) + batch.nbytes, spec)
            if shared:
                shared.add(batch)
            else:
                values += batch.data.cast("B")
        if shared:
            return self.subset(rows), cast(Floats, shared.collected())
        return self.subset(rows), np.frombuffer(values, np.float32).reshape(len(rows), *spec.float_shape)

    def _check_room(self, count: int, size_bytes: int, spec: InputSpec) -> None:
        if size_bytes > MAX_BYTES:
            raise InputError(
                f"{self.path}: {count:,} samples of shape {spec.shape} need more than "
                f"{MAX_BYTES // 2**30} GiB; select fewer rows or windows"
            )

    def load(self, spec: InputSpec) -> Floats:
        return np.asarray(self.samples(spec)[1])

    def check_class_names(self) -> None:
        spellings: dict[str, str] = {}
        for label in self.classes:
            # Python keeps a name's bytes that are not UTF-8 as surrogates, and a C string ends at a NUL.
            if re.search("[\0\ud800-\udfff]", label):
                raise InputError(
                    f"{self.path}: the name of the class {printable(label)!r} is not UTF-8 text; rename it "
                    "(for a ZIP file from Windows, give unzip its encoding, as in -O gbk)"
                )
            if (other := spellings.setdefault(folded(label), label)) != label:
                raise InputError(
                    f"{self.path}: has the classes {other!r} and {label!r}; spell them alike, or rename one"
                )

    def check_column(self, column: str) -> None:
        if column.strip().lower() not in self.rows[0].columns:
            raise InputError(
                f"{self.path}: has no column {column!r}, only {_few(list(self.rows[0].columns))}"
            )

    def label_indices(self, classes: Sequence[str]) -> NDArray[np.int64]:
        """(rows,): each label's place in `classes`."""
        places = {label: place for place, label in enumerate(classes)}
        if stranger := next((row for row in self.rows if row.label not in places), None):
            raise InputError(f"{stranger.name}: its class {stranger.label!r} is not among {_few(classes)}")
        return np.array([places[row.label] for row in self.rows], np.int64)

    def _matching_cells(self, column: str, values: list[str]) -> set[str]:
        self.check_column(column)
        of_events = () if column in _OF_STRETCHES else (event.columns[column] for event in self.events)
        present = sorted_labels([*(row.columns[column] for row in self.rows), *of_events])
        present = self.classes if column == "label" else present
        meaning = split_name if column == "split" else _number_or_text
        cells: set[str] = set()
        for value in values:
            # A misspelt value among several would otherwise drop its rows without a word.
            if not (found := {cell for cell in present if meaning(cell) == meaning(value)}):
                raise InputError(f"{self.path}: no row has {column}={value}; there are {_few(present)}")
            cells |= found
        return cells


def _selected_stretches(rows: Iterable[Row], column: str, cells: set[str]) -> Iterator[Row]:
    """Events that are not selected become background. Only their recording's own cells can rule that out."""
    for row in rows:
        assert row.timeline
        if column in _OF_STRETCHES:
            yield from [row] if row.columns[column] in cells else []
            continue
        timeline = row.timeline.keeping(lambda event: event.columns[column] in cells)
        if column == "label" or timeline.events or row.columns[column] in cells:
            yield row.with_timeline(timeline)


def _labelled_windows(
    row: Row, timeline: Timeline, recording: Recording, spec: InputSpec
) -> Iterator[tuple[list[Row], Floats]]:
    """Each window's `index` is its first frame in the whole recording."""
    rate_hz, labels = model_rate_hz(recording, spec), set(timeline.labels)
    columns = {label: {**row.columns, "label": label} for label in labels}
    for starts, batch in timeline.windows(recording, spec):
        assert spec.window
        found = timeline.labels_at(starts, spec.window, rate_hz)
        if kept := [place for place, label in enumerate(found) if label in labels]:
            rows = [Row(row.path, columns[found[place]], starts[place]) for place in kept]
            yield rows, batch if len(kept) == len(batch) else batch[kept]


def _most_windows(spec: InputSpec) -> int:
    """Windows of large frames, such as chirps or point clouds, would be too few if only bytes counted."""
    fitting = _MOST_WINDOW_BYTES // (4 * math.prod(spec.float_shape))
    return (
        max(fitting, _ENOUGH_WINDOWS) if math.prod(spec.frame.float_shape) >= _LARGE_FRAME_FLOATS else fitting
    )


def _with_double_hop(spec: InputSpec) -> InputSpec | None:
    """None unless there are windows that overlap."""
    window = spec.window
    if not (window and spec.cuts_windows and window.hop < window.length):
        return None
    return replace(spec, window=replace(window, hop=min(2 * window.hop, window.length)))


def _terms(where: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """One string may hold several terms, set apart by spaces."""
    for text in where:
        column, equals, rest = text.partition("=")
        if not equals:
            raise InputError(f"{text!r}: select rows as COLUMN=VALUE or COLUMN=VALUE,VALUE")
        values, *more = re.split(r"\s+(?=[^\s=,]+=)", rest, maxsplit=1)
        yield column.strip().lower(), [value.strip() for value in values.split(",")]
        yield from _terms(more)


def _number_or_text(cell: str) -> float | str:
    number = as_number(cell)
    return cell if number is None else number


def _few(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
