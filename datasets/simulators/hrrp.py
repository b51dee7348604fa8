"""FMCW beat signals of four convex bodies, whose corners scatter unless the body hides them."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull

from .dechirp import Reals, Sweep, beat_signal, with_noise

SWEEP = Sweep(carrier_hz=77e9, bandwidth_hz=2e9, duration_s=128e-6, sample_rate_hz=2e6)
SECTORS = 72

_RANGE_M, _RANGE_SPREAD_M = 9.6, 1.0  # the middle of the 256 cells of 7.5 cm
_ELEVATION_RAD = np.radians(20)
_FLUCTUATION_DB = 1.0


def _prism(outline: list[tuple[float, float]], height_m: float) -> Reals:
    return np.array([(x, y, z) for z in (0, height_m) for x, y in outline])


def _rectangle(length_m: float, width_m: float) -> list[tuple[float, float]]:
    return [(x * length_m / 2, y * width_m / 2) for x in (-1, 1) for y in (-1, 1)]


_HEXAGON = [(1.2 * np.cos(k * np.pi / 3), 1.2 * np.sin(k * np.pi / 3)) for k in range(6)]

# Corners in metres, (corners, 3).
SHAPES = {
    "cube": _prism(_rectangle(2, 2), 2),
    "cuboid": _prism(_rectangle(3, 1.5), 1.5),
    "hexagonal_prism": _prism(_HEXAGON, 2),
    "pyramid": np.array([*((x, y, 0) for x, y in _rectangle(2, 2)), (0, 0, 2.5)]),
}


def visible_corners(label: str, towards_radar: Reals) -> Reals:
    """On a convex body, those that touch a face which looks towards the radar."""
    hull = _hull(label)
    lit = hull.equations[:, :3] @ towards_radar > 0
    return SHAPES[label][np.unique(hull.simplices[lit])]


def record(
    label: str, index: int, snr_db: float, rng: np.random.Generator
) -> tuple[NDArray[np.complex64], dict[str, str]]:
    """(256,) I/Q. Successive samples go round the sectors, with a random aspect inside each."""
    turn, sector = divmod(index, SECTORS)
    aspect = (sector + rng.uniform()) * 2 * np.pi / SECTORS
    towards_radar = np.array([np.cos(aspect), np.sin(aspect), np.tan(_ELEVATION_RAD)]) * np.cos(
        _ELEVATION_RAD
    )
    radar = towards_radar * (_RANGE_M + rng.uniform(-1, 1) * _RANGE_SPREAD_M)
    ranges_m = np.linalg.norm(visible_corners(label, towards_radar) - radar, axis=1)
    amplitudes = 10 ** (rng.normal(0, _FLUCTUATION_DB, len(ranges_m)) / 20)
    beat = with_noise(beat_signal(SWEEP, ranges_m, amplitudes), snr_db, rng)
    return beat, {"sector": str(sector), "turn": str(turn)}


@cache
def _hull(label: str) -> ConvexHull:
    return ConvexHull(SHAPES[label])
