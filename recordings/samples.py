"""The one place where recordings and arrays are fitted to a model's input."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..system.errors import InputError
from ..system.spelling import option, setting
from .input_spec import Floats, InputSpec
from .readers import Recording
from .stacks import check_batch_axis, recorded_shape, squeezed, stacked_in
from .windows import along_time, cut_windows

__all__ = ["Floats", "InputSpec"]

# Front ends square and sum their input. Beyond this they could overflow float32 without a trace.
MAX_MAGNITUDE = 1e12


def samples_in(recording: Recording, spec: InputSpec) -> Iterator[tuple[range | None, Floats]]:
    """A recording's samples, a batch at a time: their places, and (n, *spec.float_shape).

    A place is a window's first frame, or a sample's number in a stack. A file that is one sample has None.
    """
    trained = spec.trained  # the recording was opened with the reading options
    parts = cut_windows(frames_in(recording, trained), spec.window) if spec.window else None
    for places, batch in parts or stacked_in(recording, trained):
        for first in range(0, len(batch), size := spec.batch_size):
            floats = fit(batch[first : first + size], trained, recording.source)
            some = places[first : first + size] if places else None
            if faults := value_faults(floats, spec):
                row, fault = next(iter(faults.items()))
                kind = "the window from frame" if spec.window else "sample"
                raise InputError(f"{recording.source}: {f'{kind} {some[row]} ' if some else ''}holds {fault}")
            yield some, spec.as_recorded(floats)


def frames_in(recording: Recording, spec: InputSpec) -> Recording:
    """For a model with windows: the recording as (time, *frame), in the model's shape of frame."""
    recording = along_time(recording)
    frame = recorded_shape(recording, spec)[1:]
    if squeezed(recording.shape[1:]) != squeezed(frame):
        raise InputError(
            f"{recording.source}: holds {recording.dtype} of shape {recording.shape}, but the model takes "
            f"time on the first axis and {spec.dtype} frames of shape {spec.shape[1:]}; "
            f"see {option('time_axis')} and {option('channel')}"
        )
    return recording.mapped(lambda piece: piece.reshape(len(piece), *frame))


def fit(batch: ArrayLike, spec: InputSpec, source: str) -> Floats:
    """(n, *sample) as recorded -> contiguous (n, *spec.float_shape). `source` is named in errors."""
    try:
        return _fit(batch, spec, source)
    except InputError:
        if spec.channel_axis is None:
            raise
    return spec.with_all_channels(_fit(batch, spec.trained, source))  # the caller has picked the channel


def _fit(batch: ArrayLike, spec: InputSpec, source: str) -> Floats:
    try:
        array = np.asarray(batch)
    except ValueError:
        raise InputError(f"{source}: the samples differ in shape; give them one at a time") from None
    except (TypeError, RuntimeError) as error:  # torch says what to do with a gradient or a GPU's tensor
        raise InputError(f"{source}: {error}") from None
    if array.dtype.kind not in "buifc":
        raise InputError(f"{source}: holds {array.dtype} values, not numbers")
    given = array.shape
    with np.errstate(over="ignore"):
        if array.dtype.kind == "c":
            if not spec.takes_complex:
                raise InputError(f"{source}: is complex, but the model takes real values")
            array = np.ascontiguousarray(array, np.complex64).view(np.float32).reshape(*given, 2)
        if spec.crop and array.ndim == 3:
            check_batch_axis(array.shape, spec, source)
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
    # One quick pass clears nearly every batch. A NaN fails the comparison.
    if spec.allow_missing or float(np.vdot(floats, floats)) < MAX_MAGNITUDE**2 / 2:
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
            f"{source}: a chip of {height}x{width} is too small; the model needs {rows}x{columns}; "
            f"to classify such chips, train with {setting('front_end.size', min(height, width))}"
        )
    top, left = (height - rows) // 2, (width - columns) // 2
    return array[(slice(None),) * first + (slice(top, top + rows), slice(left, left + columns))]
