"""The one place where recordings and arrays are fitted to a model's input."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..system.errors import InputError
from ..system.spelling import option, setting
from .input_spec import Floats, InputSpec
from .points import padded_if_ragged, with_capacity
from .readers import Reading, Recording, arranged, open_recording
from .readers.recording import held
from .readers.several_inputs import joined_arrays
from .resampling import check_rate, rates_differ, resampled
from .stacks import check_batch_axis, recorded_shape, squeezed, stacked_in
from .windows import along_time, cut_windows

__all__ = ["Floats", "InputSpec"]

# Front ends square and sum their input. Beyond this they could overflow float32 without a trace.
MAX_MAGNITUDE = 1e12
MOST_PADDING = 10  # times an image's side


def open_for(spec: InputSpec, path: Path, reading: Reading) -> Recording:
    """A file for this model, read with `reading`: the model's own, or that with a user's overrides."""
    return at_usable_rate(open_recording(path, reading), spec, reading)


def at_usable_rate(recording: Recording, spec: InputSpec, reading: Reading) -> Recording:
    """`recording`, unless it has another rate and the model does not resample."""
    if not spec.rate_hz:
        check_rate(recording.source, recording.rate_hz, reading.sample_rate_hz)
    return recording


def samples_in(recording: Recording, spec: InputSpec) -> Iterator[tuple[range | None, Floats]]:
    """A recording's samples, a batch at a time: their places, and (n, *spec.float_shape).

    A place is a window's first frame, or a sample's number in a stack. A file that is one sample has None.
    """
    trained = spec.trained  # the recording was opened with the reading options
    for places, batch in _over_time(recording, trained) if spec.window else stacked_in(recording, trained):
        for first in range(0, len(batch), size := spec.batch_size):
            floats = fit(batch[first : first + size], trained, recording.source)
            some = places[first : first + size] if places else None
            if faults := value_faults(floats, spec):
                row, fault = next(iter(faults.items()))
                kind = "the window from frame" if spec.cuts_windows else "sample"
                raise InputError(f"{recording.source}: {f'{kind} {some[row]} ' if some else ''}holds {fault}")
            yield some, spec.as_recorded(floats)


def _over_time(recording: Recording, spec: InputSpec) -> Iterator[tuple[range | None, NDArray[Any]]]:
    """For a model with windows: a stack of cut samples, one of them, or the windows of a long recording."""
    assert spec.window
    if stack := cut_stack_in(recording, spec):
        start = 0
        for piece in stack.pieces():
            yield range(start, start := start + len(piece)), piece
        return
    frames = frames_in(recording, spec)
    if spec.cut and len(frames) <= spec.cut.longest:
        whole = frames[:][None]
        yield None, np.nan_to_num(whole) if spec.has_points else whole  # a lost cloud counts as an empty one
    else:
        yield from cut_windows(frames, spec.window)


def cut_stack_in(recording: Recording, spec: InputSpec) -> Recording | None:
    """The recording as (n, time, *frame), if it is a stack and the model takes cut samples."""
    if spec.cuts_windows or (spec.has_points and recording.ndim == 3):
        return None
    frame, shape = recorded_shape(recording, spec)[1:], recording.shape
    if not recording.is_stack and squeezed(along_time(recording).shape[1:]) == squeezed(frame):
        return None
    if spec.reading.time_axis and not recording.is_stack and recording.ndim > 2:
        # Time was moved to the front, past the axis that counts the samples.
        recording = recording.holding(recording[:].swapaxes(0, 1))
        shape = recording.shape
    may_be_first = recording.ndim > 1 and squeezed(shape[2:]) == squeezed(frame)
    may_be_last = recording.ndim > 1 and squeezed(shape[1:-1]) == squeezed(frame) and not recording.is_stack
    if may_be_last and (spec.stacked == "last" or not may_be_first):
        recording = recording.holding(np.moveaxis(recording[:], -1, 0))
    elif not may_be_first:
        return None
    if rates_differ(recording.rate_hz, spec.rate_hz):
        time_first = resampled(recording.holding(recording[:].swapaxes(0, 1)), spec.rate_hz)
        recording = recording.holding(time_first[:].swapaxes(0, 1))
    return recording.mapped(lambda piece: piece.reshape(*piece.shape[:2], *frame))


def frames_in(recording: Recording, spec: InputSpec) -> Recording:
    """For a model with windows: the recording as (time, *frame), at the model's rate and in its shape."""
    if spec.has_points and recording.ndim == 3:
        recording = recording.mapped(lambda piece: with_capacity(piece, spec.shape[1]))
    else:
        recording = along_time(recording)
    frame = recorded_shape(recording, spec)[1:]
    if squeezed(recording.shape[1:]) != squeezed(frame):
        raise InputError(
            f"{recording.source}: holds {recording.dtype} of shape {recording.shape}, but the model takes "
            f"time on the first axis and {spec.dtype} frames of shape {spec.shape[1:]}; "
            f"see {option('time_axis')} and {option('channel')}"
        )
    return resampled(recording.mapped(lambda piece: piece.reshape(len(piece), *frame)), spec.rate_hz)


