"""Latency, throughput, load time and memory of each variant, each in a process of its own."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import vectors
from .errors import CheckError
from .machine import describe, peak_memory_mb
from .manifest import Manifest, read_manifest
from .model import Model, check_variant
from .runtimes import UnavailableError
from .samples import Floats

_INPUT_BYTES = 2**20  # of varied samples; more would show up as the variant's memory
_MIN_CALLS, _MAX_CALLS = 100, 200_000


def bench(
    bundle: Path, variants: Sequence[str] = (), threads: int = 1, seconds: float = 1.0
) -> dict[str, Any]:
    manifest = read_manifest(bundle)
    for name in variants:
        check_variant(bundle, manifest, name)
    rows = {name: _in_own_process(bundle, name, threads, seconds) for name in variants or manifest.variants}
    return {
        "machine": describe(),
        "results": [row for row in rows.values() if "skipped" not in row],
        "skipped": {name: row["skipped"] for name, row in rows.items() if "skipped" in row},
    }


def _in_own_process(bundle: Path, variant: str, threads: int, seconds: float) -> dict[str, Any]:
    script = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import _child; _child(sys.argv[1])"
    request = json.dumps([str(bundle), variant, threads, seconds])
    result = subprocess.run(
        [sys.executable, "-c", script, request, *sys.path], capture_output=True, text=True
    )
    if result.returncode:
        cause = result.stderr.strip().rpartition("\n")[2] or f"exit status {result.returncode}"
        raise CheckError(f"{bundle}: measuring {variant} failed ({cause})")
    return json.loads(result.stdout)


def _child(request: str) -> None:
    bundle, variant, threads, seconds = json.loads(request)
    try:
        print(json.dumps(measure(Path(bundle), variant, threads, seconds)))
    except UnavailableError as error:
        print(json.dumps({"skipped": str(error)}))


def varied_samples(bundle: Path, manifest: Manifest) -> Floats:
    """The test vectors, shuffled together: one sample over and over would flatter caches and branch predictors."""
    base = vectors.read_samples(bundle, manifest)
    count = min(4096, max(16, _INPUT_BYTES // base[0].nbytes))
    picks = np.random.default_rng(0).integers(len(base), size=(count, *base.shape[1:]), dtype=np.int16)
    return np.take_along_axis(base, picks, axis=0)


def measure(bundle: Path, variant: str, threads: int, seconds: float) -> dict[str, Any]:
    samples = varied_samples(bundle, read_manifest(bundle))
    singles = list(samples[:, None])
    before_mb, start = peak_memory_mb(), time.perf_counter()
    model = Model(bundle, read_manifest(bundle), variant, threads)
    load_ms = (time.perf_counter() - start) * 1e3
    if not model.passes_self_test():
        raise CheckError("it gives wrong scores for the bundle's test vectors")
    _call_times_us(model, singles, seconds / 5, _MIN_CALLS // 5)  # warm-up
    peak_mb = peak_memory_mb()
    times_us = _call_times_us(model, singles, seconds, _MIN_CALLS)
    batch_us = _call_times_us(model, [samples], seconds / 3, 3)
    return {
        "variant": variant,
        "threads": threads,
        "calls": len(times_us),
        **{f"p{rank}_us": float(np.percentile(times_us, rank)) for rank in (50, 90, 99)},
        "max_us": max(times_us),
        "samples_per_s": len(samples) * 1e6 / float(np.median(batch_us)),
        "load_ms": load_ms,
        "peak_memory_mb": peak_mb,
        "added_memory_mb": peak_mb - before_mb,
    }


def _call_times_us(model: Model, batches: Sequence[Floats], seconds: float, at_least: int) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < at_least or (time.perf_counter() < end and len(times) < _MAX_CALLS):
        batch, start = batches[len(times) % len(batches)], time.perf_counter()
        model.scores(batch)
        times.append((time.perf_counter() - start) * 1e6)
    return times
