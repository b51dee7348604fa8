"""A recipe and labelled arrays -> a trained recogniser, still as torch modules or LightGBM trees."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import torch
from torch import Tensor, nn

from ..datasets.scores import balanced_accuracy
from ..datasets.splits import Parts
from ..graph.lightgbm_reader import booster_scores
from ..recordings.readers import Reading
from ..recordings.readers.column_matching import model_columns
from ..recordings.readers.column_roles import is_label_code
from ..recordings.samples import Floats, InputSpec
from ..system.errors import InputError
from ..system.progress import Progress, Update, silent
from ..system.spelling import option
from .augment.choice import augmenter, check_augment, harmless
from .checkpoint import Checkpoint
from .forest import Trees, grow_forest
from .front_ends.chips import Chip
from .front_ends.guided import Guided
from .front_ends.values import PlainValues
from .losses import balancing_weights, sample_losses
from .networks.autoencoder import EncoderClassifier, Reconstruction
from .networks.own import OwnModule
from .oversampling import oversampled
from .recipe import Recipe
from .survey import Survey
from .task import Labelled, Task, outputs
from .trainer import History, Validation, optimise, seeded, training_device

MAX_VALIDATION_ROWS = 4096  # scored after every epoch, and kept in the run folder
_WIDEST_TIE = 0.005
_SURVEYED_ROWS = 100


@dataclass(frozen=True)
class Recogniser:
    front_end: nn.Module
    classifier: nn.Module | lightgbm.Booster  # a network gives logits
    notes: dict[str, Any]  # plain JSON: size, history, and what the front end learned

    def scores(self, x: Floats) -> Floats:
        """(n, *float_shape) -> (n, classes) probabilities."""
        if isinstance(self.classifier, nn.Module):
            return outputs(nn.Sequential(self.front_end, self.classifier, nn.Softmax(1)), x)
        return booster_scores(self.classifier, outputs(self.front_end, x))


def load_task(recipe: Recipe, parts: Parts) -> Task:
    """The recipe's front end and the shapes of the training and validation rows settle the input."""
    rows, classes = (*parts.training.rows, *parts.validation.rows), parts.training.classes
    reading = parts.training.settled(Reading().changed(recipe.reading))

    def input_from(step: int) -> tuple[InputSpec, list[str]]:
        has_chips = isinstance(recipe.front_end, Chip | Guided)
        survey = Survey.of(parts.training.subset(rows[::step]), reading, with_values=has_chips)
        spec, assumed = recipe.front_end.input_spec(survey)
        if reading.iq_order in ("iq", "qi") and spec.float_shape[-1] != 2:
            raise InputError(
                f"{rows[0].name}: has no I and Q, so {option('iq_order')} does not apply; leave it out"
            )
        takes_rows_as_they_are = (
            isinstance(recipe.front_end, PlainValues) and not recipe.front_end.standardise
        )
        allow_missing = isinstance(recipe.model, Trees) and takes_rows_as_they_are
        return replace(spec, reading=reading, allow_missing=allow_missing), assumed

    def task_from(step: int) -> Task:
        spec, assumed = input_from(step)
        check_augment(recipe.augment, recipe.front_end, spec)
        training, validation = (
            Labelled.of(part, spec, classes) for part in (parts.training, parts.validation)
        )
        if not recipe.reading.get("columns"):
            _check_no_class_column(training, model_columns(reading), parts.training.path)
        return Task(spec, classes, training, validation, tuple(assumed))

    # Surveying every file would read each twice. That is worth it only if some do not fit the others.
    step = math.ceil(len(rows) / _SURVEYED_ROWS)
    try:
        return task_from(step)
    except InputError:
        if step == 1:
            raise
    return task_from(1)


def _check_no_class_column(training: Labelled, columns: list[str], source: Path) -> None:
    """No one file of a class folder shows that its constant column is the number of its class."""
    if len(columns) < 2 or training.x.shape[-1] != len(columns):
        return
    first_rows = training.x.reshape(len(training.x), -1, len(columns))[:, 0]
    for place in np.flatnonzero(first_rows[0] == first_rows[0].round()):
        if is_label_code(first_rows[:, place].astype(np.float64), training.y):
            raise InputError(
                f"{source}: column {columns[place]!r} numbers the classes, and a model would learn nothing "
                f"else; list the measurements with {option('columns')}"
            )


def fingerprint(recipe: Recipe, task: Task, seed: int) -> str:
    """Equal for two calls of `fit` that give the same recogniser."""
    settings = recipe.model_dump_json(exclude={"name"}), task.spec, task.classes, seed, version("radaredge")
    code = recipe.model.code() if isinstance(recipe.model, OwnModule) else b""
    return blake2b(
        repr(settings).encode() + code + task.training.digest() + task.validation.digest()
    ).hexdigest()


