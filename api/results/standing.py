"""The tables of baselines, of accuracy by group, and of the candidates that `auto` tried."""

from collections.abc import Iterator, Sequence

from ...evaluate.validation import validation_kind
from ...evaluate.wording import Comparison, baseline_table, baselines_note, top_candidates
from ...system.origin import Origin
from .tables import Block, Table, one_line, percent

_MOST_GROUPS, _WORST_GROUPS = 30, 8


def baseline_blocks(comparison: Comparison) -> Iterator[Block]:
    yield Table(
        ("classifier", "accuracy", "balanced", ""),
        [
            (row["name"], percent(row["accuracy"]), percent(row["balanced_accuracy"]), row["outcome"] or "")
            for row in baseline_table(comparison)
        ],
    )
    yield from (baselines_note(comparison), "")


def group_blocks(comparison: Comparison, variants: Sequence[str]) -> Iterator[Block]:
    if not (groups := comparison.get("groups")) or not variants:
        return
    shown = groups
    if len(groups) > _MOST_GROUPS:
        shown = sorted(groups, key=lambda group: group["accuracy"][variants[0]])[:_WORST_GROUPS]
    yield Table(
        ("group", "samples", *variants),
        [
            (
                one_line(group["value"]),
                f"{group['rows']:,}",
                *(percent(group["accuracy"][name]) for name in variants),
            )
            for group in shown
        ],
    )
    if len(shown) < len(groups):
        yield f"These are the worst of {len(groups):,} groups; the report lists them all."
    yield ""


def leaderboard_blocks(origin: Origin) -> Iterator[Block]:
    if not origin.leaderboard:
        return
    yield Table(
        ("candidate", f"{validation_kind(origin)}, balanced", "estimated us", "weight"),
        [
            (
                entry["name"],
                percent(entry["balanced_accuracy"]),
                "" if entry["latency_us"] is None else f"{entry['latency_us']:,.1f}",
                f"{entry['weight']:.2f}" if entry["weight"] else "",
            )
            for entry in top_candidates(origin)
        ],
    )
    yield ""
