"""The commands that look at boards and put bundles on them."""

import sys
from collections.abc import Iterable
from dataclasses import asdict
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from ..boards.transports import Ssh, ssh_transport
from ..system.errors import InputError
from ..system.progress import silent
from . import options
from .board_reports import print_doctor, print_release
from .printing import print_error, print_json, print_progress
from .sizes import parse_sizes

_LARGEST_SIDE = 99_999
_ADDRESS = "ssh://USER@HOST"
_HOSTS_HELP = "Reach the board at this ssh address. Repeat it for more boards."
_Hosts = Annotated[list[str], Option("--on", metavar=_ADDRESS, help=_HOSTS_HELP)]
_Folder = Annotated[
    str,
    Option(
        "--dir",
        metavar="PATH",
        help="Use this folder on the board for the releases. A relative path starts at the home folder.",
    ),
]


class FrameType(str, Enum):
    float32 = "float32"
    int16 = "int16"
    uint8 = "uint8"


def boards(as_json: options.Json = False) -> None:
    """List the board profiles that --board takes."""
    from ..boards.profile import built_in_profiles

    profiles = built_in_profiles()
    if as_json:
        print_json([asdict(profile) for profile in profiles])
    else:
        for profile in profiles:
            print(f"{profile.name:18}{profile.arch:9}{profile.description}")


def doctor(
    bundle: Annotated[
        Path | None, Argument(metavar="[BUNDLE]", help="Check which of this bundle's variants will run.")
    ] = None,
    on: Annotated[
        str | None,
        Option("--on", metavar=_ADDRESS, help="Examine the board at this ssh address, not this machine."),
    ] = None,
    python: options.BoardPython = "python3",
    ssh_config: options.SshConfig = None,
    as_json: options.Json = False,
) -> None:
    """Identify a board, and say which variants will run on it."""
    from ..api.doctor import examine

    report = examine(None if on is None else ssh_transport(on, ssh_config), bundle, python)
    (print_json if as_json else print_doctor)(report)


def deploy(
    bundle: options.Bundle,
    hosts: Annotated[list[str], Option("--to", metavar=_ADDRESS, help=_HOSTS_HELP)],
    folder: _Folder = "radaredge",
    source: Annotated[
        str | None,
        Option(
            "--service",
            metavar="SOURCE",
            help="Install a service that reads a sensor, such as ti:///dev/ttyUSB1, or raw frames from a "
            "device, a pipe or udp://:PORT. Later deploys keep it.",
        ),
    ] = None,
    events: Annotated[
        bool | None,
        Option(
            "--events/--answers",
            help="Have the service write a line for each detected event, or for each prediction (--answers). "
            "A new service writes events for a sensor, and predictions for raw frames. Later deploys keep "
            "the choice.",
        ),
    ] = None,
    threshold: options.Threshold = None,
    cfg: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Have the service send this configuration to the sensor, in place of the one that is "
            "stored in the bundle.",
        ),
    ] = None,
    send_to: Annotated[
        list[str] | None,
        Option(
            metavar="DESTINATION",
            help="Have the service also send each line to a file on the board, udp://HOST:PORT or "
            "mqtt://[USER@]HOST/TOPIC. Repeat it for more destinations. Later deploys keep them, "
            "and --send-to none removes them.",
        ),
    ] = None,
    timestamps: Annotated[
        bool | None,
        Option("--timestamps/--no-timestamps", help="Have the service add the UTC time of day to each line."),
    ] = None,
    frame_type: Annotated[
        FrameType | None,
        Option(
            help="Have the service read raw frames as little-endian values of this type. A new service "
            "takes float32; later deploys keep the type."
        ),
    ] = None,
    frame_shape: Annotated[
        str | None,
        Option(
            metavar="HxW",
            help="Have the service expect raw frames of this height and width, for image chips that are sent "
            "larger than the model's input and centre-cropped. Later deploys keep it.",
        ),
    ] = None,
    baud: Annotated[
        int | None,
        Option(
            metavar="RATE",
            help="Have the service set its serial port to this baud rate. A new service takes the "
            "port's present rate; later deploys keep it.",
        ),
    ] = None,
    python: options.BoardPython = "python3",
    wheels: options.Wheels = None,
    ssh_config: options.SshConfig = None,
    as_json: options.Json = False,
) -> None:
    """Upload a bundle to a board, test it and make it live.

    The variant that is fastest there becomes the default. If a step fails, the old release stays live.
    """
    from ..api.deploying import deploy as deploy_bundle
    from ..boards.environment import Supplies
    from ..boards.frames import Source
    from ..recordings.sensors.configuration import read_cfg_text

    request = Source(
        source,
        frame_type.value if frame_type else None,
        baud,
        None if frame_shape is None else _chip_size(frame_shape),
        events=events,
        threshold=threshold,
        cfg_text=read_cfg_text(cfg) if cfg else None,
        send_to=[name for name in send_to if name != "none"] if send_to else None,
        timestamps=timestamps,
    )
    # Lines, not a spinner, which would write over ssh's request for the next board's password.
    supplies = Supplies(python, wheels, print_progress if sys.stderr.isatty() else silent)
    _show(deploy_bundle(bundle, _transports(hosts, ssh_config), folder, supplies, request), as_json)


def status(
    hosts: _Hosts,
    folder: _Folder = "radaredge",
    ssh_config: options.SshConfig = None,
    as_json: options.Json = False,
) -> None:
    """Check a board's live release and its service.

    It verifies the release's checksums, runs its self-test, and shows the service's counts.
    """
    from ..api.deploying import status as read_status

    _show(read_status(_transports(hosts, ssh_config), folder), as_json)


def rollback(
    hosts: _Hosts,
    folder: _Folder = "radaredge",
    ssh_config: options.SshConfig = None,
    as_json: options.Json = False,
) -> None:
    """Put a board back on its previous release.

    That release is checked before it goes live.
    """
    from ..api.deploying import rollback as roll_back

    _show(roll_back(_transports(hosts, ssh_config), folder), as_json)


def _chip_size(text: str) -> list[int]:
    sizes = parse_sizes("--frame-shape", text, "128x128")
    if len(sizes) != 2 or max(sizes) > _LARGEST_SIDE:
        raise InputError(f"--frame-shape is a height and a width, such as 128x128, not {text!r}")
    return list(sizes)


def _transports(hosts: list[str], config: Path | None) -> list[Ssh]:
    return [ssh_transport(host, config) for host in hosts]


def _show(reports: Iterable[dict[str, Any]], as_json: bool) -> None:
    seen = []
    for report in reports:
        seen.append(report)
        if not as_json and "variant" in report:
            print_release(report)
        if report["error"]:
            print_error(report["error"])
    if as_json:
        print_json(seen)
    if any(report["error"] for report in seen):
        raise Exit(1)
