"""Measure a bundle, and let it remember the result."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..edge.benchmark import bench
from ..edge.measurements import save_measurement


def bench_here(
    bundle: Path, variants: Sequence[str] = (), threads: int = 1, seconds: float = 1.0
) -> dict[str, Any]:
    report = bench(bundle, variants, threads, seconds)
    with suppress(OSError):  # a bundle on a read-only disk keeps its fixed order
        save_measurement(bundle, report)
    return report
