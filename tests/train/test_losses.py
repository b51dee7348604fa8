import lightgbm
import numpy as np
import pytest
import torch
from scipy.special import expit, softmax

from radaredge.graph.lightgbm_reader import booster_scores
from radaredge.system.errors import InputError
from radaredge.train.forest import Trees, grow_forest
from radaredge.train.losses import Loss, balancing_weights, sample_losses
from radaredge.train.oversampling import oversampled
from radaredge.train.selection import select_features
from radaredge.train.task import Labelled

LABELS = np.array([0, 0, 0, 0, 0, 1, 1, 2])
LOGITS = np.random.default_rng(0).normal(0, 2, (8, 3))
P = softmax(LOGITS, 1)[range(8), LABELS]
BETA = (8 / 3 / np.array([5, 2, 1]))[LABELS]


@pytest.mark.parametrize(
    ("loss", "step", "expected"),
    [
        (Loss(), 0, -np.log(P)),
        (Loss(kind="balanced"), 0, -BETA * np.log(P)),
        (Loss(kind="focal"), 0, -((1 - P) ** 2) * np.log(P)),
        (Loss(kind="piecewise"), 25, -(0.75 * BETA + (1 - P) ** 2) * np.log(P)),
        (Loss(kind="piecewise"), 300, -((1 - P) ** 2) * np.log(P)),
        (Loss(kind="piecewise", handover_steps=0, gamma=1), 0, -(1 - P) * np.log(P)),
        (Loss(kind="sigmoid"), 0, -np.log(expit(LOGITS * (2 * np.eye(3)[LABELS] - 1))).sum(1)),
    ],
)
def test_each_loss_follows_its_formula(loss, step, expected):
    labels = torch.tensor(LABELS)
    found = sample_losses(loss, torch.tensor(LOGITS), labels, balancing_weights(labels, 3), step)
    np.testing.assert_allclose(found, expected, 1e-6)


def test_focal_loss_has_a_finite_slope_when_the_answer_is_certain():
    logits = torch.tensor([[200.0, 0], [0, 200]], requires_grad=True)
    sample_losses(
        Loss(kind="focal", gamma=0.5), logits, torch.tensor([0, 0]), torch.ones(2), 0
    ).sum().backward()
    np.testing.assert_allclose(logits.grad, [[0, 0], [-1, 1]], atol=1e-6)


def blobs(counts, seed, spacing=1.5):
    """Only the second of four columns tells the classes apart."""
    y = np.repeat(range(len(counts)), counts)
    x = np.random.default_rng(seed).standard_normal((len(y), 4))
    x[:, 1] += spacing * y
    return Labelled(x.astype(np.float32), y)


@pytest.mark.parametrize(("kind", "counts"), [("cross-entropy", [150, 60, 40]), ("balanced", [200, 50])])
def test_trees_on_our_losses_are_those_of_lightgbms_own_objective(kind, counts):
    training, validation = blobs(counts, 0), blobs(counts, 1)
    trees = Trees(kind="trees", rounds=12, leaves=4, goss=False)
    ours, history = grow_forest(trees, Loss(kind=kind), training, validation, len(counts), 0)
    theirs = lightgbm.LGBMClassifier(
        n_estimators=history.chosen_epoch,
        num_leaves=4,
        objective="multiclass",
        num_class=len(counts),
        class_weight="balanced" if kind == "balanced" else None,
        reg_lambda=1,
        min_data_in_bin=1,
        boost_from_average=False,
        n_jobs=1,
        verbosity=-1,
    ).fit(training.x, training.y)
    np.testing.assert_allclose(
        booster_scores(ours, validation.x), theirs.booster_.predict(validation.x), atol=1e-5
    )
    assert history.validation[history.chosen_epoch - 1] == max(history.validation)


@pytest.mark.parametrize("kind", ["focal", "piecewise", "sigmoid"])
def test_trees_learn_on_the_other_losses(kind):
    training, validation = blobs([200, 60, 20], 0, spacing=8), blobs([30] * 3, 1, spacing=8)
    booster, _ = grow_forest(Trees(kind="trees", rounds=30), Loss(kind=kind), training, validation, 3, 0)
    assert np.mean(booster_scores(booster, validation.x).argmax(1) == validation.y) > 0.95


def test_selection_keeps_the_feature_that_matters_and_drops_the_noise():
    kept, gains = select_features(blobs([60, 60], 0, spacing=12), blobs([30, 30], 1, spacing=12), 2, 0)
    assert kept == [1] == [np.argmax(gains)]


def test_constant_features_are_dropped_and_refused_where_there_are_no_others():
    rows = Labelled(np.float32([[1, 0, 5], [1, 1, 5]] * 20), np.array([0, 1] * 20))
    assert select_features(rows, rows, 2, 0)[0] == [1]
    flat = Labelled(rows.x[:, ::2], rows.y)
    with pytest.raises(InputError, match="same features"):
        select_features(flat, flat, 2, 0)


def test_smote_fills_a_rare_class_between_its_own_rows():
    rows = Labelled(np.float32([[[9, 9]]] * 10 + [[[0, 0]], [[1, 2]]]), np.array([0] * 10 + [1, 1]))
    filled = oversampled(rows, ("common", "rare"), 0)
    rare = filled.x[filled.y == 1, 0]
    assert len(np.unique(rare, axis=0)) == 10
    np.testing.assert_allclose(rare[:, 1], 2 * rare[:, 0].clip(0, 1))
