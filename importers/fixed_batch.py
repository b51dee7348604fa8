"""A model that was exported for a batch of a fixed size -> one for a single sample, in place."""

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from ..graph.foreign import plain_session
from ..graph.onnx.reader import constant_of, fold
from ..graph.operators import OPERATORS
from ..graph.recurrent import GATES
from .onnx_editing import constant_before, node_before, operand

_LENGTHS, _FIRST_STATES = 4, (5, 6)  # places among a recurrent layer's inputs


def shrink_batch(model: ir.Model, batch: int) -> None:
    """The batch's size lies in the shapes that Reshapes and Expands are given, and in repeated constants."""
    fold(model)
    shaping = [
        node
        for node in model.graph
        if node.op_type in ("Expand", "Reshape") and constant_of(operand(node, 1)) is not None
    ]
    for node, changed in zip(shaping, _changes(model, [node.outputs[0] for node in shaping]), strict=True):
        node.replace_input_with(1, constant_before(node, _shape_for_one(changed, batch)))
    for node in list(model.graph):
        for place, value in enumerate(node.inputs):
            if value is not None and (constant := constant_of(value)) is not None:
                axes = [
                    axis
                    for axis in _batch_axes(node, place, constant.ndim)
                    if _repeats(constant, axis, batch)
                ]
                for axis in axes:
                    constant = np.split(constant, batch, axis)[0]
                if axes:
                    node.replace_input_with(place, constant_before(node, constant))


def _changes(model: ir.Model, values: list[ir.Value]) -> list[NDArray[np.bool_]]:
    """Which elements of each value change when every sample of a batch does, but for the first."""
    if not values:
        return []
    probed, (source,) = ir.serde.serialize_model(model), model.graph.inputs
    assert source.shape is not None
    names = [str(value.name) for value in values]
    for name in set(names) - {output.name for output in probed.graph.output}:
        probed.graph.output.add().name = name
    one, other = np.random.default_rng(0).uniform(0, 2, (2, *source.shape.numpy())).astype(np.float32)
    other[0] = one[0]
    session = plain_session(probed)
    results = (session.run(names, {source.name: samples}) for samples in (one, other))
    return [np.asarray(first != second) for first, second in zip(*results, strict=True)]


def _shape_for_one(changed: NDArray[np.bool_], batch: int) -> NDArray[np.int64]:
    """The batch's axis is the one along which the unchanged share is nearest to one sample's."""
    shape = np.array(changed.shape, np.int64)

    def misfit(axis: int) -> float:
        is_still = ~np.moveaxis(changed, axis, 0).reshape(shape[axis], -1).any(axis=1)
        return abs(float(is_still.mean()) - 1 / batch)

    if axes := np.flatnonzero(shape % batch == 0).tolist():
        shape[min(axes, key=misfit)] //= batch
    return shape


def _batch_axes(node: ir.Node, place: int, rank: int) -> list[int]:
    """Where a constant operand may have a copy for each sample."""
    if node.op_type in GATES:
        return [0] if place == _LENGTHS else [1] if place in _FIRST_STATES else []
    if node.op_type == "Concat":
        return [axis for axis in range(rank) if axis != node.attributes.get_int("axis", 0) % rank][:1]
    is_elementwise = node.op_type in OPERATORS and OPERATORS[node.op_type].kind == "elementwise"
    return [0] if is_elementwise and rank > 1 else []


def _repeats(constant: NDArray[np.generic], axis: int, batch: int) -> bool:
    if constant.shape[axis] % batch:
        return False
    first, *others = np.split(constant, batch, axis)
    return all(np.array_equal(first, other) for other in others)


def repeat_sample(model: ir.Model, batch: int) -> None:
    """Where the batch's size is fixed in other places too, one sample fills the batch."""
    first, (source,), (scores,) = model.graph[0], model.graph.inputs, model.graph.outputs
    uses = list(source.uses())
    repeated = node_before(first, "Concat", *[source] * batch, axis=0)
    for node, place in uses:
        node.replace_input_with(place, repeated)
    row = ir.node("Gather", [scores, constant_before(first, np.zeros(1, np.int64))])
    model.graph.append(row)
    model.graph.outputs[0] = row.outputs[0]
    row.outputs[0].type = scores.type
