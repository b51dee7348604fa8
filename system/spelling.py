"""How a message names an option, a setting or a command: as Python spells it, or as the command line does.

Call these where the message is made, never at import, and never for text that is stored.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

Spelling = Literal["python", "command-line"]

# Any other flag is its keyword with dashes, and any other function is named as its command is.
_FLAGS = {"sample_rate_hz": "--sample-rate", "idle_s": "--idle", "settings": "--set"}
_FUNCTIONS = {"import": "import_model"}

_spelling: Spelling = "python"  # of the process, so that its threads share it


def current_spelling() -> Spelling:
    return _spelling


@contextmanager
def spelled_for(spelling: Spelling) -> Iterator[None]:
    """The command line enters this once. A process that works for another enters it with that one's."""
    global _spelling
    earlier, _spelling = _spelling, spelling
    try:
        yield
    finally:
        _spelling = earlier


def option(keyword: str, value: object = None) -> str:
    """`time_axis=1` or `--time-axis 1`. Without a value, the name alone."""
    if _spelling == "python":
        return f"`{keyword}`" if value is None else f"{keyword}={value!r}"
    flag = _FLAGS.get(keyword, f"--{keyword.replace('_', '-')}")
    return flag if value is None or value is True else f"{flag} {_as_typed(value)}"


def setting(key: str, value: object) -> str:
    """`settings={'front_end.size': 32}` or `--set front_end.size=32`."""
    return settings({key: value})


def settings(values: Mapping[str, object]) -> str:
    if _spelling == "python":
        return option("settings", dict(values))
    return " ".join(option("settings", f"{key}={_as_typed(value)}") for key, value in values.items())


def command(name: str, *arguments: object) -> str:
    """`api.export('run')` or `radaredge export run`, with the backticks."""
    if _spelling == "python":
        listed = ", ".join(repr(str(argument)) for argument in arguments)
        return f"`api.{_FUNCTIONS.get(name, name)}({listed})`"
    return f"`{' '.join(['radaredge', name, *map(str, arguments)])}`"


def _as_typed(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else str(value)
