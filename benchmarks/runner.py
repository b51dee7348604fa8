"""The runner's time from start to first answer, and its peak memory, for a bundle built for this machine.

python benchmarks/runner.py BUNDLE
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from radaredge.edge import vectors
from radaredge.edge.manifest import RUNNER, read_manifest
from radaredge.system.machine import peak_memory_mb

STARTS = 200


def first_answer(bundle: Path, variant: str, sample: bytes) -> tuple[float, float]:
    """Milliseconds from before the fork to the answer's arrival, and the peak memory then in MB."""
    command = [str(bundle / RUNNER), "classify", "--variant", variant]
    start_s = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as runner:
        assert runner.stdin and runner.stdout
        runner.stdin.write(sample)
        runner.stdin.flush()
        answer = runner.stdout.readline()
        elapsed_ms = (time.perf_counter() - start_s) * 1e3
        assert b'"label"' in answer
        return elapsed_ms, peak_memory_mb(runner.pid)


def main(bundle: Path) -> None:
    manifest = read_manifest(bundle)
    sample = vectors.read_samples(bundle, manifest)[-1].tobytes()
    for name in (name for name, variant in manifest.variants.items() if variant.builds):
        times_ms, peaks_mb = zip(*(first_answer(bundle, name, sample) for _ in range(STARTS)), strict=True)
        print(
            f"{name}: first answer in {statistics.median(times_ms):.2f} ms (median), "
            f"peak {max(peaks_mb):.2f} MB"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
