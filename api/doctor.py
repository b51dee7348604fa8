"""What a machine is, and which variants will run on it."""

import sys
from pathlib import Path
from typing import Any

from ..boards.probe import export_obstacle, obstacles, probe_machine, probe_python
from ..boards.sensors import conditions, parse_readings, troubles, unread
from ..boards.shell import open_shell
from ..boards.transports import Local, Ssh
from ..edge.manifest import read_manifest
from ..edge.measurements import read_measurement
from ..edge.runtimes.gpu import PROVIDERS
from ..edge.variants import VARIANTS


def examine(board: Ssh | None, bundle: Path | None = None, python: str = "python3") -> dict[str, Any]:
    """Without a `bundle`, the answer is for one that would be exported for this machine."""
    manifest = bundle and read_manifest(bundle)
    with open_shell(board or Local()) as shell:
        machine = probe_machine(shell)
        install = probe_python(shell, machine, python if board else sys.executable)
        readings = parse_readings(shell.run("watching", "/sys", "true").splitlines())
    verified: dict[str, list[str]] = {}
    if bundle and manifest:
        measured = read_measurement(bundle, machine.id)
        found = obstacles(manifest, machine, install, any_build=board is None)
        found |= {name: f"it failed the last bench ({why})" for name, why in measured.failed.items()}
        passed = {row["variant"] for row in measured.rows} if board else set()
        verified = {
            name: entry.verified + ["board"] * (name in passed) for name, entry in manifest.variants.items()
        }
        found |= {name: f"it is not in the bundle ({why})" for name, why in manifest.left_out.items()}
    else:
        compiled = export_obstacle(machine)
        found = {name: install.obstacles.get(kind.format, compiled) for name, kind in VARIANTS.items()}
    sensed = conditions(readings, 0, float("inf"))
    return {
        "machine": {**machine.summary(), "features": sorted(machine.features)},
        "board": machine.profile,
        "export_for": machine.best_profile if board or machine.profile else "host",
        "sensors": {**sensed, "troubles": troubles(readings)},
        "unread": unread(readings, sensed["power_w"]),
        "variants": {
            name: {"runs": not why, "why_not": why, "verified": verified.get(name, [])}
            for name, why in found.items()
        },
        "providers": {
            name: {"runs": not install.obstacles[name], "why_not": install.obstacles[name]}
            for name in PROVIDERS
        },
    }
