"""What `report` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...evaluate.findings import Findings, verdict
from .tables import Block, Record, Result, Table, percent


@dataclass(frozen=True, repr=False)
class Report(Result):
    file: Path
    findings: Findings

    @property
    def variant(self) -> str:
        """The one that the verdict is about."""
        return self.findings.choice

    @property
    def verdict(self) -> str:
        return verdict(self.findings)

    @property
    def conclusion(self) -> tuple[str, str]:
        return self.verdict, f"The report is {self.file}"

    @property
    def rows(self) -> list[Record]:
        """Each variant. Its accuracy is that on the test rows, if any were scored."""
        return [
            {
                "variant": name,
                "accuracy": self.findings.accuracy(name),
                "p50_us": (self.findings.timing(name) or {}).get("p50_us"),
                "file_bytes": size,
            }
            for name, size in self.findings.file_bytes.items()
        ]

    def __fspath__(self) -> str:
        return str(self.file)

    def _blocks(self) -> Iterator[Block]:
        scored_on = "test" if self.findings.comparison else "validation"
        yield Table(
            ("variant", f"{scored_on} accuracy", "p50 us", "file KB"),
            [
                (
                    row["variant"],
                    percent(row["accuracy"]),
                    "" if row["p50_us"] is None else f"{row['p50_us']:,.1f}",
                    f"{row['file_bytes'] / 1000:,.0f}",
                )
                for row in self.rows
            ],
        )
        yield from self.conclusion
