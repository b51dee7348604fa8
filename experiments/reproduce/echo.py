"""The piecewise loss against the other losses, SMOTE and a weighted SVM, at several noise levels."""

from functools import partial

import numpy as np

from ...evaluate import figures
from ...recordings.samples import Floats, InputSpec
from ...train.front_ends.signals import length_and_parts
from ...train.recipe import Recipe
from .baselines import Scorer, baseline_trial
from .results import Cell, Results, Table, percent
from .study import Study
from .trials import Experiment, Outcome, TrainingRun

_MAIN_SNR_DB = -4
_SNRS_DB = (-8, _MAIN_SNR_DB, 0, 4)
_PAPER_HANDOVER = 100
_PAPER = ("training.epochs=20", "training.weight_decay=0", "augment=false")

_PIECEWISE, _ENTROPY, _SVM = "piecewise", "cross entropy", "weighted SVM"
_NETWORKS = {
    _ENTROPY: ("loss=cross-entropy",),
    "class-balanced": ("loss=balanced",),
    "focal": ("loss=focal",),
    "SMOTE": ("loss=cross-entropy", "data.smote=true"),
}
_PAPER_LEADS = {_ENTROPY: "at least 6.37", _SVM: "at least 10.38"}

Runs = list[Outcome]  # one for each seed


