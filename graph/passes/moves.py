"""Two passes that see through reshapes, transposes and slices, to find what can be fused or reduced."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..builder import Builder, Operand
from ..model import Graph, Node
from ..operators import OPERATORS
from .ranks import MOST_AXES

_MOVES = ("Reshape", "Slice", "Transpose")
_FEWEST_TERMS = 4
Moves = tuple[Node, ...]


def _applied(array: NDArray[Any], move: Node) -> NDArray[Any]:
    if move.op == "Slice":
        return array[tuple(slice(kept.start, kept.stop, kept.step) for kept in move.attrs["ranges"])]
    return array.reshape(move.attrs["shape"]) if move.op == "Reshape" else array.transpose(move.attrs["perm"])


def _origin(builder: Builder, name: str) -> tuple[str, Moves]:
    """The value whose elements these are, and the moves that lead from it."""
    moves: Moves = ()
    while (node := builder.nodes.get(name)) and node.op in _MOVES:
        name, moves = node.inputs[0], (node, *moves)
    return name, moves


def _replayed(builder: Builder, source: str, move: Node) -> str:
    if move.op == "Reshape":
        return builder.reshape(source, move.attrs["shape"], move.name)
    if move.op == "Transpose" and len(move.attrs["perm"]) > MOST_AXES:
        return builder.transposed(source, move.attrs["perm"], move.name)
    return builder.copy(move, [source], None)


def with_maps_before_moves(graph: Graph) -> Graph:
    """A 3-D or transposed convolution is a 2-D one and some moves. What is done to each element afterwards,
    such as a batch normalisation, a ReLU or a residual sum, goes before those moves, where it can be fused.
    """
    builder = Builder.after(graph)
    renamed = {name: name for name in builder.shapes}
    images = {node.name for node in graph.nodes if OPERATORS[node.op].kind == "window"}
    for node in graph.nodes:
        builder.section = node.section
        inputs = [renamed[name] for name in node.inputs]
        if node.op in _MOVES:
            renamed[node.name] = _replayed(builder, inputs[0], node)
            continue
        origins = (_origin(builder, name) for name in inputs if OPERATORS[node.op].kind == "elementwise")
        for image, moves in (origin for origin in origins if origin[0] in images):
            if (
                _is_detour(builder, image, moves)
                and builder.shapes[moves[-1].name] == graph.shapes[node.name]
            ):
                operands = [_unmoved(builder, name, image, moves) for name in inputs]
                if all(operand is not None for operand in operands):
                    images.add(made := builder.copy(node, [o for o in operands if o is not None], None))
                    renamed[node.name] = reduce(lambda x, move: _replayed(builder, x, move), moves, made)
                    break
        else:
            renamed[node.name] = builder.copy(node, inputs, None)
    return builder.finish_like(graph, renamed.__getitem__)


def _is_detour(builder: Builder, image: str, moves: Moves) -> bool:
    """Through more axes than an image has, and with no more cut off than a border."""
    shapes = [builder.shapes[move.name] for move in moves]
    return any(len(shape) > MOST_AXES for shape in shapes) and 2 * prod(shapes[-1]) > prod(
        builder.shapes[image]
    )


def _unmoved(builder: Builder, name: str, image: str, moves: Moves) -> Operand | None:
    """An operand as `image` would meet it before the moves, or None if that has no cheap form."""
    shape, moved_shape = builder.shapes[image], builder.shapes[moves[-1].name]
    if (array := builder.constants.get(name)) is not None:
        if array.size == 1:
            return array.reshape(())
        channels = reduce(_applied, moves, np.broadcast_to(np.arange(shape[1])[:, None, None], shape))
        by_channel = np.ones(shape[1], np.float32)
        by_channel[channels] = array
        return by_channel[:, None, None] if (by_channel[channels] == array).all() else None
    source, own = _origin(builder, name)
    if builder.shapes[source] == shape and _steps(own) == _steps(moves):
        return source
    if builder.shapes[name] != moved_shape or any(move.op == "Slice" for move in moves):
        return None
    for move in reversed(moves):
        if move.op == "Transpose":
            name = builder.transposed(name, np.argsort(move.attrs["perm"]).tolist())
        name = builder.reshape(name, builder.shapes[move.inputs[0]])
    return name


def _steps(moves: Moves) -> list[object]:
    return [(move.op, move.attrs) for move in moves]


def with_sums_of_slices_reduced(graph: Graph) -> Graph:
    """torch writes an uneven adaptive pool's sum as an Add for each place in the window."""
    builder = Builder.after(graph)
    renamed = {name: name for name in builder.shapes}
    terms: dict[str, list[str]] = {}
    for node in graph.nodes:
        inputs = [renamed[name] for name in node.inputs]
        renamed[node.name] = builder.copy(node, inputs, None)
        if (
            node.op != "Add"
            or node.attrs
            or any(graph.shapes[n] != graph.shapes[node.name] for n in node.inputs)
        ):
            continue
        own = [term for name in inputs for term in terms.pop(name, [name])]
        consumer = graph.only_consumer(node.name)
        if consumer and consumer.op == "Add" and graph.constants.keys().isdisjoint(consumer.inputs):
            terms[renamed[node.name]] = own
        elif len(own) >= _FEWEST_TERMS and (total := _as_reduction(builder, own, node.name)):
            renamed[node.name] = total
    return builder.finish_like(graph, renamed.__getitem__)


def _as_reduction(builder: Builder, terms: Sequence[str], name: str) -> str | None:
    origins = [_origin(builder, term) for term in terms]
    source, shape = origins[0][0], builder.shapes[origins[0][0]]
    if any(other != source for other, _ in origins) or len(terms) * prod(builder.shapes[terms[0]]) != prod(
        shape
    ):
        return None
    # Moves that all terms share stay. The reduction is over what they give.
    shared = [
        steps[0]
        for steps in zip(*(moves for _, moves in origins), strict=False)
        if len({s.name for s in steps}) == 1
    ]
    source = shared[-1].name if shared else source
    shape = builder.shapes[source]
    places = np.arange(prod(shape)).reshape(shape)
    taken = np.stack([reduce(_applied, moves[len(shared) :], places).ravel() for _, moves in origins])
    axes = tuple(axis for axis, own in enumerate(np.unravel_index(taken[:, 0], shape)) if np.ptp(own))
    wanted = np.moveaxis(places, axes, range(len(axes))).reshape(prod(shape[axis] for axis in axes), -1)
    if not np.array_equal(np.sort(taken, axis=0), wanted):
        return None
    total = builder.add("ReduceSum", source, name=f"{name}/sum", axes=axes)
    return builder.reshape(total, builder.shapes[terms[0]])
