"""The forms in which the Python interface takes paths, lists and selections of rows."""

import operator
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ..system.errors import InputError
from ..system.progress import Progress, silent
from ..system.spelling import command, option

PathArgument = str | os.PathLike[str]
Where = str | Iterable[str] | Mapping[str, Any] | None  # "depression=15,17" or {"depression": [15, 17]}

LARGEST_SNR_DB, LONGEST_S, MOST_THREADS = 100, 10**6, 256
KEEP = 0.95  # of the known samples, by a bundle that can answer "unknown"
READING_KEYWORDS = (
    "array",
    "time_axis",
    "stack_axis",
    "columns",
    "point_columns",
    "channel",
    "iq_order",
    "phase",
    "reordered",
    "cfg",
    "sample_rate_hz",
    "full_scale",
)

Item = TypeVar("Item")


def path_of(given: object, keyword: str) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{option(keyword)} must be a path, not of type {type(given).__name__}")
    return Path(os.path.expanduser(given))  # noqa: PTH111 (Path's own raises for a name such as ~old)


def bundle_path(given: object) -> Path:
    """A run in its place is the likeliest mistake."""
    if hasattr(given, "save") or hasattr(given, "forward"):  # their classes need torch, which a board lacks
        raise InputError(f"a run or a module is not yet a bundle; {command('export')} makes one of it")
    return path_of(given, "bundle")


def whole_number(given: Any, keyword: str) -> int:
    """NumPy's integers, which JSON does not take, become Python's."""
    try:
        return operator.index(given)
    except TypeError:
        raise InputError(f"{option(keyword)} takes a whole number, not {given!r}") from None


def callback_of(progress: Progress | None) -> Progress:
    if progress and not callable(progress):
        raise InputError(f"{option('progress')} takes a function, such as progress=print, not {progress!r}")
    return progress or silent


def class_list(given: Any) -> list[Any]:
    """From a list, from "bird,drone", or from a dict of numbers and names either way round."""
    if isinstance(given, str):
        return given.split(",")
    if not isinstance(given, Mapping):
        return listed(given)
    for names in (given, {number: name for name, number in given.items()}):
        if set(names) == set(range(len(given))):
            return [names[number] for number in range(len(given))]
    raise InputError(f"{option('classes')} must number its names 0, 1, 2 and so on; or give them as a list")


def listed(given: Item | Iterable[Item] | None) -> list[Item]:
    """One item or several."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def reading_options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A function's further keywords. Those that are None were not given."""
    if unknown := next((name for name in keywords if name not in READING_KEYWORDS), None):
        raise InputError(
            f"{option(unknown)} is no keyword of this function, nor a reading option "
            f"({', '.join(READING_KEYWORDS)})"
        )
    return {name: value for name, value in keywords.items() if value is not None}


def without_folders(reading: Mapping[str, Any]) -> dict[str, Any]:
    """Reading options as a bundle may keep them, which need not tell where its author keeps files."""
    given = {name: value for name, value in reading.items() if value is not None}
    return {**given, "cfg": Path(given["cfg"]).name} if "cfg" in given else given


def terms_of(where: Where) -> list[str]:
    if isinstance(where, Mapping):
        return [f"{column}={','.join(map(str, listed(values)))}" for column, values in where.items()]
    return listed(where)
