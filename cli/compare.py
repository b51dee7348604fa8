"""The commands that score a bundle and report on it."""

from pathlib import Path
from typing import Annotated

from typer import Option

from .. import api
from ..api.arguments import LARGEST_SNR_DB
from ..system.errors import InputError
from . import options
from .printing import print_blocks, print_json
from .reading import ReadingOptions, with_reading_options

TrainData = Annotated[
    Path | None,
    Option(
        metavar="DATA",
        help="Train the baseline classifiers on this data, if --data lacks the model's training rows.",
    ),
]


@with_reading_options
def compare(
    bundle: options.Bundle,
    data: options.Data,
    test_where: options.TestWhere = None,
    train_data: TrainData = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="Score the rows of this split, not those of the test split.")
    ] = None,
    by: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Break accuracy down by this column of the data, such as person."),
    ] = None,
    snr: Annotated[
        str,
        Option(
            metavar="DB,DB", help="Also score with white noise added at these SNRs in dB, such as 20,10,0."
        ),
    ] = "",
    max_drop: Annotated[
        float | None,
        Option(
            metavar="POINTS",
            min=0,
            help="Exit with 1 if a variant loses more than this many percentage points of accuracy "
            "against fp32.",
        ),
    ] = None,
    label_column: options.LabelColumn = None,
    as_json: options.Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Score int8, fp32 and simple baselines on test data.

    Rows that the model was trained or validated on are left out.
    """
    from ..api.results.comparison import breakdowns, comparison_summary

    result = api.compare(
        bundle,
        data,
        test_where=test_where,
        train_data=train_data,
        split=split,
        by=by or None,
        snr_db=_decibels(snr),
        max_drop=max_drop,
        label_column=label_column,
        **reading,
    )
    if as_json:
        print_json(result.details)
    else:
        print_blocks(breakdowns(result.details, full_list="--json"))
        print_blocks(comparison_summary(result.details))
    if max_drop is not None:
        result.check()


@with_reading_options
def report(
    bundle: options.Bundle,
    data: Annotated[
        Path | None,
        Option(
            "--data",
            metavar="DATA",
            help="Score the test rows of this data. Without it, the report repeats the last scores.",
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the report to this file, not to BUNDLE.html.")
    ] = None,
    test_where: options.TestWhere = None,
    train_data: TrainData = None,
    label_column: options.LabelColumn = None,
    as_json: options.Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Write an HTML report of which variant to ship, and why."""
    written = api.report(
        bundle, data, out, test_where=test_where, train_data=train_data, label_column=label_column, **reading
    )
    if as_json:
        print_json(
            {
                "file": str(written.file),
                "variant": written.variant,
                "verdict": written.verdict,
                "doubts": written.doubts,
                "baselines": written.baselines,
                "groups": written.groups,
                **({"events": written.events} if written.events else {}),
            }
        )
    else:
        print_blocks(written.conclusion)


def _decibels(text: str) -> list[float]:
    try:
        values = [float(value) for value in text.split(",")] if text else []
        if all(abs(value) <= LARGEST_SNR_DB for value in values):
            return values
    except ValueError:
        pass
    raise InputError(
        f"--snr takes decibels from -{LARGEST_SNR_DB} to {LARGEST_SNR_DB}, such as 20,10,0, not {text!r}"
    )
