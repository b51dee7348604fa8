"""Res-SeXDSCnet: residual modules of depthwise separable convolutions with squeeze and excitation."""

from collections import OrderedDict
from typing import Annotated, Literal

import torch
import torch.nn.functional as F
from pydantic import Field, model_validator
from torch import Tensor, nn

from ...system.errors import InputError
from ..settings import Settings, Width

# Under batch normalisation the weights' size only sets the pace: smaller ones turn faster at the same rate.
# From torch's usual size, Adam at 0.001 fits the speckle of the training chips before it finds their shapes.
_INITIAL_SCALE = 0.25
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
            self.skip = nn.Identity() if unchanged else _projection(inputs, outputs, stride)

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
        # The gradient of a mean is written out for each pixel, with channels first; that of a sum is not.
        means = x.sum((2, 3)) / (x.shape[2] * x.shape[3]) if self.training else x.mean((2, 3))
        gains = self.excite(self.squeeze(means).relu()).sigmoid()
        return x * gains.reshape(-1, x.shape[1], 1, 1)


class _GlobalMean(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))


class _Halving(nn.Module):
    """The mean of each 2x2 block. An odd last row or column is averaged with zeros."""

    def forward(self, x: Tensor) -> Tensor:
        rows, columns = x.shape[2] % 2, x.shape[3] % 2
        return F.avg_pool2d(F.pad(x, (0, columns, 0, rows)) if rows or columns else x, 2)


def _projection(inputs: int, outputs: int, stride: int) -> nn.Module:
    """A strided 1x1 convolution would pass on one pixel in four, with all of its speckle."""
    layers = _convolution(inputs, outputs, 1, relu=False)
    return (
        nn.Sequential(OrderedDict(halve=_Halving(), **dict(layers.named_children())))
        if stride > 1
        else layers
    )


def _convolution(
    inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1, relu: bool = True
) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    convolution.weight.detach().mul_(_INITIAL_SCALE)
    layers: OrderedDict[str, nn.Module] = OrderedDict(conv=convolution, norm=nn.BatchNorm2d(outputs))
    if relu:
        layers["relu"] = nn.ReLU(inplace=True)
    return nn.Sequential(layers)
