"""What two threads gain on a batch, and where the rest goes. It needs two idle cores.

    python benchmarks/threads.py [BUNDLE]

The gain is the threads' overlap over the growth of their processor time. An overlap well under 2 is the
scheduler's doing or ours. Processor time that grows means that the two share a core's units, as the two
virtual CPUs of one physical core do. The pinned row, with a thread for each half, is the machine's limit.
"""

import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from cases import FOLDER, run_of
from timing import judge, print_table

from radaredge import api
from radaredge.edge import load
from radaredge.graph.run import save_run

_ROWS, _ROUNDS = 256, 200


def pinned(cpu: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, initializer=os.sched_setaffinity, initargs=(0, {cpu}))


def wall_and_processor_s(work: Callable[[], object]) -> tuple[float, float]:
    time.sleep(0.005)  # threads and cores fall asleep between a radar's batches too
    wall, processor = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - processor


def main(bundle: Path) -> None:
    one, two = load(bundle, "native-int8"), load(bundle, "native-int8", 2)
    batch = np.random.default_rng(0).random((_ROWS, *one.input_shape)).astype(one.input_dtype)
    helper, cores = ThreadPoolExecutor(1), [pinned(cpu) for cpu in sorted(os.sched_getaffinity(0))[:2]]
    halves = np.array_split(batch, 2)

    def in_halves() -> None:
        other = helper.submit(one.scores, halves[1])
        one.scores(halves[0])
        other.result()

    def in_pinned_halves() -> None:
        for half in [core.submit(one.scores, half) for core, half in zip(cores, halves, strict=True)]:
            half.result()

    ways = {
        "One thread": lambda: one.scores(batch),
        "`threads=2`": lambda: two.scores(batch),
        "Halves": in_halves,
        "Halves, pinned": in_pinned_halves,
    }
    wall, processor = np.transpose([list(map(wall_and_processor_s, ways.values())) for _ in range(_ROUNDS)])
    gains = wall[0] / wall
    columns = {
        "Gain, median": np.median(gains, 1),
        "Gain, worst tenth": np.percentile(gains, 10, 1),
        "Overlap": np.median(processor / wall, 1),
        "Processor time": np.median(processor / processor[0], 1),
    }
    rows = [(way, *(f"{column[place]:.2f}" for column in columns.values())) for place, way in enumerate(ways)]
    print_table((f"{_ROWS} samples", *columns), rows)
    judge("two threads against one", float(np.median(gains[1])), least=1.8)


if __name__ == "__main__":
    if not sys.argv[1:]:
        save_run(run_of("sar"), FOLDER / "timed.run")
        api.export(FOLDER / "timed.run", FOLDER / "sar")
    main(Path(sys.argv[1]) if sys.argv[1:] else FOLDER / "sar")
