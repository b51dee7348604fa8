"""LiteRT, or the older packages that hold the same interpreter."""

import os
import threading
from pathlib import Path
from typing import Any

import numpy as np

from ...recordings.samples import Floats
from ...system.chatter import without_chatter
from . import Outputs, output_names
from .forks import never_close_in_a_child
from .probe import import_first

PACKAGES = ("ai_edge_litert.interpreter", "tflite_runtime.interpreter", "tensorflow.lite.python.interpreter")


def open_interpreter(model: bytes, threads: int) -> Any:
    interpreter = import_first(PACKAGES, "tflite").Interpreter(model_content=model, num_threads=threads)
    with without_chatter(b"INFO: Created TensorFlow Lite XNNPACK delegate"):
        interpreter.allocate_tensors()
    never_close_in_a_child(interpreter)
    return interpreter


class TfliteRuntime:
    checks_values = False

    def __init__(self, path: Path, threads: int) -> None:
        self._model, self._threads = path.read_bytes(), threads
        self._interpreter, self._process = open_interpreter(self._model, threads), os.getpid()
        self._input = self._interpreter.get_input_details()[0]["index"]
        details = self._interpreter.get_output_details()
        self._outputs = dict(zip(output_names([output["name"] for output in details]), details, strict=True))
        self._shapes = {name: tuple(output["shape"][1:]) for name, output in self._outputs.items()}
        self._lock = threading.Lock()

    def run(self, batch: Floats) -> Outputs:
        results = {name: np.empty((len(batch), *shape), np.float32) for name, shape in self._shapes.items()}
        with self._lock:
            # In a forked child, tflite-runtime would wait for threads that only the parent has.
            if self._threads > 1 and self._process != os.getpid():
                self._interpreter, self._process = open_interpreter(self._model, self._threads), os.getpid()
            interpreter = self._interpreter
            for row, sample in enumerate(batch[:, None]):
                interpreter.set_tensor(self._input, sample)
                interpreter.invoke()
                for name, output in self._outputs.items():
                    results[name][row] = interpreter.get_tensor(output["index"])[0]
        return results
