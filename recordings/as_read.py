"""Arrays that know how they were read, so that a model can apply what its bundle remembers.

`model.predict(read_array(path))` must agree with `radaredge predict`, though `read_array` has never met the
bundle: its columns may be in another order, or its WAV file of another bit depth.
"""

import os
from dataclasses import dataclass, replace
from itertools import dropwhile
from pathlib import Path
from typing import Any

import numpy as np

from ..system.errors import InputError
from . import readers
from .input_spec import InputSpec
from .readers import DEFAULT_READING, Reading, Recording
from .readers.recording import Array, held
from .resampling import check_rate, rates_differ

_JUDGED_ROWS = 64
_WAY_OUT = "`model.read(path)` reads it as the training files were"


@dataclass(frozen=True)
class _Provenance:
    path: Path
    reading: Reading  # as asked for, with what the file settled
    shape: tuple[int, ...]
    columns: tuple[str, ...]
    array: str | None


class ReadArray(np.ndarray):
    """Keeps its origin through a choice of rows, a copy or a change of type. All else gives a plain array."""

    origin: _Provenance | None = None

    def __getitem__(self, index: Any) -> Any:
        part = self.view(np.ndarray)[index]
        return (
            _marked(part, self.origin) if isinstance(part, np.ndarray) and self._picks_rows(index) else part
        )

    def _picks_rows(self, index: Any) -> bool:
        """As [:5], [:5, :] and [None, :] do, which leave the order of columns and channels as it was."""
        picks = list(dropwhile(lambda pick: pick is None, index if isinstance(index, tuple) else [index]))
        is_table_row = self.origin and self.ndim < len(self.origin.shape)
        if picks and picks[0] is not Ellipsis and not is_table_row:
            del picks[0]
        return all(pick is Ellipsis or (isinstance(pick, slice) and pick == slice(None)) for pick in picks)

    def reshape(self, *arguments: Any, **options: Any) -> Any:
        plain = self.view(np.ndarray).reshape(*arguments, **options)
        # scikit-learn's users make a batch of one with reshape(1, -1).
        return _marked(plain, self.origin) if plain.shape in (self.shape, (1, *self.shape)) else plain

    def astype(self, *arguments: Any, **options: Any) -> Any:
        return _marked(self.view(np.ndarray).astype(*arguments, **options), self.origin)

    def copy(self, *arguments: Any, **options: Any) -> Any:
        return _marked(self.view(np.ndarray).copy(*arguments, **options), self.origin)

    def __array_wrap__(self, result: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = result.view(np.ndarray)
        return plain if plain.ndim else plain[()]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.view(np.ndarray).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))


def open_recording(path: str | os.PathLike[str], reading: Reading = DEFAULT_READING) -> Recording:
    """The file's values as recorded: no scaling, no cropping. A long one is read as it is sliced."""
    file = readers.open_recording(Path(path), reading)
    check_rate(path, file.rate_hz, reading.sample_rate_hz)
    origin = _Provenance(Path(path), replace(reading, **file.settled), file.shape, file.columns, file.array)
    return replace(file, read=lambda start, stop: _marked(file.read(start, stop), origin))


def read_array(path: str | os.PathLike[str], reading: Reading = DEFAULT_READING) -> Array:
    """All of `open_recording` at once."""
    return open_recording(path, reading)[:]


def needs_origin(spec: InputSpec) -> bool:
    """Whether the bundle remembers anything that `for_model` would apply."""
    return spec.reading != DEFAULT_READING


def swaps_iq(reading: Reading) -> bool:
    """Whether the reading options exchange I and Q, against a file that is read without them."""
    if reading.capture:
        from .readers.dca1000 import is_q_first

        return is_q_first(reading.capture, reading) != reading.capture.q_first
    return reading.iq_order == "qi"


def for_model(values: Any, spec: InputSpec) -> Any:
    """A `ReadArray`, a pandas table or a list of their rows, as the bundle would have read it."""
    if isinstance(values, list | tuple) and values and not np.isscalar(values[0]):
        return [for_model(item, spec) for item in values]
    if isinstance(values, ReadArray) and values.origin:
        return _reconciled(values.view(np.ndarray), values.origin, spec)
    if spec.has_points and hasattr(values, "iloc") and all(isinstance(name, str) for name in values):
        return _clouds_from_pandas(values, spec.reading)
    if spec.reading.columns and hasattr(values, "iloc"):
        return _from_pandas(values, spec.reading)
    return values


def with_time_first(batch: Any, spec: InputSpec) -> Any:
    """Cut samples may be laid out as the training samples were, such as (channels, time)."""
    if not (spec.cut and spec.reading.time_axis) or isinstance(batch, ReadArray):
        return batch
    if isinstance(batch, list | tuple):
        return [_time_moved(sample, spec, 0) for sample in batch]
    return _time_moved(batch, spec, 1)


