"""The 13 scalar features of a range profile. docs/methods.md has them as formulas."""

import math
from collections.abc import Sequence
from typing import Literal, get_args

import torch
from torch import Tensor, nn

from .levels import amplified

Feature = Literal[
    "power_spectrum",
    "radial_length",
    "strong_scatterers",
    "second_moment",
    "third_moment",
    "entropy",
    "mean",
    "variance",
    "fluctuation",
    "symmetry",
    "dispersion",
    "structure",
    "radial_energy",
]
FEATURES: tuple[Feature, ...] = get_args(Feature)

# Runtimes round differently. The margin keeps each threshold away from where the values of flat or
# whole-numbered profiles fall, so that all of them count the same cells.
_MARGIN = 3e-4
_TARGET_LEVEL = 0.2 + _MARGIN  # of the peak
_HARMONICS = 8
_LEAST_SHARE = 2**-24  # the smallest float16, which keeps the logarithm finite there too
_MOST_CELLS = 256  # beyond this, squared distances outgrow float16, and the centroid's rounding shows


class ProfileFeatures(nn.Module):
    """(n, cells) magnitudes with a peak of one -> (n, len(names)). Nothing else is computed."""

    cell: Tensor
    waves: Tensor

    def __init__(self, cells: int, names: Sequence[Feature]) -> None:
        super().__init__()
        self.names = tuple(names)
        self.register_buffer("cell", torch.arange(cells, dtype=torch.float32))
        turns = torch.outer(torch.arange(cells), torch.arange(1, _HARMONICS + 1)).double() / cells
        waves = torch.cat([torch.cos(2 * math.pi * turns), torch.sin(2 * math.pi * turns)], 1)
        self.register_buffer("waves", waves.float())

    def forward(self, profiles: Tensor) -> Tensor:
        terms = _Terms(profiles, self.cell, self.waves)
        return torch.cat([terms[name] for name in self.names], 1)


class _Terms:
    """Each feature, (n, 1), and what they share, (n, cells), worked out when first asked for."""

    def __init__(self, profiles: Tensor, cell: Tensor, waves: Tensor) -> None:
        self.p, self.cell, self.waves, self.cells = profiles, cell, waves, len(cell)
        self.unit = math.ceil(self.cells / _MOST_CELLS)
        self.known: dict[str, Tensor] = {}

    def __getitem__(self, name: str) -> Tensor:
        if name not in self.known:
            self.known[name] = getattr(self, name)()
        return self.known[name]

    def power(self) -> Tensor:
        return self.p * self.p

    def share(self) -> Tensor:
        # Of power, not of magnitude: a long noise floor would outweigh the target in every moment.
        return self["power"] / self["radial_energy"].clamp(min=1)  # less only for all zeros

    def offset(self) -> Tensor:
        # The centroid's rounding error goes with its size. So it is counted from the middle, and on a long
        # profile a second pass takes the error out.
        place = self.cell - (self.cells - 1) / 2
        offset = place - _total(self["share"] * place)
        return offset if self.cells <= _MOST_CELLS else offset - _total(self["share"] * offset)

    def on_target(self) -> Tensor:
        return (self.p > _TARGET_LEVEL).float()

    def steps(self) -> Tensor:
        padded = nn.functional.pad(self.p, (1, 1))
        return padded[:, 1:] - padded[:, :-1]

    def power_spectrum(self) -> Tensor:
        harmonics = (self.p @ self.waves) / (self["mean"] * self.cells).clamp(min=1)
        return _total(harmonics * harmonics) / _HARMONICS

    def radial_length(self) -> Tensor:
        after_last = (self["on_target"] * (self.cell + 1)).amax(1, keepdim=True)
        first = self.cells - (self["on_target"] * (self.cells - self.cell)).amax(1, keepdim=True)
        return (after_last - first).clamp(min=1)

    def strong_scatterers(self) -> Tensor:
        rises = (self["steps"] > _MARGIN).float()
        return _total(self["on_target"] * rises[:, :-1] * (1 - rises[:, 1:]))

    def second_moment(self) -> Tensor:
        # A long profile's is in larger units than cells. That is all one once it is standardised.
        offset = amplified(self["offset"], 1 / self.unit)
        return _total(self["share"] * offset * offset)

    def third_moment(self) -> Tensor:
        # As skewness. The cell's own width, with its variance of 1/12, keeps a lone spike finite.
        reduced = self["offset"] / amplified(
            (self["second_moment"] + 1 / 12 / self.unit**2).sqrt(), self.unit
        )
        return _total(self["share"] * reduced * reduced * reduced)

    def entropy(self) -> Tensor:
        return -_total(self["share"] * self["share"].clamp(min=_LEAST_SHARE).log())

    def mean(self) -> Tensor:
        return self.p.mean(1, keepdim=True)

    def variance(self) -> Tensor:
        centred = self.p - self["mean"]
        return (centred * centred).mean(1, keepdim=True)

    def fluctuation(self) -> Tensor:
        return self["steps"].abs().mean(1, keepdim=True)

    def symmetry(self) -> Tensor:
        # The cell that holds the centroid is shared between the two sides, so nothing jumps.
        return _total(self["share"] * (0.5 - self["offset"]).clamp(0, 1))

    def dispersion(self) -> Tensor:
        return _total(self["share"] * self["offset"].abs()) / self["radial_length"]

    def structure(self) -> Tensor:
        return _total(self["on_target"] * self.p) / self["radial_length"]

    def radial_energy(self) -> Tensor:
        return _total(self["power"])


def _total(values: Tensor) -> Tensor:
    return values.sum(1, keepdim=True)
