"""The operator table. Names and meanings follow ONNX, with these differences:

- Conv and the pools are 2-D. `pads` is (top, left, bottom, right); AveragePool has none.
- Dense is `x @ weight.T + bias` along the last axis. Conv and Dense always have a bias.
- Conv, Dense and Add may carry `relu=True`, and with it `cap=6.0`.
- Comparisons give 0.0 or 1.0, and Where takes such a mask.
- Reductions keep their axes. Axes, shapes and bounds are attributes, never negative.
- Gather has constant `indices` for each axis, and none for an axis that it leaves as it is.
- Lookup gathers along `axis` by computed indices: whole floats of the same rank, long on that axis alone.
- TopK `gives` either the "values" or the "indices" of the `k` largest along `axis`, largest first.
- Convert is the identity between two precisions or scales.
- Fourier is a windowed DFT along the second of four axes; see fourier.py.
- Forest sums the leaves of decision trees, from (1, features) to (1, margins).
- Recurrent carries a state along a sequence; `recurrent.py` has its operands.
- Attention exists only in native code, whose `lowering/attention.py` has its operands.
- Foreign is a piece of an imported model that we can only hand to ONNX Runtime.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, prod
from typing import Any, Literal

import numpy as np

from .model import Node, Shape

Attrs = Mapping[str, Any]
Kind = Literal[
    "elementwise",
    "reduce",
    "window",
    "matrix",
    "fourier",
    "move",
    "softmax",
    "recurrent",
    "attention",
    "lookup",
    "sort",
    "forest",
    "foreign",
]
# How an int8 node gets its output scale. None: the node stays float.
Int8Rule = Literal["measured", "inherited", "fixed"] | None


@dataclass(frozen=True)
class Operator:
    kind: Kind
    shape: Callable[[Sequence[Shape], Attrs], Shape]
    int8: Int8Rule = None
    domain: tuple[float, float] = (-inf, inf)  # of its first operand; beyond it lie NaN and infinity
    has_thresholds: bool = False  # the last bit of its input can change its result by a jump


def spatial_axes(attrs: Attrs) -> tuple[int, int]:
    return (1, 2) if attrs.get("channels_last") else (2, 3)


def _broadcast(shapes: Sequence[Shape], _: Attrs) -> Shape:
    return tuple(np.broadcast_shapes(*shapes))


def _reduced(shapes: Sequence[Shape], attrs: Attrs) -> Shape:
    return tuple(1 if axis in attrs["axes"] else size for axis, size in enumerate(shapes[0]))


def _windowed(shapes: Sequence[Shape], attrs: Attrs) -> Shape:
    shape = list(shapes[0])
    for i, axis in enumerate(spatial_axes(attrs)):
        span = (attrs["kernel"][i] - 1) * attrs["dilations"][i] + 1
        padded = shape[axis] + attrs["pads"][i] + attrs["pads"][i + 2]
        shape[axis] = (padded - span) // attrs["strides"][i] + 1
    if len(shapes) > 1:
        shape[3 if attrs.get("channels_last") else 1] = shapes[1][0]
    return tuple(shape)


def _product(shapes: Sequence[Shape], _: Attrs) -> Shape:
    left, right = shapes
    return (*np.broadcast_shapes(left[:-2], right[:-2]), left[-2], right[-1])


def _attended(shapes: Sequence[Shape], _: Attrs) -> Shape:
    _keys, queries, values, *_biases = shapes
    return (*np.broadcast_shapes(*(shape[:-2] for shape in shapes)), values[-1], queries[-1])


def _carried(shapes: Sequence[Shape], attrs: Attrs) -> Shape:
    (steps, batch, _), (_, units), _, (_, width) = shapes
    return {"hidden": (steps, batch, units), "cell": (1, batch, units), "states": (steps, batch, width)}[
        attrs["gives"]
    ]


def _spectra(shapes: Sequence[Shape], attrs: Attrs) -> Shape:
    outer, _, inner, _ = shapes[0]
    return outer, len(attrs["bins"]), inner, 1 if attrs["power"] else 2


def _joined(shapes: Sequence[Shape], attrs: Attrs) -> Shape:
    axis = attrs["axis"]
    return (*shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :])


def _padded(shapes: Sequence[Shape], attrs: Attrs) -> Shape:
    return tuple(size + sum(pad) for size, pad in zip(shapes[0], attrs["widths"], strict=True))


def _gathered(shapes: Sequence[Shape], attrs: Attrs) -> Shape:
    return tuple(len(indices) or size for size, indices in zip(shapes[0], attrs["indices"], strict=True))


def _resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


MOST_PLACES = 2**23  # along a Lookup's axis, so that floats count them exactly
COMPARISONS = ("Equal", "Greater", "GreaterOrEqual")
FLUSHED_TO_ZERO = float(np.finfo(np.float32).tiny)  # runtimes may take anything smaller for zero
_FLOAT_ELEMENTWISE = ("Abs", "Convert", "Div", "Max", "Min", "Neg", "Pow", "Where")

OPERATORS: dict[str, Operator] = {
    **dict.fromkeys(_FLOAT_ELEMENTWISE, Operator("elementwise", _broadcast)),
    "Exp": Operator("elementwise", _broadcast, domain=(-inf, 88.0)),
    "Floor": Operator("elementwise", _broadcast, has_thresholds=True),
    "Log": Operator("elementwise", _broadcast, domain=(FLUSHED_TO_ZERO, inf)),
    "Sqrt": Operator("elementwise", _broadcast, domain=(0.0, inf)),
    **dict.fromkeys(COMPARISONS, Operator("elementwise", _broadcast, has_thresholds=True)),
    **dict.fromkeys(("Add", "Sub", "Mul", "Relu"), Operator("elementwise", _broadcast, "measured")),
    **dict.fromkeys(("Sigmoid", "Tanh"), Operator("elementwise", _broadcast, "fixed")),
    **dict.fromkeys(("ReduceMax", "ReduceMin"), Operator("reduce", _reduced, "inherited")),
    "ReduceMean": Operator("reduce", _reduced, "measured"),
    "ReduceSum": Operator("reduce", _reduced),
    "Conv": Operator("window", _windowed, "measured"),
    "MaxPool": Operator("window", _windowed, "inherited"),
    "AveragePool": Operator("window", _windowed, "measured"),
    "Dense": Operator("matrix", lambda shapes, _: (*shapes[0][:-1], shapes[1][0]), "measured"),
    "MatMul": Operator("matrix", _product, "measured"),
    "Fourier": Operator("fourier", _spectra),
    "Foreign": Operator("foreign", lambda _, attrs: attrs["part"].shape),
    "Forest": Operator("forest", lambda _, attrs: (1, attrs["forest"].margin_count), has_thresholds=True),
    "Attention": Operator("attention", _attended),
    "Recurrent": Operator("recurrent", _carried),
    "Softmax": Operator("softmax", _broadcast),
    "Reshape": Operator("move", lambda _, attrs: attrs["shape"], "inherited"),
    "Transpose": Operator(
        "move", lambda shapes, attrs: tuple(shapes[0][i] for i in attrs["perm"]), "inherited"
    ),
    "Slice": Operator("move", lambda _, attrs: tuple(len(kept) for kept in attrs["ranges"]), "inherited"),
    "Gather": Operator("move", _gathered, "inherited"),
    "Lookup": Operator("lookup", lambda shapes, attrs: _resized(shapes[0], attrs["axis"], prod(shapes[1]))),
    "TopK": Operator(
        "sort", lambda shapes, attrs: _resized(shapes[0], attrs["axis"], attrs["k"]), has_thresholds=True
    ),
    "Pad": Operator("move", _padded, "inherited"),
    "Concat": Operator("move", _joined, "measured"),
}

WEIGHTED = ("Conv", "Dense")


def node_operations(node: Node, shapes: Mapping[str, Shape]) -> int:
    """The values that it computes, each with the products that are summed into it."""
    if node.op == "Recurrent":
        return prod(shapes[node.inputs[0]]) * shapes[node.inputs[1]][1]
    terms = 1
    if node.op == "Fourier":  # an FFT's additions and multiplications, however few bins are kept
        outer, _, inner, _ = shapes[node.name]
        return int(4 * outer * inner * node.attrs["size"] * node.attrs["size"].bit_length())
    if node.op in WEIGHTED:
        terms = prod(shapes[node.inputs[1]][1:])
    elif node.op == "MatMul":
        terms = shapes[node.inputs[0]][-1]
    return terms * prod(shapes[node.name])