def _time_moved(values: Any, spec: InputSpec, batch_axes: int) -> Any:
    shape = tuple(getattr(values, "shape", ()))[batch_axes:]
    if isinstance(values, ReadArray) or len(shape) != len(spec.shape) or shape == spec.shape:
        return values
    axis = spec.reading.time_axis % len(shape)
    fits = (*shape[:axis], *shape[axis + 1 :]) == spec.shape[1:]
    return np.moveaxis(np.asarray(values), batch_axes + axis, batch_axes) if fits else values


def _marked(array: Array, origin: _Provenance | None) -> ReadArray:
    marked = array.view(ReadArray)
    marked.origin = origin
    return marked


def _reconciled(values: Array, origin: _Provenance, spec: InputSpec) -> Array:
    """The values as the bundle's reading options would give them. The caller's own options take priority."""
    used, wanted = origin.reading, spec.reading
    if wanted.points and origin.columns:
        raise InputError(f"{origin.path}: was read as a table, not as point clouds; {_WAY_OUT}")
    if rates_differ(used.sample_rate_hz, spec.rate_hz):
        raise InputError(
            f"{origin.path}: is sampled at {used.sample_rate_hz:.10g} Hz, but the model takes "
            f"{spec.rate_hz:.10g} Hz; `model.read(path)` resamples it"
        )
    check_rate(origin.path, used.sample_rate_hz, wanted.sample_rate_hz)
    if wanted.array and origin.array and not origin.array.endswith(wanted.array.lstrip("/")):
        raise InputError(
            f"{origin.path}: this is its array {origin.array!r}, not {wanted.array!r}; {_WAY_OUT}"
        )
    if wanted.capture and used.capture not in (None, wanted.capture):
        raise InputError(f"{origin.path}: its .cfg describes other frames than the model was trained on")
    if (wanted.columns or wanted.layout) and len(origin.columns) > 1:
        from .readers.columns import places_of

        values = values[..., places_of(origin.columns, wanted, str(origin.path), _rows(values))]
    if wanted.full_scale and used.full_scale:
        values = values * np.float32(wanted.full_scale / used.full_scale)
    values = _with_axes_moved(values, origin, wanted)
    # Read with an order, values have I first. Read without, they are in the sensor's.
    if swaps_iq(wanted) and (used.iq_order in ("iq", "qi")) == spec.q_first:
        values = readers.swap_iq(values)
    return values


def _rows(values: Array) -> Array | None:
    return None if values.dtype.kind == "c" else values.reshape(-1, values.shape[-1])


def _with_axes_moved(values: Array, origin: _Provenance, wanted: Reading) -> Array:
    file_format = readers.format_of(origin.path)
    moves_time = file_format and "time_axis" in file_format.options and not origin.reading.time_axis
    moves_stack = origin.reading.stack_axis is None
    for axis in (moves_time and wanted.time_axis, moves_stack and wanted.stack_axis):
        if not axis or len(origin.shape) < 2 or not -len(origin.shape) <= axis < len(origin.shape):
            continue
        if values.ndim != len(origin.shape) or len(values) != origin.shape[0]:
            raise InputError(
                f"{origin.path}: was sliced before axis {axis} was moved to the front; {_WAY_OUT}"
            )
        values = np.moveaxis(values, axis, 0)
    return values


def _clouds_from_pandas(table: Any, reading: Reading) -> Array:
    """A row for each point -> packed frames. Its columns are found by their names, as a file's are."""
    numbers = table.select_dtypes("number")
    rows = held("the table", numbers.to_numpy(np.float64, na_value=np.nan))
    return readers.arranged(rows, replace(reading, point_columns=tuple(numbers.columns)))[:]


def _from_pandas(table: Any, reading: Reading) -> Array:
    from .readers.column_matching import category_codes
    from .readers.columns import places_of

    if table.ndim == 1:  # a row
        return _from_pandas(table.to_frame().T, reading)[0]
    # pandas numbers nameless columns from 0, and readers from 1.
    names = [name if isinstance(name, str) else str(place + 1) for place, name in enumerate(table.columns)]
    # The first rows' values tell an index or the labels among columns without names.
    head = table.head(_JUDGED_ROWS)
    numbers = np.full(head.shape, np.nan)
    for place in (place for place, dtype in enumerate(head.dtypes) if dtype.kind in "buif"):
        numbers[:, place] = head.iloc[:, place].to_numpy(np.float64, na_value=np.nan)
    columns = []
    for place in places_of(names, reading, "the table", numbers):
        cells = table.iloc[:, place]
        codes = category_codes(names[place], cells.tolist(), reading) if reading.categories else None
        try:
            columns.append(cells.to_numpy(np.float64, na_value=np.nan) if codes is None else codes)
        except (TypeError, ValueError):
            raise InputError(
                f"the table: its column {names[place]!r} holds other things than numbers"
            ) from None
    return np.column_stack(columns)
