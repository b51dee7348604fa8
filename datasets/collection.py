"""Which form of labelled collection a folder or a file is."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..recordings.readers import DEFAULT_READING, READERS, Reading, format_of
from ..recordings.readers.formats import TI_CAPTURE
from ..recordings.readers.walk import DOCUMENT, Found, check_link, walk
from ..system.errors import InputError
from . import manifest, tabular
from .archive import Archive, is_archive
from .archive_files import open_archive, open_archives, open_npy_files, open_split_folders
from .class_folders import read_class_folders
from .class_stacks import open_class_files
from .dataset import Dataset, Source
from .manifest_entry import with_recorded_labels
from .passed_over import tally, tally_files, unlisted
from .rows import Row, printable

__all__ = ["Dataset", "open_dataset"]

_FORMS = (
    f"a folder with {manifest.NAME}, a folder of class folders, a table, "
    "or arrays of samples and labels (.npz, .npy, MATLAB or HDF5)"
)
_NOT_IN_SOURCE = "beside the samples and labels that are read"
_NO_LABELS = "samples without labels, as X_test is without y_test"


def open_dataset(
    path: Path | Dataset,
    label_column: str | None = None,
    labelled: bool = True,
    reading: Reading = DEFAULT_READING,
) -> Dataset:
    """Unless `labelled`, data without labels is accepted too. A `Dataset` is open already."""
    if isinstance(path, Dataset):
        if labelled and not path.is_labelled:
            raise InputError(f"{path.path}: has no labels; give one for each sample")
        return replace(path, reading=reading)
    try:
        dataset = (_of_folder if path.is_dir() else _of_file)(path, label_column, labelled, reading)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}") from None
    if not dataset.rows:
        found = f"{dataset.passed_over[0]}. " if dataset.passed_over else ""
        raise InputError(f"{path}: holds no samples ({', '.join(sorted(READERS))}). {found}Data is {_FORMS}")
    dataset.check_class_names()
    return replace(dataset, reading=reading)


def _of_folder(root: Path, label_column: str | None, labelled: bool, reading: Reading) -> Dataset:
    names = (Path(manifest.NAME).with_suffix(suffix).name for suffix in tabular.SUFFIXES)
    top = {file.name.lower(): file for file in root.iterdir()}
    if listing := next((top[name] for name in names if name in top), None):
        return _of_manifest(root, listing, labelled)
    found = list(walk(root))
    for entry in found:
        check_link(entry)
    files = [path for path, reason in found if not reason]
    archive = open_split_folders(root, files, label_column, reading)
    if archive := archive or (open_class_files(root, files, reading) if labelled else None):
        return _of_source(root, archive, found)
    rows, outside = read_class_folders(root, files, labelled)
    rows = with_recorded_labels(rows, (path for path, reason in found if reason == DOCUMENT))
    by_folders = Dataset(root, tuple(rows), passed_over=tally_files(root, [*found, *outside]))
    if len(by_folders.classes) > 1:
        return by_folders
    # One folder, such as images or plots, is a class only if no file at the top has the labels.
    try:
        return (
            _of_top_files(root, found, label_column, labelled or by_folders.is_labelled, reading)
            or by_folders
        )
    except InputError:
        if by_folders.is_labelled:
            return by_folders
        raise


def _of_top_files(
    root: Path, found: list[Found], label_column: str | None, labelled: bool, reading: Reading
) -> Dataset | None:
    top = [path for path, reason in found if not reason and path.parent == root]
    tables = [path for path in top if path.suffix.lower() in tabular.SUFFIXES]
    if len(tables) == 1 and manifest.lists_files(tables[0]):
        return _of_manifest(root, tables[0], labelled)
    source: Source | None = open_npy_files(root, top, label_column, reading)
    source = source or open_archives(top, label_column, labelled, reading)
    # Among recordings without labels, a table is one more of them, or says something about them.
    if not source and (labelled or len(top) == len(tables)):
        source = tabular.open_tables(root, label_column, labelled, reading)
    return _of_source(root, source, found) if source else None


def _of_source(data: Path, source: Source, found: Sequence[Found] = ()) -> Dataset:
    others = (Found(path, reason or _NOT_IN_SOURCE) for path, reason in found if path not in source.files)
    unlabelled = source.unlabelled if isinstance(source, Archive) else ()
    passed_over = tally_files(data, others) + tally((name, _NO_LABELS) for name in unlabelled)
    return Dataset(data, tuple(source.rows), source, passed_over)


def _of_file(path: Path, label_column: str | None, labelled: bool, reading: Reading) -> Dataset:
    if not path.exists():
        raise InputError(f"{path}: no such folder or file")
    if format_of(path) is TI_CAPTURE:  # which its suffix would make a table
        name = printable(path.name)
        return Dataset(path, (Row(path, {"path": name, "label": name if labelled else ""}),))
    source: Source | None = None
    if is_archive(path):
        source = open_archive(path, label_column, labelled, reading)
    elif path.suffix.lower() in tabular.SUFFIXES:
        if manifest.lists_files(path):
            return _of_manifest(path, path, labelled)
        source = tabular.open_tables(path, label_column, labelled, reading)
    if source is None:
        raise InputError(f"{path}: is not {_FORMS}")
    return _of_source(path, source)


def _of_manifest(data: Path, listing: Path, labelled: bool) -> Dataset:
    rows = manifest.read_manifest(listing, labelled)
    others = unlisted(listing, rows, is_data_folder=data != listing)
    return Dataset(data, tuple(rows), passed_over=tally_files(listing.parent, others))
