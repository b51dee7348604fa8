"""A bundle's test vectors: synthetic samples and their scores, as raw little-endian float32."""

from pathlib import Path

import numpy as np

from .manifest import Manifest, precision_of
from .samples import Floats

SAMPLES = "vectors/samples.f32"


def scores_file(variant: str) -> str:
    return f"vectors/scores-{precision_of(variant)}.f32"


def read_samples(folder: Path, manifest: Manifest) -> Floats:
    return np.fromfile(folder / SAMPLES, "<f4").reshape(-1, *manifest.input.float_shape)


def read_scores(folder: Path, manifest: Manifest, variant: str) -> Floats:
    return np.fromfile(folder / scores_file(variant), "<f4").reshape(-1, len(manifest.classes))
