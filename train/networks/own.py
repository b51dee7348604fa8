"""A user's own torch module."""

import importlib
import inspect
import runpy
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import Field, field_serializer
from torch import nn

from ...system.errors import InputError
from ..settings import Settings


class OwnModule(Settings):
    kind: Literal["module"]
    source: str = Field(pattern=r"^.+:\w+$")  # "nets.py:MyNet" or "package.module:MyNet"
    arguments: dict[str, Any] = Field(default_factory=dict)

    @field_serializer("source")
    def _without_folders(self, source: str) -> str:
        """Bundles carry the recipe, and need not tell where its author keeps files."""
        return Path(source).name

    def code(self) -> bytes:
        place = self.source.rpartition(":")[0]
        return Path(place).read_bytes() if place.endswith(".py") else b""

    def build(self, shape: tuple[int, ...], class_count: int) -> nn.Module:
        """The class or function also gets `shape` and `num_classes` if it has parameters of those names."""
        place, _, name = self.source.rpartition(":")
        try:
            names = runpy.run_path(place) if place.endswith(".py") else vars(importlib.import_module(place))
            if name not in names:
                raise InputError(f"{place}: has no {name}")
            known = {"shape": shape, "num_classes": class_count}
            offered = {key: known[key] for key in known.keys() & inspect.signature(names[name]).parameters}
            network = names[name](**{**offered, **self.arguments})
            with torch.no_grad():
                found = tuple(network.eval()(torch.zeros(2, *shape)).shape)
        except InputError:
            raise
        except Exception as error:  # the user's code may raise anything
            raise InputError(
                f"{self.source}: fails on a batch of shape {shape} ({type(error).__name__}: {error})"
            ) from None
        if found != (2, class_count):
            raise InputError(
                f"{self.source}: gives shape {found} for two samples, not logits of shape (2, {class_count})"
            )
        return network
