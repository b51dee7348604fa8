"""Train, quantize and export."""

from collections.abc import Sequence
from pathlib import Path

from ..edge.manifest import Manifest
from ..export.bundle import check_bundle_destination
from ..train.recipe import Recipe
from .export import board_target, export_run
from .quantize import quantize_run
from .train import train_run


def run_folder_of(bundle: Path) -> Path:
    """Beside the bundle, so that it can be exported again without training."""
    whole = bundle.resolve() if bundle.name in ("", "..") else bundle
    return whole.with_name(f"{whole.name}.run")


def build(
    recipe: Recipe,
    data: Path,
    out: Path,
    *,
    board: str = "host",
    seed: int = 0,
    train_where: Sequence[str] = (),
    test_where: Sequence[str] = (),
) -> Manifest:
    # What export would refuse is refused before the hours of training, not after.
    check_bundle_destination(out)
    board_target(board)
    folder = run_folder_of(out)
    run = train_run(recipe, data, folder, seed=seed, train_where=train_where, test_where=test_where)
    if run.forest is None:
        quantize_run(folder)
    return export_run(folder, out, board)
