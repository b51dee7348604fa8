"""Takes SAR chips apart into object, shadow and ground, so that they can be put together in another way.

Chips are (n, channels, size, size), measured from their darkest pixel, with shadows that point to row 0.
"""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

TINY = 1e-30  # keeps a divisor finite when a chip is flat
# In median deviations of the smoothed chip: where a pixel starts to count as object, and where it fully does.
_OBJECT_FROM, _OBJECT_TO = 3.0, 5.0
# Of the ground's level: where shadow starts, and where it is certain.
_SHADOW_FROM, _SHADOW_TO = 0.8, 0.65
_FALLBACK_SHARE = 0.02  # where less free ground than this is near, the chip's median stands in


@dataclass(frozen=True)
class Scene:
    cover: Tensor  # (n, 1, size, size), 1 on the object and 0 off it
    shade: Tensor  # (n, 1, size, size), the share of the ground's echo that the shadow takes
    ground: Tensor  # like the chips: the ground's mean amplitude, filled in under object and shadow
    strength: Tensor  # (n, 1, 1, 1), the amplitude of the object's scatterers


def taken_apart(chips: Tensor) -> Scene:
    size = chips.shape[-1]
    amplitude = chips.mean(1, keepdim=True)
    fine = blurred(amplitude, size / 48)
    some = fine[:, :, 1::4, 1::4].flatten(1)
    level = some.median(1, keepdim=True).values
    deviation = (some - level).abs().median(1).values.view(-1, 1, 1, 1).clamp(min=TINY)
    median = level.view(-1, 1, 1, 1)
    level = median.clamp(min=TINY)
    bright = _ramp((fine - level) / deviation, _OBJECT_FROM, _OBJECT_TO)
    # Lone bright specks are the ground's, and dark gaps between scatterers are the object's.
    cover = _ramp(blurred(bright, size / 32), 0.2, 0.4)
    light = blurred(torch.minimum(amplitude, 2 * level), size / 28) / level
    shade = _ramp(light, _SHADOW_FROM, _SHADOW_TO) * (1 - light)
    free = (blurred(cover + shade, size / 32) < 0.1).float()
    nearby, share = blurred(torch.cat([chips * free, free], 1), size / 16).split([chips.shape[1], 1], 1)
    ground = (nearby + _FALLBACK_SHARE * median) / (share + _FALLBACK_SHARE)
    echo = cover * amplitude + level / size**2  # a chip without an object has its ground's strength
    strength = (echo * amplitude).sum((2, 3), keepdim=True) / echo.sum((2, 3), keepdim=True)
    return Scene(cover, shade, ground, strength.clamp(min=TINY))


def blurred(images: Tensor, sigma_px: float) -> Tensor:
    return separably(images, _gaussian(images.shape[-1], sigma_px))


def separably(images: Tensor, weights: Tensor) -> Tensor:
    """`weights`, of shape (new size, size), along the rows and along the columns."""
    return weights @ (images @ weights.T)


@cache
def _gaussian(size: int, sigma_px: float) -> Tensor:
    places = torch.arange(size)
    apart = (places[:, None] - places) / sigma_px
    weights = (-0.5 * apart**2).exp() * (apart.abs() < 4)  # the far tail would be slow subnormal numbers
    return weights / weights.sum(1, keepdim=True)


def _ramp(values: Tensor, zero_at: float, one_at: float) -> Tensor:
    return ((values - zero_at) / (one_at - zero_at)).clamp_(0, 1)
