"""SAR chips: amplitude scaling and per-chip standardisation."""

from typing import Any, Literal

from pydantic import Field
from torch import Tensor, nn

from ...recordings.samples import InputSpec
from ..settings import Settings, Width
from ..survey import Survey
from ..task import Task
from .chip_input import chip_spec
from .levels import amplified, gain_to, nonzero

Amplitude = Literal["sqrt", "linear"]

# One hot pixel would reach 64 deviations and stretch the int8 range. A vehicle's stay below this.
_MOST_DEVIATIONS = 10.0


class Chip(Settings):
    kind: Literal["chip"]
    size: int = Field(default=64, ge=8, le=1024)
    amplitude: Amplitude = "sqrt"
    channels: Width | None = None  # of a chip; from the data if not given

    def input_spec(self, survey: Survey) -> tuple[InputSpec, list[str]]:
        return chip_spec(survey, self.size, 0, self.channels)

    def fit(self, task: Task, seed: int) -> tuple[nn.Module, dict[str, Any]]:
        return ChipScaling.of(self.amplitude, task), {}


class ChipScaling(nn.Module):
    """(n, channels, height, width) -> the same, whatever the chip's gain and offset."""

    def __init__(self, amplitude: Amplitude, gain: float = 1.0) -> None:
        super().__init__()
        self.amplitude, self.gain = amplitude, gain

    @classmethod
    def of(cls, amplitude: Amplitude, task: Task) -> "ChipScaling":
        gain = gain_to(4, task.training.x)
        # What is squared is then no larger than the input, so only faint chips need a gain.
        return cls(amplitude, 1.0 if amplitude == "sqrt" and gain <= 16 else gain)

    def forward(self, chips: Tensor) -> Tensor:
        # Measuring from the darkest pixel keeps negative values (decibels) in order, and makes a flat
        # chip exactly zero, where subtracting a rounded mean would leave noise to be amplified.
        above_floor = amplified(chips - chips.amin((1, 2, 3), keepdim=True), self.gain)
        return standardised(above_floor.sqrt() if self.amplitude == "sqrt" else above_floor)


def standardised(chips: Tensor, least_variance: float = 0.0) -> Tensor:
    centred = chips - chips.mean((1, 2, 3), keepdim=True)
    variance = (centred * centred).mean((1, 2, 3), keepdim=True)
    deviation = (variance.clamp(min=least_variance) if least_variance else nonzero(variance)).sqrt()
    return (centred / deviation).clamp(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
