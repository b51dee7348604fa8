"""Shapes as people type them."""

import re

from ..system.errors import InputError

_SIZE = r"[1-9]\d{0,8}"


def parse_sizes(flag: str, text: str, example: str) -> tuple[int, ...]:
    """From 1,64,64 or 1x64x64, or a tuple or list as Python prints it."""
    if not re.fullmatch(rf"[(\[]? *{_SIZE}( *[,xX ] *{_SIZE})*,? *[)\]]?", text.strip()):
        raise InputError(f"{flag} takes sizes such as {example}, not {text!r}")
    return tuple(int(size) for size in re.findall(r"\d+", text))
