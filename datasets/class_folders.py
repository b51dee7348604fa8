"""A folder for each class, either at the top or under folders named train, val and test."""

from pathlib import Path

from ..edge.errors import InputError
from ..edge.readers import is_hidden, is_readable
from .rows import MAX_ROWS, SPLIT_NAMES, Row, natural_order


def read_class_folders(root: Path) -> list[Row]:
    folders = _subfolders(root)
    splits = [folder for folder in folders if folder.name.lower() in SPLIT_NAMES and _subfolders(folder)]
    if splits:
        classes = [(folder, {"split": split.name}) for split in splits for folder in _subfolders(split)]
    else:
        classes = [(folder, {}) for folder in folders]
    rows: list[Row] = []
    for folder, columns in classes:
        found = {path.relative_to(root).as_posix(): path for path in folder.rglob("*") if is_readable(path)}
        for name in sorted(found, key=natural_order):
            if not any(map(is_hidden, name.split("/"))) and not found[name].is_dir():
                rows.append(Row(found[name], {"path": name, "label": folder.name, **columns}))
        if len(rows) > MAX_ROWS:
            raise InputError(f"{root}: holds more than {MAX_ROWS:,} samples")
    return rows


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_hidden(path.name))
