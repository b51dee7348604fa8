"""Random changes to raw training samples that leave their class alone."""

import math

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ..edge.errors import InputError
from ..edge.samples import InputSpec
from .settings import Settings


class Augment(Settings):
    shift_px: int = Field(default=0, ge=0)
    rotate_deg: float = Field(default=0.0, ge=0, le=180)
    speckle: float = Field(default=0.0, ge=0, le=2)  # the largest spread of a pixel's log gain
    phase: bool = False  # turns I/Q samples by a random angle; real ones stay as they are

    @property
    def active(self) -> bool:
        return self != Augment()


def check_augment(augment: Augment, spec: InputSpec) -> None:
    if augment.phase and spec.crop:
        raise InputError("augment.phase is for signals, and chips have no phase; set it to false")
    if (augment.shift_px or augment.rotate_deg or augment.speckle) and not spec.crop:
        raise InputError("augment.shift_px, rotate_deg and speckle are for chips; set them to 0")
    if spec.crop and augment.shift_px >= min(spec.shape[-2:]):
        raise InputError(f"augment.shift_px must be less than the chip's size, {min(spec.shape[-2:])}")


def augmented(augment: Augment, spec: InputSpec, batch: Tensor) -> Tensor:
    """Draws on torch's global generator, which the trainer seeds."""
    if augment.shift_px:
        batch = _shifted(batch, augment.shift_px)
    if augment.rotate_deg:
        batch = _rotated(batch, math.radians(augment.rotate_deg))
    if augment.speckle:
        # Measured from the darkest pixel, so that chips in decibels are treated like any other.
        floor = batch.amin((1, 2, 3), keepdim=True)
        spread = augment.speckle * torch.rand_like(floor)
        batch = floor + (batch - floor) * (spread * torch.randn_like(batch)).exp()
    if augment.phase and spec.dtype == "complex64":
        signal = torch.view_as_complex(batch)
        angle = 2 * math.pi * torch.rand(len(batch), *[1] * (signal.dim() - 1))
        batch = torch.view_as_real(signal * torch.exp(1j * angle))
    return batch


def _shifted(chips: Tensor, most: int) -> Tensor:
    height, width = chips.shape[-2:]
    padded = F.pad(chips, (most,) * 4, mode="reflect")
    corners = torch.randint(2 * most + 1, (len(chips), 2)).tolist()
    return torch.stack(
        [padded[i, :, top : top + height, left : left + width] for i, (top, left) in enumerate(corners)]
    )


def _rotated(chips: Tensor, most_rad: float) -> Tensor:
    angle = most_rad * (2 * torch.rand(len(chips)) - 1)
    cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
    turn = torch.stack([cos, -sin, zero, sin, cos, zero], 1).view(-1, 2, 3)
    grid = F.affine_grid(turn, list(chips.shape), align_corners=False)
    # Interpolation would smooth the speckle, which no recorded chip has had done to it.
    return F.grid_sample(chips, grid, mode="nearest", padding_mode="reflection", align_corners=False)
