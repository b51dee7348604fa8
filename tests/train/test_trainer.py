from dataclasses import replace

import numpy as np
import pytest
import torch
from labelled_data import TINY, simulated_archive, task_of, tiny_recipe

from radaredge.system.errors import InputError
from radaredge.train.checkpoint import Checkpoint
from radaredge.train.fitting import fingerprint, fit
from radaredge.train.networks.autoencoder import Autoencoder, Reconstruction
from radaredge.train.recipe import load_recipe
from radaredge.train.task import Labelled
from radaredge.train.trainer import Schedule, Validation, optimise, rate_factor, seeded, training_device


def scores_of(recipe, task, seed=0, checkpoint=None):
    return fit(recipe, task, seed, checkpoint).scores(task.validation.x)


@pytest.mark.parametrize("name", TINY)
def test_the_seed_alone_settles_the_model(tmp_path, name):
    recipe = tiny_recipe(name, "loss=piecewise", "smote=true")
    task = task_of(
        recipe, simulated_archive(tmp_path, TINY[name][0], train=[12, 16, 20, 24][name == "echo" :])
    )
    first = scores_of(recipe, task)
    torch.rand(3)
    np.testing.assert_array_equal(scores_of(recipe, task), first)
    assert not np.array_equal(scores_of(recipe, task, seed=1), first)


@pytest.mark.parametrize(("name", "writes"), [("sar", 2), ("sar-dsae", 1), ("sar-dsae", 4)])
def test_an_interrupted_run_resumes_to_the_same_model(tmp_path, monkeypatch, name, writes):
    recipe = tiny_recipe(name)
    task = task_of(recipe, simulated_archive(tmp_path, "sar", train=[10]))
    checkpoint, write, written = Checkpoint(tmp_path, "key", every_s=0), Checkpoint.write, []

    def write_then_stop(self, groups, notes):
        write(self, groups, notes)
        written.append((self.stage, len(notes["loss"])))
        if len(written) == writes:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "write", write_then_stop)
    with pytest.raises(KeyboardInterrupt):
        fit(recipe, task, 0, checkpoint)
    np.testing.assert_array_equal(scores_of(recipe, task, 0, checkpoint), scores_of(recipe, task))
    assert len(set(written)) == len(written), "an epoch was trained twice"


def test_a_stale_or_damaged_checkpoint_is_not_used(tmp_path):
    recipe = tiny_recipe("hrrp")
    task = task_of(recipe, simulated_archive(tmp_path, "hrrp"))
    moved = replace(task, training=replace(task.training, x=task.training.x + 1))
    runs = [
        (recipe, task, 0),
        (recipe, task, 1),
        (recipe, moved, 0),
        (tiny_recipe("hrrp", "epochs=4"), task, 0),
    ]
    for run in runs:
        checkpoint = Checkpoint(tmp_path, fingerprint(*run), every_s=0)
        np.testing.assert_array_equal(scores_of(*run, checkpoint), scores_of(*run))
    assert checkpoint.read()
    checkpoint.path.write_bytes(checkpoint.path.read_bytes()[:-9])
    assert checkpoint.read() is None


@pytest.mark.parametrize(
    ("scores", "chosen"), [([0.5, 0.9, 0.7], 2), ([1, 1, 1, 0.8], 3), ([0.9, 0.896, 0.892, 0.5], 2)]
)
def test_the_best_epoch_is_kept_and_a_tie_goes_to_the_later(scores, chosen):
    module, weights = torch.nn.Linear(1, 1), []

    def score():
        weights.append(module.weight.item())
        return scores[len(weights) - 1]

    schedule = Schedule(epochs=len(scores))
    history = optimise(
        module, lambda *_: module.weight.sum(), 4, schedule, seed=0, validation=Validation(score, tie=0.005)
    )
    assert history.chosen_epoch == chosen
    assert module.weight.item() == weights[chosen - 1] != weights[-1]


def test_large_data_costs_no_more_steps_and_is_drawn_afresh():
    module, batches = torch.nn.Linear(1, 1), []

    def objective(rows, step):
        batches.append(rows.tolist())
        return module.weight.sum()

    optimise(module, objective, 1000, Schedule(epochs=2, epoch_samples=21, batch_size=10), seed=0)
    assert [len(rows) for rows in batches] == [11, 10, 11, 10]
    assert batches[0] != batches[2]


