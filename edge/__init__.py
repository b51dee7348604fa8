"""What runs on a board: `load` a bundle, then call `scores` or `predict`."""

from .errors import CheckError, InputError
from .model import Model, Prediction, load

__all__ = ["CheckError", "InputError", "Model", "Prediction", "load"]
