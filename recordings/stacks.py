"""Whether a file holds one sample or a stack of them, and along which axis.

NumPy users stack along the first axis and MATLAB users along the last. The shape usually tells which; where
it does not, the training files do, and otherwise the user has to.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..system.errors import InputError
from ..system.spelling import option
from .input_spec import InputSpec
from .readers import Recording

Shape = tuple[int, ...]
End = Literal["first", "last"]

FEW = 4  # so short an axis is more often colours, polarisations or receivers than a stack
SHORTEST_SIDE = 8  # of a chip or a signal
TELLING_LENGTH = 32  # a smaller sample's size may equal a file's number of rows by chance
_CHANNEL_LAYOUTS = ("chw", "hwc", "nchw", "nhwc", "hwcn")
_ROUGHER = 1.1


def stacked_in(recording: Recording, spec: InputSpec) -> Iterator[tuple[range | None, NDArray[Any]]]:
    """For a model without windows: the one sample or the stack of them, as batches that `fit` takes."""
    wanted = recorded_shape(recording, spec)
    if recording.is_stack and spec.reading.stack_axis is not None and not _is_stack_of(recording, spec):
        # The axis was that of the training files, and this file is laid out in another way.
        as_saved = np.moveaxis(recording[:], 0, spec.reading.stack_axis)
        recording = replace(recording.holding(as_saved), is_stack=False)
    if recording.is_picture and recording.ndim == 2 and len(wanted) == 3 and 3 in wanted[::2]:
        recording = recording.holding(np.stack([recording[:]] * 3))  # in colour, grey has three equal parts
    stack, axes = _chip_axes(recording, spec) if spec.crop else _sample_axes(recording, spec)
    shape = (wanted[0], *(recording.shape[axis] for axis in axes[-2:])) if spec.crop else wanted
    order = axes if stack is None else [stack, *axes]
    order += [axis for axis in range(recording.ndim) if axis not in order]  # those of size one
    start = 0
    for piece in recording.pieces() if stack == 0 else [recording[:]]:
        batch = piece.transpose(order).reshape(-1, *shape)
        yield None if stack is None else range(start, start := start + len(batch)), batch


def check_batch_axis(shape: Shape, spec: InputSpec, source: str) -> None:
    """A batch is (n, height, width). Cropping would hide that an array is MATLAB's (height, width, n)."""
    if spec.shape[0] == 1 and stack_end(shape, spec.shape[-1], spec.recorded_size) == "last":
        raise InputError(
            f"{source}: shape {shape} looks like (height, width, n), but a batch has its chips along the "
            "first axis; give np.moveaxis(x, -1, 0), or x[:, None] if they are there already"
        )


def stack_end(shape: Shape, crop: int, recorded_size: Shape = ()) -> End | None:
    """Which end of three axes is no side of the chips, if the shape tells."""
    first, middle, last = shape
    if (shape[1:] == recorded_size) != (shape[:2] == recorded_size):
        return "first" if shape[1:] == recorded_size else "last"
    if min(first, last) < min(SHORTEST_SIDE, crop):
        return "first" if first <= last else "last"
    if (middle == last) != (first == middle):
        return "first" if middle == last else "last"
    return "first" if first < crop else None


def differs_most_along_first_axis(recording: Recording) -> bool:
    """Neighbouring pixels are more alike than the same pixel of two chips."""
    values = np.abs(recording[:SHORTEST_SIDE]).astype(np.float32)
    first, *others = (np.abs(np.diff(values, axis=axis)).mean() for axis in range(3))
    return bool(first > _ROUGHER * max(others))


def channel_layout(shape: Shape, channels: int | None = None, is_stack: bool = False) -> str | None:
    """A letter for each axis of chips that have a channel axis. The sides are the longer axes."""
    layouts = [
        layout
        for layout in _CHANNEL_LAYOUTS
        if len(layout) == len(shape)
        and channels in (None, shape[layout.index("c")])
        and (layout[0] == "n" or not is_stack)
    ]
    return max(layouts, key=lambda layout: min(sides(shape, layout)), default=None)


def sides(shape: Shape, layout: str) -> Shape:
    return shape[layout.index("h")], shape[layout.index("w")]


def ambiguous_stack(source: str, shape: Shape, first: str, last: str, last_axis: int = -1) -> InputError:
    return InputError(
        f"{source}: shape {shape} may be {first}, or {last}; "
        f"say which with {option('stack_axis', 0)} or {option('stack_axis', last_axis % len(shape))}"
    )


def ambiguous_chips(source: str, shape: Shape) -> InputError:
    first, middle, last = shape
    return ambiguous_stack(
        source, shape, f"{first} chips of {middle}x{last}", f"{last} chips of {first}x{middle}"
    )


def is_matlab(source: str) -> bool:
    return source.lower().endswith(".mat")


