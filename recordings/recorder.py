"""Writing a sensor's frames as they come. The file is whole after each frame, so it survives any end."""

import os
import threading
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from ..system.errors import InputError
from ..system.machine import is_linux
from ..system.spelling import option
from .sensors import Frame, Sensor
from .sensors.configuration import read_cfg_text

_LONGEST_GAP = 1000  # frames
_MOST_CACHED_BYTES = 2**25


class Recorder(ABC):
    def __init__(self, path: Path, sensor: Sensor) -> None:
        """The sensor's configuration is saved beside it, where the readers look."""
        check_unused(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        _save_cfg(path.with_suffix(".cfg"), sensor)
        self._file = path.open("xb", buffering=0)
        self._path = path

    @abstractmethod
    def add(self, frame: Frame) -> None: ...

    def close(self) -> None:
        with self._file:
            os.fsync(self._file.fileno())

    def _append(self, content: bytes) -> None:
        """Write all of `content`, or on a full disk none of it."""
        end = self._file.seek(0, os.SEEK_END)
        try:
            while content:
                content = content[self._file.write(content) :]
        except OSError as error:
            self._file.truncate(end)
            raise InputError(f"{self._path}: {error.strerror}; the frames until then are saved") from None


class PointRecorder(Recorder):
    """A CSV file with a row for each point. An empty frame is a row of NaN, and a lost one has no row."""

    def add(self, frame: Frame) -> None:
        header = "" if self._file.tell() else ",".join(("frame", "time_s", *frame.columns)) + "\n"
        points = frame.values if len(frame.values) else np.full((1, len(frame.columns)), np.nan)
        # Nine digits give back the very float32.
        row = f"{frame.number},{round(frame.time_s, 6)}" + ",%.9g" * len(frame.columns) + "\n"
        self._append((header + row * len(points) % tuple(points.ravel().tolist())).encode())


class RawRecorder(Recorder):
    """An .npy file of (frames, *frame). A lost frame keeps its place in time, and holds NaN."""

    _frames = _next_number = _cached_bytes = 0
    _flushing: threading.Thread | None = None

    def add(self, frame: Frame) -> None:
        values = frame.values.astype(np.result_type(frame.values.dtype, np.float32), copy=False)
        lost, self._next_number = frame.number - self._next_number, frame.number + 1
        if not self._frames:
            self._write_header(values)
        # A leap in the count must not fill the disk, and one lost frame is enough to end a window.
        for _ in range(lost if lost <= _LONGEST_GAP else 1):
            self._add(np.full_like(values, np.nan))
        self._add(values)

    def close(self) -> None:
        if self._flushing:
            self._flushing.join()
        super().close()

    def _add(self, values: np.ndarray) -> None:
        self._append(values.tobytes())
        self._frames += 1
        self._write_header(values)
        self._cached_bytes += values.nbytes
        if self._cached_bytes >= _MOST_CACHED_BYTES:
            self._free_cache()

    def _free_cache(self) -> None:
        """Drop the file from the page cache, whose growth slows writing. In a thread, as it may block."""
        if is_linux() and not (self._flushing and self._flushing.is_alive()):
            advice = self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED
            self._flushing, self._cached_bytes = threading.Thread(target=os.posix_fadvise, args=advice), 0
            self._flushing.start()

    def _write_header(self, values: np.ndarray) -> None:
        """NumPy leaves room in it for the first axis to grow."""
        self._file.seek(0)
        shape, dtype = (self._frames, *values.shape), npy.dtype_to_descr(values.dtype)
        npy.write_array_header_1_0(self._file, {"descr": dtype, "fortran_order": False, "shape": shape})


def recorder_for(path: Path, gives_points: bool) -> type[Recorder]:
    suffix, saved = (".csv", "point clouds") if gives_points else (".npy", "raw frames")
    if path.suffix.lower() != suffix:
        raise InputError(f"{path}: this sensor's {saved} are saved as {suffix}; end {option('out')} in that")
    return PointRecorder if gives_points else RawRecorder


def check_unused(path: Path) -> None:
    if path.exists() or path.is_symlink():
        raise InputError(f"{path}: exists, and is never overwritten; choose another {option('out')}")


def _save_cfg(cfg: Path, sensor: Sensor) -> None:
    text = sensor.configuration.text if sensor.configuration else ""
    if cfg.exists() and read_cfg_text(cfg) != text:
        raise InputError(
            f"{cfg}: would be taken for this recording's configuration, and is not; "
            f"move it, or choose another {option('out')}"
        )
    if text and not cfg.exists():
        cfg.write_text(text, "utf-8")
