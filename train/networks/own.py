"""A user's own torch module."""

import copy
import importlib
import inspect
import runpy
from collections import OrderedDict
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch
from pydantic import Field, PrivateAttr, field_serializer
from torch import Tensor, nn

from ...system.errors import InputError
from ..settings import Settings

Maker = nn.Module | Callable[..., nn.Module]  # a module, its class, or a function that makes one


class OwnModule(Settings):
    kind: Literal["module"]
    source: str = Field(pattern=r"^.+:\w+$")  # "nets.py:MyNet" or "package.module:MyNet"
    arguments: dict[str, Any] = Field(default_factory=dict)
    _maker: Maker | None = PrivateAttr(default=None)  # handed over in Python; only its name is recorded

    @field_serializer("source")
    def _without_folders(self, source: str) -> str:
        """Bundles carry the recipe, and need not tell where its author keeps files."""
        return Path(source).name

    @property
    def is_in_memory(self) -> bool:
        return self._maker is not None

    def made_by(self, maker: Maker) -> "OwnModule":
        """For code that no file holds, such as a notebook's."""
        changed = self.model_copy()
        changed._maker = maker
        return changed

    def code(self) -> bytes:
        place = self.source.rpartition(":")[0]
        return Path(place).read_bytes() if place.endswith(".py") else b""

    def build(self, shape: tuple[int, ...], class_count: int) -> nn.Module:
        """The class or function also gets `shape` and `num_classes` if it has parameters of those names."""
        try:
            network, taken, output = fitted_to(
                self._made({"shape": shape, "num_classes": class_count}), shape
            )
            found = tuple(output.shape)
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
        if not any(parameter.requires_grad for parameter in network.parameters()):
            raise InputError(f"{self.source}: has no parameter that requires a gradient, so it cannot learn")
        if taken == shape:
            return network
        return nn.Sequential(OrderedDict(channel_axis=nn.Unflatten(1, taken[:2]), module=network))

    def _made(self, known: dict[str, Any]) -> nn.Module:
        if isinstance(self._maker, nn.Module):
            return working_copy(self._maker)
        maker = self._maker or self._maker_in_source()
        offered = {key: known[key] for key in known.keys() & inspect.signature(maker).parameters}
        return maker(**{**offered, **self.arguments}).eval()

    def _maker_in_source(self) -> Any:
        place, _, name = self.source.rpartition(":")
        names = runpy.run_path(place) if place.endswith(".py") else vars(importlib.import_module(place))
        if name not in names:
            raise InputError(f"{place}: has no {name}")
        return names[name]


def name_of(maker: Maker) -> str:
    name = getattr(maker, "__name__", "")
    return name if name.isidentifier() else type(maker).__name__


def working_copy(module: nn.Module) -> nn.Module:
    """In float32 on the CPU, for evaluation. The user's own keeps its weights, its device and its mode."""
    return copy.deepcopy(module).cpu().float().eval()


class Fitted(NamedTuple):
    module: nn.Module
    shape: tuple[int, ...]  # of one sample that it takes
    output: Tensor  # for two samples


def fitted_to(module: nn.Module, shape: tuple[int, ...]) -> Fitted:
    """It may want a channel axis of one that the samples lack, or their I and Q as complex numbers."""
    forms = [module]
    if shape[-1] == 2:
        forms.append(nn.Sequential(OrderedDict(as_complex=_AsComplex(), module=module)).eval())
    faults = []
    for form, tried in product(forms, (shape, (1, *shape))):
        try:
            with torch.no_grad():
                return Fitted(form, tried, form(torch.zeros(2, *tried)))
        except Exception as error:  # the user's code may raise anything
            faults.append(error)
    raise faults[0]


class _AsComplex(nn.Module):
    def forward(self, pairs: Tensor) -> Tensor:
        return torch.view_as_complex(pairs.contiguous())
