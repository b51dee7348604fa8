"""A .tflite file -> a run without data."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..graph.run import Run
from ..importers.onnx_model import Choices
from ..importers.tflite.flatbuffer import Tensor
from ..importers.tflite.model import read_tflite
from ..recordings.readers import Reading
from ..recordings.samples import Floats
from ..system.errors import InputError
from .imported_networks import from_network
from .imported_runs import naming
from .kept_samples import Score

_MOST_SATURATED = 0.25  # the share of the data's values


def from_tflite(path: Path, reading: Reading, choices: Choices) -> tuple[Run, Score]:
    with naming(path):
        translation = read_tflite(path.read_bytes(), choices.settle)
    run, original = from_network(path, lambda: translation.model, reading, choices)

    def score(samples: Floats) -> Floats:
        _refuse_stored_integers(path, translation.inputs, samples)
        return original(samples)

    return replace(run, origin=replace(run.origin, assumed=(*run.origin.assumed, *translation.notes))), score


def _refuse_stored_integers(path: Path, inputs: Sequence[Tensor], samples: Floats) -> None:
    """Data that was made for the file's integer input would be quantized twice."""
    first, *others = inputs
    if others or not (grid := first.quantization) or not np.array_equal(samples, np.rint(samples)):
        return
    low, high = first.reach or (-np.inf, np.inf)
    if np.mean((samples < low - grid.step.item()) | (samples > high + grid.step.item())) > _MOST_SATURATED:
        raise InputError(
            f"{path}: takes real numbers from {low:.4g} to {high:.4g}, and the data seems to hold their "
            f"{first.dtype} form; give it as (integer - {grid.zero.item()}) * {grid.step.item():.6g}"
        )
