"""What `bench` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...boards.sensors import NO_POWER_SENSOR
from ...system.errors import CheckError
from ...system.spelling import respelled
from .tables import Block, Record, Result, Table, reasons, without_nesting

_LONG_RUN_S = 5  # from here on, the course of the run is shown too
_SENSORS = {"C": ("temperature_c", ".1f"), "MHz": ("clock_mhz", ",.0f"), "W": ("power_w", ".2f")}
_OVER_TIME = {"at s": ("at_s", ".1f"), "p50 us": ("p50_us", ",.1f"), "samples/s": ("samples_per_s", ",.0f")}
_COLUMNS = {
    "variant": ("variant", "s"),
    "threads": ("threads", "d"),
    **{f"{name} us": (f"{name}_us", ",.1f") for name in ("p50", "p90", "p99", "max")},
    "samples/s": ("samples_per_s", ",.0f"),
    "load ms": ("load_ms", ".1f"),
    "peak MB": ("peak_memory_mb", ".1f"),
    **_SENSORS,
    "uJ/sample": ("energy_uj", ",.1f"),
    "governor": ("governor", "s"),
    "power mode": ("power_mode", "s"),
    "": ("note", "s"),
}


@dataclass(frozen=True, repr=False)
class Timings(Result):
    details: dict[str, Any]  # everything, as plain JSON

    @property
    def rows(self) -> list[Record]:
        """Each variant and number of threads. Under qemu, each variant that passed."""
        if "emulated_cpu" in self.details:
            return [{"variant": name, "passed": True} for name in self.details["passed"]]
        return [without_nesting(row) for row in self.details["results"]]

    @property
    def skipped(self) -> dict[str, str]:
        """The variants that cannot run there, and why."""
        return dict(self.details["skipped"])

    @property
    def failed(self) -> dict[str, str]:
        """The variants that failed their test vectors, and how."""
        return dict(self.details["failed"])

    def check(self) -> None:
        """Raise CheckError if a variant failed, or none ran."""
        if self.failed:
            raise CheckError("; ".join(reasons("failed", self.failed)))
        if not self.rows:
            raise CheckError("none of these variants can run there")

    def _blocks(self) -> Iterator[Block]:
        yield from timing_summary(self.details)
        yield from reasons("failed", self.failed)


def timing_summary(report: dict[str, Any]) -> Iterator[Block]:
    if "emulated_cpu" in report:
        yield f"Checked on qemu's {report['emulated_cpu']}. Emulation gives no times."
        yield from (f"{name} passes its test vectors" for name in report["passed"])
    elif report["results"]:
        yield f"Measured on {report['machine']['cpu']}, with a batch of one."
        yield from _measurements(report["results"])
    yield from reasons("was not run", report["skipped"])


def _measurements(results: list[Record]) -> Iterator[Block]:
    yield _table(_COLUMNS, [{**row, "note": _note(row)} for row in results])
    for row in results:
        if row["over_time"][-1]["at_s"] >= _LONG_RUN_S:
            yield from ("", f"{row['variant']}, threads: {row['threads']}")
            yield _table({**_OVER_TIME, **_SENSORS}, row["over_time"])
    unread = {name: respelled(why) for row in results for name, why in row["unread"].items()}
    # Most workstations have no power sensor, and need not hear so after every run.
    yield from reasons("was not read", {name: why for name, why in unread.items() if why != NO_POWER_SENSOR})


def _note(row: Record) -> str | None:
    notes = [f"on {' and '.join(row['providers'])}"] if "providers" in row else []
    if not row["valid"]:
        notes.append(f"INVALID: {', '.join(row['troubles'])}")
    return "; ".join(notes) or None


def _table(columns: dict[str, tuple[str, str]], rows: list[Record]) -> Table:
    """Without the columns that have nothing to show."""
    shown = {
        title: (key, form) for title, (key, form) in columns.items() if any(r[key] is not None for r in rows)
    }
    cells = [
        ["" if row[key] is None else format(row[key], form) for key, form in shown.values()] for row in rows
    ]
    return Table(list(shown), cells)
