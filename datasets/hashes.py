"""Fingerprints by which a bundle recognises the samples it was trained on."""

from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from ..recordings.samples import Floats


def sample_hashes(x: Floats) -> NDArray[np.uint64]:
    """(n, ...) -> (n,). Equal values give equal hashes on every machine."""
    digests = b"".join(blake2b(_canonical(sample), digest_size=8).digest() for sample in x)
    return np.frombuffer(digests, "<u8").astype(np.uint64)


def _canonical(sample: Floats) -> bytes:
    # Zero and NaN each have several bit patterns.
    return np.where(np.isnan(sample), np.nan, sample + 0.0).astype("<f4").tobytes()
