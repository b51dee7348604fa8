"""The command that measures a bundle."""

import sys
from typing import Annotated

from typer import Option

from .. import api
from ..api.arguments import LONGEST_S, MOST_THREADS
from . import options
from .printing import print_blocks, print_json, print_progress


def bench(
    bundle: options.Bundle,
    on: Annotated[
        str | None,
        Option(
            "--on",
            metavar="ssh://USER@HOST|qemu",
            help="Measure on the board at this ssh address. With qemu, the board's code is checked under "
            "emulation, and is not timed.",
        ),
    ] = None,
    variants: Annotated[
        list[str] | None,
        Option(
            "--variant",
            metavar="NAME",
            help="Measure only this variant, such as native-int8. Repeat it for more variants.",
        ),
    ] = None,
    threads: Annotated[
        list[int] | None,
        Option(
            "--threads",
            metavar="N",
            min=1,
            max=MOST_THREADS,
            help="Measure with this many threads. Repeat it for more counts; the default is 1, and on a "
            "board also 2 and all cores.",
        ),
    ] = None,
    seconds: Annotated[
        float,
        Option(
            "--duration",
            min=0,
            max=LONGEST_S,
            metavar="SECONDS",
            help="Time each variant for this many seconds at each thread count.",
        ),
    ] = 1.0,
    provider: options.Provider = "cpu",
    python: options.BoardPython = "python3",
    wheels: options.Wheels = None,
    ssh_config: options.SshConfig = None,
    as_json: options.Json = False,
) -> None:
    """Measure latency, throughput, load time and memory.

    Each variant must pass the bundle's test vectors before it is timed.
    """
    from ..api.results.timings import timing_summary

    timings = api.bench(
        bundle,
        on,
        variant=variants,
        threads=threads,
        duration=seconds,
        provider=provider,
        python=python,
        wheels=wheels,
        ssh_config=ssh_config,
        progress=print_progress if on and sys.stderr.isatty() else None,
    )
    if as_json:
        print_json(timings.details)
    else:
        print_blocks(timing_summary(timings.details))
    timings.check()
