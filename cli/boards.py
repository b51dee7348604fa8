"""The commands that look at boards and put bundles on them."""

import re
import sys
from collections.abc import Iterable
from dataclasses import asdict
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from ..boards.transports import Ssh, ssh_transport
from ..system.errors import InputError
from . import options
from .printing import print_json, print_reasons

_ADDRESS = "ssh://USER@HOST"
_Hosts = Annotated[list[str], Option("--on", metavar=_ADDRESS, help="May be repeated.")]
_Folder = Annotated[
    str, Option("--dir", metavar="PATH", help="Of the releases, from the board's home folder.")
]


class FrameType(str, Enum):
    float32 = "float32"
    int16 = "int16"
    uint8 = "uint8"


def boards(as_json: options.Json = False) -> None:
    """List the boards that --board knows."""
    from ..boards.profile import built_in_profiles

    profiles = built_in_profiles()
    if as_json:
        print_json([asdict(profile) for profile in profiles])
    else:
        for profile in profiles:
            print(f"{profile.name:18}{profile.arch:9}{profile.description}")


def doctor(
    bundle: Annotated[
        Path | None, Argument(metavar="[BUNDLE]", help="Answer for this bundle's variants.")
    ] = None,
    on: Annotated[str | None, Option("--on", metavar=_ADDRESS, help="Instead of this machine.")] = None,
    python: options.BoardPython = "python3",
    ssh_config: options.SshConfig = None,
    as_json: options.Json = False,
) -> None:
    """Identify a board, and say which variants will run on it."""
    from ..api.doctor import examine

    report = examine(None if on is None else ssh_transport(on, ssh_config), bundle, python)
    (print_json if as_json else _print_doctor)(report)


def deploy(
    bundle: options.Bundle,
    hosts: Annotated[list[str], Option("--to", metavar=_ADDRESS, help="May be repeated.")],
    folder: _Folder = "radaredge",
    source: Annotated[
        str | None,
        Option(
            "--service",
            metavar="SOURCE",
            help="Install a service that reads frames from this device or pipe. Later deploys keep it.",
        ),
    ] = None,
    frame_type: Annotated[
        FrameType | None,
        Option(help="The type of the values that the service reads. Default: as now, at first float32."),
    ] = None,
    frame_shape: Annotated[
        str | None,
        Option(metavar="HxW", help="The size of chips that are sent larger than the crop. Default: as now."),
    ] = None,
    baud: Annotated[
        int | None, Option(metavar="RATE", help="The rate of the service's serial port. Default: as now.")
    ] = None,
    python: options.BoardPython = "python3",
    ssh_config: options.SshConfig = None,
    as_json: options.Json = False,
) -> None:
    """Upload a bundle, test it on the board, choose its fastest variant and make it live."""
    from ..api.deploying import deploy as deploy_bundle
    from ..boards.frames import Source

    if frame_shape is not None and not re.fullmatch(r"[1-9]\d{0,4}[xX,][1-9]\d{0,4}", frame_shape):
        raise InputError(f"--frame-shape is a height and a width, such as 128x128, not {frame_shape!r}")
    chip_size = list(map(int, re.findall(r"\d+", frame_shape))) if frame_shape else None
    frames = Source(source, frame_type.value if frame_type else None, baud, chip_size)
    _show(deploy_bundle(bundle, _transports(hosts, ssh_config), folder, python, frames), as_json)


def status(
    hosts: _Hosts,
    folder: _Folder = "radaredge",
    ssh_config: options.SshConfig = None,
    as_json: options.Json = False,
) -> None:
    """Show the live release, and check its files, its self-test and its service."""
    from ..api.deploying import status as read_status

    _show(read_status(_transports(hosts, ssh_config), folder), as_json)


def rollback(
    hosts: _Hosts,
    folder: _Folder = "radaredge",
    ssh_config: options.SshConfig = None,
    as_json: options.Json = False,
) -> None:
    """Check the release that was live before this one, and go back to it."""
    from ..api.deploying import rollback as roll_back

    _show(roll_back(_transports(hosts, ssh_config), folder), as_json)


def _transports(hosts: list[str], config: Path | None) -> list[Ssh]:
    return [ssh_transport(host, config) for host in hosts]


def _show(reports: Iterable[dict[str, Any]], as_json: bool) -> None:
    seen = []
    for report in reports:
        seen.append(report)
        if not as_json and "variant" in report:
            _print_release(report)
        if report["error"]:
            print("error:", *report["error"].splitlines(), file=sys.stderr)
    if as_json:
        print_json(seen)
    if any(report["error"] for report in seen):
        raise Exit(1)


def _print_release(report: dict[str, Any]) -> None:
    from ..boards.frames import shape_text

    print(
        f"{report['host']}: release {report['release']} of {report['deployed']} "
        f"is live in {report['folder']}/current"
    )
    for name in report["verified"]:
        time = f"{report['p50_us'][name]:,.1f} us" if name in report["p50_us"] else "no valid time"
        role = {report["runner_variant"]: ", the runner's default", report["variant"]: ", the default"}.get(
            name, ""
        )
        print(f"  {name} passed: {time}{role}")
    print_reasons("failed", {f"  {name}": why for name, why in report["failed"].items()})
    if report["troubles"]:
        print(f"  While it was timed, the board reported: {', '.join(report['troubles'])}")
    if frame := report["frame"]:
        print(f"  A frame is {shape_text(frame['shape'])} {frame['type']} values, {frame['bytes']:,} bytes")
    if unit := report["service"]:
        source = f", on {report['source']}" if report["source"] else ""
        speed = f" at {report['baud']} baud" if report["baud"] else ""
        print(f"  {unit['unit']} is {'running' if unit['running'] else 'stopped'}{source}{speed}")
    if "settings_from" in report:
        print(f"  This release had no settings for the service, and takes those of {report['settings_from']}")
    if report["answers"]:
        print(f"  Its answers go to {report['answers']}")
    for name in report["spared"]:
        print(f"  Old release {name} is kept, as files in it were added or changed")
    print(f"  Earlier releases: {', '.join(report['earlier']) or 'none'}", flush=True)


def _print_doctor(report: dict[str, Any]) -> None:
    machine, sensors = report["machine"], report["sensors"]
    print(
        f"{machine['cpu']}: {machine['arch']}, {machine['cores']} cores, "
        f"glibc {machine['glibc'] or 'missing'}"
    )
    if report["export_for"]:
        print(f"Export for it with --board {report['export_for']}")
    if readings := [f"{key} {value}" for key, value in sensors.items() if value]:
        print("Sensors:", ", ".join(readings))
    print_reasons("was not read", report["unread"])
    for name, entry in {**report["variants"], **report["providers"]}.items():
        verified = f" (verified on {', '.join(entry['verified'])})" if entry.get("verified") else ""
        print(f"{name} runs{verified}" if entry["runs"] else f"{name} does not run: {entry['why_not']}")
