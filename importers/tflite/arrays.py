"""NumPy's moves on traced values, each of which undoes the one before where it can.

TFLite's channels are last and ONNX's first, so every layer stands between two transposes. Element-wise
operators let a transpose pass, until it meets its inverse. A reversal stays outermost in the same way, until
a recurrent layer takes it for its direction.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from onnx import helper

from ...graph.model import Shape
from .tracing import Traced, Value, apply, operands_of


def hollow(x: Value) -> Any:
    """An array of that shape and no memory, on which NumPy works out shapes."""
    return np.broadcast_to(0, x.shape)


def cast(x: Value, dtype: Any) -> Value:
    return x if x.dtype == dtype else apply("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def _long_axes(shape: Shape) -> list[int]:
    return [axis for axis, size in enumerate(shape) if size != 1]


def reshaped(x: Value, shape: Sequence[int]) -> Value:
    shape = hollow(x).reshape(shape).shape
    if shape == x.shape:
        return x
    if not isinstance(x, Traced):
        return x.reshape(shape)
    if before := operands_of(x, "Reshape"):
        return reshaped(before[0], shape)
    old, new = _long_axes(x.shape), _long_axes(shape)
    if [x.shape[axis] for axis in old] == [shape[axis] for axis in new]:
        for axis, moved in zip(old, new, strict=True):
            if (forwards := unflipped(x, axis)) is not None:
                return flipped(reshaped(forwards, shape), moved)
    return apply("Reshape", x, shape)


def transposed(x: Value, order: Sequence[int]) -> Value:
    order = [range(x.ndim)[axis] for axis in order]
    if order == sorted(order):
        return x
    if not isinstance(x, Traced):
        return x.transpose(order)
    if before := operands_of(x, "Transpose"):
        return transposed(before[0], [x.call.attrs["perm"][axis] for axis in order])
    for moved, axis in enumerate(order):
        if (forwards := unflipped(x, axis)) is not None:
            return flipped(transposed(forwards, order), moved)
    return apply("Transpose", x, perm=order)


def channels_first(x: Value) -> Value:
    return transposed(x, [0, x.ndim - 1, *range(1, x.ndim - 1)])


def channels_last(x: Value) -> Value:
    return transposed(x, [0, *range(2, x.ndim), 1])


def _shared_order(operands: Sequence[Value]) -> list[int]:
    """The transpose that has made all the computed ones among them, if there is one."""
    computed = [x for x in operands if isinstance(x, Traced)]
    orders = [x.call.attrs["perm"] for x in computed if x.call.op == "Transpose"]
    is_shared = orders and orders == orders[:1] * len(computed)
    return orders[0] if is_shared and all(x.ndim <= len(orders[0]) for x in operands) else []


def elementwise(op: str, *operands: Value | float, **attrs: Any) -> Value:
    values = [np.asarray(x, np.float32) if isinstance(x, float | int) else x for x in operands]
    if not (order := _shared_order(values)):
        return apply(op, *values, **attrs)
    back = np.argsort(order).tolist()
    inner = (
        transposed(reshaped(x, (1,) * (len(order) - x.ndim) + x.shape), back) if x.ndim else x for x in values
    )
    return transposed(apply(op, *inner, **attrs), order)


def reduced(op: str, x: Value, axes: Sequence[int], keep: bool) -> Value:
    axes = sorted({range(x.ndim)[axis] for axis in axes})
    if not axes:
        return x
    if order := _shared_order([x]):
        result = transposed(apply(op, operands_of(x, "Transpose")[0], sorted(order[i] for i in axes)), order)
    else:
        result = apply(op, x, axes)
    return (
        result if keep else reshaped(result, [size for axis, size in enumerate(x.shape) if axis not in axes])
    )


def joined(parts: Sequence[Value], axis: int) -> Value:
    axis = range(parts[0].ndim)[axis]
    pieces = [piece for part in parts for piece in _pieces(part, axis) if piece.shape[axis]] or parts[:1]
    if len(pieces) == 1:
        return pieces[0]
    if order := _shared_order(pieces):
        back = np.argsort(order).tolist()
        return transposed(joined([transposed(piece, back) for piece in pieces], order[axis]), order)
    return apply("Concat", *pieces, axis=axis)


def stacked(parts: Sequence[Value], axis: int) -> Value:
    return joined([reshaped(part, np.expand_dims(hollow(part), axis).shape) for part in parts], axis)


def _pieces(x: Value, axis: int) -> Sequence[Value]:
    is_joined = isinstance(x, Traced) and x.call.op == "Concat" and x.call.attrs["axis"] == axis
    return operands_of(x, "Concat") if is_joined else [x]


def _cut(kept: range) -> slice:
    return slice(kept.start, kept.stop if kept.stop >= 0 else None, kept.step) if kept else slice(0)


def slice_ranges(x: Value) -> list[range]:
    """What a Slice has kept of each axis. Empty for any other value."""
    if not (operands := operands_of(x, "Slice")):
        return []
    source, starts, stops, _, steps = operands
    return [range(size)[slice(*cut)] for size, *cut in zip(source.shape, starts, stops, steps, strict=True)]


def sliced(x: Value, cuts: Sequence[slice]) -> Value:
    """With a slice for each axis."""
    if not isinstance(x, Traced):
        return np.asarray(x[tuple(cuts)])
    if earlier := slice_ranges(x):
        both = [_cut(kept[cut]) for kept, cut in zip(earlier, cuts, strict=True)]
        return sliced(operands_of(x, "Slice")[0], both)
    ranges = [range(size)[cut] for size, cut in zip(x.shape, cuts, strict=True)]
    if not all(ranges):
        return np.empty(list(map(len, ranges)), x.dtype)
    ranges = [kept if len(kept) > 1 else range(kept[0], kept[0] + 1) for kept in ranges]
    changed = [axis for axis, kept in enumerate(ranges) if kept != range(x.shape[axis])]
    if not changed:
        return x
    # A loop collects its results by cutting and joining, and so do layers that are applied frame by frame.
    axis, kept = changed[0], ranges[changed[0]]
    if len(changed) == 1 and kept.step == 1 and len(pieces := _pieces(x, axis)) > 1:
        starts = accumulate((piece.shape[axis] for piece in pieces), initial=0)
        parts = [
            along(piece, axis, slice(max(kept.start - start, 0), kept.stop - start))
            for piece, start in zip(pieces, starts, strict=False)
            if kept.start - piece.shape[axis] < start < kept.stop
        ]
        return joined(parts, axis)
    stops = [kept.stop if kept.stop >= 0 else -size - 1 for kept, size in zip(ranges, x.shape, strict=True)]
    return apply(
        "Slice", x, [kept.start for kept in ranges], stops, range(x.ndim), [kept.step for kept in ranges]
    )


def along(x: Value, axis: int, cut: slice) -> Value:
    cuts = [slice(None)] * x.ndim
    cuts[axis] = cut
    return sliced(x, cuts)


def picked(x: Value, axis: int, index: int) -> Value:
    """Without that axis."""
    index = range(x.shape[axis])[index]
    return reshaped(along(x, axis, slice(index, index + 1)), np.delete(x.shape, axis).tolist())


def flipped(x: Value, axis: int) -> Value:
    return along(x, axis, slice(None, None, -1))


def unflipped(x: Value, axis: int) -> Value | None:
    """If the value was made by reversing that axis, what it is without that."""
    ranges = slice_ranges(x)
    return flipped(x, axis) if ranges and ranges[axis].step < 0 else None


def padded(x: Value, widths: Any, fill: Value | None = None, mode: str = "constant") -> Value:
    """`widths` has (before, after) for each axis."""
    widths = np.asarray(widths, np.int64).reshape(x.ndim, 2)
    if not widths.any():
        return x
    if order := _shared_order([x]):
        return transposed(
            padded(operands_of(x, "Transpose")[0], widths[np.argsort(order)], fill, mode), order
        )
    return apply("Pad", x, widths.T.ravel(), *([] if fill is None else [fill]), mode=mode)
