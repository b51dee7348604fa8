"""Writes the measurements/ of a bundle, where users keep results of their own too, and tells ours apart."""

import json
from pathlib import Path
from typing import Any

from ..edge.manifest import MEASUREMENTS
from ..edge.measurements import measurement_file, read_measurement
from ..system.folders import partial_name, replace_file
from ..system.machine import machine_id

_COMPARISON = "comparison.json"


def save_measurement(bundle: Path, report: dict[str, Any]) -> None:
    """New rows replace those of the same variant and thread count; the others stay."""
    path = measurement_file(bundle, report["machine"]["id"])
    old_rows, old_failures = read_measurement(bundle, report["machine"]["id"])
    passed, failed = {row["variant"] for row in report["results"]}, report.get("failed", {})
    rows = {
        (row["variant"], row["threads"]): row
        for row in (*old_rows, *report["results"])
        if row["variant"] not in failed
    }
    failures = {**{name: why for name, why in old_failures.items() if name not in passed}, **failed}
    path.parent.mkdir(exist_ok=True)
    merged = {**report, "results": list(rows.values()), "failed": failures}
    replace_file(path, json.dumps(merged, indent=1).encode())


def saved_timings(bundle: Path) -> dict[str, dict[str, Any]]:
    """Machine id -> what `bench` saved for it, in a file named after that id."""
    reports = {path.stem: _read(path) for path in sorted((bundle / MEASUREMENTS).glob("*.json"))}
    return {
        name: report
        for name, report in reports.items()
        if "results" in report
        and isinstance(report.get("machine"), dict)
        and report["machine"].get("id") == name
    }


def saved_comparison(bundle: Path) -> dict[str, Any] | None:
    """The scoring that the last `report` saved."""
    comparison = _read(bundle / MEASUREMENTS / _COMPARISON)
    # What `compare --json` prints lacks these, and is the user's even under this name.
    return comparison if {"shown", "roc"} <= comparison.keys() else None


def save_comparison(bundle: Path, comparison: dict[str, Any]) -> None:
    """Unless a file of the user's has that name."""
    path = bundle / MEASUREMENTS / _COMPARISON
    if not path.exists() or saved_comparison(bundle):
        path.parent.mkdir(exist_ok=True)
        replace_file(path, json.dumps(comparison).encode())


def measured_files(bundle: Path) -> list[str]:
    """What export may drop, as paths within the bundle. This machine's timings count even if damaged."""
    timings = [f"{machine}.json" for machine in (*saved_timings(bundle), machine_id())]
    leftovers = [path.name for path in (bundle / MEASUREMENTS).glob(partial_name("*.json"))]
    names = [*timings, *leftovers, *([_COMPARISON] if saved_comparison(bundle) else [])]
    return [f"{MEASUREMENTS}/{name}" for name in names]


def _read(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
