"""Timings of a bundle, one file for each kind of machine, outside the checksums."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from ..system.machine import machine_id
from .manifest import MEASUREMENTS, Manifest
from .variants import VARIANTS


class Measurement(NamedTuple):
    rows: list[dict[str, Any]]  # each passed the test vectors on that machine before it was timed
    failed: dict[str, str]  # variant -> why


def read_measurement(bundle: Path, machine: str | None = None) -> Measurement:
    """Of this machine, unless the id of another is given."""
    if not (bundle / MEASUREMENTS).is_dir():
        return Measurement([], {})
    return _read(measurement_file(bundle, machine or machine_id()))


def ranked(manifest: Manifest, measurement: Measurement) -> list[str]:
    """The variants that may be the default, best first."""
    names = [
        name
        for name in VARIANTS
        if name in manifest.variants
        and manifest.variants[name].within_budget
        and name not in measurement.failed
    ]
    medians_us = {
        row["variant"]: row["p50_us"]
        for row in measurement.rows
        if row["threads"] == 1 and row.get("valid", True)
    }
    # Measured variants trade places among themselves; one without a valid time keeps its own.
    fastest = iter(sorted((name for name in names if name in medians_us), key=medians_us.__getitem__))
    return [next(fastest) if name in medians_us else name for name in names]


def measurement_file(bundle: Path, machine: str) -> Path:
    return bundle / MEASUREMENTS / f"{machine}.json"


def _read(path: Path) -> Measurement:
    """A damaged measurement is as good as none."""
    try:
        report = json.loads(path.read_bytes())
        rows = [
            row for row in report["results"] if row["variant"] and row["threads"] > 0 and row["p50_us"] > 0
        ]
        return Measurement(rows, dict(report["failed"]))
    except (OSError, ValueError, KeyError, TypeError):
        return Measurement([], {})
