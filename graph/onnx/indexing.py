"""The ONNX operators that take or give indices. Computed indices are whole numbers, held as floats."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..model import Shape
from ..operators import MOST_PLACES
from .node import OnnxNode, Rule, Value

_MOST_SCATTERED = 64  # computed indices along an axis, each of which takes a pass over the values


def _axis(node: OnnxNode, default: int = 0) -> int:
    return int(node.attrs.get("axis", default)) % len(node.shape())


def _numbered(size: int, axis: int, rank: int) -> NDArray[Any]:
    return np.arange(size).reshape(-1, *(1,) * (rank - 1 - axis))


def _checked(node: OnnxNode, indices: Value, sizes: int | Sequence[int]) -> Value:
    """Counted from the start. A computed one that is out of range leaves the sample without an answer."""
    indices = node.builder.constants.get(indices, indices) if isinstance(indices, str) else indices
    if not isinstance(indices, str):
        return indices.astype(np.int64) % sizes
    source = node.builder.nodes.get(indices)
    while source and source.op in ("Gather", "Reshape", "Slice", "Transpose"):
        source = node.builder.nodes.get(source.inputs[0])
    if source and source.op == "TopK" and source.attrs["gives"] == "indices":
        ranked = node.builder.shapes[source.inputs[0]][source.attrs["axis"]]
        if ranked <= np.min(sizes):
            return indices
    add = node.in_float().add
    places = add("Add", indices, add("Mul", add("Greater", 0.0, indices), sizes))
    is_inside = add("Mul", add("GreaterOrEqual", places, 0.0), add("Greater", sizes, places))
    # Not marked as a formula of ours, so that the guard watches it.
    return node.builder.add("Div", places, is_inside, name=f"{node.name}/checked")


def picked(node: OnnxNode, x: str, axis: int, places: Value) -> str:
    """As `numpy.take` with the flattened `places`."""
    places = node.builder.constants.get(places, places) if isinstance(places, str) else places
    if not isinstance(places, str):
        return node.gathered(x, {axis: places.ravel()})
    shape = node.builder.shapes[x]
    if shape[axis] > MOST_PLACES:
        raise node.refuse(f"computed indices into more than {MOST_PLACES} values")
    along = [prod(node.builder.shapes[places]) if other == axis else 1 for other in range(len(shape))]
    return node.add("Lookup", x, node.reshape(places, along), axis=axis)


def _flat(node: OnnxNode, places: Value, stride: int, offsets: NDArray[Any]) -> Value:
    if not isinstance(places, str):
        return places * stride + offsets
    add = node.in_float().add
    return add("Add", add("Mul", places, stride) if stride > 1 else places, offsets)


def _gather(node: OnnxNode) -> str:
    shape, axis = node.shape(), _axis(node)
    taken = picked(node, node.x, axis, _checked(node, node.inputs[1], shape[axis]))
    return node.reshape(taken, (*shape[:axis], *node.shape(1), *shape[axis + 1 :]))


def _unexpanded(node: OnnxNode, value: Value) -> Value:
    """What an Expand has repeated."""
    source = node.builder.nodes.get(value) if isinstance(value, str) else None
    if source and source.op == "Mul" and np.all(node.builder.constants.get(source.inputs[1], 0) == 1):
        return source.inputs[0]
    return value


def _element_places(node: OnnxNode, places: Value) -> Value:
    """In the flattened first input, of the elements that the second names."""
    shape, axis = node.shape(), _axis(node)
    coordinates = list(np.indices(node.shape(1)))
    coordinates[axis] *= 0
    return _flat(node, places, prod(shape[axis + 1 :]), np.asarray(np.ravel_multi_index(coordinates, shape)))


def _gather_elements(node: OnnxNode) -> str:
    shape, axis, made = node.shape(), _axis(node), node.shape(1)
    places = _checked(node, _unexpanded(node, node.inputs[1]), shape[axis])
    own: Shape = node.builder.shapes[places] if isinstance(places, str) else places.shape
    is_one_row = prod(own) == made[axis] == (*(1,) * len(made), *own)[axis - len(made)]
    if is_one_row and made == (*shape[:axis], made[axis], *shape[axis + 1 :]):
        return picked(node, node.x, axis, places)
    return node.reshape(
        picked(node, node.reshape(node.x, [prod(shape)]), 0, _element_places(node, places)), made
    )


def _tuple_places(node: OnnxNode, batch_axes: int = 0) -> tuple[Value, str]:
    """For GatherND and ScatterND: the places, in the first input with its indexed axes merged."""
    shape, (*outer, depth) = node.shape(), node.shape(1)
    sizes = shape[batch_axes : batch_axes + depth]
    tuples, strides = _checked(node, node.inputs[1], sizes), [prod(sizes[i + 1 :]) for i in range(depth)]
    if isinstance(tuples, str):
        add = node.in_float().add
        places: Value = add("ReduceSum", add("Mul", tuples, strides), axes=(len(outer),))
    else:
        places = (tuples * strides).sum(axis=-1, keepdims=True)
    if (batch := prod(shape[:batch_axes])) > 1:
        starts = np.arange(batch).reshape(*shape[:batch_axes], *(1,) * (len(outer) + 1 - batch_axes))
        places = _flat(node, places, 1, starts * prod(sizes))
    return places, node.reshape(node.x, (batch * prod(sizes), *shape[batch_axes + depth :]))


def _gather_nd(node: OnnxNode) -> str:
    places, rows = _tuple_places(node, node.attrs.get("batch_dims", 0))
    return node.reshape(picked(node, rows, 0, places), (*node.shape(1)[:-1], *node.builder.shapes[rows][1:]))


def _overwritten(node: OnnxNode, places: Value, rows: str) -> str:
    """The updates are put behind the rows, and each row is then taken from one or the other."""
    if isinstance(places, str):
        raise node.refuse("computed indices")
    count, *row = node.builder.shapes[rows]
    sources = np.arange(count)
    sources[places.ravel()] = count + np.arange(places.size)
    joined = node.add("Concat", rows, node.reshape(node.operand(2), (places.size, *row)), axis=0)
    return node.reshape(node.gathered(joined, {0: sources}), node.shape())


def _scatter(node: OnnxNode) -> str:
    if (reduction := node.attrs.get("reduction", "none")) != "none":
        raise node.refuse(f"reduction {reduction}")
    if node.op == "ScatterND":
        return _overwritten(node, *_tuple_places(node))
    shape, axis, (x, indices, updates) = node.shape(), _axis(node), node.inputs
    places, count = _checked(node, indices, shape[axis]), node.shape(1)[axis]
    if not isinstance(places, str):
        return _overwritten(node, _element_places(node, places), node.reshape(node.x, [prod(shape)]))
    if count > _MOST_SCATTERED or node.shape(1) != (*shape[:axis], count, *shape[axis + 1 :]):
        raise node.refuse(
            f"more than {_MOST_SCATTERED} computed indices, or some for only a part of the values"
        )
    for i in range(count):
        is_hit = node.add(
            "Equal", node.gathered(places, {axis: [i]}), _numbered(shape[axis], axis, len(shape))
        )
        update = node.gathered(updates, {axis: [i]}) if isinstance(updates, str) else updates.take([i], axis)
        x = node.add("Where", is_hit, update, x)
    return str(x)


def _one_hot(node: OnnxNode) -> str:
    shape, depth, (off, on) = node.shape(), int(node.constant(1).item()), node.constant(2)
    axis, add = node.attrs.get("axis", -1) % (len(shape) + 1), node.in_float().add
    indices = node.reshape(node.x, (*shape[:axis], 1, *shape[axis:]))
    places = add("Add", add("Floor", indices), add("Mul", add("Greater", 0.0, indices), depth))
    return add("Where", add("Equal", places, _numbered(depth, axis, len(shape) + 1)), on, off)


def _top_k(node: OnnxNode) -> list[Value]:
    def signed(value: str) -> str:
        return value if node.attrs.get("largest", 1) else node.add("Neg", value)

    x, settings = signed(node.x), {"axis": _axis(node, -1), "k": int(node.constant(1).item())}
    values, indices = (node.add("TopK", x, gives=part, **settings) for part in ("values", "indices"))
    return [signed(values), indices]


def _arg_extreme(node: OnnxNode) -> str:
    shape, axis = node.shape(), _axis(node)
    x = node.x if node.op == "ArgMax" else node.add("Neg", node.x)
    if backwards := node.attrs.get("select_last_index"):
        x = node.gathered(x, {axis: range(shape[axis])[::-1]})
    place = node.add("TopK", x, axis=axis, k=1, gives="indices")
    if backwards:
        place = node.add("Sub", shape[axis] - 1, place)
    return (
        place if node.attrs.get("keepdims", 1) else node.reshape(place, (*shape[:axis], *shape[axis + 1 :]))
    )


INDEXING: dict[str, Rule] = {
    **dict.fromkeys(("ArgMax", "ArgMin"), _arg_extreme),
    **dict.fromkeys(("ScatterElements", "ScatterND"), _scatter),
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "OneHot": _one_hot,
    "TopK": _top_k,
}
