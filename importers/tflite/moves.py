"""TFLite's operators that move values or work out shapes, in ONNX's."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ...graph.model import UnsupportedError
from .arrays import (
    along,
    cast,
    elementwise,
    flipped,
    hollow,
    joined,
    padded,
    picked,
    reshaped,
    sliced,
    stacked,
    transposed,
)
from .operation import Operation, Rule
from .tracing import Traced, Value, apply


def _reshape(op: Operation) -> Value:
    has_shape = op.optional(1) is not None and op.inputs[1].ndim == 1
    return reshaped(op.x, op.integers(1) if has_shape else op.options.newShape.tolist())


def _squeeze(op: Operation) -> Value:
    axes = op.option("squeezeDims", None)
    return reshaped(op.x, hollow(op.x).squeeze(None if axes is None else tuple(axes) or None).shape)


def _slice(op: Operation) -> Value:
    bounds = zip(op.integers(1), op.integers(2), strict=True)
    return sliced(op.x, [slice(start, None if size < 0 else start + size) for start, size in bounds])


def _strided_slice(op: Operation) -> Value:
    """It is NumPy's indexing, with a mask for each kind of index."""
    key: list[Any] = []
    bounds = zip(op.integers(1), op.integers(2), op.integers(3), strict=True)
    for place, (start, stop, step) in enumerate(bounds):
        ellipsis, new_axis, shrink, from_start, to_end = (
            op.option(f"{mask}Mask") >> place & 1
            for mask in ("ellipsis", "newAxis", "shrinkAxis", "begin", "end")
        )
        stop += start if op.option("offset") else 0
        if ellipsis or new_axis:
            key.append(... if ellipsis else None)
        elif shrink:
            key.append(0 if from_start else start)
        else:
            key.append(slice(None if from_start else start, None if to_end else stop, step))
    cuts = [slice(cut, cut + 1 or None) if isinstance(cut, int) else cut for cut in key if cut is not None]
    gap = cuts.index(...) if ... in cuts else len(cuts)
    before, after = cuts[:gap], cuts[gap + 1 :]
    whole = [slice(None)] * (op.x.ndim - len(before) - len(after))
    return reshaped(sliced(op.x, before + whole + after), hollow(op.x)[tuple(key)].shape)


def _parts(x: Value, axis: int, sizes: list[int]) -> list[Value]:
    return [along(x, axis, slice(*ends)) for ends in pairwise(accumulate(sizes, initial=0))]


