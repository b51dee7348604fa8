"""What an FMCW radar's frames mean in metres, metres a second and degrees, from its configuration."""

from dataclasses import dataclass

from ...system.errors import InputError
from . import infineon, ti_cfg
from .configuration import Configuration
from .ti_cfg import SPEED_OF_LIGHT

Antennas = tuple[float | None, ...]

# Infineon's sweep is already under way for this long when the ADC starts.
_AVIAN_ADC_DELAY_S = 3.1125e-6
# The BGT60TR13C's receivers form an L, of which 1 and 3 are side by side.
_AVIAN_RECEIVERS = {1: 0.0, 3: 1.0}
# On TI's evaluation boards, by their bits in a chirp's mask. Of three, the second stands above the others.
_TWO_TRANSMITTERS, _THREE_TRANSMITTERS = {1: 0, 2: 4}, {1: 0, 4: 4}


@dataclass(frozen=True)
class Chirps:
    """An FMCW waveform and its antenna array. What is not known is None."""

    bandwidth_hz: float | None = None  # swept while the ADC samples
    carrier_hz: float | None = None  # in the middle of that
    chirp_period_s: float | None = None  # from one chirp to the next along the frame's axis of chirps
    transmitters: int = 1  # that take turns along that axis (TDM-MIMO)
    # Each virtual receiver's place along the row that gives the azimuth, in half wavelengths, or None if it
    # is off that row. They are counted through the receivers for each transmitter in turn.
    antennas: Antennas | None = None
    receivers_first: bool | None = None  # else a frame is (chirps, receivers, samples)

    @property
    def range_bin_m(self) -> float | None:
        return SPEED_OF_LIGHT / (2 * self.bandwidth_hz) if self.bandwidth_hz else None

    @property
    def top_speed_m_s(self) -> float | None:
        """Faster targets are aliased."""
        if not (self.carrier_hz and self.chirp_period_s):
            return None
        return SPEED_OF_LIGHT / self.carrier_hz / (4 * self.chirp_period_s * self.transmitters)


def chirps_of(configuration: Configuration | None) -> Chirps | None:
    """None unless it is an FMCW radar's."""
    if configuration is None:
        return None
    try:
        if configuration.kind == infineon.KIND:
            return _of_infineon(configuration.text)
        return _of_ti(configuration.text) if ti_cfg.arguments(configuration.text, "profileCfg") else None
    except (ValueError, LookupError, TypeError, ArithmeticError):
        raise InputError(
            f"the {configuration.kind}'s configuration: a chirp's setting is missing or is no number"
        ) from None


def _of_ti(text: str) -> Chirps:
    profile = [float(word) for word in ti_cfg.arguments(text, "profileCfg")]
    start_ghz, idle_us, adc_start_us, ramp_us = profile[1:5]
    slope_mhz_us, _, samples, rate_ksps = profile[7:11]
    sampling_us = 1e3 * samples / rate_ksps
    carrier_hz = 1e9 * start_ghz + 1e6 * slope_mhz_us * (adc_start_us + sampling_us / 2)

    masks = _transmitter_masks(text)
    enabled_receivers, enabled_transmitters = map(int, ti_cfg.arguments(text, "channelCfg")[:2])
    places = _THREE_TRANSMITTERS if enabled_transmitters & 4 else _TWO_TRANSMITTERS
    if not places.keys() & masks:  # transmitters that send together, or none that is known
        places = {masks[0]: 0}
    antennas = tuple(
        float(places[mask] + receiver) if mask in places and mask not in masks[:turn] else None
        for turn, mask in enumerate(masks)
        for receiver in range(4)
        if enabled_receivers >> receiver & 1
    )
    bandwidth_hz, period_s = 1e6 * abs(slope_mhz_us) * sampling_us, 1e-6 * (idle_us + ramp_us)
    return Chirps(bandwidth_hz, carrier_hz, period_s, len(masks), antennas, receivers_first=False)


def _transmitter_masks(text: str) -> list[int]:
    """The transmitter mask of each chirp in the shortest sequence that a frame repeats."""
    first, last = map(int, ti_cfg.arguments(text, "frameCfg")[:2])
    masks = dict.fromkeys(range(first, min(last, 511) + 1), 0)  # the radar holds 512 chirps
    for command, *words in ti_cfg.commands(text):
        if command.lower() == "chirpcfg":
            masks |= {chirp: int(words[7]) for chirp in masks if int(words[0]) <= chirp <= int(words[1])}
    loop = list(masks.values())
    sequences = (loop[:count] for count in range(1, len(loop) + 1))
    return next((turns for turns in sequences if turns * (len(loop) // len(turns)) == loop), [0])


def _of_infineon(text: str) -> Chirps:
    shape = infineon.chirp_settings(text)
    start_hz, end_hz = shape["start_frequency_Hz"], shape["end_frequency_Hz"]
    sampling_s = shape["num_samples_per_chirp"] / shape["sample_rate_Hz"]
    sampled_hz = (end_hz - start_hz) * sampling_s / (sampling_s + _AVIAN_ADC_DELAY_S)
    receivers = sorted(shape["rx_antennas"])
    # Sensors with two or four receivers have them in a row. The SDK has made virtual receivers of a second
    # transmitter's chirps, whose place depends on the board.
    is_l_shaped = max(receivers) == 3
    antennas = [_AVIAN_RECEIVERS.get(number) if is_l_shaped else number - 1.0 for number in receivers]
    antennas += [None] * len(receivers) * (shape.get("mimo_mode", "off") != "off")
    period_s = float(shape["chirp_repetition_time_s"])
    return Chirps(
        abs(sampled_hz), end_hz - sampled_hz / 2, period_s, 1, tuple(antennas), receivers_first=True
    )
