"""A one-dimensional CNN on raw echoes."""

from collections import OrderedDict
from typing import Annotated, Literal

from pydantic import Field, model_validator
from torch import nn

from ...system.errors import InputError
from ..settings import Settings, Share, Width


class EchoCNN(Settings):
    kind: Literal["echo-cnn"]
    # One entry for each round of convolution, pooling and dropout.
    widths: list[Width] = Field(default=[8, 32, 32], min_length=1)
    taps: list[Annotated[int, Field(ge=1, le=1023)]] = Field(default=[31, 3, 7])
    pools: list[Annotated[int, Field(ge=1)]] = Field(default=[10, 2, 25])
    pooling: Literal["mean", "max"] = "mean"
    dropout: Share = 0.02

    @model_validator(mode="after")
    def _rounds_agree(self) -> "EchoCNN":
        if not len(self.widths) == len(self.taps) == len(self.pools):
            raise ValueError("widths, taps and pools need one entry each for every convolution")
        if any(taps % 2 == 0 for taps in self.taps):
            raise ValueError("taps must be odd")
        return self

    def build(self, shape: tuple[int, ...], class_count: int) -> nn.Module:
        if len(shape) != 2:
            raise InputError(f"the model {self.kind} takes signals, but the front end gives shape {shape}")
        channels, length = shape
        pool_layer = nn.AvgPool1d if self.pooling == "mean" else nn.MaxPool1d
        layers: OrderedDict[str, nn.Module] = OrderedDict()
        for place, (width, taps, pool) in enumerate(zip(self.widths, self.taps, self.pools, strict=True), 1):
            layers[f"conv{place}"] = nn.Conv1d(channels, width, taps, padding=taps // 2, bias=False)
            layers[f"norm{place}"] = nn.BatchNorm1d(width)
            layers[f"relu{place}"] = nn.ReLU(inplace=True)
            layers[f"pool{place}"] = pool_layer(min(pool, length))  # a short signal runs out early
            layers[f"dropout{place}"] = nn.Dropout(self.dropout)
            channels, length = width, max(1, length // pool)
        layers.update(flatten=nn.Flatten(), classifier=nn.Linear(channels * length, class_count))
        return nn.Sequential(layers)
