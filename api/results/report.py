"""What `report` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...evaluate.doubts import doubts
from ...evaluate.findings import Findings, verdict
from ...evaluate.validation import validation_kind
from ...evaluate.wording import baseline_table
from .events import event_table
from .standing import baseline_blocks, group_blocks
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
    def doubts(self) -> list[Record]:
        """Why "Ship" is withheld from the model: `kind`, `is_proven`, `reason` and `advice`."""
        findings = self.findings
        found = doubts(findings.manifest, self.variant, findings.comparison) if self.variant else []
        return [doubt._asdict() for doubt in found]

    @property
    def baselines(self) -> list[Record]:
        """The model, the quick baselines, the majority class and chance, side by side."""
        return baseline_table(self.findings.standing)

    @property
    def groups(self) -> list[Record]:
        """Each test group's `value`, `rows` and `accuracy` by variant."""
        return list(self.findings.standing.get("groups", ()))

    @property
    def events(self) -> dict[str, Record]:
        """By variant, as `compare` gives them."""
        return dict(self.findings.standing.get("events", {}).get("variants", {}))

    @property
    def conclusion(self) -> tuple[Block, ...]:
        standing, variants = self.findings.standing, [self.variant] if self.variant else []
        tables = *group_blocks(standing, variants), *(baseline_blocks(standing) if self.baselines else ())
        return *tables, *event_table(standing), self.verdict, f"The report is {self.file}"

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
        scored_on = "test" if self.findings.comparison else validation_kind(self.findings.manifest.origin)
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
