"""Two-scale reconstruction of a chip: its detail layer is kept where a guided weight map says so."""

from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from pydantic import Field
from torch import Tensor, nn

from ...recordings.samples import InputSpec
from ..settings import Settings, Width
from ..survey import Survey
from ..task import Task
from .chip_input import chip_spec
from .chips import Amplitude, ChipScaling, standardised
from .levels import nonzero

_SALIENCY_RADIUS = _SALIENCY_SIGMA = 5
# Against the whole chip's. A flat middle inside a busy margin holds only rounding errors.
_LEAST_VARIANCE = 0.01


class Guided(Settings):
    kind: Literal["guided"]
    size: int = Field(default=40, ge=8, le=256)  # of the classifier's input
    margin: int = Field(default=4, ge=0, le=64)  # read around it, for the filters and for shifts in training
    amplitude: Amplitude = "sqrt"
    reconstruct: bool = True
    radius: int = Field(default=1, ge=1, le=32)
    regulariser: float = Field(default=0.1, ge=1e-3)  # in units of the chip's variance
    channels: Width | None = None  # of a chip; from the data if not given

    def input_spec(self, survey: Survey) -> tuple[InputSpec, list[str]]:
        return chip_spec(survey, self.size, self.margin, self.channels)

    def fit(self, task: Task, seed: int) -> tuple[nn.Module, dict[str, Any]]:
        return Reconstructed(self, ChipScaling.of(self.amplitude, task)), {}


class Reconstructed(nn.Module):
    """(n, channels, size + 2 margin, size + 2 margin) -> (n, channels, size, size), standardised."""

    curvature: Tensor

    def __init__(self, design: Guided, scaling: ChipScaling) -> None:
        super().__init__()
        whole = design.size + 2 * design.margin
        self.middle = slice(design.margin, design.margin + design.size)
        self.reconstruct = design.reconstruct
        self.scaling = scaling
        self.register_buffer("curvature", _banded([1, -2, 1], whole))
        bell = np.exp(-0.5 * (np.arange(-_SALIENCY_RADIUS, _SALIENCY_RADIUS + 1) / _SALIENCY_SIGMA) ** 2)
        self.gaussian = SeparableFilter(bell / bell.sum(), whole)
        self.guided = GuidedFilter(whole, design.radius, design.regulariser, self.middle)

    def forward(self, chips: Tensor) -> Tensor:
        image = self.scaling(chips)
        if not self.reconstruct:
            return standardised(image[:, :, self.middle, self.middle], _LEAST_VARIANCE)
        saliency = self.gaussian((self.curvature @ image + image @ self.curvature).abs())
        weight, base = self.guided(saliency / nonzero(saliency.amax((2, 3), keepdim=True)), image)
        image, base = image[:, :, self.middle, self.middle], base[:, :, self.middle, self.middle]
        return standardised(base + weight * (image - base), _LEAST_VARIANCE)


class GuidedFilter(nn.Module):
    """He, Sun and Tang's filter: in each window, the output is a linear function of the guide."""

    def __init__(self, size: int, radius: int, regulariser: float, wanted: slice) -> None:
        super().__init__()
        box = np.full(2 * radius + 1, 1 / (2 * radius + 1))
        self.mean, self.last_mean = SeparableFilter(box, size), SeparableFilter(box, size, wanted)
        self.regulariser, self.wanted = regulariser, wanted

    def forward(self, source: Tensor, guide: Tensor) -> tuple[Tensor, Tensor]:
        """The wanted part of the filtered source, and the guide's local mean, which comes for free."""
        guide_mean, source_mean = self.mean(guide), self.mean(source)
        variance = self.mean(guide * guide) - guide_mean * guide_mean
        slope = (self.mean(guide * source) - guide_mean * source_mean) / (variance + self.regulariser)
        intercept = source_mean - slope * guide_mean
        inner = guide[:, :, self.wanted, self.wanted]
        return self.last_mean(slope) * inner + self.last_mean(intercept), guide_mean


class SeparableFilter(nn.Module):
    """The same taps down and across, as two matrix products."""

    down: Tensor
    across: Tensor

    def __init__(self, taps: ArrayLike, size: int, wanted: slice = slice(None)) -> None:
        super().__init__()
        self.register_buffer("down", _banded(taps, size)[wanted].clone())
        self.register_buffer("across", self.down.T.contiguous())

    def forward(self, images: Tensor) -> Tensor:
        return self.down @ (images @ self.across)


def _banded(taps: ArrayLike, size: int) -> Tensor:
    """(size, size). Taps beyond an edge fall on the edge pixel."""
    weights = np.asarray(taps, np.float64)
    rows = np.arange(size)[:, None]
    columns = (rows + np.arange(len(weights)) - len(weights) // 2).clip(0, size - 1)
    matrix = np.zeros((size, size))
    np.add.at(matrix, (rows, columns), weights)
    return torch.tensor(matrix, dtype=torch.float32)
