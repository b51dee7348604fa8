"""The files and rows of a collection that are skipped, counted by reason."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..recordings.readers.walk import Found, files_in, walk
from .rows import Row, printable

NOT_LISTED = "not listed in the manifest"
NO_WHOLE_WINDOW = "lost frames leave it no whole window"
_EXAMPLES = 3


class PassedOver(NamedTuple):
    reason: str  # never names a file, so a bundle may keep it
    number: int
    examples: tuple[str, ...] = ()

    def __str__(self) -> str:
        more = ", ..." if self.number > len(self.examples) else ""
        examples = f" ({', '.join(self.examples)}{more})" if self.examples else ""
        return f"Skipped {self.number:,}: {self.reason}{examples}"


def tally(names_and_reasons: Iterable[tuple[str, str]]) -> tuple[PassedOver, ...]:
    """The commonest reason first."""
    names: dict[str, list[str]] = defaultdict(list)
    for name, reason in names_and_reasons:
        names[reason].append(name)
    entries = (PassedOver(reason, len(some), tuple(some[:_EXAMPLES])) for reason, some in names.items())
    return tuple(sorted(entries, key=lambda entry: -entry.number))


def tally_files(root: Path, found: Iterable[Found]) -> tuple[PassedOver, ...]:
    return tally(
        (printable(path.relative_to(root) if path.is_relative_to(root) else path), reason)
        for path, reason in found
        if reason
    )


def unlisted(manifest: Path, rows: Sequence[Row], is_data_folder: bool) -> Iterator[Found]:
    """The files under the data folder that no row names.

    A manifest that is named itself may lie anywhere, so only the recordings beside its own count then.
    """
    real = cache(os.path.realpath)
    if is_data_folder:
        found: Iterable[Found] = walk(manifest.parent)
    else:
        folders = {real(folder): folder for folder in sorted({row.path.parent for row in rows}, reverse=True)}
        beside = (entry for folder in folders.values() if folder.is_dir() for entry in files_in(folder))
        found = (entry for entry in beside if not entry.reason)

    def identity(path: Path) -> tuple[str, str]:
        folder, name = os.path.split(path)
        return real(folder), name.replace(".sigmf-data", ".sigmf-meta")

    listed = {identity(path) for path in (manifest, *(row.path for row in rows))}
    return (Found(path, reason or NOT_LISTED) for path, reason in found if identity(path) not in listed)