def _split(op: Operation) -> list[Value]:
    (axis,), x, count = op.integers(0), op.inputs[1], len(op.outputs)
    return _parts(x, axis, [x.shape[axis] // count] * count)


def _split_unevenly(op: Operation) -> list[Value]:
    sizes, (axis,) = op.integers(1), op.integers(2)
    rest = op.x.shape[axis] - sum(size for size in sizes if size > 0)
    return _parts(op.x, axis, [rest if size < 0 else size for size in sizes])


def _gather(x: Value, indices: Value, axis: int) -> Value:
    if isinstance(indices, Traced) or indices.ndim:
        return apply("Gather", x, indices, axis=axis)
    return picked(x, axis, int(indices))


def _gather_operator(op: Operation) -> Value:
    if op.option("batchDims"):
        raise UnsupportedError("batch dimensions")
    return _gather(op.x, op.inputs[1], op.option("axis"))


def _reverse(op: Operation) -> Value:
    x = op.x
    for axis in op.integers(1):
        x = flipped(x, axis)
    return x


def _mirror_pad(op: Operation) -> Value:
    if op.option("mode") == 0:
        return padded(op.x, op.constant(1), mode="reflect")
    x = op.x  # the edge itself is repeated too
    for axis, (before, after) in enumerate(op.constant(1).tolist()):
        first, last = along(x, axis, slice(before)), along(x, axis, slice(x.shape[axis] - after, None))
        x = joined([flipped(first, axis), x, flipped(last, axis)], axis)
    return x


def _update_slice(op: Operation) -> Value:
    def updated(x: Value, axis: int) -> Value:
        if axis == x.ndim:
            return update
        start = min(max(starts[axis], 0), x.shape[axis] - update.shape[axis])
        before, inside, after = _parts(x, axis, [start, update.shape[axis], x.shape[axis]])
        return joined([before, updated(inside, axis + 1), after], axis)

    update: Value = op.inputs[1]
    starts = op.integers(2)
    return updated(op.x, 0)


def _one_hot(op: Operation) -> Value:
    axis = range(op.x.ndim + 1)[op.option("axis")]
    places = reshaped(apply("Range", 0, op.integers(1)[0], 1), (-1, *(1,) * (op.x.ndim - axis)))
    is_hot = elementwise("Equal", stacked([op.x], axis), cast(places, op.x.dtype))
    return elementwise("Where", is_hot, *op.inputs[2:])


def _space_to_batch(op: Operation) -> Value:
    blocks = op.integers(1)
    count = len(blocks)
    x = padded(op.x, np.pad(op.constant(2), ((1, op.x.ndim - count - 1), (0, 0))))
    sizes, rest = (
        [size // block for size, block in zip(x.shape[1:], blocks, strict=False)],
        x.shape[count + 1 :],
    )
    x = reshaped(x, (x.shape[0], *np.ravel([sizes, blocks], "F"), *rest))
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, x.ndim)]
    return reshaped(transposed(x, order), (-1, *sizes, *rest))


def _batch_to_space(op: Operation) -> Value:
    blocks = op.integers(1)
    count = len(blocks)
    x = reshaped(op.x, (*blocks, -1, *op.x.shape[1:]))
    woven = [axis for block in range(count) for axis in (count + 1 + block, block)]
    x = transposed(x, [count, *woven, *range(2 * count + 1, x.ndim)])
    sizes = np.multiply(op.x.shape[1 : count + 1], blocks)
    x = reshaped(x, (-1, *sizes, *op.x.shape[count + 1 :]))
    for axis, (before, after) in enumerate(op.constant(2).tolist(), 1):
        x = along(x, axis, slice(before, x.shape[axis] - after))
    return x


def _space_to_depth(op: Operation) -> Value:
    (batch, height, width, _), block = op.x.shape, op.options.blockSize
    x = reshaped(op.x, (batch * height // block, block, width // block, -1))
    return reshaped(transposed(x, (0, 2, 1, 3)), (batch, height // block, width // block, -1))


def _depth_to_space(op: Operation) -> Value:
    (batch, height, width, _), block = op.x.shape, op.options.blockSize
    x = reshaped(op.x, (batch * height, width, block, -1))
    return reshaped(transposed(x, (0, 2, 1, 3)), (batch, height * block, width * block, -1))


MOVES: dict[str, Rule] = {
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "BROADCAST_ARGS": lambda op: np.array(np.broadcast_shapes(op.integers(0), op.integers(1)), op.x.dtype),
    "BROADCAST_TO": lambda op: apply("Expand", op.x, op.integers(1)),
    "CONCATENATION": lambda op: op.activated(joined(op.inputs, op.option("axis"))),
    "DEPTH_TO_SPACE": _depth_to_space,
    "DYNAMIC_UPDATE_SLICE": _update_slice,
    "EMBEDDING_LOOKUP": lambda op: _gather(op.inputs[1], op.x, 0),
    "EXPAND_DIMS": lambda op: stacked([op.x], op.integers(1)[0]),
    "FILL": lambda op: apply("Expand", op.inputs[1], op.integers(0)),
    "GATHER": _gather_operator,
    "GATHER_ND": lambda op: apply("GatherND", op.x, cast(op.inputs[1], np.int64)),
    "MIRROR_PAD": _mirror_pad,
    "ONE_HOT": _one_hot,
    "PACK": lambda op: stacked(op.inputs, op.option("axis")),
    "PAD": lambda op: padded(op.x, op.constant(1)),
    "PADV2": lambda op: padded(op.x, op.constant(1), reshaped(op.inputs[2], ())),
    "RANGE": lambda op: apply("Range", *op.inputs),
    "RANK": lambda op: np.array(op.x.ndim, np.int32),
    "RESHAPE": _reshape,
    "REVERSE_V2": _reverse,
    "SHAPE": lambda op: np.array(op.x.shape, op.outputs[0].dtype),
    "SLICE": _slice,
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "SPACE_TO_DEPTH": _space_to_depth,
    "SPLIT": _split,
    "SPLIT_V": _split_unevenly,
    "SQUEEZE": _squeeze,
    "STRIDED_SLICE": _strided_slice,
    "TILE": lambda op: apply("Tile", op.x, op.integers(1)),
    "TRANSPOSE": lambda op: transposed(op.x, op.integers(1)),
    "UNPACK": lambda op: [picked(op.x, op.option("axis"), index) for index in range(len(op.outputs))],
    "ZEROS_LIKE": lambda op: np.zeros(op.x.shape, op.x.dtype),
}
