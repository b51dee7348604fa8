"""A trace -> cycles, by llvm-mca. It models ports, latencies and dependencies, but no caches or branches."""

import re
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .emulator import Core, Stretch

WINDOWS, _WINDOW = 80, 500  # the windows that are sampled, and the instructions in each
_OLDEST_LLVM = 19  # earlier ones lack the N1's model, or stop at an instruction that a model lacks
_FEATURES = "-mattr=+v8.2a,+dotprod,+fullfp16,+rcpc,+crypto"
_JUMP = re.compile(r"\s*(bl|blr|br|ret|svc)\b.*")  # llvm-mca would charge a call 100 cycles


class Cost(NamedTuple):
    cycles: int
    instructions: int
    bytes_touched: int


@cache
def llvm_version() -> int:
    """The newest of those that Debian's packages have installed."""
    found = Path("/usr/lib").glob("llvm-*/bin/llvm-mca")
    version = max((int(tool.parts[3].removeprefix("llvm-")) for tool in found), default=0)
    if version < _OLDEST_LLVM:
        raise SystemExit(f"this needs llvm-mca {_OLDEST_LLVM} or newer: apt install llvm-{_OLDEST_LLVM}")
    return version


def costs(stretches: Sequence[Stretch], core: Core, windows: int = WINDOWS) -> list[Cost]:
    """A long stretch is estimated from `windows` samples of it, which errs by a few per cent."""
    samples = [_sampled(stretch, windows).tobytes() for stretch in stretches]
    distinct = list(dict.fromkeys(samples))
    rates = dict(zip(distinct, _cycles_an_instruction(distinct, core), strict=True))
    return [
        Cost(round(rates[sample] * stretch.instructions), stretch.instructions, stretch.bytes_touched)
        for stretch, sample in zip(stretches, samples, strict=True)
    ]


def _sampled(stretch: Stretch, windows: int) -> NDArray[np.uint32]:
    lengths = stretch.blocks[stretch.path].astype(np.int64)
    ends = np.cumsum(lengths)
    if ends[-1] <= windows * _WINDOW:
        chosen = np.arange(ends[-1])
    else:
        # Each lies at random within its share, or the spacing could fall in step with a loop.
        share = ends[-1] // windows
        starts = np.arange(windows) * share + np.random.default_rng(0).integers(
            share - _WINDOW + 1, size=windows
        )
        chosen = (starts[:, None] + np.arange(_WINDOW)).ravel()
    block = np.searchsorted(ends, chosen, side="right")
    return stretch.blocks[stretch.path[block] + 1 + chosen - (ends - lengths)[block]]


def _cycles_an_instruction(samples: Sequence[bytes], core: Core) -> list[float]:
    words = np.unique(np.frombuffer(b"".join(samples), np.uint32))
    listing = _llvm("mc", ["-disassemble", "-triple=aarch64"], " ".join(map(hex, words.tobytes())))
    lines = (_JUMP.sub("b #4", line) for line in listing.splitlines() if not line.strip().startswith("."))
    text = dict(zip(words.tolist(), lines, strict=True))
    regions = (
        "\n".join(
            ["# LLVM-MCA-BEGIN", *map(text.__getitem__, memoryview(sample).cast("I")), "# LLVM-MCA-END"]
        )
        for sample in samples
    )
    options = [
        "-mtriple=aarch64",
        f"-mcpu={core.model}",
        "-iterations=1",
        "-skip-unsupported-instructions=any",
    ]
    report = _llvm("mca", [*options, "-all-views=false", "-summary-view"], "\n".join(regions) + "\n")
    summaries = re.findall(r"Instructions:\s+(\d+)\s+Total Cycles:\s+(\d+)", report)
    return [int(cycles) / int(instructions) for instructions, cycles in summaries]


def _llvm(tool: str, options: list[str], text: str) -> str:
    command = [f"llvm-{tool}-{llvm_version()}", _FEATURES, *options]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
