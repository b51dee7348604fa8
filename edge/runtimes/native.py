"""Our own libraries, through the C interface of radaredge.h."""

import ctypes
import tempfile
import threading
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_size_t, c_void_p, py_object
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...recordings.samples import Floats
from ...system.machine import cpu_features, cpuinfo
from ...system.output_names import SCORES, UNKNOWN
from . import BAD_SAMPLE, BadSampleError, Outputs, UnavailableError

if TYPE_CHECKING:
    from .native_stream import NativeStream

INTERFACE = 1
Scorer = Callable[[Any], Floats]
_MOST_COPIED_BYTES = 2**15  # up to here, a copy takes less time than asking NumPy for an address
_MOST_BOUND_ROWS = 32  # up to here, a batch reuses its output arrays and their converted addresses


class Int8Run(NamedTuple):
    """A row for each sample."""

    quantized: NDArray[np.int8]  # what the float code made for the int8 layers
    outputs: NDArray[np.int8]  # what those layers handed back
    scores: Floats


class _Description(ctypes.Structure):
    _fields_ = (
        ("interface_version", c_int),
        ("sample_floats", c_size_t),
        ("class_count", c_size_t),
        ("extra_count", c_size_t),
        ("arena_bytes", c_size_t),
        ("classes", c_void_p),
        ("cpu_needs", c_char_p),
        ("step_count", c_size_t),
        ("steps", ctypes.POINTER(c_char_p)),
    )


class _Workspace(threading.local):
    """Each thread's arena, and outputs for small batches, whose addresses are looked up only once."""

    def __init__(self, model: _Description) -> None:
        self.arena = np.empty(model.arena_bytes, np.uint8)
        self.memory = _address(self.arena), _size(self.arena.size)
        self.by_rows: dict[int, tuple[Outputs, tuple[object, ...]]] = {}  # with the arguments after the batch


# Arguments are converted here, so that ctypes has nothing left to do at each call.
_size = c_size_t.from_param


def _address(array: NDArray[Any]) -> object:
    return c_void_p.from_param(array.ctypes.data)


def _addresses(outputs: Outputs, row: int) -> tuple[object, object]:
    return _address(outputs[SCORES][row:]), _address(outputs[UNKNOWN][row:]) if UNKNOWN in outputs else None


