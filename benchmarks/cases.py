"""The models that are timed, as run folders. They are made once, from simulated data, and kept."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from networks import NETWORKS, settled

from radaredge import api
from radaredge.api.simulating import simulate
from radaredge.api.training import origin_of
from radaredge.graph.executor import evaluate
from radaredge.graph.passes.sections import split_front_end
from radaredge.graph.run import Run, load_run, save_run
from radaredge.quantize.calibration import calibrate, can_quantize
from radaredge.recordings.samples import InputSpec
from radaredge.system.origin import Origin
from radaredge.train.recipe import load_recipe

FOLDER = Path("build/bench")
# Time does not depend on the weights, so networks train only briefly.
RECIPES = {
    "sar": ("sar", ["training.epochs=1"]),
    "sar-tiny": ("sar", ["training.epochs=1"]),
    "sar-dsae": ("sar", ["training.epochs=1", "model.pretraining.epochs=1"]),
    "echo": ("echo", ["training.epochs=1"]),
    "hrrp": ("hrrp", ["training.epochs=5"]),
    "hrrp-trees": ("hrrp", []),
    "doppler": ("doppler", ["training.epochs=1"]),
    "tabular": ("table", ["training.epochs=5"]),
}
CASES = (*RECIPES, *NETWORKS)


def original_file(name: str, kept: Path = FOLDER) -> Path:
    return kept / f"{name}.onnx"


def run_of(name: str, kept: Path = FOLDER) -> Run:
    """The case's run, made on first use, with every network layer in int8."""
    folder = kept / f"{name}.run"
    if not folder.exists() or _outdated(name, folder):
        kept.mkdir(parents=True, exist_ok=True)
        if name in RECIPES:
            kind, overrides = RECIPES[name]
            api.train(load_recipe(name, overrides), _data(kind, kept), folder)
        else:
            network, shape = settled(name)
            original = original_file(name, kept)
            torch.onnx.export(
                network, (torch.zeros(1, *shape),), original, verbose=False, external_data=False
            )
            run = api.import_model(original, out=folder).contents
            noise = np.random.default_rng(0).normal(size=(64, *shape)).astype(np.float32)
            save_run(replace(run, samples=replace(run.samples, calibration=noise)), folder)
    run = load_run(folder)
    nothing = {
        key: getattr(run.samples, key)[:0] for key in ("validation", "validation_labels", "validation_scores")
    }
    run = replace(run, samples=replace(run.samples, calibration=run.samples.calibration[:64], **nothing))
    return (
        replace(run, plan=calibrate(run.graph, run.samples.calibration)) if can_quantize(run.graph) else run
    )


def _outdated(name: str, folder: Path) -> bool:
    if name not in RECIPES:
        return False
    recipe = load_recipe(name, RECIPES[name][1])
    return load_run(folder).origin.recipe != origin_of(recipe, 0, Origin()).recipe


def network_alone(run: Run) -> Run:
    front_end, rest = split_front_end(run.graph)
    features = evaluate(front_end, run.samples.calibration)
    samples = replace(run.samples, calibration=features, validation=features[:0])
    return replace(
        run, graph=rest, input=InputSpec(features.shape[1:]), samples=samples, plan=calibrate(rest, features)
    )


def _data(kind: str, kept: Path) -> Path:
    path, random = kept / f"{kind}-data", np.random.default_rng(0)
    if kind == "doppler":  # the frames of an Acconeer A121
        x = random.normal(size=(64, 256, 16, 6, 2)).astype(np.float32)
    elif kind == "table":
        x = random.normal(size=(400, 34)).astype(np.float32)
    else:
        if not path.exists():
            simulate(kind, path)
        return path
    np.savez(path.with_suffix(".npz"), x=x, y=np.arange(len(x)) % 4)
    return path.with_suffix(".npz")
