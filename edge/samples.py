"""What a model takes as one sample, and the one place where arrays are fitted to that."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError

Floats = NDArray[np.float32]

# Front ends square and sum their input. Beyond this they could overflow float32 without a trace.
MAX_MAGNITUDE = 1e12


@dataclass(frozen=True)
class InputSpec:
    shape: tuple[int, ...]
    dtype: Literal["float32", "complex64"] = "float32"
    crop: bool = False  # larger input is centre-cropped along the last two axes
    allow_missing: bool = False  # trees on ready-made features: NaN means missing, and any value goes

    @property
    def float_shape(self) -> tuple[int, ...]:
        """The shape in the graph, the files and C, where I and Q are a last axis of two."""
        return (*self.shape, 2) if self.dtype == "complex64" else self.shape

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "InputSpec":
        return cls(**{**fields, "shape": tuple(fields["shape"])})


def conform(batch: ArrayLike, spec: InputSpec, source: str) -> Floats:
    """(n, *sample) as recorded -> contiguous (n, *spec.float_shape). `source` is named in errors."""
    floats = fit(batch, spec, source)
    check_values(floats, spec, source)
    return floats


def fit(batch: ArrayLike, spec: InputSpec, source: str) -> Floats:
    """`conform` without the look at each value."""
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
        if spec.crop and array.ndim == len(spec.float_shape) + 1:
            array = _centre_crop(array, spec, source)
        if array.shape[1:] != spec.float_shape:
            kind = " of complex values (or a last axis of I and Q)" if spec.dtype == "complex64" else ""
            raise InputError(f"{source}: shape {given} is not a batch of samples of shape {spec.shape}{kind}")
        return np.ascontiguousarray(array, np.float32)


def check_values(floats: Floats, spec: InputSpec, source: str) -> None:
    # A NaN fails both comparisons.
    if (
        spec.allow_missing
        or not floats.size
        or -MAX_MAGNITUDE <= floats.min() <= floats.max() <= MAX_MAGNITUDE
    ):
        return
    row = next(i for i, sample in enumerate(floats) if not (np.abs(sample) <= MAX_MAGNITUDE).all())
    finite = np.isfinite(floats[row]).all()
    fault = f"a value beyond {MAX_MAGNITUDE:g}; rescale it" if finite else "NaN or infinity"
    where = f"sample {row}" if len(floats) > 1 else "the sample"
    raise InputError(f"{source}: {where} holds {fault}")


def _centre_crop(array: NDArray[Any], spec: InputSpec, source: str) -> NDArray[Any]:
    first = len(spec.shape) - 1
    (height, width), (rows, columns) = array.shape[first : first + 2], spec.shape[-2:]
    if height < rows or width < columns:
        raise InputError(
            f"{source}: a chip of {height}x{width} is too small; the model needs {rows}x{columns}"
        )
    top, left = (height - rows) // 2, (width - columns) // 2
    return array[(slice(None),) * first + (slice(top, top + rows), slice(left, left + columns))]
