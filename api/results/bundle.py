"""A bundle, as `export` and `build` hand it on."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ...edge.manifest import Manifest, Variant
from ...evaluate.int8_wording import budget_outcome
from ...evaluate.validation import validation_figures, validation_kind
from .events import chosen_settings
from .run_summary import data_notes, row_counts
from .standing import leaderboard_blocks
from .tables import Block, Record, Result, Table, percent, reasons

if TYPE_CHECKING:
    from .report import Report
    from .trained_run import TrainedRun


@dataclass(frozen=True, repr=False)
class Bundle(Result):
    """Stands for its folder wherever a path is taken, as in `radaredge.edge.load`."""

    path: Path
    name: str  # the path as it was given
    manifest: Manifest
    run: "TrainedRun"

    @property
    def classes(self) -> list[str]:
        return self.manifest.classes

    @property
    def board(self) -> str:
        return self.manifest.board

    @property
    def variants(self) -> list[str]:
        return list(self.manifest.variants)

    @property
    def rows(self) -> list[Record]:
        """Each variant, and its figures on the validation rows."""
        return [
            {
                "variant": name,
                **validation_figures(self.manifest, name),
                "within_budget": entry.within_budget,
                "verified_on": ", ".join(entry.verified),
            }
            for name, entry in self.manifest.variants.items()
        ]

    def __fspath__(self) -> str:
        return str(self.path)

    def _blocks(self) -> Iterator[Block]:
        return bundle_summary(self.name, self.manifest)


@dataclass(frozen=True, repr=False)
class BuiltBundle(Bundle):
    """`build` also scores it, times it and writes its report."""

    report: "Report"

    @property
    def verdict(self) -> str:
        return self.report.verdict

    def _blocks(self) -> Iterator[Block]:
        yield row_counts(self.manifest.origin)
        yield from data_notes(self.manifest.input, self.manifest.origin)
        yield from leaderboard_blocks(self.manifest.origin)
        yield from chosen_settings(self.manifest.classes, self.manifest.input, self.manifest.origin)
        if self.report.findings.int8:
            yield budget_outcome(self.report.findings.int8)
        yield from bundle_summary(self.name, self.manifest)
        yield from self.report.conclusion


def bundle_summary(name: str, manifest: Manifest) -> Iterator[Block]:
    yield (
        f"{name}: {len(manifest.classes)} classes, for {manifest.board}. "
        "Each variant agrees with its reference."
    )
    figure, title = "balanced_accuracy", f"{validation_kind(manifest.origin)}, balanced"
    if not manifest.origin.labelled:
        figure, title = "agreement", "agreement with fp32"
    yield Table(
        ("variant", title, "verified on", ""),
        [
            (
                variant,
                percent(validation_figures(manifest, variant).get(figure)),
                ", ".join(entry.verified),
                _why_not_default(entry, manifest),
            )
            for variant, entry in manifest.variants.items()
        ],
    )
    if manifest.origin.cross_validation:
        yield "That is the float model's figure, from before it was refitted on all the folds."
    if manifest.origin.unknown_keep and figure != "agreement":
        yield 'A sample that is rejected as "unknown" counts as an error.'
    yield from reasons("was left out", manifest.left_out)


def _why_not_default(variant: Variant, manifest: Manifest) -> str:
    if variant.within_budget:
        return ""
    if (kept := variant.validation.get("kept_share", 1)) < (manifest.origin.unknown_keep or 0):
        return f"accepts only {percent(kept)} of the known samples, so not the default"
    points = variant.validation["drop_points"]
    return f"over the accuracy budget (may lose {points:.2f} points), so not the default"