def recorded_shape(recording: Recording, spec: InputSpec) -> Shape:
    if recording.dtype.kind != "c":
        return spec.float_shape
    if spec.dtype != "complex64":
        way_out = (
            "save its magnitudes" if spec.crop else f"{option('channel')} picks one side of a stereo file"
        )
        raise InputError(f"{recording.source}: is complex, but the model takes real values ({way_out})")
    return spec.shape


def squeezed(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if size != 1]


def _is_stack_of(recording: Recording, spec: InputSpec) -> bool:
    """Whether the first axis can be the one that counts samples."""
    if not spec.crop:
        return _axes_of_sample(recording.shape, 0, recorded_shape(recording, spec)) is not None
    if recording.ndim != 3:
        return channel_layout(recording.shape, spec.shape[0], is_stack=True) is not None
    count, height, width = recording.shape
    other_axes_are_square = height != width and count in (height, width)
    return spec.shape[0] == 1 and ((height, width) == spec.recorded_size or not other_axes_are_square)


def _chip_axes(recording: Recording, spec: InputSpec) -> tuple[int | None, list[int]]:
    """The axis that counts the chips, if any; and those of channels, if any, height and width."""
    channels, shape = spec.shape[0], recording.shape
    layout = channel_layout(shape, channels, recording.is_stack)
    if not layout and channels == 1:
        if recording.ndim == 2 and not recording.is_stack:
            layout = "hw"
        elif recording.ndim == 3 and recording.is_picture:
            raise InputError(f"{recording.source}: is in colour, but the model takes grey chips")
        elif recording.ndim == 3:
            layout = "nhw" if recording.is_stack or _chip_stack_end(recording, spec) == "first" else "hwn"
    if not layout:
        raise _misfit(recording, spec)
    return layout.index("n") if "n" in layout else None, [layout.index(x) for x in "chw" if x in layout]


def _chip_stack_end(recording: Recording, spec: InputSpec) -> End:
    shape = recording.shape
    end = stack_end(shape, spec.shape[-1], spec.recorded_size) or spec.stacked
    if end is None and not differs_most_along_first_axis(recording):
        raise ambiguous_chips(recording.source, shape)
    if end == "last" and shape[2] <= FEW and spec.stacked != "last":
        raise InputError(
            f"{recording.source}: shape {shape} looks like one chip of {shape[2]} channels, but the model "
            f"takes one channel; if it is {shape[2]} chips, give {option('stack_axis', 2)}"
        )
    return end or "first"


def _sample_axes(recording: Recording, spec: InputSpec) -> tuple[int | None, list[int]]:
    """The axis that counts the samples, if any; and the sample's own, in the model's order."""
    shape, wanted = recording.shape, recorded_shape(recording, spec)
    alone = None if recording.is_stack else _axes_of_sample(shape, None, wanted)
    if alone is not None and shape != (1, *wanted):
        return None, alone
    if recording.is_picture and wanted == (*shape[1:], 3) and shape[0] == 3:
        return None, [1, 2, 0]  # however small it is
    if recording.is_picture:
        raise _misfit(recording, spec)
    along_first = _axes_of_sample(shape, 0, wanted)
    # I and Q may come after the axis that counts.
    last = len(shape) - (2 if len(shape) > 2 and shape[-1] == wanted[-1] == 2 else 1)
    along_last = _axes_of_sample(shape, last, wanted) if last and not recording.is_stack else None
    if along_last is not None and spec.stacked == "last":
        return last, along_last
    if along_first is not None:
        if along_last is not None and len(recording) > 1 and not spec.stacked and is_matlab(recording.source):
            raise ambiguous_stack(recording.source, shape, "a sample in each row", "in each column", last)
        return 0, along_first
    if along_last is None:
        raise _misfit(recording, spec)
    if shape[last] <= FEW or math.prod(wanted) < TELLING_LENGTH or recording.columns:
        raise _misfit(recording, spec, f"; if it is {shape[last]} samples, give {option('stack_axis', last)}")
    return last, along_last


def _axes_of_sample(shape: Shape, stack: int | None, wanted: Shape) -> list[int] | None:
    """The axes besides `stack` in the order that gives `wanted`, if one does. Those of size one are left out.

    A few channels, such as I and Q, may be at the other end.
    """
    axes = [axis for axis, size in enumerate(shape) if size != 1 and axis != stack]
    sizes = sorted(shape[axis] for axis in axes)
    orders = [axes]
    if len(axes) > 1 and sizes[0] <= FEW and sizes[1] >= SHORTEST_SIDE:
        channel = min(axes, key=shape.__getitem__)
        others = [axis for axis in axes if axis != channel]
        orders += [[channel, *others], [*others, channel]]
    return next((order for order in orders if [shape[axis] for axis in order] == squeezed(wanted)), None)


def _misfit(recording: Recording, spec: InputSpec, way_out: str = "") -> InputError:
    kind = " of complex values (or a last axis of I and Q)" if spec.dtype == "complex64" else ""
    return InputError(
        f"{recording.source}: shape {recording.shape} is neither a sample of shape {spec.shape}{kind} "
        f"nor a stack of them{way_out}"
    )
