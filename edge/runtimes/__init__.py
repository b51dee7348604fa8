"""The engines that run a bundle's variants. Each is imported only when it is asked for."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from ...recordings.samples import Floats


class Runtime(Protocol):
    checks_values: bool  # if so, `run` raises BadSampleError, and gives a dead sensor its unknown score

    def run(self, batch: Floats) -> Sequence[Floats]:
        """Contiguous (n, *sample) -> each output as (n, values). Safe to call from several threads."""


class BadSampleError(Exception):
    pass


class UnavailableError(Exception):
    """This variant cannot run on this machine. The message says why."""


def open_runtime(path: Path, threads: int) -> Runtime:
    if path.suffix == ".onnx":
        from .onnx import OnnxRuntime

        return OnnxRuntime(path, threads)
    if path.suffix == ".tflite":
        from .tflite import TfliteRuntime

        return TfliteRuntime(path, threads)
    from .native import NativeRuntime

    return NativeRuntime(path, threads)
