"""Which files make one archive: X.npy with y.npy, train.npz with test.npz, or a folder for each split."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..recordings.readers import Reading, is_hidden
from ..recordings.readers.choice import LABEL_NAMES
from .archive import Archive, entries_in, is_archive
from .archive_names import CLASS_LISTS, ROLES, label_arrays, split_and_stem
from .archive_rows import list_archive
from .rows import SPLIT_NAMES, is_split, split_name


def open_archive(path: Path, label_column: str | None, labelled: bool, reading: Reading) -> Archive:
    """Any other array with one value a sample, such as `split`, becomes a column."""
    if path.suffix.lower() != ".npy":
        return list_archive(path, entries_in(path), {}, label_column, labelled, reading)
    split, stem = split_and_stem(path.stem)
    known = (*LABEL_NAMES, *CLASS_LISTS, *ROLES, split_and_stem(label_column or "")[1])
    files = (file for file in sorted(path.parent.iterdir()) if file.suffix.lower() == ".npy" and file != path)
    names = {file: split_and_stem(file.stem) for file in files if not is_hidden(file.name)}
    others = {
        file: name for file, (its_split, name) in names.items() if its_split == split or name in CLASS_LISTS
    }
    # y.npy belongs to X.npy, and not to any other file that lies with the two.
    is_paired = stem == "x" or "x" not in others.values()
    beside = [file for file, name in others.items() if is_paired and name in known]
    return _of_files(path, [path, *beside], label_column, labelled, reading)


def open_archives(
    files: Sequence[Path], label_column: str | None, labelled: bool, reading: Reading
) -> Archive | None:
    """The only file of a folder, or one for each split, as train.npz and test.npz are. Else None."""
    if not files or not all(map(is_archive, files)):
        return None
    if len(files) == 1:
        return open_archive(files[0], label_column, labelled, reading)
    splits = [split_and_stem(file.stem)[0] or split_name(file.stem) for file in files]
    if len(set(splits) & set(SPLIT_NAMES)) < len(files):
        return None
    return _joined([open_archive(file, label_column, labelled, reading) for file in files], splits)


def open_split_folders(
    root: Path, files: Sequence[Path], label_column: str | None, reading: Reading
) -> Archive | None:
    """train/X.npy and train/y.npy with the same under test, or one labelled archive in each. Else None."""
    inside = [file for file in files if file.parent != root]
    folders = list(dict.fromkeys(file.parent for file in inside))
    if not folders or not all(folder.parent == root and is_split(folder.name) for folder in folders):
        return None
    archives = []
    for folder in folders:
        own = [file for file in inside if file.parent == folder and is_archive(file)]
        archive = open_npy_files(folder, own, label_column, reading)
        if not archive and len(own) == 1 and label_arrays(list(entries_in(own[0])), label_column):
            archive = open_archive(own[0], label_column, True, reading)
        if not archive:
            return None
        archives.append(archive)
    return _joined(archives, [split_name(folder.name) for folder in folders]) if archives[1:] else archives[0]


def _joined(archives: Sequence[Archive], splits: Sequence[str]) -> Archive:
    blank = {name: "" for archive in archives for row in archive.rows[:1] for name in row.columns}
    rows = (
        replace(row, columns={**blank, **row.columns, "split": split})
        for archive, split in zip(archives, splits, strict=True)
        for row in archive.rows
    )
    return Archive(
        tuple(rows),
        tuple(file for archive in archives for file in archive.files),
        tuple(part for archive in archives for part in archive.parts),
        tuple(name for archive in archives for name in archive.unlabelled),
    )


def open_npy_files(
    folder: Path, files: Sequence[Path], label_column: str | None, reading: Reading
) -> Archive | None:
    """X.npy with y.npy, or such a pair for each split. None if no file is named for labels."""
    arrays = [file for file in files if file.suffix.lower() == ".npy"]
    if len(arrays) < 2 or not label_arrays([file.stem for file in arrays], label_column):
        return None
    return _of_files(folder, arrays, label_column, True, reading)


def _of_files(
    source: Path, files: Sequence[Path], label_column: str | None, labelled: bool, reading: Reading
) -> Archive:
    entries = {file.stem: entries_in(file)[file.stem] for file in files}
    return list_archive(source, entries, {file.stem: file for file in files}, label_column, labelled, reading)
