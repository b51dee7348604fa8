from .templates import render  # noqa: F401
