"""One labelled sample as a collection lists it, and the order of classes."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..system.background import BACKGROUND
from .timelines import Occurrence, Timeline

MAX_ROWS = 2_000_000
MAX_BYTES = 8 * 2**30  # of samples held in memory at once

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_SPLIT_COLUMNS = ("split", "set", "subset", "partition")
# The test split where no other is, and else the validation split.
HELD_OUT_WORDS = ("eval", "evaluation", "holdout", "hold-out", "hold_out", "heldout", "held-out", "held_out")

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")


@dataclass(frozen=True, eq=False, slots=True)
class Row:
    path: Path
    columns: dict[str, str]  # lower-case names; always holds "label"
    index: int | None = None  # its place in a file that holds many samples, or the first frame of its window
    timeline: Timeline | None = None  # if it is a stretch of a recording with timed labels

    @property
    def label(self) -> str:
        return self.columns["label"]

    @property
    def split(self) -> str:
        """One of "train", "validation" and "test" however it was spelled, the user's own word, or ""."""
        return split_name(self.columns.get("split", ""))

    @property
    def group(self) -> str:
        return self.columns.get("group", "")

    @property
    def name(self) -> str:
        return printable(self.path) + ("" if self.index is None else f"[{self.index}]")

    @property
    def events(self) -> tuple[Occurrence, ...]:
        return self.timeline.events if self.timeline else ()

    def with_timeline(self, timeline: Timeline) -> "Row":
        """Its windows get labels of their own. The stretch goes by that of its first event."""
        label = timeline.events[0].label if timeline.events else BACKGROUND
        return replace(self, columns={**self.columns, "label": label}, timeline=timeline)


def rows_of(path: Path, columns: Mapping[str, Sequence[str]], first: int = 0) -> list[Row]:
    """A row for each of a file's consecutive samples, from the index `first`."""
    each = zip(*columns.values(), strict=True)
    return [Row(path, dict(zip(columns, cells, strict=True)), at) for at, cells in enumerate(each, first)]


def printable(path: str | Path) -> str:
    """A file's name may hold any bytes, but a report must be UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def tidy(cell: str) -> str:
    """A no-break space or a doubled one must not make a second class that looks like the first."""
    return " ".join(unicodedata.normalize("NFC", cell).split())


def folded(text: str) -> str:
    """For comparing words: without differences of case or Unicode form, or a final full stop."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def split_name(text: str) -> str:
    return SPLIT_NAMES.get(word := folded(text), word)


def names_splits(column: str, cells: Iterable[str]) -> bool:
    """A column called `set` may hold other things too."""
    return column in _SPLIT_COLUMNS and any(folded(cell) in SPLIT_NAMES for cell in cells)


def is_split(name: str) -> bool:
    return folded(name) in SPLIT_NAMES or folded(name) in HELD_OUT_WORDS


def as_number(text: str) -> float | None:
    return float(text) if _NUMBER.fullmatch(text) else None


def natural_order(text: str) -> list[str | int]:
    """A sort key that puts chip2 before chip10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d{1,99})", text))]


def sorted_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """Each label once: numbers first and by value, then text."""

    def order(label: str) -> tuple[bool, float, str]:
        number = as_number(label)
        return number is None, number or 0.0, label

    return tuple(sorted(set(labels), key=order))
