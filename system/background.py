"""The background class, for time in which no event happens."""

import re

BACKGROUND = "background"  # the label of time that no timed label covers

_NAMES = re.compile(
    r"background|bg|idle|none|null|nothing|nobody|empty|absent|vacant|unoccupied|silence|noise|clutter|"
    r"negative|unknown|(empty|background|no|non|not) .*|"
    r"no(motion|movement|gesture|event|activity|target|object|person|one)"
)


def is_background(label: str) -> bool:
    """Whether a class is named as people name the absence of an event, such as `idle` or `0_no_gesture`."""
    return bool(_NAMES.fullmatch(" ".join(re.findall(r"[^\W\d_]+", label.casefold()))))
