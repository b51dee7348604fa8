"""Import a runtime without dying of it: a wheel for another CPU or NumPy can kill the process."""

import importlib
import signal
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from types import ModuleType

from . import UnavailableError


def import_first(modules: tuple[str, ...], extra: str) -> ModuleType:
    faults = []
    for name in modules:
        if name not in sys.modules and not find_spec(name.partition(".")[0]):
            continue
        fault = None if name in sys.modules else _import_fault(name)
        if fault is None:
            return importlib.import_module(name)
        faults.append(f"importing {name} {fault}")
    raise UnavailableError(
        "; ".join(faults) or f"its runtime is not installed; install radaredge's [{extra}] extra"
    )


@cache
def _import_fault(name: str) -> str | None:
    script = f"import sys; sys.path[:] = sys.argv[1:]; import {name}"
    result = subprocess.run(
        [sys.executable, "-c", script, *sys.path], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if result.returncode < 0:
        return f"dies of {signal.Signals(-result.returncode).name}"
    return f"fails ({result.stderr.strip().rpartition(chr(10))[2]})" if result.returncode else None