def fit(
    recipe: Recipe, task: Task, seed: int, checkpoint: Checkpoint | None = None, progress: Progress = silent
) -> Recogniser:
    if not 0 <= seed < 2**31:
        raise InputError(f"the seed must be from 0 to {2**31 - 1}, not {seed}")
    front_end, notes = recipe.front_end.fit(task, seed)
    augment, probed = harmless(recipe.augment, recipe.front_end, front_end, task)
    varied, learned = augmenter(augment, recipe.front_end, task)
    # Without augmentation the front end needs to run only once, and SMOTE can work on its output.
    training = task.training if augment.active else task.training.through(front_end)
    if recipe.data.smote:
        training = oversampled(training, task.classes, seed)
    validation = task.validation.balanced_subset(MAX_VALIDATION_ROWS).through(front_end)

    def inputs(rows: Tensor) -> Tensor:
        batch = torch.from_numpy(training.x[rows.numpy()])
        if augment.active:
            batch = front_end(varied(batch))
        return batch.to(training_device())

    classifier: nn.Module | lightgbm.Booster
    if isinstance(recipe.model, Trees):
        progress(Update(recipe.name, "growing trees"))
        classifier, history = grow_forest(
            recipe.model, recipe.loss, training, validation, len(task.classes), seed
        )
        size = {"trees": classifier.num_trees()}
    else:
        with seeded(seed):
            classifier = recipe.model.build(validation.x.shape[1:], len(task.classes))
        history = _train_network(
            recipe, classifier, inputs, torch.from_numpy(training.y), validation, seed, checkpoint, progress
        )
        size = _size(classifier)
    accuracy = history.validation[history.chosen_epoch - 1]
    notes = {
        **size,
        "validation_balanced_accuracy": accuracy,
        **notes,
        **learned,
        **probed,
        "assumed": [*task.assumed, *notes.get("assumed", ()), *probed.get("assumed", ())],
        "history": asdict(history),
    }
    return Recogniser(front_end.eval(), classifier, notes)


def untrained(recipe: Recipe, task: Task, seed: int) -> Recogniser:
    """As large and as fast as what `fit` gives. Trees have no size until they are grown, so they are."""
    if isinstance(recipe.model, Trees):
        return fit(recipe, task, seed)
    front_end, _ = recipe.front_end.fit(task, seed)
    with seeded(seed):
        network = recipe.model.build(outputs(front_end, task.training.x[:1]).shape[1:], len(task.classes))
    return Recogniser(front_end, network.eval(), _size(network))


def _size(network: nn.Module) -> dict[str, int]:
    return {"parameters": sum(parameter.numel() for parameter in network.parameters())}


def _train_network(
    recipe: Recipe,
    network: nn.Module,
    inputs: Callable[[Tensor], Tensor],
    labels: Tensor,
    validation: Labelled,
    seed: int,
    checkpoint: Checkpoint | None,
    progress: Progress,
) -> History:
    if isinstance(network, EncoderClassifier):
        reconstruction = Reconstruction(network)
        optimise(
            reconstruction,
            lambda rows, _: reconstruction(inputs(rows)),
            len(labels),
            network.design.pretraining,
            seed=seed,
            checkpoint=checkpoint and checkpoint.for_stage("pretraining"),
            title=f"{recipe.name}, pretraining",
            progress=progress,
        )
    device = training_device()
    balance = balancing_weights(labels, int(labels.max()) + 1).to(device)

    def objective(rows: Tensor, step: int) -> Tensor:
        loss = sample_losses(
            recipe.loss, network(inputs(rows)), labels[rows].to(device), balance, step
        ).mean()
        return loss + network.penalty() if isinstance(network, EncoderClassifier) else loss

    def accuracy() -> float:
        logits = outputs(network, validation.x)
        if not np.isfinite(logits).all():
            raise InputError(f"{recipe.name} diverged; lower training.learning_rate")
        return balanced_accuracy(logits.argmax(1), validation.y)

    # Validation saturates, and a lead of one row is luck. The later epoch has had the lower rate.
    each_epoch = Validation(accuracy, tie=min(1.5 / len(validation.y), _WIDEST_TIE))
    return optimise(
        network,
        objective,
        len(labels),
        recipe.training,
        seed=seed,
        validation=each_epoch,
        checkpoint=checkpoint,
        title=recipe.name,
        progress=progress,
    )
