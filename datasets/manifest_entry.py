"""Listing a new recording in its collection's manifest."""

import csv
import io
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..recordings.readers import is_readable
from ..system.errors import InputError
from ..system.folders import replace_file
from ..system.spelling import option
from .manifest import NAME, manifest_table, read_manifest
from .rows import SPLIT_NAMES, Row, folded, tidy

_HEADER = b"path,label\n"  # of the manifests that are begun here


@dataclass(frozen=True)
class ManifestEntry:
    manifest: Path
    recording: Path
    label: str

    @classmethod
    def of(cls, recording: Path, label: str) -> "ManifestEntry | None":
        """Checked now, before anything is recorded. None where the folder's name labels it already."""
        label = tidy(label)
        if not label or not label.isprintable() or label.startswith(("=", "+", "-", "@", "#", "%")):
            raise InputError(
                f"{option('label')} is a name that cannot be taken for a formula or a comment, not {label!r}"
            )
        absolute = Path(os.path.abspath(recording))  # noqa: PTH100  # without "..", but through its links
        if not (manifest := _manifest_for(absolute, label)):
            return None
        entry = cls(
            manifest if recording.is_absolute() else Path(os.path.relpath(manifest)), recording, label
        )
        entry._content()
        return entry

    def write(self) -> None:
        """Several sensors may be recorded at once, so each waits its turn."""
        from filelock import lock_descriptor

        folder = os.open(self.manifest.parent, os.O_RDONLY)
        try:
            lock_descriptor(folder)
            replace_file(self.manifest, self._content())
        finally:
            os.close(folder)

    def _content(self) -> bytes:
        """The manifest as it is, with one more row in its own columns and separator."""
        name = Path(os.path.relpath(self.recording, self.manifest.parent)).as_posix()
        cells = {"path": name if name[0].isalnum() else f"./{name}", "label": self.label}
        content = self.manifest.read_bytes() if self.manifest.exists() else b""
        if not content.strip():
            return _HEADER + _line(cells.values(), ",", "\n")
        table, rows = manifest_table(self.manifest), read_manifest(self.manifest)
        if listed := [row for row in rows if _is_same(row.path, self.recording)]:
            if listed[0].label != self.label or listed[0].events:
                raise InputError(
                    f"{self.manifest}: lists {name} as {listed[0].label!r} already; "
                    f"remove its rows, or choose another {option('out')}"
                )
            return content  # it was deleted, and is being recorded again
        header = table.header or ()
        # The rows have the column of splits as "split", whatever its heading.
        renamed = (column for column in header if column and rows and column not in rows[0].columns)
        cells[next(renamed, "split")] = SPLIT_NAMES.get(folded(Path(name).parts[0]), "train")
        newline = "\r\n" if b"\r\n" in content else "\n"
        row = _line([cells.get(column, "") for column in header], table.delimiter, newline)
        return content + (b"" if content.endswith((b"\n", b"\r")) else newline.encode()) + row


def with_recorded_labels(rows: Iterable[Row], files: Iterable[Path]) -> list[Row]:
    """The rows of class folders, with the labels that `record` was given where those are not the folders'.

    For data/alice/1.csv it cannot know that the collection is data, and begins a manifest in data/alice.
    """
    manifests = (path for path in files if path.name == NAME and _was_begun_here(path))
    labels = {row.path: row.label for manifest in manifests for row in read_manifest(manifest)}
    return [
        replace(row, columns={**row.columns, "label": labels[row.path]}) if row.path in labels else row
        for row in rows
    ]


def _was_begun_here(manifest: Path) -> bool:
    with manifest.open("rb") as file:
        return file.read(len(_HEADER)) == _HEADER


def _is_same(one: Path, other: Path) -> bool:
    return one.name == other.name and one.resolve() == other.resolve()


def _line(cells: Iterable[str], delimiter: str, newline: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=newline).writerow(cells)
    return text.getvalue().encode()


def _manifest_for(recording: Path, label: str) -> Path | None:
    """For data/[SPLIT/][LABEL/]1.csv, the collection is data, unless a manifest lies nearer or just above."""
    folder = recording.parent
    is_class_folder = folded(folder.name) == folded(label)
    root = folder.parent if is_class_folder else folder
    root = root.parent if folded(root.name) in SPLIT_NAMES else root
    if manifest := next(filter(None, map(_manifest_in, (folder, folder.parent, root))), None):
        if manifest.suffix.lower() == ".xlsx":
            raise InputError(f"{manifest}: a workbook is not added to; save it as {NAME}")
        return manifest
    if (above := _manifest_in(root.parent)) and _lists_files_as_deep_as(above, recording):
        return above  # of data/PERSON/LABEL/1.csv
    # A new manifest would hide the recordings that only their folders label.
    has_others = is_class_folder and any(map(is_readable, root.rglob("*/*")))
    return None if has_others else root / NAME


def _manifest_in(folder: Path) -> Path | None:
    names = folder.glob("[mM][aA][nN][iI][fF][eE][sS][tT].*")
    found = (path for path in names if path.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx"))
    return min(filter(Path.is_file, found), default=None)


def _lists_files_as_deep_as(manifest: Path, recording: Path) -> bool:
    with suppress(InputError):
        return any(len(row.path.parts) == len(recording.parts) for row in read_manifest(manifest))
    return False
