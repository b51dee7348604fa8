"""People who gesture before a mmWave sensor, as the point clouds that its detector reports."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .dechirp import Reals

RATE_HZ = 20
COLUMNS = ("frame", "time_s", "x", "y", "z", "velocity", "snr")
# A gesture's progress, 0 to 1 -> the hand's offset from rest (right, away, up), in units of the arm's reach
GESTURES: dict[str, Callable[[Reals], tuple[Reals, Reals, Reals]]] = {
    "circle": lambda t: (np.sin(2 * np.pi * t) / 2, 0 * t, (1 - np.cos(2 * np.pi * t)) / 2),
    "push": lambda t: (0 * t, -np.sin(np.pi * t), 0 * t),
    "swipe_left": lambda t: (np.cos(np.pi * t) * 0.7, -np.sin(np.pi * t) / 4, 0 * t),
    "swipe_right": lambda t: (np.cos(np.pi * t) * -0.7, -np.sin(np.pi * t) / 4, 0 * t),
}

_SLOT_S = 3.5  # for a gesture and the pause before it
_HAND_POINTS, _BODY_POINTS, _GHOSTS = 4, 2, 0.7  # in a frame, on average
_HAND_SIZE_M, _BODY_SIZE_M = (0.06, 0.04, 0.08), (0.15, 0.06, 0.25)  # with the sensor's errors
_BODY_BEHIND_M = (0.0, 0.45, -0.1)
_ROOM_M = ((-2, 0.3, -1), (2, 4, 1))
_VELOCITY_ERROR_M_S = 0.15


@dataclass(frozen=True)
class Take:
    points: Reals  # (points, COLUMNS)
    events: list[tuple[float, float, str]]  # the start and the end in seconds, and the gesture


def record(repeats: int, rng: np.random.Generator) -> Take:
    """One person, with their own place, reach and pace, makes each gesture `repeats` times, shuffled."""
    labels = rng.permutation([*GESTURES] * repeats).tolist()
    rest_m = rng.uniform((-0.2, 0.8, -0.1), (0.2, 1.2, 0.1))
    reach_m, usual_s = rng.uniform(0.25, 0.4), rng.uniform(0.8, 1.1)
    every_frame = np.arange(round((len(labels) + 1) * _SLOT_S * RATE_HZ))
    # The body is in the first frame and the last, so that the file shows the take's whole length.
    frames = np.r_[0, every_frame.repeat(rng.poisson(_BODY_POINTS, len(every_frame))), every_frame[-1]]
    body_m = rng.normal(rest_m + _BODY_BEHIND_M, _BODY_SIZE_M, (len(frames), 3))
    clouds, events = [_detections(frames, body_m, 0.0, rng)], []
    frames = every_frame.repeat(rng.poisson(_GHOSTS, len(every_frame)))
    ghosts_m = rng.uniform(*_ROOM_M, (len(frames), 3))
    clouds.append(_detections(frames, ghosts_m, rng.normal(0, 0.5, len(frames)), rng))
    for slot, label in enumerate(labels):
        first = round((slot * _SLOT_S + rng.uniform(1.6, 2.2)) * RATE_HZ)
        length = round(usual_s * rng.uniform(0.85, 1.15) * RATE_HZ)
        hand_m = rest_m + reach_m * np.column_stack(GESTURES[label](np.linspace(0, 1, length)))
        velocities_m_s = np.gradient(np.linalg.norm(hand_m, axis=1)) * RATE_HZ
        seen = np.arange(length).repeat(rng.poisson(_HAND_POINTS, length))
        clouds.append(
            _detections(first + seen, rng.normal(hand_m[seen], _HAND_SIZE_M), velocities_m_s[seen], rng)
        )
        events.append((first / RATE_HZ, (first + length) / RATE_HZ, label))
    points = np.concatenate(clouds)
    return Take(points[np.argsort(points[:, 0], kind="stable")], events)


def _detections(
    frames: NDArray[np.int_], places_m: Reals, velocities_m_s: Reals | float, rng: np.random.Generator
) -> Reals:
    snr_db = rng.normal(25 - 20 * np.log10(np.linalg.norm(places_m, axis=1)), 3)
    measured_m_s = rng.normal(velocities_m_s, _VELOCITY_ERROR_M_S, len(frames))
    return np.column_stack([frames, frames / RATE_HZ, places_m, measured_m_s, snr_db])
