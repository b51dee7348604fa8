"""Temperature, clock, power and throttling, from the raw lines of scripts/sensors.sh."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

# The low bits of `vcgencmd get_throttled` say "now". Sixteen higher, they say "since boot".
_PI_FLAGS = ("under-voltage", "frequency capped", "throttled", "soft temperature limit")
_INPUT_RAILS = ("POM_5V_IN", "VDD_IN")  # already the whole module's


@dataclass(frozen=True)
class Reading:
    time_s: float  # since boot
    temperature_c: float | None
    clock_mhz: float | None
    power_w: float | None
    governor: str | None
    power_mode: str | None
    troubles: frozenset[str]  # at this moment
    events: dict[tuple[str, str], int]  # (trouble, source) -> a count that only grows


def parse_readings(lines: Iterable[str]) -> list[Reading]:
    groups: list[list[str]] = []
    for line in lines:
        if line.startswith("time:"):
            groups.append([])
        if groups:
            groups[-1].append(line)
    return [_reading(group) for group in groups]


def conditions(readings: Sequence[Reading], start_s: float, end_s: float) -> dict[str, Any]:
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


def troubles(readings: Sequence[Reading]) -> list[str]:
    """What makes the run invalid. Something that happened before it and is over does not."""
    found = {trouble for reading in readings for trouble in reading.troubles}
    for reading in readings[1:]:
        before = readings[0].events
        found |= {key[0] for key, count in reading.events.items() if count > before.get(key, count)}
    return sorted(found)


def _reading(lines: Sequence[str]) -> Reading:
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
        value / 1e3 for path, value in each("/temp") if "PMIC" not in kind(path) and value > -200_000
    ]
    # A Pi's firmware lowers the clock without telling the kernel.
    firmware_hz = first(r"vcgencmd:frequency\(\d+\)=(\d+)")
    clocks = [int(firmware_hz) / 1e6] if firmware_hz else [khz / 1e3 for _, khz in each("/scaling_cur_freq")]

    now = {"under-voltage" for _, alarm in each("/in0_lcrit_alarm") if alarm}
    now |= {"throttled" for path, state in each("/cur_state") if state and "cpu" in kind(path).lower()}
    events = {("throttled", path): count for path, count in each("/core_throttle_count")}
    events |= {("over-current or under-voltage", path): count for path, count in each("_event_cnt")}
    if flags := first(r"vcgencmd:throttled=(0x[\da-fA-F]+)"):
        now |= {name for bit, name in enumerate(_PI_FLAGS) if int(flags, 16) >> bit & 1}
        events |= {(name, "firmware"): int(flags, 16) >> bit & 1 for bit, name in enumerate(_PI_FLAGS, 16)}

    return Reading(
        float(files["time"]),
        max(temperatures, default=None),
        max(clocks, default=None),
        _pi_power_w(text) or _jetson_power_w(files),
        first(r"/scaling_governor:(.+)"),
        first(r"nvpmodel:NV Power Mode: (.+)"),
        frozenset(now),
        events,
    )


def _pi_power_w(text: str) -> float | None:
    amperes = dict(re.findall(r"(\w+)_A current\(\d+\)=([\d.]+)A", text))
    volts = dict(re.findall(r"(\w+)_V volt\(\d+\)=([\d.]+)V", text))
    return sum(float(amperes[rail]) * float(volts[rail]) for rail in amperes.keys() & volts.keys()) or None


def _jetson_power_w(files: dict[str, str]) -> float | None:
    for path in (path for path, value in files.items() if value in _INPUT_RAILS):
        folder, _, name = path.rpartition("/")
        channel = re.sub(r"\D", "", name)
        milliwatts, millivolts, milliamperes = (
            files.get(f"{folder}/{quantity}{channel}_input") for quantity in ("in_power", "in", "curr")
        )
        if milliwatts:
            return int(milliwatts) / 1e3
        if millivolts and milliamperes:
            return int(millivolts) * int(milliamperes) / 1e6
    return None
