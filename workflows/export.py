"""A run folder -> a bundle."""

from pathlib import Path
from typing import cast

from rich.console import Console

from ..boards.emulation import verify_if_possible
from ..boards.profile import HOST, load_profile
from ..edge.manifest import Manifest, read_manifest
from ..edge.samples import Floats
from ..evaluate.metrics import accuracies
from ..export.bundle import check_bundle_destination, write_bundle
from ..export.native.target import Arch, Target
from ..graph.run import Samples, load_run

MAX_DROP_POINTS = 0.3


def export_run(folder: Path, out: Path, board: str = "host") -> Manifest:
    check_bundle_destination(out)
    target, run = board_target(board), load_run(folder)
    with Console(stderr=True).status("Running the reference") as status:
        write_bundle(
            run,
            out,
            lambda scores: _judge(run.samples, scores),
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


def _judge(kept: Samples, scores: Floats) -> tuple[dict[str, float], bool]:
    if not len(scores):
        return {}, True
    own, trained = (
        accuracies(s.argmax(axis=1), kept.validation_labels) for s in (scores, kept.validation_scores)
    )
    return own, (trained["balanced_accuracy"] - own["balanced_accuracy"]) * 100 <= MAX_DROP_POINTS