def fit(batch: ArrayLike, spec: InputSpec, source: str) -> Floats:
    """(n, *sample) as recorded -> contiguous (n, *spec.float_shape). `source` is named in errors."""
    if isinstance(batch, Mapping) and spec.reading.inputs:
        arrays = {name: _as_array(array, source) for name, array in batch.items()}
        batch = joined_arrays(source, arrays, spec.reading)
    if spec.has_points and getattr(batch, "shape", ())[-2:] != spec.shape[1:]:
        return _fitted_clouds(batch, spec, source)
    if spec.cut and _is_list_of_samples(batch):
        samples = (fit(np.asarray(sample)[None], spec, f"{source}[{n}]") for n, sample in enumerate(batch))
        return np.concatenate(list(samples))
    try:
        return _fit(batch, spec, source)
    except InputError:
        if spec.channel_axis is None:
            raise
    return spec.with_all_channels(_fit(batch, spec.trained, source))  # the caller has picked the channel


def _fitted_clouds(batch: Any, spec: InputSpec, source: str) -> Floats:
    """Each sample is a list of clouds, or an array as a file holds it. Without windows, it is one cloud."""
    fitted = [np.empty((0, *spec.shape), np.float32)]
    for place, sample in enumerate(batch if spec.window else [batch]):
        name = f"{source}[{place}]" if spec.window else source
        frames = _as_array(padded_if_ragged(sample), name)
        if spec.window and frames.ndim == 2 and frames.shape[1] == len(spec.reading.points):
            raise InputError(
                f"{name}: is one cloud, but a sample is a list of them; put a single sample in a list"
            )
        if not frames.size:  # no frame has a point, so nothing shows how many columns there are
            frames = np.zeros((len(frames), *spec.shape[1:]), np.float32)
        clouds = frames_in(arranged(held(name, frames), spec.reading), spec)[:]
        fitted.append(_fit(clouds[None] if spec.window else clouds, spec, name))
    return np.concatenate(fitted)


def _is_list_of_samples(batch: Any) -> TypeGuard[Iterable[ArrayLike]]:
    """As cut samples of different lengths must be given."""
    is_list = isinstance(batch, list | tuple) or (isinstance(batch, np.ndarray) and batch.dtype.kind == "O")
    return is_list and len(batch) > 0


def _as_array(batch: ArrayLike, source: str) -> NDArray[Any]:
    try:
        array = np.asarray(batch)
    except ValueError:
        raise InputError(f"{source}: the samples differ in shape; give them one at a time") from None
    except (TypeError, RuntimeError) as error:  # torch says what to do with a gradient or a GPU's tensor
        raise InputError(f"{source}: {error}") from None
    if array.dtype.kind not in "buifc":
        raise InputError(f"{source}: holds {array.dtype} values, not numbers")
    return array


def _fit(batch: ArrayLike, spec: InputSpec, source: str) -> Floats:
    array = _as_array(batch, source)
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
            array = _centre_crop(_padded(array, spec) if spec.pads else array, spec, source)
        has_frames = array.ndim > 1 and array.shape[2:] == spec.float_shape[1:]
        if spec.cut and has_frames and array.shape[1] != spec.shape[0]:
            array = _fitted_in_time(array, spec, source)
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


def _fitted_in_time(array: NDArray[Any], spec: InputSpec, source: str) -> NDArray[Any]:
    """(n, time, *frame) -> (n, *spec.float_shape)"""
    assert spec.cut
    frames, length = array.shape[1], spec.shape[0]
    if not spec.cut.covers(frames):
        way_out = "cut it, or stream it" if frames > length else "give a longer one"
        raise InputError(
            f"{source}: has {frames:,} frames, but a sample has {spec.cut.shortest:,} to "
            f"{max(spec.cut.longest, length):,}; {way_out}"
        )
    floats = np.ascontiguousarray(array, np.float32)
    if spec.has_points:
        return spec.cut.fitted_clouds(floats, length)
    return spec.cut.fitted(floats, length, spec.dtype == "complex64")


def _padded(array: NDArray[Any], spec: InputSpec) -> NDArray[Any]:
    """(n, channels, height, width), with the mean around a side that is too short, but not by far."""
    sides = zip(array.shape[2:], spec.shape[1:], strict=True)
    lacks = [wanted - side if side < wanted <= MOST_PADDING * side else 0 for side, wanted in sides]
    margins = [(0, 0), (0, 0), *((lack // 2, lack - lack // 2) for lack in lacks)]
    return np.pad(array.astype(np.float32), margins, "mean") if any(lacks) else array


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
