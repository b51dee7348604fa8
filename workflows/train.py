"""Data and a recipe -> a run folder."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from torch import nn

from ..edge.folders import locked
from ..evaluate.divergence import Yardstick
from ..export.confidence import with_temperature
from ..graph.from_torch import trace
from ..graph.run import Run, check_run_destination, save_run
from ..train.checkpoint import Checkpoint
from ..train.fitting import fingerprint, fit, load_task
from ..train.recipe import Recipe
from .kept_samples import kept_samples, split_as_for_training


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
    dataset, parts = split_as_for_training(data, recipe.data, train_where, test_where)
    task = load_task(recipe, parts)
    with _checkpoint_folder(out) as folder:
        trained = fit(recipe, task, seed, Checkpoint(folder, fingerprint(recipe, task, seed)))
        if isinstance(trained.classifier, nn.Module):
            network, forest = trained.classifier, None
        else:
            network, forest = None, trained.classifier.model_to_string()
        samples = kept_samples(task.training, task.validation, trained.scores)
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
        if network is not None:
            temperature = Yardstick.of(
                samples.validation_scores, samples.validation_labels, run.scores
            ).temperature
            run = with_temperature(run, temperature)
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
