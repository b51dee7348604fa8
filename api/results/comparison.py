"""What `compare` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...evaluate.comparison import require_budget
from ...evaluate.doubts import Doubt, doubt_sentences
from ...evaluate.wording import baseline_table, units_of
from ...system.spelling import respelled
from .events import event_breakdowns, event_table
from .standing import baseline_blocks, group_blocks
from .tables import Block, Record, Result, Table, one_line, percent, reasons, without_nesting

_REASONS = {"seen_in_training": "used in training or calibration", "of_other_classes": "of other classes"}
_CHANGES_SHOWN = 10


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    details: dict[str, Any]  # everything, as plain JSON

    @property
    def rows(self) -> list[Record]:
        """Each variant that runs here."""
        intervals = ("accuracy_interval", "difference_interval_points")
        return [
            {**without_nesting(row), **{key: tuple(row[key]) for key in intervals}}
            for row in self.details["results"]
        ]

    @property
    def classes(self) -> list[str]:
        return list(self.details["classes"])

    @property
    def baseline(self) -> str:
        """The fp32 variant from which differences are counted."""
        return str(self.details["baseline"])

    @property
    def accuracy(self) -> dict[str, float]:
        """By variant, from 0 to 1."""
        return self._by_variant("accuracy")

    @property
    def balanced_accuracy(self) -> dict[str, float]:
        return self._by_variant("balanced_accuracy")

    @property
    def confusion(self) -> dict[str, list[list[int]]]:
        """By variant: a row for each true class, and a column for each of `details["answers"]`."""
        return self._by_variant("confusion")

    @property
    def baselines(self) -> list[Record]:
        """The model, the quick baselines, the majority class and chance, side by side."""
        return baseline_table(self.details)

    @property
    def groups(self) -> list[Record]:
        """Each group's `value`, `rows` and `accuracy` by variant."""
        return list(self.details["groups"])

    @property
    def events(self) -> dict[str, Record]:
        """Of timed labels, by variant: `misses`, `false_alarms_per_hour`, `delay_s`, `f1` and more."""
        return dict(self.details.get("events", {}).get("variants", {}))

    @property
    def doubts(self) -> list[Record]:
        """The reasons not to ship the fp32 model: `kind`, `is_proven`, `reason` and `advice`."""
        return list(self.details["doubts"])

    def check(self) -> None:
        """Raise CheckError if a variant loses more against fp32 than the budget allows."""
        require_budget(self.details)

    def _by_variant(self, key: str) -> dict[str, Any]:
        return {row["variant"]: row[key] for row in self.details["results"]}

    def _blocks(self) -> Iterator[Block]:
        yield from breakdowns(self.details, full_list="`details`")
        yield from comparison_summary(self.details)


def comparison_summary(report: dict[str, Any]) -> Iterator[Block]:
    yield from reasons("cannot run here", report["skipped"])
    yield from baseline_blocks(report)
    yield from event_table(report)
    if found := report.get("doubts"):
        yield doubt_sentences([Doubt(**doubt) for doubt in found])
    if report["answers"] != report["classes"]:
        yield 'A sample that gives "unknown" or NaN counts as an error.'
    yield (
        f"{_rows_scored(report)}. Differences are from {report['baseline']}, in points; "
        "CI is the 95 % confidence interval."
    )
    yield Table(
        ("variant", "accuracy", "CI", "balanced", "changed", "difference", "CI", "p", "file KB", ""),
        [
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
        ],
    )


def breakdowns(report: dict[str, Any], full_list: str) -> Iterator[Block]:
    """`full_list` is where the reader finds the samples that are not named."""
    results = report["results"]
    yield from (one_line(respelled(line)) for line in report["passed_over"])
    for title, lines in _shares_by_variant(report):
        header = (title, *(row["variant"] for row in results))
        yield from (Table(header, [(name, *map(percent, shares)) for name, shares in lines.items()]), "")
    yield from event_breakdowns(report)
    if report.get("by", {}).get("column", "").strip().lower() != "group":
        yield from group_blocks(report, [row["variant"] for row in results])
    if background := report["background"]:
        keys = {
            f"the model ({background['variant']}), with the target masked": "model",
            "a classifier of the corners' brightness": "brightness",
            "chance": "chance",
        }
        cells = [(name, percent(background[key])) for name, key in keys.items()]
        yield from (Table(("on the background clutter alone", "balanced"), cells), "")
    if unanswered := list(dict.fromkeys(name for row in results for name in row["unanswered"])):
        named = ", ".join(map(one_line, unanswered[:_CHANGES_SHOWN]))
        more = f"; {full_list} lists them all" if len(unanswered) > _CHANGES_SHOWN else ""
        yield from (
            f"{len(unanswered):,} samples produce NaN inside the model and get no prediction: {named}{more}.",
            "",
        )
    changes = [
        (row["variant"], *change.values()) for row in results for change in row["changed"][:_CHANGES_SHOWN]
    ]
    if changes:
        yield Table(("variant", "changed sample", "true class", "fp32 predicts", "it predicts"), changes)
        if len(changes) < sum(row["labels_changed"] for row in results):
            yield f"{full_list} lists them all."
        yield ""


def _shares_by_variant(report: dict[str, Any]) -> Iterator[tuple[str, Mapping[str, list[float | None]]]]:
    """Each table's title, and for each of its lines a share for each variant."""
    results = report["results"]
    yield "recall", {label: [row["recall"][label] for row in results] for label in results[0]["recall"]}
    if by := report.get("by"):
        names = (f"{group['value']} ({group['rows']:,} samples)" for group in by["groups"])
        shares = (list(group["accuracy"].values()) for group in by["groups"])
        yield by["column"], dict(zip(names, shares, strict=True))
    if noise := report.get("snr"):
        yield "added noise", {f"{line['snr_db']:g} dB": list(line["accuracy"].values()) for line in noise}
    if "kept_share" in results[0]:
        keys = {"known classes accepted": "kept_share", "other classes rejected": "rejected_share"}
        lines = {name: [row[key] for row in results] for name, key in keys.items()}
        yield "open-set rejection", {name: shares for name, shares in lines.items() if shares[0] is not None}


def _rows_scored(report: dict[str, Any]) -> str:
    text = f"{report['rows']:,} samples{units_of(report)}"
    if report["rows_not_selected"]:
        terms = " ".join(report["where"]) or "split=test"
        text += f"; {report['rows_not_selected']:,} left out as not {terms}"
    for why, count in report["rows_left_out"].items():
        text += f"; {count:,} left out as {_REASONS[why]}" if count else ""
    if others := report["other_classes"]:
        text += f" ({', '.join(others[:_CHANGES_SHOWN])}{', ...' * (len(others) > _CHANGES_SHOWN)})"
    return one_line(text)
