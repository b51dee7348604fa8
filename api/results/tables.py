"""Lines and tables, as plain text and as HTML."""

import html
import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


Block = str | Table  # a string is a line, and an empty one a gap
Record = dict[str, Any]


class Result(ABC):
    """Shows itself in a terminal and in a notebook."""

    @property
    @abstractmethod
    def rows(self) -> list[Record]:
        """The main table, with numbers as numbers, for `pandas.DataFrame`."""

    @abstractmethod
    def _blocks(self) -> Iterable[Block]: ...

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return as_html(self._blocks())


def as_text(blocks: Iterable[Block]) -> str:
    return "\n".join(block if isinstance(block, str) else _table_text(block) for block in blocks)


def as_html(blocks: Iterable[Block]) -> str:
    parts = (_tag("p", block) if isinstance(block, str) else _table_html(block) for block in blocks if block)
    # The classes keep a notebook from reading dollar signs in users' names as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def reasons(what: str, why: Mapping[str, str]) -> Iterator[str]:
    return (f"{name} {what}: {reason}" for name, reason in why.items())


def one_line(name: str) -> str:
    """With tabs, newlines and terminal codes written as escapes."""
    if name.isprintable():
        return name
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)


def percent(share: float | None) -> str:
    return "" if share is None else f"{share * 100:.2f} %"


def without_nesting(record: Mapping[str, Any]) -> Record:
    """The entries that fit in a table's cell."""
    return {key: value for key, value in record.items() if not isinstance(value, dict | list | tuple)}


def _table_text(table: Table) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Column
    from rich.table import Table as Grid

    columns = (Column(text, justify="right" if place else "left") for place, text in enumerate(table.header))
    grid = Grid(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in table.rows:
        grid.add_row(*row)
    text = io.StringIO()
    # So wide that no figure is ever cut short; users' names are never markup.
    Console(file=text, width=400, markup=False, emoji=False, color_system=None, force_jupyter=False).print(
        grid
    )
    return text.getvalue().removesuffix("\n")


def _table_html(table: Table) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(_tag(tag, cell) for cell in cells)}</tr>"

    body = "".join(line("td", row) for row in table.rows)
    return f"<table><thead>{line('th', table.header)}</thead><tbody>{body}</tbody></table>"


def _tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(text)}</{name}>"
