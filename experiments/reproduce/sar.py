"""Res-SeXDSCnet without augmentation, and its five ablations."""

from functools import partial

import numpy as np
from torch import nn

from ...evaluate import figures
from ...recordings.samples import Floats
from ...train.recogniser import Recogniser
from ...train.task import outputs
from .mstar import NOT_MSTAR, STEEP_TESTS, holds
from .results import Cell, Results, Table, percent
from .study import Study

_PAPER_EPOCHS, PAPER_SEEDS = 100, 10
_PAPER = (
    f"training.epochs={_PAPER_EPOCHS}",
    "training.epoch_samples=2000000",
    "training.batch_size=56",
    "training.least_steps=1",
    "training.optimiser=adamw",
    "training.learning_rate=0.001",
    "training.rate=constant",
    "training.weight_decay=0",
    "loss.label_smoothing=0",
    "augment=false",
    "features.blur=0",
    "features.level=keep",
    "model.excite=true",
    "model.widths=16,32,64,96,128",
    "model.modules=1,2,4,6,4",
    "model.branches=3,3,2,1,1",
)
_QUICK = ("front_end.size=32", "model.widths=4,4,8,8,8", "model.modules=1,1,1,1,1")

_WHOLE, _NO_EXCITE = "Res-SeXDSCnet", "no squeeze and excitation"
# name: (overrides, the paper's accuracy as far as its text gives it)
_NETWORKS = {
    _WHOLE: ((), "99.0"),
    "only three-branch modules": (("model.branches=3,3,3,3,3",), "98.2"),
    "only two-branch modules": (("model.branches=2,2,2,2,2",), ""),
    "only one-branch modules": (("model.branches=1,1,1,1,1",), ""),
    _NO_EXCITE: (("model.excite=false",), ""),
    "plain separable stack": (("model.branches=1,1,1,1,1", "model.excite=false", "model.residual=false"), ""),
}


def run(study: Study) -> Results:
    recipes = {
        name: study.recipe("sar", name, *_PAPER, *(_QUICK if study.quick else ()), *changes)
        for name, (changes, _) in _NETWORKS.items()
    }
    with study.dataset("sar", **({"train": [30], "test": [10]} if study.quick else {})) as dataset:
        steep = STEEP_TESTS if holds(dataset, *STEEP_TESTS.values()) else {}
        experiment = study.experiment(dataset, recipes[_WHOLE], tests={"test": (), **steep})
    classes, test = experiment.task.classes, experiment.test
    pictures = partial(_first_stage, test.x[:1])
    outcomes = study.trials.run(
        {
            name: [study.trials.of_recipe(recipe, experiment, seed, pictures) for seed in study.seeds]
            for name, recipe in recipes.items()
        }
    )

    accuracy: list[list[Cell]] = [
        [
            name,
            runs[0].notes["parameters"],
            _NETWORKS[name][1],
            *(percent(one.accuracy(experiment, part) for one in runs) for part in experiment.tests),
        ]
        for name, runs in outcomes.items()
    ]
    answers = [one.arrays["test"].argmax(1) for one in outcomes[_WHOLE]]
    recall: list[list[Cell]] = [
        [classes[label], percent(np.mean(given[test.y == label] == label) for given in answers)]
        for label in np.unique(test.y)
    ]
    epochs = recipes[_WHOLE].training.epochs
    notes = [
        *study.notes(experiment),
        f"No augmentation, batch 56, Adam at 0.001, {epochs} epochs. "
        f"The paper has {_PAPER_EPOCHS} epochs and {PAPER_SEEDS} seeds.",
        "The steeper tests hold 2S1, BRDM_2 and ZSU_23_4, scored among all classes." if steep else NOT_MSTAR,
    ]
    tables = [
        Table("accuracy", "Accuracy (%)", ["network", "parameters", "paper", *experiment.tests], accuracy),
        Table("classes", f"{_WHOLE} by class (%)", ["class", "recall"], recall),
    ]
    learning = {name: [one.notes["history"]["validation"] for one in runs] for name, runs in outcomes.items()}
    maps = {name: outcomes[name][0].arrays["maps"] for name in (_WHOLE, _NO_EXCITE)}
    scores = {_WHOLE: outcomes[_WHOLE][0].arrays["test"]}
    drawn = {
        "training": figures.curves(
            "Training", "epoch", "validation accuracy", range(1, epochs + 1), learning
        ),
        "confusion": figures.confusion_matrices("Test chips, first seed", classes, test.y, scores),
        "feature-maps": figures.feature_maps("After the first stage", {"test chip": test.x[0], **maps}),
    }
    return Results("sar", notes, tables, drawn)


def _first_stage(chip: Floats, trained: Recogniser) -> dict[str, Floats]:
    assert isinstance(trained.classifier, nn.Sequential)
    return {"maps": outputs(nn.Sequential(trained.front_end, *list(trained.classifier)[:2]), chip)[0]}
