"""Tables for people, JSON for programs."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..edge.manifest import Manifest, Variant


def print_json(report: Any) -> None:
    # JSON has no NaN or infinity, so they become null.
    print(json.dumps(json.loads(json.dumps(report), parse_constant=lambda _: None), indent=1))


def print_progress(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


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


def one_line(name: str) -> str:
    """With tabs, newlines and terminal codes written as escapes."""
    if name.isprintable():
        return name
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)


def percent(share: float | None) -> str:
    return "" if share is None else f"{share * 100:.2f} %"


def print_bundle(bundle: Path, manifest: Manifest) -> None:
    print(
        f"{bundle}: {len(manifest.classes)} classes, for {manifest.board}. "
        "Each variant agrees with its reference."
    )
    figure, title = "balanced_accuracy", "validation, balanced"
    if not manifest.origin.labelled:
        figure, title = "agreement", "agreement with fp32"
    print_table(
        ("variant", title, "verified on", ""),
        (
            (
                name,
                percent(entry.validation.get(figure)),
                ", ".join(entry.verified),
                _demerit(entry, manifest),
            )
            for name, entry in manifest.variants.items()
        ),
    )
    if manifest.origin.unknown_keep and figure != "agreement":
        print('A row that gets "unknown" counts as wrong.')
    print_reasons("was left out", manifest.left_out)


def _demerit(variant: Variant, manifest: Manifest) -> str:
    if variant.within_budget:
        return ""
    if (kept := variant.validation.get("kept_share", 1)) < (manifest.origin.unknown_keep or 0):
        return f"keeps only {percent(kept)} of the rows, so not the default"
    points = variant.validation["drop_points"]
    return f"over the accuracy budget (may lose {points:.2f} points), so not the default"
