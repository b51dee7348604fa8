"""A multi-layer perceptron."""

import math
from collections import OrderedDict
from typing import Literal

from pydantic import Field
from torch import nn

from ..settings import Settings, Share, Width


class Dense(Settings):
    kind: Literal["dense"]
    widths: list[Width] = Field(default=[48, 24, 36])
    dropout: Share = 0.25

    def build(self, shape: tuple[int, ...], class_count: int) -> nn.Module:
        layers: OrderedDict[str, nn.Module] = OrderedDict(flatten=nn.Flatten())
        inputs = math.prod(shape)
        for place, width in enumerate(self.widths, 1):
            layers[f"hidden{place}"] = nn.Linear(inputs, width)
            layers[f"relu{place}"] = nn.ReLU()
            layers[f"dropout{place}"] = nn.Dropout(self.dropout)
            inputs = width
        layers["classifier"] = nn.Linear(inputs, class_count)
        return nn.Sequential(layers)
