"""A small CNN for maps of (channels, time, frequency)."""

from collections import OrderedDict
from typing import Literal

from pydantic import Field
from torch import Tensor, nn

from ...system.errors import InputError
from ..settings import Settings, Share, Width

_FEWEST_BINS = 4


class MapCNN(Settings):
    kind: Literal["map-cnn"]
    widths: list[Width] = Field(default=[16, 16, 32, 32], min_length=1)  # each halves the time axis
    dropout: Share = 0.2

    def build(self, shape: tuple[int, ...], class_count: int) -> nn.Module:
        if len(shape) != 3:
            raise InputError(f"the model {self.kind} takes maps, but the front end gives shape {shape}")
        channels, steps, bins = shape
        layers: OrderedDict[str, nn.Module] = OrderedDict()
        for place, width in enumerate(self.widths, 1):
            pool = (min(2, steps), 2 if bins >= 2 * _FEWEST_BINS else 1)
            layers[f"conv{place}"] = nn.Conv2d(channels, width, (5, 3), padding=(2, 1), bias=False)
            layers[f"norm{place}"] = nn.BatchNorm2d(width)
            layers[f"relu{place}"] = nn.ReLU(inplace=True)
            layers[f"pool{place}"] = nn.MaxPool2d(pool)
            channels, steps, bins = width, steps // pool[0], bins // pool[1]
        layers.update(
            strongest=_Strongest(),
            dropout=nn.Dropout(self.dropout),
            classifier=nn.Linear(channels * bins, class_count),
        )
        return nn.Sequential(layers)


class _Strongest(nn.Module):
    """When in the window something happens does not matter; at which frequency does."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.amax(2).flatten(1)
