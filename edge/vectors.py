"""A bundle's test vectors: synthetic samples and what each variant must make of them, as raw numbers."""

from math import prod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..recordings.samples import Floats, InputSpec
from .manifest import Manifest, Variant
from .variants import VARIANTS

SAMPLES = "vectors/samples.f32"
# In its place for large windows: each run of equal frames as its length, a scale, and one frame of int8.
PACKED = "vectors/frames.i8"
# For a bit-exact variant: what enters its int8 layers, and what the integer reference makes of that.
INT8_INPUTS = "vectors/inputs.i8"
INT8_OUTPUTS = "vectors/outputs.i8"


def scores_file(name: str, variant: Variant) -> str:
    """Variants of one precision share their scores, unless they are held to a recording of their own."""
    return f"vectors/scores-{name if variant.recording else VARIANTS[name].precision}.f32"


def read_samples(folder: Path, manifest: Manifest) -> Floats:
    spec = manifest.input
    if not (folder / PACKED).exists():
        return np.fromfile(folder / SAMPLES, "<f4").reshape(-1, *spec.float_shape)
    runs = np.fromfile(folder / PACKED, packed_run(spec))
    frames: Floats = runs["values"] * runs["step"][:, None]
    return frames.repeat(runs["repeats"].astype(np.intp), axis=0).reshape(-1, *spec.float_shape)


def packed_run(spec: InputSpec) -> np.dtype[np.void]:
    return np.dtype([("repeats", "<u4"), ("step", "<f4"), ("values", "i1", (prod(spec.float_shape[1:]),))])


def read_scores(folder: Path, manifest: Manifest, variant: str) -> Floats:
    path = folder / scores_file(variant, manifest.variants[variant])
    return np.fromfile(path, "<f4").reshape(-1, len(manifest.classes))


def read_int8(folder: Path, count: int) -> tuple[NDArray[np.int8], NDArray[np.int8]]:
    """The inputs and the outputs of `count` vectors, a row for each."""
    inputs, outputs = (np.fromfile(folder / name, np.int8) for name in (INT8_INPUTS, INT8_OUTPUTS))
    return inputs.reshape(count, -1), outputs.reshape(count, -1)
