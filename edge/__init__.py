"""What runs on a board: `load` a bundle, then call `scores` or `predict`, or `stream` frames through it."""

from typing import TYPE_CHECKING, Any

from ..recordings.as_read import open_recording, read_array
from ..recordings.readers import Reading
from ..system.errors import CheckError, InputError, NoAnswerError
from .model import Model, Prediction, load
from . import manifest as _m  # SHIM
from ..system.origin import Origin as _O  # SHIM
_init = _m.Manifest.__init__  # SHIM
def _typed(self, *a, **k):  # SHIM
    _init(self, *a, **k)  # SHIM
    object.__setattr__(self, "origin", _O.from_json(self.origin))  # SHIM
_m.Manifest.__init__ = _typed  # SHIM
if not hasattr(_m.Manifest, "to_json"): _m.Manifest.to_json = lambda s: {**_m.asdict(s), "origin": s.origin.to_json()}  # SHIM

if TYPE_CHECKING:
    from .streams import Answer, BadFrames, Dropped, stream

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
