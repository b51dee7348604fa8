"""The command that saves what a live sensor gives."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options
from .printing import print_json, print_progress
from .progress import StatusLine


def record(
    source: Annotated[
        str,
        Argument(
            metavar="SOURCE",
            help="Record this sensor, such as ti:///dev/ttyUSB1, dca1000:// or a121:///dev/ttyUSB0.",
        ),
    ],
    out: Annotated[
        Path,
        Option(
            "--out",
            metavar="FILE",
            help="Write this new file: a .csv for point clouds, or an .npy for raw frames.",
        ),
    ],
    label: Annotated[
        str | None,
        Option(metavar="NAME", help="Add the recording to the data's manifest.csv with this class label."),
    ] = None,
    seconds: Annotated[
        float | None,
        Option(
            metavar="SECONDS", help="Stop recording after this many seconds. Without it, stop with Ctrl-C."
        ),
    ] = None,
    cfg: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Send this configuration to the sensor, and save a copy beside the recording.",
        ),
    ] = None,
    on: Annotated[
        str | None,
        Option(
            metavar="ssh://USER@HOST",
            help="Record a sensor that is attached to this board. The file is written on this machine.",
        ),
    ] = None,
    ssh_config: options.SshConfig = None,
    python: options.BoardPython = "python3",
    wheels: options.Wheels = None,
    as_json: options.Json = False,
) -> None:
    """Record a live sensor's frames, to train on."""
    from .. import api

    line = StatusLine()
    try:
        recorded = api.record(
            source,
            out,
            label=label,
            seconds=seconds,
            cfg=cfg,
            on=on,
            ssh_config=ssh_config,
            python=python,
            wheels=wheels,
            progress=line,
        )
    finally:
        line.clear()
    if recorded.interruption:
        print_progress(f"warning: the recording ended early: {recorded.interruption}")
    if as_json:
        print_json(
            asdict(recorded) | {"path": str(out), "manifest": recorded.manifest and str(recorded.manifest)}
        )
    else:
        listed = f", and listed it in {recorded.manifest}" if recorded.manifest else ""
        print(f"Saved {out} ({recorded}){listed}")
