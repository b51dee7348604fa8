"""What a protocol finds, and its forms as Markdown, CSV, JSON and pictures."""

import csv
import io
import json
import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ...evaluate.figures import png
from ..result_files import write_result_files


@dataclass(frozen=True)
class Measured:
    values: tuple[float, ...]  # one for each seed
    digits: int = 2

    @property
    def mean(self) -> float:
        return statistics.fmean(self.values)

    @property
    def spread(self) -> float | None:
        """The sample standard deviation, which one seed does not have."""
        return statistics.stdev(self.values) if len(self.values) > 1 else None

    def __str__(self) -> str:
        spread = "" if self.spread is None else f" ± {self.spread:.{self.digits}f}"
        return f"{self.mean:.{self.digits}f}{spread}"


def percent(shares: Iterable[float]) -> Measured:
    return Measured(tuple(100 * float(share) for share in shares))


Cell = str | int | Measured


@dataclass(frozen=True)
class Table:
    name: str  # of its file
    title: str
    columns: list[str]
    rows: list[list[Cell]]


@dataclass(frozen=True)
class Results:
    method: str
    notes: list[str]  # the data and the settings, and where they fall short of the paper's
    tables: list[Table]
    figures: dict[str, Figure]

    def as_json(self) -> dict[str, Any]:
        def plain(cell: Cell) -> Any:
            if isinstance(cell, Measured):
                return {"mean": cell.mean, "spread": cell.spread, "values": cell.values}
            return cell

        tables = {
            table.name: {
                "title": table.title,
                "rows": [dict(zip(table.columns, map(plain, row), strict=True)) for row in table.rows],
            }
            for table in self.tables
        }
        figures = [f"{name}.png" for name in self.figures]
        return {"method": self.method, "notes": self.notes, "tables": tables, "figures": figures}


def write_results(results: Results, trials_folder: Path) -> None:
    """Beside that folder."""
    contents = {
        **{f"{table.name}.csv": _csv(table).encode() for table in results.tables},
        **{f"{name}.png": png(figure) for name, figure in results.figures.items()},
        "results.json": json.dumps(results.as_json(), indent=1).encode(),
        "results.md": _markdown(results).encode(),
    }
    write_result_files(trials_folder, contents)


def _csv(table: Table) -> str:
    """A measured column becomes two, for the mean and the spread."""
    places = range(len(table.columns))
    measured = [any(isinstance(row[place], Measured) for row in table.rows) for place in places]

    def cells(cell: Cell, wide: bool) -> list[object]:
        if isinstance(cell, Measured):
            return [round(cell.mean, 4), None if cell.spread is None else round(cell.spread, 4)]
        # A spreadsheet would run a class name such as "=A1" as a formula.
        formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        return [f"'{cell}" if formula else cell, *[None] * wide]

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    names = [[name, f"{name} spread"][: 1 + wide] for name, wide in zip(table.columns, measured, strict=True)]
    writer.writerow(part for pair in names for name in pair for part in cells(name, False))
    for row in table.rows:
        writer.writerow(part for place in places for part in cells(row[place], measured[place]))
    return text.getvalue()


def _markdown(results: Results) -> str:
    def escaped(cell: Cell) -> str:
        return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(str(cell).split()))

    lines = [f"# {results.method}", "", *(f"- {escaped(note)}" for note in results.notes)]
    for table in results.tables:
        grid: list[Sequence[Cell]] = [table.columns, ["---"] * len(table.columns), *table.rows]
        lines += ["", f"## {escaped(table.title)}", ""]
        lines += ["| " + " | ".join(map(escaped, row)) + " |" for row in grid]
    for name in results.figures:
        lines += ["", f"![{name}]({name}.png)"]
    return "\n".join(lines) + "\n"
