"""Tables for people, JSON for programs."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..edge.manifest import Manifest


def print_json(report: Any) -> None:
    print(json.dumps(report, indent=1))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(title, justify="right" if place else "left") for place, title in enumerate(header))
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*row)
    # So wide that no figure is ever cut short; users' names are never markup.
    Console(width=400, markup=False, emoji=False, highlight=False).print(table)


def print_reasons(what: str, reasons: Mapping[str, str]) -> None:
    for name, reason in reasons.items():
        print(f"{name} {what}: {reason}")


def percent(share: float | None) -> str:
    return "" if share is None else f"{share * 100:.2f} %"


def print_bundle(bundle: Path, manifest: Manifest) -> None:
    print(
        f"{bundle}: {len(manifest.classes)} classes, for {manifest.board}. Each variant agrees with its reference."
    )
    print_table(
        ("variant", "validation, balanced", "verified on", ""),
        (
            (
                name,
                percent(entry.validation.get("balanced_accuracy")),
                ", ".join(entry.verified),
                "" if entry.within_budget else "over the accuracy budget, so not the default",
            )
            for name, entry in manifest.variants.items()
        ),
    )
    print_reasons("was left out", manifest.left_out)


def print_comparison(report: dict[str, Any]) -> None:
    left_out = "".join(
        f"; {count:,} left out as {why.replace('_', ' ')}"
        for why, count in report["rows_left_out"].items()
        if count
    )
    print_reasons("cannot run here", report["skipped"])
    print(f"{report['rows']:,} rows{left_out}. Labels changed are against {report['baseline']}.")
    print_table(
        ("variant", "accuracy", "balanced", "labels changed", "file KB"),
        (
            (
                row["variant"],
                percent(row["accuracy"]),
                percent(row["balanced_accuracy"]),
                str(row["labels_changed"]),
                f"{row['file_bytes'] / 1000:,.0f}",
            )
            for row in report["results"]
        ),
    )


def print_bench(report: dict[str, Any]) -> None:
    columns = {
        "threads": ("threads", "d"),
        **{f"{name} us": (f"{name}_us", ",.1f") for name in ("p50", "p90", "p99", "max")},
        "samples/s": ("samples_per_s", ",.0f"),
        "load ms": ("load_ms", ".1f"),
        "peak MB": ("peak_memory_mb", ".1f"),
    }
    print(f"Measured on {report['machine']['cpu']}, one sample a call.")
    print_table(
        ("variant", *columns),
        (
            (row["variant"], *(format(row[key], form) for key, form in columns.values()))
            for row in report["results"]
        ),
    )
    print_reasons("cannot run here", report["skipped"])
