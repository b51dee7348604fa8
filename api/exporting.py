"""A run folder -> a bundle."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from rich.console import Console

from ..boards.emulation import verify_if_possible
from ..boards.profile import HOST, load_profile
from ..datasets.scores import Labels
from ..edge.dead_sensor import dead_rows
from ..edge.manifest import Manifest, read_manifest
from ..evaluate.chance import validation_size
from ..evaluate.divergence import Yardstick
from ..evaluate.metrics import MAX_DROP_POINTS, accuracies, answers_of
from ..export.bundle import check_bundle_destination, write_bundle
from ..export.bundle_input import bundle_input
from ..export.confidence import with_unknown
from ..export.native.target import Arch, Target
from ..graph.run import Run, load_run
from ..recordings.samples import Floats


def export_run(folder: Path, out: Path, board: str = "host", unknown_keep: float | None = None) -> Manifest:
    """With `unknown_keep`, the bundle calls odd samples "unknown", and keeps that share of the others."""
    check_bundle_destination(out)
    target, run = board_target(board), load_run(folder)
    if run.plan and not run.plan.int8_nodes:
        run = replace(run, plan=None)
    if run.plan:
        budget = run.plan.notes.get("max_drop_points", MAX_DROP_POINTS)
        run = replace(run, origin=replace(run.origin, max_drop_points=budget))
    if unknown_keep is not None:
        run = with_unknown(run, unknown_keep)
    with Console(stderr=True).status("Running the reference") as status:
        write_bundle(
            run,
            out,
            Validator(run),
            target,
            lambda update: status.update(update.detail.capitalize()),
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


class Validator:
    """Measures what each variant gives the user on the validation rows, "unknown" counting as wrong.

    The first variant is fp32. The others are held against its figure, so that the budget and the figures
    printed beside it cannot disagree.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        spec = bundle_input(run)
        self._dead_rows = dead_rows(spec.as_recorded(run.samples.validation), spec)
        self._baseline: Labels | None = None

    def __call__(self, outputs: Sequence[Floats]) -> tuple[dict[str, float], bool]:
        run, (scores, *unknown) = self._run, outputs
        if not len(scores):
            return {}, True
        budget = MAX_DROP_POINTS if run.origin.max_drop_points is None else run.origin.max_drop_points
        yardstick = Yardstick.of_run(run)
        drop, answers = yardstick.drop_points(scores, budget), answers_of(scores, *unknown[:1])
        answers[self._dead_rows] = len(run.classes)
        if yardstick.labels is None:
            found = {"agreement": float((answers_of(scores) == answers_of(yardstick.scores)).mean())}
        else:
            self._baseline = answers if self._baseline is None else self._baseline
            drop = max(drop, yardstick.measured_points(answers, self._baseline))
            found = {**accuracies(answers, yardstick.labels), **validation_size(run)}
        found["drop_points"] = drop
        if run.origin.unknown_keep:
            found["kept_share"] = float((unknown[0] <= 0).mean())
        return found, drop <= budget and found.get("kept_share", 1) >= (run.origin.unknown_keep or 0)
