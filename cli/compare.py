"""`radaredge compare` and `radaredge report`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..evaluate.metrics import check_max_drop
from ..system.errors import InputError
from . import options
from .printing import one_line, percent, print_json, print_reasons, print_table
from .reading import ReadingOptions, with_reading_options

_CHANGES_SHOWN = 10


@with_reading_options
def compare(
    bundle: options.Bundle,
    data: options.Data,
    test_where: options.TestWhere = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="Score the rows of this split, not of test.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Break accuracy down by a column of the data.")
    ] = None,
    snr: Annotated[
        str, Option(metavar="DB,DB", help="Also score with noise added at these SNRs, such as 20,10,0.")
    ] = "",
    max_drop: Annotated[
        float | None,
        Option(metavar="POINTS", min=0, help="Exit 1 if a variant loses more than this against fp32."),
    ] = None,
    label_column: options.LabelColumn = None,
    as_json: options.Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Score every variant on labelled rows that the model was not trained on."""
    from ..evaluate.comparison import compare as summarise
    from ..evaluate.comparison import require_budget
    from ..evaluate.scoring import score_variants

    snrs_db, where = _decibels(snr), [*(test_where or ()), *([f"split={split}"] if split else [])]
    check_max_drop(max_drop or 0)
    scored = score_variants(bundle, data, where, [by] if by else [], reading, snrs_db, label_column)
    report = summarise(scored, by, max_drop)
    if as_json:
        print_json(report)
    else:
        print_details(report)
        print_comparison(report)
    if max_drop is not None:
        require_budget(report)


@with_reading_options
def report(
    bundle: options.Bundle,
    data: Annotated[
        Path | None,
        Option("--data", metavar="DATA", help="Score these test rows; else the last scoring is shown."),
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Instead of BUNDLE.html.")] = None,
    test_where: options.TestWhere = None,
    label_column: options.LabelColumn = None,
    as_json: options.Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Write one HTML page that says which variant to ship, and why."""
    from ..api.reporting import write_report

    written = write_report(bundle, data, out, test_where or (), reading, label_column)
    if as_json:
        print_json(
            {"file": str(written.file), "variant": written.findings.choice, "verdict": written.verdict}
        )
    else:
        print(f"{written.verdict}\nThe report is {written.file}")


def _decibels(text: str) -> list[float]:
    try:
        values = [float(value) for value in text.split(",")] if text else []
        if all(abs(value) <= 100 for value in values):
            return values
    except ValueError:
        pass
    raise InputError(f"--snr takes decibels from -100 to 100, such as 20,10,0, not {text!r}")


def print_comparison(report: dict[str, Any]) -> None:
    from ..evaluate.chance import Evidence, shortfall

    print_reasons("cannot run here", report["skipped"])
    baseline = next(row for row in report["results"] if row["variant"] == report["baseline"])
    if (evidence := Evidence(**baseline["against_chance"])).is_hopeless:
        print(shortfall(evidence, "these rows"))
    if report["answers"] != report["classes"]:
        print('A row that gets "unknown" or no answer counts as wrong.')
    print(f"{_rows_scored(report)}. Differences are from {report['baseline']}; intervals are 95 %.")
    print_table(
        ("variant", "accuracy", "interval", "balanced", "changed", "points", "interval", "p", "file KB", ""),
        (
            (
                row["variant"],
                percent(row["accuracy"]),
                "{:.1f} to {:.1f}".format(*(share * 100 for share in row["accuracy_interval"])),
                percent(row["balanced_accuracy"]),
                str(row["labels_changed"]),
                f"{row['difference_points']:+.2f}",
                "{:+.2f} to {:+.2f}".format(*row["difference_interval_points"]),
                f"{row['mcnemar_p']:.2g}",
                f"{row['file_bytes'] / 1000:,.0f}",
                row["verdict"] or "",
            )
            for row in report["results"]
        ),
    )


def _rows_scored(report: dict[str, Any]) -> str:
    text = f"{report['rows']:,} rows"
    if report["clusters"] < report["rows"]:
        text += f" of {report['clusters']:,} recordings or groups"
    if report["rows_not_selected"]:
        terms = " ".join(report["where"]) or "split=test"
        text += f"; {report['rows_not_selected']:,} left out as not {terms}"
    for why, count in report["rows_left_out"].items():
        text += f"; {count:,} left out as {why.replace('_', ' ')}" if count else ""
    if others := report["other_classes"]:
        text += f" ({', '.join(others[:_CHANGES_SHOWN])}{', ...' * (len(others) > _CHANGES_SHOWN)})"
    return one_line(text)


def print_details(report: dict[str, Any]) -> None:
    results = report["results"]
    for line in report["passed_over"]:
        print(one_line(line))

    def across_variants(title: str, lines: dict[str, list[float | None]]) -> None:
        print_table(
            (title, *(row["variant"] for row in results)),
            ((name, *map(percent, shares)) for name, shares in lines.items()),
        )
        print()

    across_variants(
        "recall", {label: [row["recall"][label] for row in results] for label in results[0]["recall"]}
    )
    if "by" in report:
        groups = report["by"]["groups"]
        across_variants(
            report["by"]["column"],
            {f"{g['value']} ({g['rows']:,} rows)": list(g["accuracy"].values()) for g in groups},
        )
    if "snr" in report:
        across_variants(
            "added noise",
            {f"{line['snr_db']:g} dB": list(line["accuracy"].values()) for line in report["snr"]},
        )
    if "kept_share" in results[0]:
        lines = {"own classes kept": "kept_share", "other classes rejected": "rejected_share"}
        across_variants(
            "unknown",
            {
                name: [row[key] for row in results]
                for name, key in lines.items()
                if results[0][key] is not None
            },
        )
    if background := report["background"]:
        lines = {
            f"the model ({background['variant']}), with the object masked": "model",
            "a classifier of the corners' brightness": "brightness",
            "chance": "chance",
        }
        print_table(
            ("from the background alone", "balanced"),
            ((name, percent(background[key])) for name, key in lines.items()),
        )
        print()
    changes = [
        (row["variant"], *change.values()) for row in results for change in row["changed"][:_CHANGES_SHOWN]
    ]
    if unanswered := list(dict.fromkeys(name for row in results for name in row["unanswered"])):
        named = ", ".join(map(one_line, unanswered[:_CHANGES_SHOWN]))
        more = "; --json lists them all" if len(unanswered) > _CHANGES_SHOWN else ""
        print(f"{len(unanswered):,} rows make NaN inside the model and get no answer: {named}{more}.\n")
    if changes:
        print_table(("variant", "changed sample", "label", "fp32 says", "it says"), changes)
        print(
            "--json lists them all.\n" if len(changes) < sum(row["labels_changed"] for row in results) else ""
        )
