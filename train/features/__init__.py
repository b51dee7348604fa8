"""A recipe's [features]: steps between the front end and the model. They are in the graph, and stay float.

They take (n, values), (n, channels, time) or (n, channels, rows, columns), and learn only from the values
of the training rows, never from their labels.
"""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from ...recordings.samples import Floats
from ..front_ends.standardise import Standardise
from ..settings import Settings
from ..task import outputs
from ..trainer import seeded
from .amplitudes import Amplitude, Centred, ChannelScaling, CommonScaling, Compression, UnitLevel, WithLevel
from .axes import Along, AsSeries, Cropped, PrincipalChannels, Resampled
from .convolutions import RandomConvolutions
from .patches import RandomPatches
from .statistics import IntervalStatistics, MagnitudeSpectrum

_FEWEST_ROWS, _MOST_VALUES = 64, 2**22  # to fit the steps on


class Features(Settings):
    """In the order in which the steps run."""

    crop: float = Field(default=1.0, gt=0, le=1)  # the share of time, or of rows and columns
    amplitude: Amplitude = "linear"
    size: int | None = Field(default=None, ge=2)  # the most steps in time, rows or columns
    blur: float = Field(default=0.0, ge=0, le=16)  # a Gaussian's deviation, in steps of that size
    along: Along | None = None  # the axis of a map that is time; its other values become channels
    channels: int | None = Field(default=None, ge=1)  # more are reduced to their principal components
    level: Literal["keep", "drop", "apart", "centre"] = "keep"
    summary: Literal["none", "statistics", "spectrum", "convolutions", "patches"] = "none"
    count: int = Field(default=4000, ge=16, le=50_000)  # of features from convolutions or patches
    scale: Literal["none", "each", "channel", "common"] = "none"

    @property
    def active(self) -> bool:
        return self != Features()

    def fit(self, values: Floats, seed: int) -> nn.Module:
        """`values` is the front end's output for some of the training rows."""
        with seeded(seed), torch.no_grad():
            most = max(_FEWEST_ROWS, _MOST_VALUES // values[0].size)
            chain = _Chain(torch.from_numpy(values[torch.randperm(len(values))[:most].numpy()]))
            self._condition(chain)
            conditioned, head, chain = chain.values, chain.steps, _Chain(chain.values)
            self._describe(chain)
            if self.level == "apart":
                head.add_module("with_level", WithLevel(conditioned, chain.steps, chain.values))
                return head.eval()
        for name, step in chain.steps.named_children():
            head.add_module(name, step)
        return head.eval()

    def _condition(self, chain: "_Chain") -> None:
        if self.crop < 1:
            chain.add("crop", Cropped(chain.values, self.crop))
        chain.add("amplitude", Compression(chain.values, self.amplitude))
        if self.size or self.blur:
            chain.add("resample", Resampled(chain.values, self.size, self.blur))
        over_time = self.summary in ("statistics", "convolutions")
        if self.along or over_time:
            chain.add("series", AsSeries(chain.values, self.along or "rows"))
        if self.channels and chain.values.ndim == 3 and chain.values.shape[1] > self.channels:
            chain.add("components", PrincipalChannels(chain.values, self.channels))

    def _describe(self, chain: "_Chain") -> None:
        if self.level != "keep":
            chain.add("level", Centred() if self.level == "centre" else UnitLevel())
        if self.summary in ("statistics", "convolutions"):
            chain.add("channel_scale", ChannelScaling(chain.values))
        if self.summary == "statistics":
            chain.add("statistics", IntervalStatistics(chain.values))
        elif self.summary == "spectrum":
            chain.add("spectrum", MagnitudeSpectrum(chain.values))
        elif self.summary == "convolutions":
            chain.add("convolutions", RandomConvolutions(chain.values, self.count))
        elif self.summary == "patches":
            chain.add("patches", RandomPatches(chain.values, self.count))
        if self.scale == "each":
            # Statistics are of scaled channels. The mean of a centred one is only what rounding left of them.
            term_size = 1.0 if self.summary == "statistics" else 0.0
            chain.add("scale", Standardise(chain.values.numpy(), self.summary == "none", term_size))
        elif self.scale != "none":
            chain.add("scale", (ChannelScaling if self.scale == "channel" else CommonScaling)(chain.values))


class _Chain:
    """Steps so far, and what they make of some training rows."""

    def __init__(self, values: Tensor) -> None:
        self.steps, self.values = nn.Sequential(), values

    def add(self, name: str, step: nn.Module) -> None:
        self.steps.add_module(name, step)
        self.values = torch.from_numpy(outputs(step, self.values.numpy()))
