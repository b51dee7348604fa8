"""Test vectors that owe the user's recordings nothing but an order of magnitude and a sign."""

import numpy as np

from ..edge.samples import Floats
from ..graph.forest import ZERO, Forest

_NOISY = 12


def synthetic_samples(calibration: Floats) -> Floats:
    """(n, *sample): zeros, a flat sample, an impulse, a ramp, then noise of several strengths."""
    shape, values = calibration.shape[1:], calibration[np.isfinite(calibration)].astype(np.float64)
    level = 2.0 ** np.round(np.log2(np.sqrt(np.mean(values**2)))) if values.any() else 1.0
    size, random = int(np.prod(shape)), np.random.default_rng(0)
    impulse = np.zeros(size)
    impulse[size // 2 + shape[-1] // 2 if len(shape) > 1 and size > 2 * shape[-1] else size // 2] = 8
    noise = random.normal(size=(_NOISY, size)) * np.geomspace(0.25, 2, _NOISY)[:, None]
    if values.size and values.min() >= 0:
        noise = np.abs(noise)
    rows = np.vstack([np.zeros(size), np.ones(size), impulse, np.linspace(0, 2, size), noise])
    # A GPU rounds its input to float16, which must neither change a vector nor overflow on 16-bit counts.
    rows = rows.astype(np.float16).astype(np.float64)
    level = min(level, 2.0**12) if level <= 2**16 else level
    return (rows * level).astype(np.float32).reshape(-1, *shape)


def threshold_rows(forest: Forest, count: int, seed: int = 0) -> Floats:
    """(count, features): each value on a threshold or category, one ulp beside it, or an odd value."""
    pools: list[list[float]] = [[0.0] for _ in range(forest.feature_count)]
    for split in forest.splits():
        pools[split.feature] += np.ravel(split.levels or split.categories or split.threshold).tolist()
    random = np.random.default_rng(seed)
    rows = np.stack([random.choice(np.array(pool, np.float32), count) for pool in pools], axis=1)
    with np.errstate(over="ignore"):
        rows = np.choose(
            random.integers(3, size=rows.shape),
            [rows, np.nextafter(rows, -np.inf), np.nextafter(rows, np.inf)],
        )
    odd = np.array([np.nan, np.nan, 0.0, -0.0, ZERO, -ZERO, -0.5, -1, 3e9, np.inf, -np.inf], np.float32)
    return np.where(random.random(rows.shape) < 0.1, random.choice(odd, rows.shape), rows)
