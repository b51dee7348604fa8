"""A run folder gets its int8 scales."""

from pathlib import Path

from ..datasets.collection import open_dataset
from ..datasets.splits import split_dataset
from ..edge.errors import InputError
from ..edge.samples import Floats
from ..graph.model import Plan
from ..graph.run import Run, load_run, save_plan
from ..quantize.calibration import calibrate

_CALIBRATION_ROWS = 1024


def quantize_run(folder: Path, data: Path | None = None) -> Plan:
    """Calibrates on the training rows of `data`, or else on those that the run has kept."""
    run = load_run(folder)
    if run.forest is not None:
        raise InputError(f"{folder}: holds trees, which have no int8 form; export it as it is")
    samples = _training_samples(run, data) if data else run.samples.calibration
    if not len(samples):
        raise InputError(f"{folder}: holds no samples to calibrate on; give --data")
    plan = calibrate(run.graph, samples)
    save_plan(plan, folder)
    return plan


def _training_samples(run: Run, data: Path) -> Floats:
    where = {key: run.origin.get(key, ()) for key in ("train_where", "test_where")}
    shares = run.origin["recipe"]["data"]
    training = split_dataset(
        open_dataset(data),
        validation_share=shares["validation_share"],
        test_share=shares["test_share"],
        **where,
    ).training
    return training.subset(training.rows[:: -(-len(training.rows) // _CALIBRATION_ROWS)]).load(run.input)
