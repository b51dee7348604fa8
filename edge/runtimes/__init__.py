"""The engines that run a bundle's variants. Each is imported only when it is asked for."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from ...recordings.samples import Floats
from ...system.output_names import SCORES, UNKNOWN

Outputs = dict[str, Floats]  # by name, each (n, values)
BAD_SAMPLE = 3  # RADAREDGE_BAD_SAMPLE. RADAREDGE_NO_ANSWER is not looked for, as it shows in NaN scores.


class Runtime(Protocol):
    checks_values: bool  # if so, `run` raises BadSampleError, and gives a dead sensor its unknown score

    def run(self, batch: Floats) -> Outputs:
        """Contiguous (n, *sample) -> every output. Safe to call from several threads."""


class BadSampleError(Exception):
    pass


class UnavailableError(Exception):
    """This variant cannot run on this machine. The message says why."""


def output_names(in_file: Sequence[str]) -> Sequence[str]:
    """Format 1 kept the scores first and any unknown score second, under names that vary."""
    if in_file[0] != SCORES or in_file[-1] == "output_1" or in_file[-1].startswith("head/unknown"):
        return (SCORES, UNKNOWN)[: len(in_file)]
    return in_file


def open_runtime(path: Path, threads: int) -> Runtime:
    if path.suffix == ".onnx":
        from .onnx import OnnxRuntime

        return OnnxRuntime(path, threads)
    if path.suffix == ".tflite":
        from .tflite import TfliteRuntime

        return TfliteRuntime(path, threads)
    from .native import NativeRuntime

    return NativeRuntime(path, threads)
