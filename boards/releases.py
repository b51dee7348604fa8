"""The releases on a board. scripts/releases.sh has their layout, and the steps that must be atomic."""

import hashlib
import json
from pathlib import PurePosixPath
from typing import Any

from ..edge.manifest import MEASUREMENTS, NAME, RUNNER, RUNNER_CHOICE, Manifest
from ..recordings.samples import InputSpec
from ..system.errors import CheckError
from .frames import Intake
from .probe import Machine
from .shell import Shell
from .upload import send

KEPT = 4  # the live release and three to go back to
_RECORD = "release.json"


def resolve(shell: Shell, machine: Machine, folder: str) -> PurePosixPath:
    return PurePosixPath(shell.run("readlink", "-m", machine.path(folder)).removesuffix("\n"))


def go_live(
    shell: Shell,
    root: PurePosixPath,
    copy: PurePosixPath,
    manifest: Manifest,
    report: dict[str, Any],
    record: dict[str, Any],
) -> str:
    """Make an uploaded bundle the current release, with its measurements. Returns its name."""
    send(shell, copy / MEASUREMENTS / f"{report['machine']['id']}.json", json.dumps(report).encode())
    send(shell, copy / _RECORD, json.dumps(record).encode())
    if record["runner_variant"]:
        send(shell, copy / RUNNER_CHOICE, f"{record['runner_variant']}\n".encode())
    digest = hashlib.sha256(json.dumps(manifest.files).encode()).hexdigest()[:8]
    return shell.run("go_live", root, copy, digest, KEPT).strip()


def live_releases(shell: Shell, root: PurePosixPath) -> list[str]:
    """The current release, then those that rollbacks would return to."""
    if names := shell.run("live_releases", root).split():
        return names
    raise CheckError(f"{shell.label}: nothing is deployed in {root}")


def spared_releases(shell: Shell, root: PurePosixPath) -> list[str]:
    """Old releases that were not deleted, because someone has added or changed files in them."""
    return shell.run("spared_releases", root, KEPT).split()


def intake_of(shell: Shell, release: PurePosixPath) -> Intake | None:
    """None if there is no such release, or its manifest is damaged."""
    try:
        fields = json.loads(shell.attempt("cat", release / NAME).out)
        return Intake(InputSpec.from_json(fields["input"]), RUNNER in fields["files"], fields["format"] > 1)
    except (ValueError, KeyError, TypeError):
        return None


def examine(shell: Shell, root: PurePosixPath, name: str) -> dict[str, Any]:
    """What deploy recorded, and the `fault` that its checksums or self-test show now, if any."""
    folder = root / "releases" / name
    try:
        record = json.loads(shell.attempt("cat", folder / _RECORD).out)
    except ValueError:
        return {"release": name, "fault": f"its {_RECORD} is damaged"}
    fault = None
    if (sums := shell.attempt("intact", folder)).status:
        fault = f"it is damaged ({sums.errors.splitlines()[0]})"
    elif variant := record["runner_variant"]:
        test = shell.attempt(folder / RUNNER, "self-test", "--variant", variant)
        fault = f"{variant} fails its self-test ({test.out.strip() or test.cause})" if test.status else None
    return {"release": name, **record, "fault": fault}


def way_back(shell: Shell, root: PurePosixPath) -> tuple[str, str]:
    """The live release and the one before it, which has passed its checks."""
    current, *earlier = live_releases(shell, root)
    if not earlier:
        raise CheckError(f"{shell.label}: {root} has no release before {current}, which stays live")
    if fault := examine(shell, root, earlier[0])["fault"]:
        raise CheckError(f"{shell.label}: {current} stays live; cannot go back to {earlier[0]}, as {fault}")
    return current, earlier[0]


def go_back(shell: Shell, root: PurePosixPath, current: str, earlier: str) -> None:
    shell.run("go_back", root, current, earlier)
