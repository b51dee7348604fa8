"""Low-resolution echoes of ground targets, dechirped against the tracked range."""

import numpy as np
from numpy.typing import NDArray

from .dechirp import Sweep, beat_signal, with_noise

SWEEP = Sweep(carrier_hz=3e9, bandwidth_hz=100e6, duration_s=1e-4, sample_rate_hz=5e6)

# A scatterer is (metres forward, metres to the left, radar cross section in square metres).
TARGETS = {
    "truck": (
        *((4.0, side, 15.0) for side in (-1.2, 1.2)),  # bumper
        *((2.0, side, 20.0) for side in (-1.2, 1.2)),  # back of the cab
        *((-1.5, side, 5.0) for side in (-1.2, 1.2)),  # rear wheels
        *((-4.0, side, 10.0) for side in (-1.2, 1.2)),  # tailgate
    ),
    "motorcycle": ((1.0, 0.0, 1.2), (0.5, 0.3, 0.5), (0.1, 0.0, 1.5), (-0.3, -0.1, 0.8), (-1.0, 0.0, 1.0)),
    "person": ((0.0, 0.0, 0.6), (0.1, 0.25, 0.1), (-0.1, -0.25, 0.1), (0.25, -0.1, 0.1), (-0.25, 0.1, 0.1)),
}

_TRACKING_ERROR_M = 3.0  # two range cells either way
_FLUCTUATION_DB = 2.0  # of each scatterer, from echo to echo


def record(
    label: str, index: int, snr_db: float, rng: np.random.Generator
) -> tuple[NDArray[np.complex64], dict[str, str]]:
    """(500,) I/Q, not normalised: its power carries the target's cross section."""
    forward_m, left_m, section_m2 = np.transpose(TARGETS[label])
    aspect = rng.uniform(0, 2 * np.pi)
    ranges_m = forward_m * np.cos(aspect) + left_m * np.sin(aspect) + rng.uniform(-1, 1) * _TRACKING_ERROR_M
    amplitudes = np.sqrt(section_m2) * 10 ** (rng.normal(0, _FLUCTUATION_DB, len(section_m2)) / 20)
    echo = with_noise(beat_signal(SWEEP, ranges_m, amplitudes), snr_db, rng)
    return echo, {"aspect_deg": f"{np.degrees(aspect):.1f}"}
