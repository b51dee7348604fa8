"""Train, quantize, export and report."""

from collections.abc import Sequence
from pathlib import Path

from ..edge.manifest import Manifest
from ..evaluate.metrics import MAX_DROP_POINTS, check_max_drop
from ..export.bundle import check_bundle_destination
from ..export.confidence import check_keep
from ..system.errors import InputError
from ..system.folders import beside
from ..train.forest import Trees
from ..train.recipe import Recipe
from .exporting import board_target, export_run
from .quantizing import quantize_run
from .reporting import Report, report_destination, write_report
from .training import train_run


def build(
    recipe: Recipe,
    data: Path,
    out: Path,
    *,
    board: str = "host",
    seed: int = 0,
    train_where: Sequence[str] = (),
    test_where: Sequence[str] = (),
    max_drop_points: float = MAX_DROP_POINTS,
    unknown_keep: float | None = None,
) -> tuple[Manifest, Report]:
    """The run folder stays beside the bundle, so that it can be exported again without training."""
    # What a later step would refuse is refused before the hours of training, not after.
    check_bundle_destination(out)
    report_destination(out)
    board_target(board)
    check_max_drop(max_drop_points)
    if unknown_keep is not None:
        check_keep(unknown_keep, isinstance(recipe.model, Trees))
    folder = beside(out, ".run")
    run = train_run(recipe, data, folder, seed=seed, train_where=train_where, test_where=test_where)
    try:
        quantize_run(folder, max_drop_points=max_drop_points)
        manifest = export_run(folder, out, board, unknown_keep)
    except InputError as error:
        raise InputError(
            f"{error}. The model is kept: `radaredge export {folder}` needs no training"
        ) from None
    try:
        return manifest, write_report(out, data if run.origin.rows and run.origin.rows.test else None)
    except InputError as error:  # test rows are read here for the first time
        raise InputError(
            f"{error}. The bundle {out} is whole; `radaredge report` will write its report"
        ) from None
