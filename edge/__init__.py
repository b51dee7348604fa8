"""What runs on a board: `load` a bundle, then call `scores` or `predict`, or `stream` frames through it."""

from .errors import CheckError, InputError
from .model import Model, Prediction, load
from .readers import Reading, open_recording, read_array
from .streaming import Answer, BadFrames, Dropped, stream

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
