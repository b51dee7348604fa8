"""The command that looks over labelled data."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..api.results.tables import one_line
from ..recordings.readers.reading import column_lines
from . import options
from .printing import print_json, print_table
from .reading import ReadingOptions, with_reading_options

_MOST_LISTED = 8


@with_reading_options
def inspect(
    data: Annotated[
        Path,
        Argument(
            metavar="DATA",
            help="Inspect this folder with a manifest.csv, folder of class folders, array file or table.",
        ),
    ],
    picture: Annotated[
        Path | None,
        Option(
            "--picture",
            "--out",
            metavar="FILE.png",
            help="Draw a few samples of each class into this picture.",
        ),
    ] = None,
    strict: Annotated[
        bool,
        Option("--strict", help="Exit with 1 if there is data leakage, such as one recording in two splits."),
    ] = False,
    label_column: options.LabelColumn = None,
    as_json: options.Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Check labelled data for imbalance and leakage.

    It shows the classes, splits and shapes, lists unreadable files, and suggests a recipe.
    """
    from ..api.inspecting import check_report, inspect_data

    report = inspect_data(data, reading, picture, label_column)
    (print_json if as_json else _print_report)(report)
    check_report(report, strict)


def _print_report(report: dict[str, Any]) -> None:
    from ..datasets.passed_over import PassedOver

    name = one_line(report["data"])
    groups = f", {report['groups']:,} groups" if report["groups"] else ""
    print(
        f"{name}: {report['samples']:,} samples, {len(report['classes']):,} classes{groups}. "
        f"Imbalance {report['imbalance']:.1f} to 1."
    )
    print_table(
        ("class", "samples", *map(one_line, report["splits"])),
        (
            (
                one_line(entry["label"]),
                f"{entry['count']:,}",
                *(f"{entry['splits'].get(split, 0):,}" for split in report["splits"]),
            )
            for entry in report["classes"]
        ),
    )
    if counts := report["split_for_training"]:
        print(f"Training would split them into {', '.join(f'{n:,} {split}' for split, n in counts.items())}.")
    for entry in report["passed_over"]:
        print(one_line(str(PassedOver(**entry))))
    for line in column_lines(report["columns"]):
        print(one_line(line))
    print("Shapes:")
    _print_some(
        [f"{tuple(entry['shape'])} {entry['dtype']}: {entry['count']:,}" for entry in report["shapes"]]
    )
    for title, findings in (("Leak", report["leaks"]), ("Note", report["notes"])):
        for finding in findings:
            print(f"{title}: {one_line(finding['message'])}")
            _print_some(finding["examples"])
    if report["unreadable"]:
        print("Unreadable:")
        _print_some(report["unreadable"])
    elif not report["leaks"]:
        print("No leaks found.")
    print(f"Picture: {report['picture']}" if report["picture"] else "--picture FILE.png draws a few samples.")
    if advice := report["suggestion"]:
        print(f"It holds {advice['samples']}. The default recipe, auto, chooses a model for them:")
        print(f"  {one_line(advice['command'])}")
        if fixed := advice["fixed"]:
            print(f"The recipe {fixed['recipe']} trains one fixed model on such data:")
            print(f"  {one_line(fixed['command'])}")


def _print_some(lines: list[str]) -> None:
    for line in lines[:_MOST_LISTED]:
        print(f"  {one_line(line)}")
    if len(lines) > _MOST_LISTED:
        print(f"  and {len(lines) - _MOST_LISTED:,} more")
