"""Import a runtime without dying of it: a wheel for another CPU or NumPy can kill the process."""

import importlib
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import numpy as np

from ...system.wheels import install_advice
from . import UnavailableError

_NUMPY_1 = f"fails, as it was built for NumPy 1 and this is {np.__version__}; run pip install 'numpy<2'"


def import_first(modules: tuple[str, ...], extra: str) -> ModuleType:
    faults = []
    for name in modules:
        if name not in sys.modules and not find_spec(name.partition(".")[0]):
            continue
        fault = None if name in sys.modules else _import_fault(name)
        if fault is None:
            return importlib.import_module(name)
        faults.append(f"importing {name} {fault}")
    raise UnavailableError("; ".join(faults) or f"its runtime is not installed; {install_advice(extra)}")


@contextmanager
def loading(path: Path, runtime: ModuleType) -> Iterator[None]:
    """A runtime that refuses a file is unavailable for it. Its errors have no base but Exception."""
    try:
        yield
    except Exception as error:
        cause = " ".join(str(error).split())[-200:]
        if "IR version" in cause:
            cause = "the file's IR version is newer than it knows; export the bundle again, or upgrade it"
        raise UnavailableError(
            f"{runtime.__name__} {runtime.__version__} cannot load {path.name}: {cause}"
        ) from None


@cache
def _import_fault(name: str) -> str | None:
    # With NumPy 2 it imports all the same, and fails only when it opens a model.
    if name.startswith("tflite_runtime") and not np.__version__.startswith("1."):
        return _NUMPY_1
    script = f"import sys; sys.path[:] = sys.argv[1:]; import {name}"
    result = subprocess.run(
        [sys.executable, "-c", script, *sys.path], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if result.returncode == 0:
        return None
    # NumPy says so far above the last line, which is often a bare "ImportError".
    if "compiled using NumPy 1" in result.stderr or "_ARRAY_API not found" in result.stderr:
        return _NUMPY_1
    if result.returncode < 0:
        return f"dies of {signal.Signals(-result.returncode).name}; install another version of it"
    return f"fails ({result.stderr.strip().rpartition(chr(10))[2]})"
