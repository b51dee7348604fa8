"""Recordings on disk -> arrays, the same way for training and for prediction."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ..errors import InputError
from .arrays import read_npy
from .images import read_image

READERS: dict[str, Callable[[Path], NDArray[Any]]] = {
    ".npy": read_npy,
    **dict.fromkeys((".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff"), read_image),
}


def is_readable(path: Path) -> bool:
    """Whether a file met in a folder is a recording, not a README or a desktop's hidden file."""
    return path.suffix.lower() in READERS and not path.name.startswith(".")


def read_array(path: Path) -> NDArray[Any]:
    """The file's values as recorded: no scaling, no cropping."""
    reader = READERS.get(path.suffix.lower())
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if reader is None:
        raise InputError(f"{path}: unknown file type; readable are {', '.join(sorted(READERS))}")
    return reader(path)
