"""Someone moving in a furnished room, as a TI radar with two transmitters and a DCA1000 record it."""

import numpy as np
from numpy.typing import NDArray

from .dechirp import LIGHT_M_S, Reals, Sweep, beat_signal, complex_noise

FRAMES, LOOPS, TRANSMITTERS, RECEIVERS = 20, 16, 2, 4
FRAME_S, CHIRP_S = 0.1, 180e-6
SWEEP = Sweep(carrier_hz=60.6e9, bandwidth_hz=0.8e9, duration_s=32e-6, sample_rate_hz=1e6)
CFG = """\
% Simulated by radaredge. No radar recorded the captures beside this file.
sensorStop
flushCfg
dfeDataOutputMode 1
channelCfg 15 5 0
adcCfg 2 1
adcbufCfg -1 0 0 1 1
profileCfg 0 60 135 8 45 0 0 25 1 32 1000 0 0 30
chirpCfg 0 0 0 0 0 0 0 1
chirpCfg 1 1 0 0 0 0 0 4
frameCfg 0 1 16 0 100 1 0
lvdsStreamCfg -1 0 1 0
sensorStart
"""

# The heading in degrees, from straight away from the radar. Those without one stay where they are.
MOTIONS = {"approach": 180, "recede": 0, "cross_left": -90, "cross_right": 90, "wave": None, "empty": None}

_HEADING_ERROR_DEG = 20
_LIMBS = np.array([0.3, 0.3, 0.2, 0.2])  # legs and arms, as amplitudes against the torso's
_REFLECTORS, _CLUTTER_AMPLITUDE = 6, 10.0
_REFERENCE_M = 3.0  # the range at which the torso has the SNR that was asked for
_FULL_SCALE = 2**14


def record(
    label: str, index: int, snr_db: float, rng: np.random.Generator
) -> tuple[NDArray[np.int16], dict[str, str]]:
    """The words that a DCA1000 saves, on two lanes: I0 I1 Q0 Q1."""
    turns = np.arange(LOOPS * TRANSMITTERS).reshape(LOOPS, TRANSMITTERS)
    time_s = FRAME_S * (np.arange(FRAMES)[:, None, None] - FRAMES / 2) + CHIRP_S * turns
    room_m = rng.uniform(0.5, 5.5, _REFLECTORS) * np.exp(1j * rng.uniform(-1, 1, _REFLECTORS))
    still = np.broadcast_to(room_m, (TRANSMITTERS, _REFLECTORS))
    signal = echoes(still, rng.uniform(0, _CLUTTER_AMPLITUDE, _REFLECTORS))
    if label != "empty":
        places_m = _person(label, time_s, rng)
        fading = np.r_[1, _LIMBS] * 10 ** (rng.normal(0, 2, 1 + len(_LIMBS)) / 20)
        signal = signal + echoes(places_m, fading * (_REFERENCE_M / np.abs(places_m)) ** 2)
    shape = (FRAMES, LOOPS, TRANSMITTERS, RECEIVERS, SWEEP.samples)
    noise_amplitude = 10 ** (-snr_db / 20)
    signal = signal + noise_amplitude * complex_noise(shape, rng)
    # One gain for all classes, so that no class is told by its level alone.
    pairs = signal.reshape(-1, 2) * _FULL_SCALE / (_REFLECTORS * _CLUTTER_AMPLITUDE + 4 * noise_amplitude)
    return np.concatenate([pairs.real, pairs.imag], axis=1).round().astype("<i2").ravel(), {}


def echoes(places_m: NDArray[np.complex128], amplitudes: Reals) -> NDArray[np.complex128]:
    """(..., transmitters, scatterers) -> (..., transmitters, receivers, samples)

    A place is its distance ahead, plus j times its distance to the right. The virtual receivers form a row,
    half a wavelength apart.
    """
    antennas = np.arange(TRANSMITTERS * RECEIVERS).reshape(TRANSMITTERS, RECEIVERS, 1)
    places_m = places_m[..., None, :]
    # Only the way back is longer for each antenna, and a range is half of the way there and back.
    detours_m = antennas * LIGHT_M_S / SWEEP.carrier_hz / 4 * np.sin(np.angle(places_m))
    return beat_signal(SWEEP, np.abs(places_m) + detours_m, amplitudes[..., None, :])


def _person(label: str, time_s: Reals, rng: np.random.Generator) -> NDArray[np.complex128]:
    """(*time_s.shape, scatterers): the torso and the limbs."""
    middle_m = rng.uniform(2.2, 4.2) * np.exp(1j * rng.uniform(-0.5, 0.5))
    swing = np.sin(2 * np.pi * rng.uniform(0.7, 1.3) * time_s[..., None] + rng.uniform(0, 2 * np.pi))
    body_m = np.r_[0, 0.1 * complex_noise(_LIMBS.shape, rng)]
    if (heading_deg := MOTIONS[label]) is None:
        reaches_m = np.array([0.005, 0, 0, 0, rng.uniform(0.1, 0.3)])  # the torso sways, and one arm waves
        return middle_m + body_m + reaches_m * swing * np.exp(1j * rng.uniform(-1, 1))
    heading = np.exp(1j * np.radians(heading_deg + rng.uniform(-1, 1) * _HEADING_ERROR_DEG))
    speed_m_s = rng.uniform(0.4, 1.2)
    reaches_m = speed_m_s * np.array([0, 0.16, -0.16, -0.1, 0.1])
    return middle_m + body_m + heading * (speed_m_s * time_s[..., None] + reaches_m * swing)
