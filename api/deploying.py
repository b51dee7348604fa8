"""Put a bundle on boards, see what is there, and go back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path, PurePosixPath
from typing import Any

from ..boards import releases, service
from ..boards.frames import Intake, Source, is_standard_rate
from ..boards.probe import Machine, obstacles, probe_machine, probe_python
from ..boards.service_switch import LiveService
from ..boards.shell import Shell, open_shell
from ..boards.timing import Bench, time_variants
from ..boards.transports import Ssh
from ..boards.upload import uploaded
from ..edge.manifest import Manifest, read_manifest
from ..edge.measurements import Measurement, ranked
from ..system.errors import CheckError, InputError
from ..system.spelling import option

_TIMING_S = 0.3  # of each variant: enough to rank them

Report = dict[str, Any]  # its "error" is None if all is well


def deploy(
    bundle: Path,
    boards: Sequence[Ssh],
    folder: str,
    python: str = "python3",
    source: Source | None = None,
) -> Iterator[Report]:
    """With a `source`, also install a service that reads it. What that leaves unset stays as it is."""
    manifest, request = read_manifest(bundle), source or Source()
    if request.path == "":
        raise InputError(f"{option('service')} is empty; name a device or a named pipe on the board")
    if request.path and (obstacle := Intake.of(manifest).obstacle(request)):
        raise InputError(f"{bundle}: {obstacle}")
    if request.baud is not None and not is_standard_rate(request.baud):
        raise InputError(f"{option('baud')} {request.baud} is not a standard rate, such as 115200 or 921600")

    def step(shell: Shell, machine: Machine, root: PurePosixPath) -> Report:
        there = request if request.path is None else replace(request, path=machine.path(request.path))
        return _deploy(shell, machine, root, bundle, manifest, python, there)

    return _on_each(boards, folder, step)


def status(boards: Sequence[Ssh], folder: str) -> Iterator[Report]:
    return _on_each(boards, folder, _status)


def rollback(boards: Sequence[Ssh], folder: str) -> Iterator[Report]:
    def step(shell: Shell, machine: Machine, root: PurePosixPath) -> Report:
        current, earlier = releases.way_back(shell, root)
        takes_settings = LiveService.find(shell, machine, root).prepare_rollback(earlier)
        releases.go_back(shell, root, current, earlier)
        report = _status(shell, machine, root, restart=True)
        return {**report, "settings_from": current} if takes_settings else report

    return _on_each(boards, folder, step)


def _on_each(
    boards: Sequence[Ssh], folder: str, step: Callable[[Shell, Machine, PurePosixPath], Report]
) -> Iterator[Report]:
    """One at a time, as ssh may ask for passwords. A board that fails does not stop the rest."""
    if not folder:
        raise InputError(f"{option('dir')} is empty; name a folder on the board")
    for board in boards:
        try:
            with open_shell(board) as shell:
                machine = probe_machine(shell)
                report = step(shell, machine, releases.resolve(shell, machine, folder))
        except CheckError as error:
            report = {"error": str(error)}
        yield {"host": board.label, **report}


def _deploy(
    shell: Shell,
    machine: Machine,
    root: PurePosixPath,
    bundle: Path,
    manifest: Manifest,
    python: str,
    request: Source,
) -> Report:
    install = probe_python(shell, machine, python)
    if why := install.too_old_for(manifest):  # programs there that load `current` would stop working
        raise CheckError(f"{shell.label}: nothing was changed: {why}")
    found = obstacles(manifest, machine, install, any_build=False)
    compiled = [name for name, variant in manifest.variants.items() if variant.builds]
    if all(reasons := [found[name] for name in compiled or found]):
        raise CheckError(f"{shell.label}: {bundle} cannot run there: {reasons[0]}")
    live, intake = LiveService.find(shell, machine, root), Intake.of(manifest)
    source = live.settle(request, intake, str(bundle))
    shell.run("claim", root)
    with uploaded(shell, bundle, manifest, f"{root}/incoming") as copy:
        bench = Bench(shell, machine, copy, manifest, install.program, with_runner=True)
        timed = time_variants(bench, found, [1], _TIMING_S)
        passed = [row["variant"] for row in timed["results"]]
        order = [name for name in ranked(manifest, Measurement(timed["results"], {})) if name in passed]
        # The runner must work wherever there is one: a service, or the user's own script, may be calling it.
        for_runner = next((name for name in order if name in compiled), None)
        if not (for_runner if compiled else order):
            faults = "; ".join(f"{name}: {why}" for name, why in timed["failed"].items())
            raise CheckError(
                f"{shell.label}: the self-test failed, so nothing was changed "
                f"({faults or 'no variant that runs there kept its accuracy budget'})"
            )
        record = {
            "variant": order[0],
            "runner_variant": for_runner,
            "board": manifest.board,
            "classes": manifest.classes,
            "deployed": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "p50_us": {row["variant"]: row["p50_us"] for row in timed["results"] if row["valid"]},
            "verified": passed,
            "failed": timed["failed"],
            "skipped": timed["skipped"],
            "troubles": sorted({trouble for row in timed["results"] for trouble in row["troubles"]}),
        }
        if source:
            service.give_settings(shell, copy, source, intake)
        live.move_settings_into_release()
        releases.go_live(shell, root, copy, manifest, timed, record)
    if request.path:
        service.install(shell, machine, root)
    return _status(shell, machine, root, restart=True)


def _status(shell: Shell, machine: Machine, root: PurePosixPath, restart: bool = False) -> Report:
    current, *earlier = releases.live_releases(shell, root)
    release = releases.examine(shell, root, current)
    live = LiveService.find(shell, machine, root)
    unit = service.state(shell, live.unit, restart) if live.is_installed else None
    fault = release.pop("fault")
    if unit and not fault and not live.source:
        fault = f"it has no settings for {live.unit}; deploy it with {option('service')}"
    if unit and not fault and not unit["running"]:
        fault = f"{unit['unit']} is not running; see `journalctl --user-unit {unit['unit']}` there"
    if unit and not fault and not unit["starts_at_boot"]:
        fault = f"{unit['unit']} will not start at boot; it must be enabled, and its user must linger"
    error = fault and f"{shell.label}: release {current} is live, but {fault}"
    source = live.source or Source()
    in_file = live.source and not live.settings_are_in_unit
    return {
        "folder": str(root),
        **release,
        "earlier": earlier,
        "spared": releases.spared_releases(shell, root),
        "frame": live.intake and live.intake.frame(source),
        "service": unit,
        "source": source.path,
        "baud": source.baud,
        "answers": str(service.answers_file(machine, live.unit)) if in_file else None,
        "error": error,
    }
