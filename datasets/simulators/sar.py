"""SAR chips of made-up vehicles: point scatterers and a shadow on speckled ground."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .dechirp import LIGHT_M_S, Complexes, Reals, complex_noise

SIZE_PX = 80
PIXEL_M = 0.2

_WAVELENGTH_M = LIGHT_M_S / 9.6e9
_DEPRESSION_RAD = np.radians(17)
_BAND = np.fft.fftfreq(SIZE_PX)  # cycles a pixel
_TAPER = np.where(np.abs(_BAND) < 0.45, 0.7 + 0.3 * np.cos(np.pi * _BAND / 0.45), 0)
_SHADOW_LEVEL = 0.25  # receiver noise, against the ground's amplitude
_OFF_CENTRE_M = 0.5
_FLUCTUATION_DB = 2.0


@dataclass(frozen=True)
class Vehicle:
    length_m: float
    width_m: float
    height_m: float
    parts: tuple[tuple[float, float, float], ...]  # on top: metres forward, to the left, and up

    def scatterers(self) -> Reals:
        """(count, 3): the parts, and a wheel every metre or so along both sides."""
        along = np.linspace(-self.length_m / 2, self.length_m / 2, round(self.length_m) + 1)
        wheels = [(x, side * self.width_m / 2, 0.4) for x in along for side in (-1, 1)]
        return np.array([*wheels, *self.parts])


VEHICLES = {
    "car": Vehicle(4.2, 1.8, 1.4, ((0.7, 0.0, 1.3), (-0.9, 0.0, 1.3))),
    "carrier": Vehicle(6.0, 2.7, 1.9, ((1.6, 0.6, 1.9), (-2.2, 0.7, 1.8), (-2.2, -0.7, 1.8))),
    "tank": Vehicle(
        6.8, 3.5, 2.3, ((0.0, 0.6, 2.3), (-0.6, -0.5, 2.3), *((x, 0.0, 1.9) for x in (1.5, 3, 4.5)))
    ),
    "truck": Vehicle(8.2, 2.4, 3.0, ((2.4, 0.8, 2.8), (2.4, -0.8, 2.8), (1.4, 0.0, 3.0), (-3.8, 0.0, 1.5))),
}


def point_image(down_m: Reals, across_m: Reals, amplitudes: Reals | Complexes) -> Complexes:
    """(scatterers,) three times -> (size, size). Places are measured from the middle pixel."""
    down, across = (
        np.fft.ifft(_TAPER * np.exp(-2j * np.pi * np.outer(place_m / PIXEL_M + SIZE_PX // 2, _BAND)))
        for place_m in (down_m, across_m)
    )
    return (down.T * amplitudes) @ across / _TAPER.mean() ** 2


def speckle(level: Reals, rng: np.random.Generator) -> Complexes:
    """Fully developed, so the intensity is exponential, with a mean of `level` squared."""
    spectrum = np.fft.fft2(level * complex_noise(level.shape, rng))
    return np.fft.ifft2(spectrum * np.outer(_TAPER, _TAPER)) / np.mean(_TAPER**2)


def record(
    label: str, index: int, snr_db: float, rng: np.random.Generator
) -> tuple[NDArray[np.uint8], dict[str, str]]:
    """(size, size) magnitudes scaled to their peak. `snr_db` is one scatterer's power over the ground's."""
    vehicle, aspect = VEHICLES[label], rng.uniform(0, 2 * np.pi)
    centre_m = rng.uniform(-_OFF_CENTRE_M, _OFF_CENTRE_M, 2)
    # From (forward, left) to (down, across). The radar is at the top of the chip.
    turn = np.array([[np.cos(aspect), np.sin(aspect)], [-np.sin(aspect), np.cos(aspect)]])
    points = vehicle.scatterers()
    down_m, across_m = (points[:, :2] @ turn + centre_m).T
    far_wheel = (points[:, 2] < 1) & (points[:, 1] * turn[1, 0] > 0)
    down_m = down_m - points[:, 2] * np.tan(_DEPRESSION_RAD)  # what is higher is nearer
    level_db = snr_db - 10 * far_wheel + rng.normal(0, _FLUCTUATION_DB, len(points))
    phases = 4 * np.pi * down_m * np.cos(_DEPRESSION_RAD) / _WAVELENGTH_M
    target = point_image(down_m, across_m, 10 ** (level_db / 20) * np.exp(1j * phases))
    ground = speckle(np.where(_shadow(vehicle, turn, centre_m), _SHADOW_LEVEL, 1.0), rng)
    magnitude = np.abs(target + ground)
    chip = np.round(255 * magnitude / magnitude.max()).astype(np.uint8)
    return chip, {"aspect_deg": f"{np.degrees(aspect):.1f}"}


def _shadow(vehicle: Vehicle, turn: Reals, centre_m: Reals) -> NDArray[np.bool_]:
    """The footprint, swept away from the radar by height over the tangent of the depression."""
    places_m = (np.moveaxis(np.indices((SIZE_PX, SIZE_PX)), 0, -1) - SIZE_PX // 2) * PIXEL_M - centre_m
    forward_m, left_m = np.abs(np.moveaxis(places_m @ turn.T, -1, 0))
    footprint = (forward_m <= vehicle.length_m / 2) & (left_m <= vehicle.width_m / 2)
    rows = np.arange(SIZE_PX)[:, None]
    last_covered = np.maximum.accumulate(np.where(footprint, rows, -np.inf))
    return (rows - last_covered) * PIXEL_M <= vehicle.height_m / np.tan(_DEPRESSION_RAD)
