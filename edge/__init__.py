"""What runs on a board: `load` a bundle, then call `scores` or `predict`, or `stream` frames through it."""

from typing import TYPE_CHECKING, Any

from .errors import CheckError, InputError
from .model import Model, Prediction, load
from .readers import Reading, open_recording, read_array

if TYPE_CHECKING:
    from .streams import Answer, BadFrames, Dropped, stream

__all__ = [
    "Answer",
    "BadFrames",
    "CheckError",
    "Dropped",
    "InputError",
    "Model",
    "Prediction",
    "Reading",
    "load",
    "open_recording",
    "read_array",
    "stream",
]


def __getattr__(name: str) -> Any:
    """Streaming is imported on first use, so that `predict` starts without it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import streams

    return getattr(streams, name)
