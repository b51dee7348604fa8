"""The command that classifies frames as they come."""

import os
import signal
import sys
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..system.errors import InputError
from . import options
from .reading import ReadingOptions, with_reading_options
from .sizes import parse_sizes


@with_reading_options
def stream(
    bundle: options.Bundle,
    source: Annotated[
        str,
        Argument(
            metavar="[SOURCE]",
            help="Read from this sensor, such as ti:///dev/ttyUSB1, or this recording. Raw frames may also "
            "come from a file, a pipe, a serial port, udp://:PORT, or - for standard input.",
        ),
    ] = "-",
    events: Annotated[
        bool,
        Option(
            "--events",
            help="Write one line for each detected event, with its start and end, not one for each window.",
        ),
    ] = False,
    threshold: options.Threshold = None,
    send_to: Annotated[
        list[str] | None,
        Option(
            metavar="DESTINATION",
            help="Also send each output line to a file, udp://HOST:PORT or mqtt://[USER@]HOST/TOPIC. "
            "Repeat it for more destinations.",
        ),
    ] = None,
    timestamps: Annotated[
        bool, Option("--timestamps", help="Add the time of day, in UTC, to each output line.")
    ] = False,
    encoding: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Read raw frames as this type: float32 (the default), float64, int8, uint8, int16, "
            "uint16, int32, or text with a frame on each line.",
        ),
    ] = None,
    frame_shape: Annotated[
        str | None,
        Option(
            metavar="HxW",
            help="Expect raw frames of this height and width, for image chips that are sent larger than the "
            "model's input and centre-cropped.",
        ),
    ] = None,
    baud: Annotated[int | None, Option(metavar="RATE", help="Set the serial port to this baud rate.")] = None,
    smooth: Annotated[
        int, Option(metavar="N", help="Average the class probabilities of the last N predictions.")
    ] = 1,
    queue: Annotated[
        int, Option(metavar="N", help="Buffer this many UDP datagrams; after that, the oldest is dropped.")
    ] = 256,
    deadline_ms: Annotated[
        float,
        Option(
            metavar="MS",
            help="Count a prediction as late if it comes this many milliseconds after its last UDP frame.",
        ),
    ] = 100.0,
    idle: Annotated[
        float | None,
        Option(
            metavar="SECONDS",
            help="End the stream when a sensor or UDP source has been silent for this many seconds.",
        ),
    ] = None,
    variant: options.Variant = None,
    threads: options.Threads = 1,
    provider: options.Provider = "cpu",
    as_json: Annotated[
        bool,
        Option("--json", help="Write JSON lines. This command always does, so the flag changes nothing."),
    ] = False,
    status_pipe: Annotated[
        Path | None, Option(hidden=True, help="Run as deploy's service, and report status through this pipe.")
    ] = None,
    *,
    reading: ReadingOptions,
) -> None:
    """Run inference on a live sensor or a stream of frames.

    It writes a JSON line for each prediction or detected event. Totals go to standard error.
    """
    from .. import edge
    from ..edge.service import Service
    from ..edge.streams.lines import Writer
    from ..edge.streams.sinks import check_delivered, notify, open_sink
    from ..recordings.sensors import DisconnectedError

    model = edge.load(bundle, variant, threads, provider)
    open_stream = partial(
        edge.stream,
        model,
        source,
        events=events,
        threshold=threshold,
        smooth=smooth,
        encoding=encoding,
        frame_shape=parse_sizes("--frame-shape", frame_shape, "128x128") if frame_shape else None,
        reading=reading,
        queue=queue,
        deadline_ms=deadline_ms,
        idle_s=idle,
        baud=baud,
    )
    if Path(source).resolve() in (Path(destination).resolve() for destination in send_to or []):
        raise InputError(f"{source}: is the source, and would be written to; choose another --send-to")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a service is stopped as by Ctrl-C
    opened, sinks = None, []  # Ctrl-C may come before either is set
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        sinks = [stack.enter_context(closing(open_sink(name))) for name in send_to or []]
        writer = Writer(sinks, timestamps)
        try:
            if status_pipe:
                Service(open_stream, writer).run(status_pipe)
            else:
                writer.write_all(opened := open_stream())
        except DisconnectedError as error:  # once frames have come, it is how a sensor's stream ends
            if not (opened and opened.counts.frames):
                raise
            notify("disconnected", error=str(error))
        except BrokenPipeError:  # the reader has had enough, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if opened:
        opened.check_answered()
        notify("totals", **asdict(opened.counts))
    check_delivered(sinks)
