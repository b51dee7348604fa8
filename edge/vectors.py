"""A bundle's test vectors: synthetic samples and what each variant must make of them, as raw numbers."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..recordings.samples import Floats
from .manifest import Manifest, Variant
from .variants import VARIANTS

SAMPLES = "vectors/samples.f32"
# For a bit-exact variant: what enters its int8 layers, and what the integer reference makes of that.
INT8_INPUTS = "vectors/inputs.i8"
INT8_OUTPUTS = "vectors/outputs.i8"


def scores_file(name: str, variant: Variant) -> str:
    """Variants of one precision share their scores, unless they are held to a recording of their own."""
    return f"vectors/scores-{name if variant.recording else VARIANTS[name].precision}.f32"


def read_samples(folder: Path, manifest: Manifest) -> Floats:
    return np.fromfile(folder / SAMPLES, "<f4").reshape(-1, *manifest.input.float_shape)


def read_scores(folder: Path, manifest: Manifest, variant: str) -> Floats:
    path = folder / scores_file(variant, manifest.variants[variant])
    return np.fromfile(path, "<f4").reshape(-1, len(manifest.classes))


def read_int8(folder: Path, count: int) -> tuple[NDArray[np.int8], NDArray[np.int8]]:
    """The inputs and the outputs of `count` vectors, a row for each."""
    inputs, outputs = (np.fromfile(folder / name, np.int8) for name in (INT8_INPUTS, INT8_OUTPUTS))
    return inputs.reshape(count, -1), outputs.reshape(count, -1)
