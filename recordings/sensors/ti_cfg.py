"""The .cfg file of TI's mmWave demos: a command on each line, and comments after %."""

import math

from ...system.errors import InputError
from .configuration import Configuration

POINTS_KIND, RAW_KIND = "TI mmWave", "DCA1000"
SPEED_OF_LIGHT = 299_792_458.0

# The commands that shape the ADC's samples. The demo's processing does not reach a DCA1000.
_RELEVANT_TO_RAW_DATA = {"channelcfg", "adccfg", "adcbufcfg", "profilecfg", "chirpcfg", "framecfg"}
# Any other command is taken to change the points, since demos add their own.
_IRRELEVANT_TO_POINTS = {
    *("sensorstop", "sensorstart", "flushcfg", "version", "querydemostatus", "lowpowercfg"),
    # Ports, and output besides the points.
    *("configdataport", "baudrate", "lvdsstreamcfg", "adclogging"),
    *("cqrxsatmonitor", "cqsigimgmonitor", "analogmonitor"),
    # Each board's own calibration, which makes boards alike.
    *("calibdata", "comprangebiasandrxchanphase", "measurerangebiasandrxchanphase"),
    # The tracker, which comes after the points.
    *("trackingcfg", "boundarybox", "staticboundarybox", "presenceboundarybox"),
    *("gatingparam", "stateparam", "allocationparam", "maxacceleration"),
}


def numbered_commands(text: str) -> list[tuple[int, list[str]]]:
    """The number of each line that holds a command, and its words."""
    lines = (line.partition("%")[0].split() for line in text.splitlines())
    return [(number, words) for number, words in enumerate(lines, 1) if words and words[0][0] != "#"]


def commands(text: str) -> list[list[str]]:
    return [words for _, words in numbered_commands(text)]


def arguments(text: str, command: str) -> list[str]:
    """The arguments of the command's last line, which overrides earlier ones. Empty if it has none."""
    return next((words[1:] for words in commands(text)[::-1] if words[0].lower() == command.lower()), [])


def is_ti_cfg(text: str) -> bool:
    return bool(arguments(text, "frameCfg") or arguments(text, "advFrameCfg"))


def asks_for_points(text: str) -> bool:
    return bool(arguments(text, "guiMonitor") or arguments(text, "trackingCfg"))


def is_low_power(text: str) -> bool:
    """Whether it is for the xWRL6432 and its kin, which have one port, and commands of their own."""
    return bool(arguments(text, "chirpComnCfg"))


def configuration_of(text: str, source: object, raw: bool = False) -> Configuration:
    """The settings that affect the demo's points, or with `raw` those that affect the ADC samples."""
    if not is_ti_cfg(text):
        raise InputError(f"{source}: has no frameCfg line, so it is not an mmWave SDK .cfg file")
    names: dict[str, list[str]] = {}
    for command, *words in commands(text):
        name = command.lower()
        if name in _RELEVANT_TO_RAW_DATA if raw else name not in _IRRELEVANT_TO_POINTS:
            relevant = _relevant_arguments(name, words, is_low_power(text))
            names.setdefault(command, []).append(" ".join(map(_plain_number, relevant)))
    settings = tuple((name, "; ".join(sorted(set(values)))) for name, values in sorted(names.items()))
    return Configuration(RAW_KIND if raw else POINTS_KIND, _frame_rate_hz(text, source), settings, text)


def _relevant_arguments(name: str, words: list[str], low_power: bool) -> list[str]:
    """A command's arguments, with * for those that leave the data as it is."""
    if name == "framecfg":
        return with_frame_count(words, low_power, "*")
    if name == "guimonitor":
        points = 1 if len(words) == 7 and not low_power else 0  # the number of a sub-frame may come first
        return [word if place == points else "*" for place, word in enumerate(words)]
    return words


def with_frame_count(words: list[str], low_power: bool, count: str) -> list[str]:
    """The arguments of frameCfg, with another number of frames to send."""
    return [count if place == (5 if low_power else 3) else word for place, word in enumerate(words)]


def _plain_number(word: str) -> str:
    """1.00 is 1."""
    try:
        return f"{float(word):.10g}"
    except ValueError:
        return word


def _frame_rate_hz(text: str, source: object) -> float | None:
    if arguments(text, "advFrameCfg"):  # each sub-frame has a period of its own
        return None
    words = arguments(text, "frameCfg")
    try:
        period_ms = float(words[5 if len(words) == 8 else 4])  # the AWR294x has the count of samples first
    except (IndexError, ValueError):
        period_ms = math.nan
    if not 1e-3 < period_ms < 1e9:
        raise InputError(f"{source}: its frameCfg line is cut off or has a wrong number")
    return 1000 / period_ms


def velocity_step(configuration: Configuration | None) -> float | None:
    """Metres a second in a Doppler bin, in which SDK 2 gives velocities."""
    text = configuration.text if configuration else ""
    try:
        start_ghz, idle_us, _, ramp_us = map(float, arguments(text, "profileCfg")[1:5])
        first_chirp, last_chirp, loops = map(int, arguments(text, "frameCfg")[:3])
        chirping_s = (last_chirp - first_chirp + 1) * loops * (idle_us + ramp_us) * 1e-6
        return SPEED_OF_LIGHT / (start_ghz * 1e9) / (2 * chirping_s)
    except (ValueError, ArithmeticError):
        return None
