"""What runs on a board: `load` a bundle, then call `scores` or `predict`, or `stream` frames through it."""

import os
from typing import TYPE_CHECKING, Any

from .as_read import open_recording, read_array
from .errors import CheckError, InputError, NoAnswerError
from .model import Model, Prediction, load
from .readers import Reading

if TYPE_CHECKING:
    from .streams import Answer, BadFrames, Dropped, stream

# ONNX Runtime reads this when it is imported, and otherwise stores a device id and sends it to Microsoft.
# Every part of radaredge imports this package, and the processes that it starts inherit the setting.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ.get("ORT_DISABLE_TELEMETRY") or "1"

__all__ = [
    "Answer",
    "BadFrames",
    "CheckError",
    "Dropped",
    "InputError",
    "Model",
    "NoAnswerError",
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
