"""A run folder -> a bundle."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from rich.console import Console

from ..boards.emulation import verify_if_possible
from ..boards.profile import HOST, load_profile
from ..edge.manifest import Manifest, read_manifest
from ..edge.samples import Floats
from ..evaluate.divergence import Yardstick
from ..evaluate.metrics import MAX_DROP_POINTS, accuracies
from ..export.bundle import check_bundle_destination, write_bundle
from ..export.confidence import with_unknown
from ..export.native.target import Arch, Target
from ..graph.run import Run, load_run


def export_run(folder: Path, out: Path, board: str = "host", unknown_keep: float | None = None) -> Manifest:
    """With `unknown_keep`, the bundle calls odd samples "unknown", and keeps that share of the others."""
    check_bundle_destination(out)
    target, run = board_target(board), load_run(folder)
    if run.plan:
        run = replace(
            run,
            origin={**run.origin, "max_drop_points": run.plan.notes.get("max_drop_points", MAX_DROP_POINTS)},
        )
    if unknown_keep is not None:
        run = with_unknown(run, unknown_keep)
    with Console(stderr=True).status("Running the reference") as status:
        write_bundle(
            run,
            out,
            partial(_judge, run),
            target,
            lambda name: status.update(f"Writing {name}"),
            verify_if_possible,
        )
    return read_manifest(out)


def board_target(board: str) -> Target | None:
    if board == HOST:
        return None
    profile = load_profile(board)
    return Target(
        profile.name, cast(Arch, profile.arch), frozenset(profile.features), profile.glibc, profile.qemu_cpu
    )


def _judge(run: Run, outputs: Sequence[Floats]) -> tuple[dict[str, float], bool]:
    kept, (scores, *unknown) = run.samples, outputs
    if not len(scores):
        return {}, True
    budget = run.origin.get("max_drop_points", MAX_DROP_POINTS)
    drop = Yardstick.of(kept.validation_scores, kept.validation_labels, run.scores).drop_points(
        scores, budget
    )
    found = {**accuracies(scores.argmax(axis=1), kept.validation_labels), "drop_points": drop}
    if unknown:
        found["kept_share"] = float((unknown[0] <= 0).mean())
    return found, drop <= budget and found.get("kept_share", 1) >= run.origin.get("unknown_keep", 0)
