"""A systemd user unit that classifies frames from a device or pipe with the current release."""

import hashlib
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from ..edge.manifest import RUNNER
from .probe import Machine
from .shell import Shell

_FIRST_LINE = "# Written by radaredge deploy --service."


@dataclass(frozen=True)
class Source:
    path: str
    value_type: str = "float32"


def unit_name(machine: Machine, root: PurePosixPath) -> str:
    """One unit for each folder of releases."""
    if root == PurePosixPath(machine.home, "radaredge"):
        return "radaredge.service"
    return f"radaredge-{hashlib.sha256(bytes(root)).hexdigest()[:8]}.service"


def unit_text(root: PurePosixPath, source: Source) -> str:
    # systemd refuses quotes in a program's path, but takes anything in an argument.
    command = ["/bin/sh", "-c", 'exec "$0" "$@"', str(root / "current" / RUNNER), "classify"]
    words = " ".join(map(_quoted, [*command, "--type", source.value_type, source.path]))
    return f"""{_FIRST_LINE}
[Unit]
Description=Radar classifier
# Keep trying: a device may appear late, and a pipe ends whenever its writer does.
StartLimitIntervalSec=0

[Service]
ExecStart={words}
SyslogIdentifier=radaredge
Restart=always
RestartSec=2

[Install]
WantedBy=default.target
"""


def prepare(shell: Shell, unit: str, source: Source) -> None:
    """Fail unless a service could read the source and would start at boot."""
    shell.run("prepare_service", unit, _FIRST_LINE, source.path)


def install(shell: Shell, unit: str, root: PurePosixPath, source: Source) -> None:
    shell.run("install_unit", unit, unit_text(root, source))


def state(shell: Shell, unit: str, restart: bool = False) -> dict[str, Any] | None:
    """None if there is no such service."""
    if shell.attempt("unit_is_ours", unit, _FIRST_LINE).status:
        return None
    if restart:
        shell.attempt("restart_unit", unit)  # a failure shows in the state
    properties = shell.attempt("unit_state", unit).out.split()
    return {
        "unit": unit,
        "running": "ActiveState=active" in properties,
        "starts_at_boot": {"UnitFileState=enabled", "Linger=yes"} <= set(properties),
    }


def _quoted(word: str) -> str:
    """By systemd's rules: C escapes within quotes, and % and $ doubled."""
    escaped = "".join(f"\\x{ord(c):02x}" if c < " " or c in '"\\\x7f' else c for c in word)
    return '"' + escaped.replace("%", "%%").replace("$", "$$") + '"'
