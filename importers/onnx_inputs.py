"""Whatever inputs an ONNX model has -> one float32 input of a batch axis and fixed sizes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import onnx_ir as ir

from ..graph.model import Shape, UnsupportedError
from ..graph.onnx.reader import EXACT_CAST_KEY
from ..recordings.samples import Floats
from .onnx_editing import constant_before, node_before

Sizes = tuple[int | None, ...]  # of one sample; None where the model leaves a size free
# Each input's name and sizes -> its shape. None for sizes if the file does not even state a rank.
Settle = Callable[[dict[str, Sizes | None]], dict[str, Shape]]

_EXACT_IN_FLOAT32 = 2**24
_SAMPLES = "radaredge.samples"


@dataclass(frozen=True)
class Input:
    name: str
    dtype: ir.DataType
    shape: Shape  # of one sample
    batch_axis: int | None

    @property
    def limits(self) -> tuple[int, int] | None:
        """Of an input of whole numbers."""
        if self.dtype == ir.DataType.BOOL:
            return 0, 1
        if not self.dtype.is_integer():
            return None
        return max(int(self.dtype.min), -_EXACT_IN_FLOAT32), min(int(self.dtype.max), _EXACT_IN_FLOAT32)

    def batched(self, batch: int) -> Shape:
        axis = self.batch_axis
        return self.shape if axis is None else (*self.shape[:axis], batch, *self.shape[axis:])


@dataclass(frozen=True)
class Signature:
    """Several inputs are flattened and joined in their order: frame by frame, if they are `over_time`."""

    inputs: tuple[Input, ...]
    batch: int  # above 1 if the export fixed it
    over_time: bool

    @property
    def part_shapes(self) -> list[Shape]:
        """Of what each input gives to a sample, or to a frame."""
        return [source.shape[self.over_time :] for source in self.inputs]

    @property
    def shape(self) -> Shape:
        first, *others = self.inputs
        if not others:
            return first.shape or (1,)
        return (*first.shape[: self.over_time], sum(map(prod, self.part_shapes)))

    def places(self) -> list[slice]:
        """Of each input, along a sample's last axis."""
        if len(self.inputs) == 1:
            return [slice(None)]
        ends = np.cumsum([0, *map(prod, self.part_shapes)]).tolist()
        return list(map(slice, ends[:-1], ends[1:]))

    def rounded(self, samples: Floats) -> Floats:
        """The nearest samples that the inputs' types can hold."""
        rounded = samples.copy()
        for source, place in zip(self.inputs, self.places(), strict=True):
            if source.limits:
                rounded[..., place] = np.rint(samples[..., place]).clip(*source.limits)
        return rounded


def signature_of(model: ir.Model, settle: Settle, over_time: bool) -> Signature:
    """The model's one output is its scores."""
    sources, scores = list(model.graph.inputs), model.graph.outputs[0].shape
    if not sources:
        raise UnsupportedError("it has no input")
    axes, sizes = {}, {}
    for value in sources:
        if not isinstance(value.type, ir.TensorType) or not _holds_numbers(value.type.dtype):
            raise UnsupportedError(f"its input {value.name} is {value.type}, not real numbers")
        name = str(value.name)
        axes[name] = 0 if value.shape is None else _batch_axis(value.shape, scores)
        sizes[name] = None if value.shape is None else _sample_sizes(value.shape, axes[name])
    shapes = settle(sizes)
    inputs = tuple(
        Input(name, value.dtype or ir.DataType.FLOAT, shapes[name], axes[name])
        for name, value in zip(axes, sources, strict=True)
    )
    if over_time and len({source.shape[:1] for source in inputs}) > 1:
        raise UnsupportedError("its inputs differ along their first axis, so that cannot be time")
    batches = (value.shape[0] for value in sources if value.shape and axes[str(value.name)] == 0)
    return Signature(inputs, max(_fixed(size) or 1 for size in (1, *batches)), over_time)


def _holds_numbers(dtype: ir.DataType) -> bool:
    return dtype.is_floating_point() or dtype.is_integer() or dtype == ir.DataType.BOOL


def _fixed(size: int | ir.SymbolicDim) -> int | None:
    return size if isinstance(size, int) and size > 0 else None


def _sample_sizes(shape: ir.Shape, batch_axis: int | None) -> Sizes:
    return tuple(_fixed(size) for axis, size in enumerate(shape) if axis != batch_axis)


def _batch_axis(shape: ir.Shape, scores: ir.Shape | None) -> int | None:
    """The first, unless the scores show otherwise: torch's recurrent layers take time first by default."""
    if not len(shape):
        return None
    rows = scores[0] if scores is not None and len(scores) > 1 else None
    if isinstance(rows, ir.SymbolicDim) and rows.value and rows in list(shape):
        return list(shape).index(rows)
    first = _fixed(shape[0])
    if first is None:
        return 0
    if first == 1 or scores is None or first == rows or isinstance(rows, ir.SymbolicDim):
        return 0 if len(shape) > 1 else None
    return 1 if len(shape) == 3 and shape[1] == 1 else None


def take_one_input(model: ir.Model, signature: Signature) -> None:
    """In place. With several inputs, the model's opset is 10 or later."""
    batch, (first, *others) = signature.batch, signature.inputs
    shape = ir.Shape((batch, *signature.shape))
    if not others and first.dtype == ir.DataType.FLOAT and first.batched(batch) == shape.numpy():
        model.graph.inputs[0].shape = shape
        return
    start, sample = (
        model.graph[0],
        ir.Value(name=_SAMPLES, type=ir.TensorType(ir.DataType.FLOAT), shape=shape),
    )
    for old, source, place in zip(model.graph.inputs, signature.inputs, signature.places(), strict=True):
        new = sample
        if others:
            bounds = (constant_before(start, [end]) for end in (place.start, place.stop, len(shape) - 1))
            new = node_before(start, "Slice", sample, *bounds)
        wanted = np.array(source.batched(-1), np.int64)
        new = node_before(
            start,
            "Cast",
            node_before(start, "Reshape", new, constant_before(start, wanted)),
            to=int(source.dtype),
        )
        new.type = ir.TensorType(source.dtype)
        old.replace_all_uses_with(new)
    model.graph.inputs[:] = [sample]


def mark_exact_casts(model: ir.Model) -> None:
    """The Casts of `take_one_input` change nothing, for samples that their inputs' types can hold."""
    pending = [model.graph.inputs[0]] if model.graph.inputs[0].name == _SAMPLES else []
    while pending:
        for node in pending.pop().consumers():
            if node.op_type == "Cast":
                node.metadata_props[EXACT_CAST_KEY] = ""
            else:
                pending += node.outputs


def describe(inputs: Sequence[Input]) -> str:
    return ", ".join(f"{source.name} {source.shape}" for source in inputs)
