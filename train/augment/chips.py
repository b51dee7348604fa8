"""SAR chips as they would look from another angle, on other ground, a little off centre."""

import math
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from .scene import separably, taken_apart
from .settings import Augment, Direction

_KNOTS = 11  # along each side of a chip
_FAINTEST_SHADOW = 0.5  # of its recorded depth: sidelobes fill a short shadow
_QUARTER_TURNS: dict[Direction, int] = {"up": 0, "right": 1, "down": 2, "left": 3}  # that bring it to the top


def varied_chips(augment: Augment, shadow: Direction, chips: Tensor) -> Tensor:
    """(n, channels, size, size), in random order."""
    # Measured from the darkest pixel, so that chips in decibels are treated like any other.
    floor = chips.amin((1, 2, 3), keepdim=True)
    chips = chips - floor
    if augment.new_scene or augment.mirror:
        upright = chips.rot90(_QUARTER_TURNS[shadow], (2, 3))
        if count := int(augment.new_scene * len(chips) + torch.rand(())):
            upright[:count] = _in_new_scene(augment, upright[:count])
        if augment.mirror:
            upright = torch.where(_between(0, 1, chips) < 0.5, upright.flip(3), upright)
        chips = upright.rot90(-_QUARTER_TURNS[shadow], (2, 3))
    if augment.shift_px:
        chips = _shifted(chips, augment.shift_px, augment.shifts == "mostly-small")
    if augment.rotate_deg:
        chips = _rotated(chips, math.radians(augment.rotate_deg))
    if augment.speckle:
        chips = chips * (_between(0, augment.speckle, chips) * torch.randn_like(chips)).exp()
    if augment.glint:
        chips = chips * (_between(0, augment.glint, chips) * _patches(chips)).exp()
    return floor + chips


def shadow_direction(chips: Tensor) -> Direction:
    """The side of the object on which the chips are most often darker than their own ground."""
    amplitude = chips.mean(1)
    dark = (amplitude < amplitude.flatten(1).median(1).values[:, None, None]).float().mean(0)
    quarter = len(dark) // 4

    def darkness(direction: Direction) -> float:
        return float(dark.rot90(_QUARTER_TURNS[direction])[:quarter, quarter:-quarter].mean())

    return max(_QUARTER_TURNS, key=darkness)


def _in_new_scene(augment: Augment, chips: Tensor) -> Tensor:
    """In slant range, the ground shrinks with the depression's cosine, and a shadow with 1 / its sine."""
    scene, recorded = taken_apart(chips), math.radians(augment.depression_deg)
    look = _between(augment.look_deg[0], augment.look_deg[1], chips).deg2rad()
    object_scale, shadow_scale = look.cos() / math.cos(recorded), math.sin(recorded) / look.sin()

    rows = (torch.arange(chips.shape[2]) - (chips.shape[2] - 1) / 2)[:, None]
    weights = F.normalize(scene.cover.sum(3, keepdim=True), 1, 2)
    middle = (weights * rows).sum(2, keepdim=True)
    far_edge = middle - (weights * (rows - middle) ** 2).sum(2, keepdim=True).sqrt()
    source = rows / object_scale
    beyond = (source - far_edge).clamp(max=0)
    shade = _rows_at(scene.shade, source + beyond * (object_scale / shadow_scale - 1))
    shade = shade * _between(_FAINTEST_SHADOW, 1, chips)
    # What is higher is nearer, the more so from above. A chip does not tell heights, so they are drawn.
    # They count from the object's middle, on which a detector centres the chip at any angle.
    heights = augment.height_px * (0.35 * _patches(chips)).clamp(-0.5, 0.5)
    layover = heights * (look.sin() - math.sin(recorded))
    moved = _rows_at(torch.cat([chips, scene.cover], 1), (rows - layover) / object_scale)

    ground = scene.ground
    if augment.swap_clutter:  # with the other chip's contrast, which would otherwise tell the class
        ground = (ground / scene.strength).roll(1, 0) * scene.strength
    gain = 10 ** (_between(-augment.clutter_gain_db, augment.clutter_gain_db, chips) / 20)
    gain = gain / shadow_scale.sqrt()  # the ground's power grows with the sine too
    # The speckle is fresh, since faint ground has lost its own to rounding or compression.
    clutter, cover = ground * gain * (1 - shade) * _speckle(chips), moved[:, -1:]
    return torch.hypot(cover * moved[:, :-1], (1 - cover / 2) * clutter)


def _rows_at(images: Tensor, rows: Tensor) -> Tensor:
    """`rows` is (n, 1, size, 1 or size), counted from the middle. Beyond the edges lies zero."""
    size = images.shape[2]
    grid = torch.complex(_pixels(size).real, rows[:, 0] * (2 / size))
    return F.grid_sample(images, torch.view_as_real(grid), align_corners=False)


@cache
def _pixels(size: int) -> Tensor:
    """(size, size): each pixel's centre as column + j row, where the chip's edges are at -1 and 1."""
    places = (2 * torch.arange(size) + 1) / size - 1
    return torch.complex(places, places[:, None])


def _speckle(chips: Tensor) -> Tensor:
    """Rayleigh amplitudes with a mean of one."""
    return ((1 - torch.rand_like(chips)).log() * (-4 / math.pi)).sqrt()


def _patches(chips: Tensor) -> Tensor:
    """(n, 1, size, size) of smooth noise."""
    knots = torch.randn(len(chips), 1, _KNOTS, _KNOTS)
    return separably(knots, _between_knots(chips.shape[2]))


@cache
def _between_knots(size: int) -> Tensor:
    """(size, knots): linear interpolation. As a matrix it takes a fifth of the time of torch's own."""
    return F.interpolate(torch.eye(_KNOTS)[None], size, mode="linear", align_corners=True)[0].T


def _between(low: float, high: float, chips: Tensor) -> Tensor:
    return low + (high - low) * torch.rand(len(chips), 1, 1, 1)


def _shifted(chips: Tensor, most: int, mostly_small: bool) -> Tensor:
    height, width = chips.shape[-2:]
    padded = F.pad(chips, (most,) * 4, mode="reflect")
    if mostly_small:
        reach = (most + 0.5) * torch.rand(len(chips), 1)
        corners = most + (reach * (2 * torch.rand(len(chips), 2) - 1)).round().long()
    else:
        corners = torch.randint(2 * most + 1, (len(chips), 2))
    return torch.stack(
        [
            padded[i, :, top : top + height, left : left + width]
            for i, (top, left) in enumerate(corners.tolist())
        ]
    )


def _rotated(chips: Tensor, most_rad: float) -> Tensor:
    angle = most_rad * (2 * torch.rand(len(chips)) - 1)
    grid = torch.view_as_real(_pixels(chips.shape[2]) * (1j * angle).exp()[:, None, None])
    # Interpolation would smooth the speckle, which no recorded chip has had done to it.
    return F.grid_sample(chips, grid, mode="nearest", padding_mode="reflection", align_corners=False)
