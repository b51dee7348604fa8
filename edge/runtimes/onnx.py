"""ONNX Runtime."""

from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ...recordings.samples import Floats
from ...system.machine import has_vnni
from ...system.telemetry import without_telemetry
from . import Outputs, output_names
from .forks import never_close_in_a_child
from .probe import import_first, loading


def import_onnxruntime() -> ModuleType:
    return without_telemetry(import_first(("onnxruntime",), "onnx"))


def open_session(path: Path, threads: int) -> Any:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # On x86 without VNNI, int8 sums saturate unless told not to. With VNNI the remedy only costs time.
    if not has_vnni():
        options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    never_close_in_a_child(session)
    return session


class OnnxRuntime:
    checks_values = False

    def __init__(self, path: Path, threads: int) -> None:
        with loading(path, import_onnxruntime()):
            self._session = open_session(path, threads)
        self._read_names()

    def _read_names(self) -> None:
        self._input = self._session.get_inputs()[0].name
        self._outputs = output_names([output.name for output in self._session.get_outputs()])

    def run(self, batch: Floats) -> Outputs:
        if len(batch) == 1:
            arrays = self._session.run(None, {self._input: batch})
        else:
            rows = [self._session.run(None, {self._input: sample}) for sample in batch[:, None]]
            arrays = map(np.concatenate, zip(*rows, strict=True))
        return dict(zip(self._outputs, arrays, strict=True))
