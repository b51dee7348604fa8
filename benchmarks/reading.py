"""How loading, `predict` and `stream` scale: python benchmarks/reading.py BUNDLE DATA

DATA is a folder with a manifest.csv whose files BUNDLE takes, such as MSTAR and a SAR bundle. Ten times
its size is made of links to its files. Each figure is one process: its CPU time and its peak memory.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from radaredge.datasets.collection import open_dataset
from radaredge.edge.manifest import read_manifest

COMMAND = [sys.executable, "-m", "radaredge.cli"]
LOAD = """
import pathlib, sys
from radaredge.datasets.collection import open_dataset
from radaredge.edge.manifest import read_manifest
open_dataset(pathlib.Path(sys.argv[2])).load(read_manifest(pathlib.Path(sys.argv[1])).input)
"""
SEND = """
import math, sys, numpy
frames = numpy.random.default_rng(0).integers(1, 256, (1000, math.prod(map(int, sys.argv[2:]))), "u1")
for _ in range(int(sys.argv[1]) // len(frames)):
    sys.stdout.buffer.write(frames)
"""
# A child's peak starts at its parent's size, so each is started from an interpreter that holds nothing.
MEASURE = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def measure(title: str, command: list[object], stdin: int | None = None) -> None:
    printed = subprocess.check_output([sys.executable, "-c", MEASURE, *map(str, command)], stdin=stdin)
    cpu_s, peak_bytes = map(float, printed.split())
    print(f"{title:32} {cpu_s:8.2f} s of CPU {peak_bytes / 1e6:8.1f} MB", flush=True)


def multiplied(files: list[tuple[Path, str]], times: int, folder: Path) -> Path:
    folder.mkdir()
    with (folder / "manifest.csv").open("w", newline="") as manifest:
        writer = csv.writer(manifest)
        writer.writerow(["path", "label"])
        for copy in range(times):
            (folder / str(copy)).mkdir()
            for place, (path, label) in enumerate(files):
                (folder / (name := f"{copy}/{place}{path.suffix}")).symlink_to(path)
                writer.writerow([name, label])
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--where", nargs="*", default=[], help="Use these rows, as with --train-where.")
    parser.add_argument("--frames", type=int, default=1_000_000, help="Frames in the longer stream.")
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    bundle, rows = arguments.bundle, open_dataset(arguments.data).select(arguments.where).rows
    files = [(row.path.resolve(), row.label) for row in rows]
    measure("predict, 1 file", [*COMMAND, "predict", bundle, files[0][0]])
    with tempfile.TemporaryDirectory() as scratch:
        for times in (1, 10):
            folder = multiplied(files, times, Path(scratch, str(times)))
            measure(f"load, {times * len(files):,} files", [sys.executable, "-c", LOAD, bundle, folder])
            measure(f"predict, {times * len(files):,} files", [*COMMAND, "predict", bundle, folder])
    spec = read_manifest(bundle).input
    frame = spec.float_shape[1:] if spec.window else spec.float_shape
    for frames in (arguments.frames // 10, arguments.frames):
        sender = [sys.executable, "-c", SEND, *map(str, (frames, *frame))]
        with subprocess.Popen(sender, stdout=subprocess.PIPE) as pipe:
            command = [*COMMAND, "stream", bundle, "--encoding", "uint8", "--smooth", 5]
            measure(f"stream, {frames:,} frames", command, pipe.stdout and pipe.stdout.fileno())


if __name__ == "__main__":
    main()
