"""The command that writes simulated data."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..system.errors import InputError

_COUNTS = "one count for all classes, or one per class, such as 30,300,3000"


def simulate(
    kind: Annotated[
        str,
        Argument(
            help="Simulate SAR chips (sar), dechirped echoes (echo), range profiles (hrrp) or raw FMCW "
            "frames (fmcw)."
        ),
    ],
    out: Annotated[
        Path, Option(metavar="DIR", help="Write the recordings and their manifest to this folder.")
    ],
    train: Annotated[
        str, Option(metavar="COUNTS", help=f"Write this many training samples: {_COUNTS}.")
    ] = "",
    test: Annotated[
        str,
        Option(metavar="COUNTS", help=f"Write this many test samples: {_COUNTS}."),
    ] = "",
    snr_db: Annotated[
        float | None,
        Option(
            "--snr-db",
            "--snr",
            metavar="DB",
            help="Simulate this signal-to-noise ratio in dB. For sar it is a scatterer's power over the "
            "ground clutter's.",
        ),
    ] = None,
    seed: Annotated[
        int,
        Option(metavar="N", help="Seed the simulator with this number. The same seed gives the same data."),
    ] = 0,
) -> None:
    """Write simulated radar recordings and their manifest."""
    from ..api.simulating import simulate as write

    rows = write(
        kind, out, train=_counts(train, "--train"), test=_counts(test, "--test"), snr_db=snr_db, seed=seed
    )
    print(f"{out}: simulated {kind} samples, " + ", ".join(f"{n:,} {split}" for split, n in rows.items()))


def _counts(text: str, option: str) -> list[int]:
    try:
        return [int(count) for count in text.split(",")] if text else []
    except ValueError:
        raise InputError(f"{option} takes {_COUNTS}, not {text!r}") from None
