"""Res-SeXDSCnet: residual modules of depthwise separable convolutions with squeeze and excitation."""

from collections import OrderedDict
from typing import Annotated, Literal

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from ...system.errors import InputError
from ..settings import Settings, Width

_VECTOR_FLOATS = 16
_SQUEEZE_RATIO = 16
_NARROWEST_SQUEEZE = 4


class ResSeXDSC(Settings):
    kind: Literal["res-sexdsc"]
    # One entry for each stage. The stem and every stage but the first halve the map.
    widths: list[Width] = Field(default=[16, 32, 64, 96, 128], min_length=1)
    modules: list[Annotated[int, Field(ge=0, le=32)]] = Field(default=[2, 3, 4, 5, 3])
    branches: list[Annotated[int, Field(ge=1, le=3)]] = Field(default=[3, 3, 2, 1, 1])
    excite: bool = True
    residual: bool = True

    @model_validator(mode="after")
    def _stages_agree(self) -> "ResSeXDSC":
        if not len(self.widths) == len(self.modules) == len(self.branches):
            raise ValueError("widths, modules and branches need one entry each for every stage")
        if 0 in self.modules[1:]:
            raise ValueError("only the first stage, which has the stem, may have no modules")
        return self

    def build(self, shape: tuple[int, ...], class_count: int) -> nn.Module:
        if len(shape) != 3:
            raise InputError(f"the model {self.kind} takes chips, but the front end gives shape {shape}")
        channels = self.widths[0]
        layers: OrderedDict[str, nn.Module] = OrderedDict(stem=_convolution(shape[0], channels, 3, stride=2))
        for stage, (width, count, branches) in enumerate(
            zip(self.widths, self.modules, self.branches, strict=True), 1
        ):
            modules: OrderedDict[str, nn.Module] = OrderedDict()
            for place in range(1, count + 1):
                stride = 2 if stage > 1 and place == 1 else 1
                modules[f"module{place}"] = _Module(self, channels, width, stride, branches)
                channels = width
            layers[f"stage{stage}"] = nn.Sequential(modules)
        layers.update(pool=_GlobalMean(), classifier=nn.Linear(channels, class_count))
        # Depthwise convolutions train a third faster with channels last.
        return nn.Sequential(layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class _Module(nn.Module):
    """The sum of its input and of branches that stack one, two and three separable convolutions."""

    def __init__(self, design: ResSeXDSC, inputs: int, outputs: int, stride: int, branches: int) -> None:
        super().__init__()
        for depth in range(1, branches + 1):
            layers: OrderedDict[str, nn.Module] = OrderedDict()
            for place in range(1, depth + 1):
                width, step = (inputs, stride) if place == 1 else (outputs, 1)
                layers[f"depthwise{place}"] = _convolution(width, width, 3, stride=step, groups=width)
                layers[f"pointwise{place}"] = _convolution(width, outputs, 1)
            if design.excite:
                layers["se"] = _SqueezeExcite(outputs)
            self.add_module(f"branch{depth}", nn.Sequential(layers))
        if design.residual:
            unchanged = inputs == outputs and stride == 1
            self.skip = nn.Identity() if unchanged else _convolution(inputs, outputs, 1, stride, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        first, *others = (path(x) for path in self.children())
        return sum(others, first)


class _SqueezeExcite(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow = max(channels // _SQUEEZE_RATIO, _NARROWEST_SQUEEZE)
        self.squeeze = nn.Linear(channels, narrow)
        self.excite = nn.Linear(narrow, channels)

    def forward(self, x: Tensor) -> Tensor:
        gains = self.excite(self.squeeze(x.mean((2, 3))).relu()).sigmoid()
        return x * gains.reshape(-1, x.shape[1], 1, 1)


class _GlobalMean(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))


class _NarrowSkip(nn.Conv2d):
    """A strided 1x1 convolution of few channels, which picks its pixels first while it trains.

    Otherwise torch 2.13 corrupts the heap in its backward pass, with channels last on several threads.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)
        return nn.functional.conv2d(x[:, :, :: self.stride[0], :: self.stride[1]], self.weight)


def _convolution(
    inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1, relu: bool = True
) -> nn.Module:
    kind = _NarrowSkip if size == 1 < stride and inputs < _VECTOR_FLOATS else nn.Conv2d
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv=kind(inputs, outputs, size, stride, size // 2, groups=groups, bias=False),
        norm=nn.BatchNorm2d(outputs),
    )
    if relu:
        layers["relu"] = nn.ReLU(inplace=True)
    return nn.Sequential(layers)
