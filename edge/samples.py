"""What a model takes as one sample, and the one place where arrays are fitted to that."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError
from .readers import Reading, Recording
from .readers.recording import PIECE_BYTES
from .stacks import recorded_shape, squeezed, stacked_in
from .windows import Windowing, along_time, cut_windows

Floats = NDArray[np.float32]

# Front ends square and sum their input. Beyond this they could overflow float32 without a trace.
MAX_MAGNITUDE = 1e12


@dataclass(frozen=True)
class InputSpec:
    shape: tuple[int, ...]
    dtype: Literal["float32", "complex64"] = "float32"
    crop: bool = False  # larger input is centre-cropped along the last two axes
    allow_missing: bool = False  # trees on ready-made features: NaN means missing, and any value goes
    reading: Reading = field(default_factory=Reading)  # how the training files were read
    window: Windowing | None = None  # if set, `shape` is (window.length, *frame)

    @property
    def float_shape(self) -> tuple[int, ...]:
        """The shape in the graph, the files and C, where I and Q are a last axis of two."""
        return (*self.shape, 2) if self.dtype == "complex64" else self.shape

    @property
    def batch_size(self) -> int:
        """Enough samples to spread a call's cost, and few enough to stay in the cache."""
        return max(1, min(256, PIECE_BYTES // (4 * math.prod(self.float_shape))))

    def as_trained(self, floats: Floats) -> Floats:
        """(n, *float_shape) -> the values that training saw."""
        return floats

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "InputSpec":
        reading = Reading.from_json(fields["reading"])
        window = Windowing(**fields["window"]) if fields["window"] else None
        return cls(**{**fields, "shape": tuple(fields["shape"]), "reading": reading, "window": window})


def samples_in(recording: Recording, spec: InputSpec) -> Iterator[tuple[range | None, Floats]]:
    """A recording's samples, a batch at a time: their places, and (n, *spec.float_shape).

    A place is a window's first frame, or a sample's number in a stack. A file that is one sample has None.
    """
    parts = cut_windows(frames_in(recording, spec), spec.window) if spec.window else None
    for places, batch in parts or stacked_in(recording, spec):
        for first in range(0, len(batch), size := spec.batch_size):
            floats = fit(batch[first : first + size], spec, recording.source)
            some = places[first : first + size] if places else None
            if faults := value_faults(floats, spec):
                row, fault = next(iter(faults.items()))
                kind = "the window from frame" if spec.window else "sample"
                raise InputError(f"{recording.source}: {f'{kind} {some[row]} ' if some else ''}holds {fault}")
            yield some, floats


def frames_in(recording: Recording, spec: InputSpec) -> Recording:
    """For a model with windows: the recording as (time, *frame), in the model's shape of frame."""
    recording = along_time(recording)
    frame = recorded_shape(recording, spec)[1:]
    if squeezed(recording.shape[1:]) != squeezed(frame):
        raise InputError(
            f"{recording.source}: holds {recording.dtype} of shape {recording.shape}, but the model takes "
            f"time on the first axis and {spec.dtype} frames of shape {spec.shape[1:]}; "
            "see --time-axis and --channel"
        )
    return recording.mapped(lambda piece: piece.reshape(len(piece), *frame))


def fit(batch: ArrayLike, spec: InputSpec, source: str) -> Floats:
    """(n, *sample) as recorded -> contiguous (n, *spec.float_shape). `source` is named in errors."""
    try:
        array = np.asarray(batch)
    except ValueError:
        raise InputError(f"{source}: the samples differ in shape; give them one at a time") from None
    if array.dtype.kind not in "buifc":
        raise InputError(f"{source}: holds {array.dtype} values, not numbers")
    given = array.shape
    with np.errstate(over="ignore"):
        if array.dtype.kind == "c":
            if spec.dtype != "complex64":
                raise InputError(f"{source}: is complex, but the model takes real values")
            array = np.ascontiguousarray(array, np.complex64).view(np.float32).reshape(*given, 2)
        if spec.shape[0] == 1 and array.ndim == len(spec.float_shape):
            array = array[:, None]
        elif spec.shape[-1] == 1 and array.ndim == len(spec.float_shape):
            array = np.expand_dims(array, len(spec.shape))
        if spec.crop and array.ndim == len(spec.float_shape) + 1:
            array = _centre_crop(array, spec, source)
        if array.shape[1:] != spec.float_shape:
            kind = " of complex values (or a last axis of I and Q)" if spec.dtype == "complex64" else ""
            raise InputError(f"{source}: shape {given} is not a batch of samples of shape {spec.shape}{kind}")
        return np.ascontiguousarray(array, np.float32)


def check_values(floats: Floats, spec: InputSpec, source: str) -> None:
    for row, fault in value_faults(floats, spec).items():
        raise InputError(f"{source}: {f'sample {row}' if len(floats) > 1 else 'the sample'} holds {fault}")


def value_faults(floats: Floats, spec: InputSpec) -> dict[int, str]:
    """The rows that no runtime may be given, and what each holds."""
    # A NaN fails both comparisons.
    if (
        spec.allow_missing
        or not floats.size
        or -MAX_MAGNITUDE <= floats.min() <= floats.max() <= MAX_MAGNITUDE
    ):
        return {}
    peaks = np.abs(floats).reshape(len(floats), -1).max(axis=1)
    too_large = f"a value beyond {MAX_MAGNITUDE:g}; rescale it"
    return {
        row: too_large if np.isfinite(peaks[row]) else "NaN or infinity"
        for row in np.flatnonzero(~(peaks <= MAX_MAGNITUDE)).tolist()
    }


def _centre_crop(array: NDArray[Any], spec: InputSpec, source: str) -> NDArray[Any]:
    first = len(spec.shape) - 1
    (height, width), (rows, columns) = array.shape[first : first + 2], spec.shape[-2:]
    if height < rows or width < columns:
        raise InputError(
            f"{source}: a chip of {height}x{width} is too small; the model needs {rows}x{columns}"
        )
    top, left = (height - rows) // 2, (width - columns) // 2
    return array[(slice(None),) * first + (slice(top, top + rows), slice(left, left + columns))]
