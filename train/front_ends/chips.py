"""SAR chips: amplitude scaling and per-chip standardisation."""

from typing import Any, Literal

from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn

from ...edge.errors import InputError
from ...edge.samples import InputSpec
from ..settings import Settings
from ..task import Task

Amplitude = Literal["sqrt", "linear"]

# One hot pixel would reach 64 deviations and stretch the int8 range. A vehicle's stay below this.
_MOST_DEVIATIONS = 10.0
TINY = 1e-30  # keeps a divisor or a logarithm finite when the input is all zeros


class Chip(Settings):
    kind: Literal["chip"]
    size: int = Field(default=64, ge=8, le=1024)
    amplitude: Amplitude = "sqrt"

    def input_spec(self, sample: NDArray[Any], source: str) -> InputSpec:
        return chip_spec(sample, source, self.size)

    def fit(self, task: Task, seed: int) -> tuple[nn.Module, dict[str, Any]]:
        return ChipScaling(self.amplitude), {}


def chip_spec(sample: NDArray[Any], source: str, size: int) -> InputSpec:
    if sample.ndim not in (2, 3) or (sample.ndim == 3 and sample.shape[0] > sample.shape[2]):
        raise InputError(
            f"{source}: shape {sample.shape} is not a chip, (height, width) or (channels, height, width)"
        )
    return InputSpec((sample.shape[0] if sample.ndim == 3 else 1, size, size), crop=True)


class ChipScaling(nn.Module):
    """(n, channels, height, width) -> the same, whatever the chip's gain and offset."""

    def __init__(self, amplitude: Amplitude) -> None:
        super().__init__()
        self.amplitude = amplitude

    def forward(self, chips: Tensor) -> Tensor:
        # Measuring from the darkest pixel keeps negative values (decibels) in order, and makes a flat
        # chip exactly zero, where subtracting a rounded mean would leave noise to be amplified.
        above_floor = chips - chips.amin((1, 2, 3), keepdim=True)
        return standardised(above_floor.sqrt() if self.amplitude == "sqrt" else above_floor)


def standardised(chips: Tensor, least_variance: float = TINY) -> Tensor:
    centred = chips - chips.mean((1, 2, 3), keepdim=True)
    deviation = (centred * centred).mean((1, 2, 3), keepdim=True).clamp(min=least_variance).sqrt()
    return (centred / deviation).clamp(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
