"""The command that saves what a live sensor gives."""

import sys
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..system.progress import Update
from . import options
from .printing import print_json, print_progress

_LOG_EVERY_S = 10
_CLEAR_LINE = "\r\x1b[K"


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
        str | None, Option(metavar="NAME", help="List the recording under this class in the manifest.")
    ] = None,
    seconds: Annotated[
        float | None, Option(metavar="S", help="Stop recording after this many seconds, not at Ctrl-C.")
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

    line = _StatusLine()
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


class _StatusLine:
    """Rewritten on a terminal. A log file gets the first frame, and then a line now and then."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._due_s = 0.0

    def __call__(self, update: Update) -> None:
        with suppress(OSError):  # the recording outlives its terminal
            if self._is_terminal:
                print(_CLEAR_LINE, update, sep="", end="", file=sys.stderr, flush=True)
            elif time.monotonic() >= self._due_s:
                print_progress(update)
                self._due_s = time.monotonic() + _LOG_EVERY_S if update.done else 0.0

    def clear(self) -> None:
        if self._is_terminal:
            print(_CLEAR_LINE, end="", file=sys.stderr)
