"""Whether a file holds one sample or a stack of them, and along which axis."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from .errors import InputError
from .readers import Recording

if TYPE_CHECKING:
    from .samples import InputSpec


def stacked_in(recording: Recording, spec: "InputSpec") -> Iterator[tuple[range | None, NDArray[Any]]]:
    """For a model without windows: the one sample or the stack of them, as batches that `fit` takes."""
    wanted = recorded_shape(recording, spec)
    cropped = range(len(spec.shape))[-2:] if spec.crop else ()

    def is_sample(shape: tuple[int, ...]) -> bool:
        if wanted[0] == 1 and len(shape) == len(wanted) - 1:
            shape = (1, *shape)
        elif wanted[-1] == 1 and len(shape) == len(wanted) - 1:
            shape = (*shape, 1)
        same = (axis in cropped or size == wanted[axis] for axis, size in enumerate(shape))
        return len(shape) == len(wanted) and all(same)

    if is_sample(recording.shape):
        yield None, recording[:][None]
    elif is_sample(recording.shape[1:]) and not recording.is_picture:
        start = 0
        for piece in recording.pieces():
            yield range(start, start := start + len(piece)), piece
    elif squeezed(recording.shape) == squeezed(wanted):  # a row where the model has a column, or the like
        yield None, recording[:].reshape(1, *wanted)
    else:
        kind = " of complex values (or a last axis of I and Q)" if spec.dtype == "complex64" else ""
        raise InputError(
            f"{recording.source}: shape {recording.shape} is neither a sample of shape {spec.shape}{kind} "
            "nor a stack of them"
        )


def recorded_shape(recording: Recording, spec: "InputSpec") -> tuple[int, ...]:
    if recording.dtype.kind != "c":
        return spec.float_shape
    if spec.dtype != "complex64":
        raise InputError(
            f"{recording.source}: is complex, but the model takes real values "
            "(--channel picks one side of a stereo file)"
        )
    return spec.shape


def squeezed(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]
