"""Timings of a bundle, one file for each kind of machine, outside the checksums."""

import json
from pathlib import Path
from typing import Any

from .folders import replace_file
from .machine import describe
from .manifest import MEASUREMENTS


def save_measurement(bundle: Path, report: dict[str, Any]) -> None:
    """New rows replace those of the same variant and thread count; the others stay."""
    path = bundle / MEASUREMENTS / f"{report['machine']['id']}.json"
    rows = {(row["variant"], row["threads"]): row for row in (*_rows(path), *report["results"])}
    path.parent.mkdir(exist_ok=True)
    replace_file(path, json.dumps({**report, "results": list(rows.values())}, indent=1).encode())


def latencies_us(bundle: Path) -> dict[str, float]:
    """Each variant's median on one thread of this machine, where it has been measured."""
    if not (bundle / MEASUREMENTS).is_dir():
        return {}
    rows = _rows(bundle / MEASUREMENTS / f"{describe()['id']}.json")
    return {row["variant"]: row["p50_us"] for row in rows if row["threads"] == 1}


def _rows(path: Path) -> list[dict[str, Any]]:
    """A damaged measurement is as good as none."""
    try:
        rows = json.loads(path.read_bytes())["results"]
        return [row for row in rows if row["variant"] and row["threads"] > 0 and row["p50_us"] > 0]
    except (OSError, ValueError, KeyError, TypeError):
        return []