def run(study: Study) -> Results:
    snrs = [_MAIN_SNR_DB] if study.data else _SNRS_DB[1:3] if study.quick else _SNRS_DB
    names = {snr: "as recorded" if study.data else f"{snr} dB" for snr in snrs}
    data = {snr: [_experiment(study, snr, seed) for seed in study.seeds] for snr in snrs}
    main = data[_MAIN_SNR_DB]

    # The paper's M counts "iterations", and won a sweep. So it is swept here too, in steps.
    schedule = _recipe(study, main[0], "").training
    steps = schedule.epochs * max(1, len(main[0].task.training.y) // schedule.batch_size)
    sweep = study.trials.run(
        {
            handover: _networks(study, main, f"M = {handover}", *_piecewise(handover))
            for handover in sorted({0, _PAPER_HANDOVER, steps // 2, steps})
        }
    )
    validated = {m: percent(one.notes["validation_balanced_accuracy"] for one in sweep[m]) for m in sweep}
    handover = max(validated, key=lambda m: validated[m].mean)

    outcomes = {snr: _methods(study, data[snr], handover) for snr in snrs}
    accuracy = {
        method: np.array(
            [[o.accuracy(e) for o, e in zip(outcomes[snr][method], data[snr], strict=True)] for snr in snrs]
        )
        for method in outcomes[_MAIN_SNR_DB]
    }  # each (SNRs, seeds)
    by_method: list[list[Cell]] = [[method, *map(percent, shares)] for method, shares in accuracy.items()]
    leads: list[list[Cell]] = [
        [method, paper, *map(percent, accuracy[_PIECEWISE] - accuracy[method])]
        for method, paper in _PAPER_LEADS.items()
    ]
    swept: list[list[Cell]] = [
        [m, validated[m], percent(o.accuracy(e) for o, e in zip(sweep[m], main, strict=True))] for m in sweep
    ]
    tables = [
        Table("accuracy", "Accuracy (%)", ["method", *names.values()], by_method),
        Table("leads", "Lead of the piecewise loss (points)", ["over", "paper", *names.values()], leads),
        Table("handover", f"M in steps, {names[_MAIN_SNR_DB]} (%)", ["M", "validation", "test"], swept),
    ]
    notes = [
        *study.notes(main[0]),
        f"No augmentation; every network takes {steps} steps in {schedule.epochs} epochs. "
        f"The piecewise loss has M = {handover}, the best of the sweep on validation data.",
        "The networks see echoes of unit power, as in the paper. Only the SVM sees the cross section.",
    ]
    classes, labels = main[0].task.classes, main[0].test.y
    scores = {method: runs[0].arrays["test"] for method, runs in outcomes[_MAIN_SNR_DB].items()}
    learning = {
        method: [one.notes["history"]["validation"] for one in outcomes[_MAIN_SNR_DB][method]]
        for method in (_PIECEWISE, *_NETWORKS)
    }
    title, epochs = f"{names[_MAIN_SNR_DB]}, first seed", range(1, schedule.epochs + 1)
    drawn = {
        "training": figures.curves("Training", "epoch", "balanced validation accuracy", epochs, learning),
        "confusion": figures.confusion_matrices(title, classes, labels, scores),
        "roc": figures.roc_curves(title, classes, labels, scores),
    }
    if len(snrs) > 1:
        lines = {method: shares.T for method, shares in accuracy.items()}
        drawn["noise"] = figures.curves("Simulated echoes", "SNR (dB)", "test accuracy", snrs, lines)
    return Results("echo", notes, tables, drawn)


def section_and_moments(spec: InputSpec, x: Floats) -> Floats:
    """(n, *float_shape) -> (n, 4): log power, and the range profile's central moments of orders 2 to 4."""
    length, parts = length_and_parts(spec)
    signals = x.reshape(len(x), length, parts).astype(np.float64) @ np.array([1, 1j][:parts])
    # Padding takes away the dependence on where in its cell a target lies.
    spectrum = (
        np.fft.fftshift(np.fft.fft(signals, 4 * length), 1)
        if parts == 2
        else np.fft.rfft(signals, 4 * length)
    )
    power = np.abs(spectrum) ** 2
    # Noise power is exponential: one cell in 100,000 exceeds its median 17 times. Without this gate
    # the moments would measure the noise in far cells.
    above = np.where(power >= np.minimum(17 * np.median(power, 1), power.max(1))[:, None], power, 0) + 1e-300
    share, cell = above / above.sum(1, keepdims=True), np.arange(power.shape[1]) / 4
    offset = cell - (share * cell).sum(1, keepdims=True)
    second, third, fourth = ((share * offset**order).sum(1) for order in (2, 3, 4))
    second += 1 / 192  # the variance within one padded cell
    columns = (
        np.log(power.mean(1) / length + 1e-300),
        np.log(second),
        np.arcsinh(third / second**1.5),
        np.log1p(fourth / second**2),
    )
    return np.stack(columns, 1).astype(np.float32)


def _experiment(study: Study, snr_db: int, seed: int) -> Experiment:
    counts = {"train": [10, 30, 100], "test": [20]} if study.quick else {}
    with study.dataset("echo", snr_db=snr_db, seed=seed, **counts) as dataset:
        return study.experiment(dataset, study.recipe("echo", "echo"))


def _recipe(study: Study, experiment: Experiment, title: str, *changes: str) -> Recipe:
    # SMOTE multiplies the rows. Its network gets as many steps as the others, and no more.
    return study.recipe(
        "echo", title, *_PAPER, f"training.epoch_samples={len(experiment.task.training.y)}", *changes
    )


def _piecewise(handover: int) -> tuple[str, ...]:
    return ("loss=piecewise", f"loss.handover_steps={handover}") if handover else _NETWORKS["focal"]


def _networks(study: Study, experiments: list[Experiment], title: str, *changes: str) -> list[TrainingRun]:
    return [
        study.trials.of_recipe(_recipe(study, experiment, title, *changes), experiment, seed)
        for seed, experiment in zip(study.seeds, experiments, strict=True)
    ]


def _methods(study: Study, experiments: list[Experiment], handover: int) -> dict[str, Runs]:
    networks = {_PIECEWISE: _piecewise(handover), **_NETWORKS}
    features = partial(section_and_moments, experiments[0].task.spec)
    svms: dict[str, Scorer] = {_SVM: features, "weighted SVM, moments only": lambda x: features(x)[:, 1:]}
    trials = {
        **{name: _networks(study, experiments, name, *changes) for name, changes in networks.items()},
        **{
            name: [baseline_trial("SVM", experiment, inputs) for experiment in experiments]
            for name, inputs in svms.items()
        },
    }
    return study.trials.run(trials)
