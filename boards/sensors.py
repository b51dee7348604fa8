"""Temperature, clock, power and throttling, from the raw lines of scripts/sensors.sh."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from ..system.spelling import stored_option

NO_POWER_SENSOR = "the machine has no power sensor that radaredge knows"

# The low bits of `vcgencmd get_throttled` say "now". Sixteen higher, they say "since boot".
_PI_FLAGS = ("under-voltage", "frequency capped", "throttled", "soft temperature limit")
_INPUT_RAILS = ("POM_5V_IN", "VDD_IN")  # already the whole module's
# A channel that is not connected, the monitor's own sum, and AGX Orin's memory, which VIN_SYS_5V0 feeds.
_RAILS_NOT_ADDED = ("NC", "sum of shunt voltages", "VDDQ_VDD2_1V8AO")
# The cooling devices that lower the clock. Others have "cpu" in their names too, such as the Jetson
# Nano's cpu_edp and cpu-floor-cdev, but their state only follows the temperature, even on a cool board.
_THROTTLES = re.compile(r"cpufreq|-balanced$|^tegra-heavy$")
_UNREADABLE = "unreadable"  # sensors.sh gives this as the value of what the user may not read


@dataclass(frozen=True)
class SensorReading:
    time_s: float  # since boot
    temperature_c: float | None
    clock_mhz: float | None
    power_w: float | None
    governor: str | None
    power_mode: str | None
    troubles: frozenset[str]  # at this moment
    events: dict[tuple[str, str], int]  # (trouble, source) -> a count that only grows
    unread: dict[str, str]  # "power_w" or "throttling" -> why a sensor that is there gave nothing


def parse_readings(lines: Iterable[str]) -> list[SensorReading]:
    groups: list[list[str]] = []
    for line in lines:
        if line.startswith("time:"):
            groups.append([])
        if groups:
            groups[-1].append(line)
    return [_reading(group) for group in groups]


def conditions(readings: Sequence[SensorReading], start_s: float, end_s: float) -> dict[str, Any]:
    """Between those times. A value is None where the board has no sensor for it."""
    # A run shorter than the gap between two readings has only the one that follows it.
    during = [r for r in readings if start_s <= r.time_s <= end_s]
    near = during or [r for r in readings if r.time_s > end_s][:1]
    powers = [r.power_w for r in during if r.power_w is not None]
    return {
        "temperature_c": max((r.temperature_c for r in near if r.temperature_c is not None), default=None),
        "clock_mhz": min((r.clock_mhz for r in during if r.clock_mhz is not None), default=None),
        "power_w": fmean(powers) if powers else None,
        "governor": next((r.governor for r in readings if r.governor), None),
        "power_mode": next((r.power_mode for r in readings if r.power_mode), None),
    }


def unread(readings: Sequence[SensorReading], power_w: float | None) -> dict[str, str]:
    """Why there is no `power_w`, and why throttling could go unseen, where that is so."""
    found = {name: why for reading in readings for name, why in reading.unread.items()}
    if power_w is not None:
        found.pop("power_w", None)
    elif any(reading.power_w is not None for reading in readings):
        found["power_w"] = f"the run ended between two readings; give a longer {stored_option('duration')}"
    else:
        found.setdefault("power_w", NO_POWER_SENSOR)
    return found


def troubles(readings: Sequence[SensorReading]) -> list[str]:
    """What makes the run invalid. Something that happened before it and is over does not."""
    found = {trouble for reading in readings for trouble in reading.troubles}
    for reading in readings[1:]:
        before = readings[0].events
        found |= {key[0] for key, count in reading.events.items() if count > before.get(key, count)}
    return sorted(found)


def _reading(lines: Sequence[str]) -> SensorReading:
    text = "\n".join(lines)
    # JetPack 4 has a colon in its paths, and no value has one.
    files = {path: value for path, _, value in (line.rpartition(":") for line in lines)}

    def each(pattern: str) -> Iterator[tuple[str, int]]:
        """The files whose paths end like this, and their numbers."""
        for path, value in files.items():
            if re.search(f"{pattern}$", path) and re.fullmatch(r"-?\d+", value):
                yield path, int(value)

    def kind(path: str) -> str:
        return files.get(f"{path.rpartition('/')[0]}/type", "")

    def first(pattern: str) -> str | None:
        return next(iter(re.findall(pattern, text)), None)

    # A Jetson's PMIC zone is a constant, and a zone that is switched off reads -256 C.
    temperatures = [
        value / 1e3 for path, value in each("/temp") if "PMIC" not in kind(path).upper() and value > -200_000
    ]
    # A Pi's firmware lowers the clock without telling the kernel.
    firmware_hz = first(r"vcgencmd:frequency\(\d+\)=(\d+)")
    clocks = [int(firmware_hz) / 1e6] if firmware_hz else [khz / 1e3 for _, khz in each("/scaling_cur_freq")]

    now = {"under-voltage" for _, alarm in each("/in0_lcrit_alarm") if alarm}
    now |= {"throttled" for path, state in each("/cur_state") if state and _THROTTLES.search(kind(path))}
    events = {("throttled", path): count for path, count in each("/core_throttle_count")}
    events |= {("over-current or under-voltage", path): count for path, count in each("_event_cnt")}
    if flags := first(r"vcgencmd:throttled=(0x[\da-fA-F]+)"):
        now |= {name for bit, name in enumerate(_PI_FLAGS) if int(flags, 16) >> bit & 1}
        events |= {(name, "firmware"): int(flags, 16) >> bit & 1 for bit, name in enumerate(_PI_FLAGS, 16)}

    faults = {}
    if locked := next((path for path, value in files.items() if value == _UNREADABLE), None):
        monitor = re.sub(r"/(iio:device|hwmon/).*", "", locked)
        faults["power_w"] = f"only root may read its monitor; run `sudo chmod -R a+rX {monitor}/` there"
    if not flags and (refusal := first(r"vcgencmd:(.+)")):
        why = f'vcgencmd says "{refusal}"; add the user to the video group'
        faults |= {"throttling": why, "power_w": why}

    return SensorReading(
        float(files["time"]),
        max(temperatures, default=None),
        max(clocks, default=None),
        _pi_power_w(text) or _jetson_power_w(files),
        first(r"/scaling_governor:(.+)"),
        first(r"nvpmodel:NV Power Mode: (.+)"),
        frozenset(now),
        events,
        faults,
    )


def _pi_power_w(text: str) -> float | None:
    amperes = dict(re.findall(r"(\w+)_A current\(\d+\)=([\d.]+)A", text))
    volts = dict(re.findall(r"(\w+)_V volt\(\d+\)=([\d.]+)V", text))
    return sum(float(amperes[rail]) * float(volts[rail]) for rail in amperes.keys() & volts.keys()) or None


def _jetson_power_w(files: dict[str, str]) -> float | None:
    """The input rail's. AGX Xavier and AGX Orin have none, so theirs is the sum of the others."""
    rails = {path: name for path, name in files.items() if re.search(r"/(rail_name_\d|in\d_label)$", path)}
    total = [path for path, name in rails.items() if name in _INPUT_RAILS][:1]
    if not total and _UNREADABLE in files.values():
        return None  # a sum of some rails would pass for the whole
    parts = total or [path for path, name in rails.items() if name not in _RAILS_NOT_ADDED]
    watts = [power for path in parts if (power := _rail_power_w(files, path)) is not None]
    return sum(watts) if parts and len(watts) == len(parts) else None


def _rail_power_w(files: dict[str, str], label_path: str) -> float | None:
    folder, _, name = label_path.rpartition("/")
    channel = re.sub(r"\D", "", name)

    def thousandths(quantity: str) -> int | None:
        value = files.get(f"{folder}/{quantity}{channel}_input", "")
        return int(value) if re.fullmatch(r"-?\d+", value) else None

    if (milliwatts := thousandths("in_power")) is not None:
        return milliwatts / 1e3
    millivolts, milliamperes = thousandths("in"), thousandths("curr")
    return None if millivolts is None or milliamperes is None else millivolts * milliamperes / 1e6
