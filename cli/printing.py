"""Tables for people, JSON for programs."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..edge.manifest import Manifest


def print_json(report: Any) -> None:
    print(json.dumps(report, indent=1))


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
