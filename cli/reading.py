"""The options that say how files are read, for every command that reads them."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

ReadingOptions = dict[str, Any]  # for `Reading.changed`

_OPTIONS = {
    "array": Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Read this array of an .npz, MATLAB or HDF5 file, or this sheet of a workbook. Two names, "
            "as in I,Q, make one complex array.",
        ),
    ],
    "time_axis": Annotated[
        int | None, Option(metavar="AXIS", help="Take this axis of each array, counted from 0, as time.")
    ],
    "stack_axis": Annotated[
        int | None,
        Option(metavar="AXIS", help="Take each file as a stack of samples along this axis, counted from 0."),
    ],
    "columns": Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Read only these columns of a table, given as names or as numbers from 1, such as 2-35.",
        ),
    ],
    "point_columns": Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Name the columns of point-cloud files that have no header, as in frame,-,x,y,z,velocity. A "
            "dash skips a column.",
        ),
    ],
    "channel": Annotated[
        int | None,
        Option(
            metavar="N", help="Read only this WAV or SigMF channel, or this DCA1000 receiver, counted from 0."
        ),
    ],
    "iq_order": Annotated[
        str | None,
        Option(
            metavar="iq|qi|none",
            help="Read I/Q data with I first (iq) or Q first (qi), or as two real channels (none).",
        ),
    ],
    "phase": Annotated[
        bool | None,
        Option("--phase/--no-phase", help="Read MSTAR files as complex values, not as magnitudes."),
    ],
    "reordered": Annotated[
        bool | None,
        Option(
            "--reordered/--no-reordered",
            help="Read DCA1000 captures as recorded with TI's reorderEnable on, or off. By default this is "
            "detected from the capture.",
        ),
    ],
    "cfg": Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Take the sensor's chirp and frame configuration from this file, such as TI's .cfg.",
        ),
    ],
    "sample_rate_hz": Annotated[
        float | None,
        Option(
            "--sample-rate",
            metavar="HZ",
            help="Assume this sample rate or frame rate in Hz for data that does not state its own.",
        ),
    ],
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show the command's keyword `reading: ReadingOptions` to typer as one option for each setting."""

    @functools.wraps(command)
    def gathering(**arguments: Any) -> None:
        reading = {name: arguments.pop(name) for name in _OPTIONS}
        command(**arguments, reading=reading)

    own = [entry for entry in inspect.signature(command).parameters.values() if entry.name != "reading"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _OPTIONS.items()
    ]
    gathering.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    gathering.__annotations__ = {entry.name: entry.annotation for entry in own + added}
    return gathering