@pytest.mark.parametrize(
    ("row_count", "size", "steps"), [(10, 10, 1), (64, 16, 4), (256, 32, 8), (640, 64, 10)]
)
def test_small_data_gets_smaller_batches(row_count, size, steps):
    module, sizes = torch.nn.Linear(1, 1), []

    def objective(rows, step):
        sizes.append(len(rows))
        return module.weight.sum()

    optimise(module, objective, row_count, Schedule(epochs=1, batch_size=64, least_steps=8), seed=0)
    assert sizes == [size] * steps


def test_divergence_is_an_error_and_not_a_model():
    module = torch.nn.Linear(1, 1)
    with pytest.raises(InputError, match="lower the learning rate"):
        optimise(module, lambda *_: module.weight.sum() * np.inf, 4, Schedule(), seed=0)


def test_the_rate_follows_its_schedule():
    cycle = [rate_factor(Schedule(epochs=10), step, 100) for step in (0, 99, 199, 599, 999)]
    assert cycle == pytest.approx([0, 0.5, 1, 0.5, 0], abs=0.005)
    assert rate_factor(Schedule(rate="exponential"), 250, 100) == 0.96**2


def test_a_balanced_subset_keeps_the_rare_class_whole():
    rows = Labelled(np.arange(106, dtype=np.float32), np.repeat([0, 1, 2], [70, 6, 30]))
    assert np.bincount(rows.balanced_subset(40).y).tolist() == [17, 6, 17]
    np.testing.assert_array_equal(rows.balanced_subset(500).x, rows.x)


def test_pretraining_ties_the_weights_and_penalises_activity():
    network = Autoencoder(kind="autoencoder", hidden=3, sparsity=0.2, sparsity_weight=0.5).build((6,), 2)
    x = np.random.default_rng(0).standard_normal((5, 6)).astype(np.float32)
    w, b = (parameter.detach().numpy() for parameter in network.encoder.parameters())
    code = 1 / (1 + np.exp(-(x @ w.T + b)))
    divergence = 0.2 * np.log(0.2 / code.mean(0)) + 0.8 * np.log(0.8 / (1 - code.mean(0)))
    expected = np.mean((code @ w - x) ** 2) + 0.5 * divergence.mean()
    assert Reconstruction(network).eval()(torch.tensor(x)).item() == pytest.approx(expected, 1e-5)


def test_the_sar_network_and_its_ablations_have_the_parts_that_they_name():
    def counts(*overrides):
        network = load_recipe("sar", ["modules=2,3,4,5,3", "branches=3,3,2,1,1", *overrides]).model.build(
            (1, 64, 64), 10
        )
        last = [name.rpartition(".")[2] for name, _ in network.named_modules()]
        return [
            sum(name.startswith(part) for name in last) for part in ("module", "depthwise", "squeeze", "skip")
        ]

    assert counts() == [17, 5 * 6 + 4 * 3 + 8, 5 * 3 + 4 * 2 + 8, 17]
    assert counts("branches=3,3,3,3,3") == [17, 17 * 6, 17 * 3, 17]
    assert counts("branches=1,1,1,1,1", "excite=false", "residual=false") == [17, 17, 0, 0]
    assert counts("modules=0,1,1,1,1", "branches=1,1,1,1,1") == [4, 4, 4, 4]


def test_gpus_that_the_driver_cannot_run_are_left_alone(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with seeded(0):
        assert training_device().type == "cpu"


def test_the_progress_line_names_the_validation_score():
    layer, validation = torch.nn.Linear(1, 1), Validation(lambda: 0.5, name="agreement")
    updates, schedule = [], Schedule(epochs=1)
    optimise(
        layer,
        lambda *_: layer.bias.sum(),
        2,
        schedule,
        seed=0,
        validation=validation,
        progress=updates.append,
    )
    assert "agreement 50.0%" in str(updates[-1])


def test_weights_that_blow_up_in_the_last_step_are_an_error(tmp_path):
    np.savez(tmp_path / "d.npz", x=np.random.default_rng(0).random((12, 5)), y=[0, 1] * 6)
    recipe = load_recipe("tabular", ["epochs=1", "learning_rate=1e30"])
    with pytest.raises(InputError, match="diverged"):
        fit(recipe, task_of(recipe, tmp_path / "d.npz"), 0)