class NativeRuntime:
    checks_values = True

    def __init__(self, path: Path, threads: int) -> None:
        # The system's loader knows libraries by name, and would hand back an earlier export's.
        with tempfile.TemporaryDirectory() as folder:
            link = Path(folder, path.name)
            link.symlink_to(path.resolve())
            try:
                library = ctypes.CDLL(str(link))
            except OSError as error:
                raise UnavailableError(
                    f"the system cannot load {path} ({str(error).rpartition(': ')[2]})"
                ) from None
        library.radaredge_describe.restype = ctypes.POINTER(_Description)
        model = library.radaredge_describe().contents
        if model.interface_version != INTERFACE:
            raise UnavailableError(
                f"it has C interface {model.interface_version}, not {INTERFACE}; upgrade radaredge"
            )
        self._library, self._model = library, model
        self._call = library.radaredge_run
        if self._call(None, c_size_t(0), None, None, None, c_size_t(0)):
            needs, features = model.cpu_needs.decode().split(), cpu_features(cpuinfo())
            lacking = [feature for feature in needs if feature not in features] or needs
            raise UnavailableError(f"it needs a CPU with {' '.join(lacking)}; export again for this machine")
        self._workspace = _Workspace(model)
        counts = {SCORES: model.class_count, UNKNOWN: model.extra_count}
        self._output_sizes = {name: count for name, count in counts.items() if count}
        self._threads = None
        if threads > 1:
            from .threads import Threads  # it takes as long to import as a small model takes to load

            self._threads = Threads(threads)

    def run(self, batch: Floats) -> Outputs:
        workspace, rows = self._workspace, len(batch)
        if rows > (1 if self._threads else _MOST_BOUND_ROWS):
            return self._run_many(batch)
        if not (bound := workspace.by_rows.get(rows)):
            new = self._new_outputs(rows)
            bound = workspace.by_rows[rows] = new, (_size(rows), *_addresses(new, 0), *workspace.memory)
        outputs, arguments = bound
        samples = batch.tobytes() if batch.nbytes <= _MOST_COPIED_BYTES else _address(batch)
        if self._call(samples, *arguments) == BAD_SAMPLE:
            raise BadSampleError
        return {name: output.copy() for name, output in outputs.items()}

    def _run_many(self, batch: Floats) -> Outputs:
        outputs, rows = self._new_outputs(len(batch)), len(batch)

        def score(start: int, count: int) -> int:
            arguments = _address(batch[start:]), _size(count), *_addresses(outputs, start)
            status: int = self._call(*arguments, *self._workspace.memory)
            return status

        if BAD_SAMPLE in (self._threads.run(score, rows) if self._threads else [score(0, rows)]):
            raise BadSampleError
        return outputs

    def _new_outputs(self, rows: int) -> Outputs:
        return {name: np.empty((rows, size), np.float32) for name, size in self._output_sizes.items()}

    def open_stream(self) -> "NativeStream | None":
        """None for the library of an older bundle, which takes only whole windows."""
        from .native_stream import NativeStream

        if not hasattr(self._library, "radaredge_describe_stream"):
            return None
        return NativeStream(self._library, self._output_sizes, self._model.arena_bytes)

    def shortcut(
        self, shape: tuple[int, ...], dtype: np.dtype[Any], subclass: type, general: Scorer
    ) -> Scorer:
        """`general`, with a fast path for an ndarray or a `subclass` of exactly that shape and type.

        That path is written in export/native/python_call.c, which the libraries of older bundles lack.
        """
        if not hasattr(self._library, "radaredge_python_scores"):
            return general
        make = ctypes.PYFUNCTYPE(py_object, py_object, c_size_t)(("radaredge_python_scores", self._library))
        workspace = np.zeros(1 + self._model.arena_bytes, np.uint8)
        new_scores = np.empty, ((1, self._model.class_count), np.dtype(np.float32))
        parts = np.empty(shape, dtype), subclass, workspace, *new_scores, general
        scores: Scorer = make(parts, object.__basicsize__)
        return scores

    def run_int8(
        self, batch: Floats, given: NDArray[np.int8] | None, input_count: int, output_count: int
    ) -> Int8Run:
        """With `given`, the int8 layers read its rows in place of what the float code made for them."""
        arena = self._workspace.arena
        quantized, outputs = (np.zeros((len(batch), count), np.int8) for count in (input_count, output_count))
        scores = np.full((len(batch), self._model.class_count), np.nan, np.float32)
        for row, sample in enumerate(batch):
            status = self._library.radaredge_run_int8(
                sample.ctypes,
                None if given is None else given[row].ctypes,
                quantized[row].ctypes,
                c_size_t(input_count),
                outputs[row].ctypes,
                c_size_t(output_count),
                scores[row].ctypes,
                arena.ctypes,
                c_size_t(arena.size),
            )
            if status == BAD_SAMPLE:
                raise BadSampleError
        return Int8Run(quantized, outputs, scores)

    def step_times_us(self, batch: Floats) -> dict[str, float]:
        """The median time of each group of fused layers, with some 0.02 us for reading the clock."""
        arena, times_ns = self._workspace.arena, np.empty((len(batch), self._model.step_count))
        for sample, row in zip(batch, times_ns, strict=True):
            arguments = sample.ctypes, row.ctypes, arena.ctypes, c_size_t(arena.size)
            if self._library.radaredge_time_steps(*arguments) == BAD_SAMPLE:
                raise BadSampleError
        times_us: dict[str, float] = {}
        for step, median_ns in enumerate(np.median(times_ns, axis=0).tolist()):
            name = self._model.steps[step].decode()
            times_us[name] = times_us.get(name, 0) + median_ns / 1000
        return times_us
