"""Data and a recipe -> a run folder."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from torch import nn

from ..datasets.collection import open_dataset
from ..datasets.hashes import sample_hashes
from ..datasets.splits import split_dataset
from ..edge.folders import locked
from ..graph.from_torch import trace
from ..graph.run import Run, Samples, check_run_destination, save_run
from ..train.checkpoint import Checkpoint
from ..train.fitting import MAX_VALIDATION_ROWS, fingerprint, fit, load_task
from ..train.recipe import Recipe

_CALIBRATION_ROWS = 1024


def train_run(
    recipe: Recipe,
    data: Path,
    out: Path,
    *,
    seed: int = 0,
    train_where: Sequence[str] = (),
    test_where: Sequence[str] = (),
) -> Run:
    """After a kill, the same call goes on from the last checkpoint and gives the same run."""
    check_run_destination(out)
    dataset = open_dataset(data)
    parts = split_dataset(
        dataset,
        validation_share=recipe.data.validation_share,
        test_share=recipe.data.test_share,
        train_where=train_where,
        test_where=test_where,
    )
    task = load_task(recipe, parts)
    with _checkpoint_folder(out) as folder:
        trained = fit(recipe, task, seed, Checkpoint(folder, fingerprint(recipe, task, seed)))
        if isinstance(trained.classifier, nn.Module):
            network, forest = trained.classifier, None
        else:
            network, forest = None, trained.classifier.model_to_string()
        validation = task.validation.balanced_subset(MAX_VALIDATION_ROWS)
        samples = Samples(
            calibration=task.training.balanced_subset(_CALIBRATION_ROWS).x,
            validation=validation.x,
            validation_labels=validation.y,
            validation_scores=trained.scores(validation.x),
            seen=np.union1d(sample_hashes(task.training.x), sample_hashes(task.validation.x)),
        )
        rows = {name: len(part.rows) for name, part in vars(parts).items()}
        origin = {
            "recipe": recipe.model_dump(mode="json", exclude_none=True),
            "seed": seed,
            "train_where": list(train_where),
            "test_where": list(test_where),
            "rows": {**rows, "unused": len(dataset.rows) - sum(rows.values())},
            **trained.notes,
        }
        graph = trace(trained.front_end, network, task.spec.float_shape)
        run = Run(graph, task.classes, task.spec, samples, origin, forest)
        save_run(run, out)
    return run


@contextmanager
def _checkpoint_folder(out: Path) -> Iterator[Path]:
    """Beside `out`, which appears only when whole. It outlives a failure if it holds a checkpoint."""
    target = out.resolve()
    folder = target.with_name(f".{target.name}.checkpoint")
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder, out):
        try:
            yield folder
        except BaseException:
            if not any(folder.iterdir()):
                folder.rmdir()
            raise
        shutil.rmtree(folder)
