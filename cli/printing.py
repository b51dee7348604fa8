"""Tables for people, JSON for programs."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..api.results.tables import Block, Table, as_text, reasons


def print_json(report: Any) -> None:
    # JSON has no NaN or infinity, so they become null.
    print(json.dumps(json.loads(json.dumps(report), parse_constant=lambda _: None), indent=1))


def print_progress(line: object) -> None:
    print(line, file=sys.stderr, flush=True)


def print_error(message: str) -> None:
    """On one line, whatever the message holds."""
    print("error:", *message.splitlines(), file=sys.stderr)


def print_blocks(blocks: Iterable[Block]) -> None:
    for block in blocks:
        print(as_text([block]))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print_blocks([Table(header, list(rows))])


def print_reasons(what: str, why: Mapping[str, str]) -> None:
    print_blocks(reasons(what, why))
