"""Raw FMCW frames -> range-Doppler and range-angle maps, as the modules that go into the graph."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...graph.fourier import Transform
from ..fourier import Fourier, hann_window
from ..framewise import Framewise
from .doppler_map import decibels
from .fmcw_input import Cube
from .levels import nonzero


@dataclass(frozen=True)
class Axis:
    """The bins of a transform that are kept. A cell is the strongest of `group` neighbours."""

    first: int
    cells: int
    group: int

    @classmethod
    def over(cls, bins: range, most_cells: int) -> "Axis":
        group = math.ceil(len(bins) / most_cells)
        return cls(bins.start, math.ceil(len(bins) / group), group)

    @property
    def bins(self) -> range:
        return range(self.first, self.first + self.cells * self.group)

    @property
    def centres(self) -> NDArray[np.float64]:
        """Of the cells, in bins."""
        return np.asarray(np.reshape(self.bins, (self.cells, self.group)).mean(axis=1))


@dataclass(frozen=True)
class Grid:
    ranges: Axis
    velocities: Axis
    angles: int  # 0 without two antennas in a row

    @property
    def sines(self) -> NDArray[np.float64]:
        """Of the angles. An array's beams are equally wide in the sine."""
        return (2 * np.arange(self.angles) + 1) / max(1, self.angles) - 1


class FmcwMaps(Framewise):
    """(n, time, *frame) -> (n, ranges, time, velocities + angles), from 0 up to 1 at the window's peak.

    As `profiles`, the maps are reduced to each axis: (n, 1, time, velocities + angles + ranges).
    Every reduction takes the strongest bin, since a sum would bury a target in the noise of all the others.
    """

    def __init__(
        self,
        cube: Cube,
        grid: Grid,
        removes_clutter: bool,
        profiles: bool,
        dynamic_range_db: float,
        gain: float,
    ) -> None:
        super().__init__()
        self.cube, self.grid, self.removes_clutter, self.profiles = cube, grid, removes_clutter, profiles
        self.span = 10 ** (dynamic_range_db / 10)
        # The ADC's offset goes. Without clutter, a flat frame is zero by then.
        over_samples = Transform(
            cube.samples, grid.ranges.bins, less_first=not removes_clutter, less_mean=True
        )
        self.ranges = Fourier(hann_window(cube.samples), over_samples)
        over_loops = Transform(cube.loops, grid.velocities.bins, less_mean=removes_clutter)
        self.velocities = Fourier(hann_window(cube.loops) * gain, over_loops)
        self.beams = _beams(cube, grid) if grid.angles else None

    def each_frame(self, frames: Tensor) -> Tensor:
        maps = self.maps(frames)
        if not self.profiles:
            return maps
        by_range = maps[:, :, : self.grid.velocities.cells].amax(2)
        return torch.cat([maps.amax(1), by_range], 1)[:, None]

    def over_window(self, features: Tensor) -> Tensor:
        peak = nonzero(features.amax((1, 2, 3), keepdim=True))
        return decibels(features, peak, self.span).transpose(1, 2)

    def maps(self, frames: Tensor) -> Tensor:
        """(m, *frame) -> power, as (m, ranges, velocities + angles): the two maps side by side."""
        count, ranges, velocities = len(frames), self.grid.ranges, self.grid.velocities
        spectra = self._spectra(frames)
        parts = spectra.flatten(2)
        squares = (parts * parts).mean(1)
        strongest = squares.reshape(count * velocities.cells, velocities.group, -1, 2).sum(3).amax(1)
        maps = strongest.reshape(count, velocities.cells, -1)
        if self.beams:
            range_angle = self.beams(spectra).reshape(count, len(velocities.bins), -1).amax(1)
            maps = torch.cat([maps, range_angle.reshape(count, self.grid.angles, -1)], 1)
        return maps.reshape(count, -1, ranges.cells, ranges.group).amax(3).transpose(1, 2)

    def _spectra(self, frames: Tensor) -> Tensor:
        """(m, *frame) -> (m * Doppler bins, virtual receivers, range bins, 2)"""
        cube, count, bins = self.cube, len(frames), len(self.grid.ranges.bins)
        blocks = count * cube.receivers if cube.receivers_first else count
        # A loop's chirps lie side by side, so each transmitter's receivers are virtual ones already.
        loops = frames.reshape(blocks, cube.loops, -1)
        if self.removes_clutter:  # the mean goes anyway; this way a still scene is exactly zero
            loops = loops - loops[:, :1]
        by_range = self.ranges(loops.reshape(-1, cube.samples, 1, cube.parts))
        spectra: Tensor = self.velocities(by_range.reshape(blocks, cube.loops, -1, 2))
        if cube.receivers_first:
            spectra = spectra.reshape(count, cube.receivers, -1, 2 * bins).transpose(1, 2)
        return spectra.reshape(-1, cube.virtual_receivers, bins, 2)


def _beams(cube: Cube, grid: Grid) -> Fourier:
    """Delay and sum. Beams that are evenly spaced in the sine are a transform over the antennas' places."""
    is_on = np.array([place is not None for place in cube.antennas])
    places = tuple(place or 0.0 for place in cube.antennas)
    weights = np.exp(-1j * np.pi * grid.sines[0] * np.array(places)) * is_on / is_on.sum()
    if cube.transmitters > 1:
        # A target moves on between the transmitters' turns. Left in, that phase would be taken for an angle.
        turns = np.outer(grid.velocities.bins, np.arange(cube.transmitters).repeat(cube.receivers))
        weights = weights * np.exp(-2j * np.pi * turns / (cube.loops * cube.transmitters))
    return Fourier(weights, Transform(grid.angles, range(grid.angles), power=True, places=places))
