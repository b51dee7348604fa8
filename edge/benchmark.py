"""Raw timings of one variant through Python. The runner prints the same records for compiled code."""

import time
from collections import deque
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from ..recordings.samples import Floats
from ..system.errors import CheckError
from ..system.machine import peak_memory_mb
from . import vectors
from .manifest import Manifest, read_manifest
from .model import Model

_INPUT_BYTES = 2**20  # of varied samples; more would show up as the variant's memory
_SLICES, _KEPT_TIMES, _MIN_CALLS = 10, 16384, 10


def varied_samples(bundle: Path, manifest: Manifest) -> Floats:
    """The test vectors, shuffled together: one sample over and over would flatter the CPU's predictors."""
    base = vectors.read_samples(bundle, manifest)
    count = min(4096, max(16, _INPUT_BYTES // base[0].nbytes))
    picks = np.random.default_rng(0).integers(len(base), size=(count, *base.shape[1:]), dtype=np.int16)
    return np.take_along_axis(base, picks, axis=0)


def measure(
    bundle: Path, variant: str, threads: int, seconds: float, provider: str
) -> Iterator[dict[str, Any]]:
    """A record for each slice of the run, then one for the whole. Give it a process of its own."""
    samples = varied_samples(bundle, read_manifest(bundle))
    singles = cycle(samples[:, None])
    before_mb, start_s = peak_memory_mb(), time.perf_counter()
    model = Model(bundle, read_manifest(bundle), variant, threads, provider)
    load_ms = (time.perf_counter() - start_s) * 1e3
    if not model.passes_self_test():
        raise CheckError("it gives wrong scores for the bundle's test vectors")
    _time_slice(model, singles, min(seconds / 5, 1), 2 * _MIN_CALLS)  # warm-up
    peak_mb = peak_memory_mb()
    for number in range(_SLICES):
        yield {"slice": number, **_time_slice(model, singles, seconds / _SLICES, _MIN_CALLS)}
    batches = _time_slice(model, cycle([samples]), min(seconds / 3, 1), 3)
    yield {
        "samples_per_s": len(samples) * 1e6 / float(np.median(batches["times_us"])),
        "load_ms": load_ms,
        "peak_memory_mb": peak_mb,
        "added_memory_mb": peak_mb - before_mb,
        **({"providers": model.providers} if model.providers else {}),
    }


def _time_slice(model: Model, batches: Iterator[Floats], seconds: float, at_least: int) -> dict[str, Any]:
    times_us: deque[float] = deque(maxlen=_KEPT_TIMES)
    # The clock of /proc/uptime, so that the slice can be matched with sensor readings.
    start_s, calls = time.clock_gettime(time.CLOCK_BOOTTIME), 0
    deadline = (after := time.perf_counter()) + seconds
    while calls < at_least or after < deadline:
        batch, before = next(batches), time.perf_counter()
        model.scores(batch)
        after = time.perf_counter()
        times_us.append((after - before) * 1e6)
        calls += 1
    end_s = time.clock_gettime(time.CLOCK_BOOTTIME)
    return {"start_s": start_s, "end_s": end_s, "calls": calls, "times_us": list(times_us)}
