"""Keywords of the Python interface as command-line flags, for the commands that we suggest or record."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..system.spelling import stored_option
from .arguments import listed


def flags_of(keywords: Mapping[str, Any]) -> list[str]:
    """One word for each flag, unquoted. Keywords that are None were not given."""
    return [flag for name, value in keywords.items() if value is not None for flag in _flags(name, value)]


def _flags(name: str, value: Any) -> Iterator[str]:
    flag = stored_option(name)
    if isinstance(value, bool):
        if value or name != "phase":  # --no-phase is the default
            yield stored_option(name, value)
    elif name == "front_end_until":
        yield from (f"{flag}={node}" for node in listed(value))
    elif isinstance(value, Mapping):  # a shape for each input
        yield from (f"{flag}={source}={_joined(shape)}" for source, shape in value.items())
    else:
        yield f"{flag}={_joined(value)}"


def _joined(value: Any) -> str:
    return ",".join(map(str, listed(value)))
