"""How each ONNX operator (opset 13 and later) is said in our own few."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from .builder import Builder, Operand
from .model import Shape, UnsupportedError
from .operators import COMPARISONS, OPERATORS

Value = str | NDArray[Any]  # the name of a computed value, or a constant


@dataclass(frozen=True)
class OnnxNode:
    """One ONNX node, with its inputs already translated."""

    builder: Builder
    op: str
    name: str
    inputs: list[Any]  # Values, and None for an optional input that was left out
    attrs: dict[str, Any]
    output_count: int
    stays_float: bool

    @property
    def x(self) -> str:
        first = self.inputs[0]
        return first if isinstance(first, str) else self.builder.constant(first, f"{self.name}:0")

    def shape(self, index: int = 0) -> Shape:
        value = self.inputs[index]
        return self.builder.shapes[value] if isinstance(value, str) else value.shape

    def constant(self, index: int, default: Any = None) -> Any:
        value = self.inputs[index] if index < len(self.inputs) else None
        if isinstance(value, str):
            raise self.refuse(f"a computed input {index}")
        return default if value is None else value

    def axes(self, default: Any = None, index: int = 1) -> list[int]:
        """An attribute in older opsets, an input in newer ones."""
        axes = self.attrs.get("axes", self.constant(index, default))
        return [int(axis) for axis in np.ravel(axes)]

    def add(self, op: str, *operands: Operand, **attrs: Any) -> str:
        return self.builder.add(op, *operands, name=self.name, stays_float=self.stays_float, **attrs)

    def reshape(self, source: str, shape: Any) -> str:
        name = (
            self.name if self.op in ("Reshape", "Flatten", "Squeeze", "Unsqueeze") else f"{self.name}/reshape"
        )
        return self.builder.reshape(source, tuple(int(size) for size in shape), name)

    def refuse(self, what: str) -> UnsupportedError:
        return UnsupportedError(f"operator {self.op} with {what} is not supported")


def _same(node: OnnxNode) -> str:
    return node.add(node.op, *node.inputs)


def _chained(op: str) -> Callable[[OnnxNode], Value]:
    return lambda node: reduce(lambda left, right: node.add(op, left, right), node.inputs)


def clip(node: OnnxNode, x: str, low: Any, high: Any) -> str:
    if low is not None:
        x = node.add("Relu", x) if not isinstance(low, str) and low == 0 else node.add("Max", x, low)
    return x if high is None else node.add("Min", x, high)


def _power(node: OnnxNode) -> str:
    exponent = node.constant(1)
    if exponent.size != 1 or exponent.ndim > len(node.shape()):
        raise node.refuse("several exponents")
    exponent = float(exponent.item())
    if exponent == 0.5:
        return node.add("Sqrt", node.x)
    if exponent.is_integer() and 1 <= abs(exponent) <= 8:
        product = reduce(lambda left, right: node.add("Mul", left, right), [node.x] * int(abs(exponent)))
        return product if exponent > 0 else node.add("Div", 1.0, product)
    if exponent.is_integer():
        raise node.refuse(f"exponent {exponent:g}")
    return node.add("Pow", node.x, exponent)


def _cast(node: OnnxNode) -> str:
    producer = node.builder.nodes.get(node.x)
    if node.attrs["to"] == TensorProto.BOOL and not (producer and producer.op in COMPARISONS):
        return node.add("Greater", node.add("Abs", node.x), 0.0)
    if node.attrs["to"] not in (TensorProto.FLOAT, TensorProto.BOOL):
        raise node.refuse(f"type {TensorProto.DataType.Name(node.attrs['to'])}")
    return node.x


def _reduce(node: OnnxNode, op: str, x: str, axes: list[int]) -> str:
    shape = node.shape()
    if not axes and node.attrs.get("noop_with_empty_axes"):
        return x
    axes = sorted({axis % len(shape) for axis in axes or range(len(shape))})
    reduced = node.add(op, x, axes=tuple(axes))
    if node.attrs.get("keepdims", 1):
        return reduced
    return node.reshape(reduced, [size for axis, size in enumerate(shape) if axis not in axes])


def _window(node: OnnxNode, kernel: Shape) -> dict[str, Any]:
    """The attributes of a 1-D or 2-D window, as those of a 2-D one."""
    sizes = node.shape()[2:]
    rank = len(sizes)
    if rank not in (1, 2):
        raise node.refuse(f"{rank} spatial axes")
    strides, dilations = (list(node.attrs.get(key, [1] * rank)) for key in ("strides", "dilations"))
    pads = list(node.attrs.get("pads", [0] * 2 * rank))
    mode = node.attrs.get("auto_pad", "NOTSET")
    for i, size in enumerate(sizes):
        if mode.startswith("SAME"):
            total = max(
                0, (-(-size // strides[i]) - 1) * strides[i] + (kernel[i] - 1) * dilations[i] + 1 - size
            )
            pads[i] = total // 2 if mode == "SAME_UPPER" else total - total // 2
            pads[i + rank] = total - pads[i]
    one, none = [1] * (2 - rank), [0] * (2 - rank)
    return {
        "kernel": (*one, *kernel),
        "strides": (*one, *strides),
        "dilations": (*one, *dilations),
        "pads": (*none, *pads[:rank], *none, *pads[rank:]),
    }


def _as_image(node: OnnxNode) -> str:
    shape = node.shape()
    return node.reshape(node.x, (*shape[:2], *(1,) * (4 - len(shape)), *shape[2:]))


def _from_image(node: OnnxNode, image: str) -> str:
    shape = node.builder.shapes[image]
    return node.reshape(image, shape if len(node.shape()) == 4 else (*shape[:2], shape[3]))


def _conv(node: OnnxNode) -> str:
    weight = node.constant(1)
    window = _window(node, weight.shape[2:])
    weight = weight.reshape(*weight.shape[:2], *window["kernel"])
    bias = node.constant(2, np.zeros(len(weight)))
    groups = node.attrs.get("group", 1)
    return _from_image(node, node.add("Conv", _as_image(node), weight, bias, groups=groups, **window))


def _pool(node: OnnxNode) -> str:
    window = _window(node, tuple(node.attrs["kernel_shape"]))
    if window["dilations"] != (1, 1):
        raise node.refuse("dilation")
    image = _as_image(node)
    pads, counts = list(window["pads"]), []
    for i, size in enumerate(node.builder.shapes[image][2:]):
        taps, stride, end = window["kernel"][i], window["strides"][i], size + pads[i + 2]
        starts = np.arange(
            -pads[i], min(size, end - taps + (stride if node.attrs.get("ceil_mode") else 1)), stride
        )
        pads[i + 2] = max(pads[i + 2], int(starts[-1]) + taps - size)
        low, high = (-pads[i], end) if node.attrs.get("count_include_pad") else (0, size)
        counts.append(np.minimum(starts + taps, high) - np.maximum(starts, low))
    if node.op == "MaxPool":
        return _from_image(node, node.add("MaxPool", image, **{**window, "pads": tuple(pads)}))
    if any(pads):
        image = node.add("Pad", image, widths=((0, 0), (0, 0), tuple(pads[0::2]), tuple(pads[1::2])))
    mean = node.add("AveragePool", image, **{**window, "pads": (0, 0, 0, 0)})
    border_gain = prod(window["kernel"]) / np.outer(*counts)
    return _from_image(node, mean if (border_gain == 1).all() else node.add("Mul", mean, border_gain))


def _batch_norm(node: OnnxNode) -> str:
    if node.attrs.get("training_mode"):
        raise node.refuse("training mode")
    gain, offset, mean, variance = (node.constant(i).astype(np.float64) for i in range(1, 5))
    gain = gain / np.sqrt(variance + node.attrs.get("epsilon", 1e-5))
    shape = (-1, *(1,) * (len(node.shape()) - 2))
    return node.add(
        "Add", node.add("Mul", node.x, gain.reshape(shape)), (offset - mean * gain).reshape(shape)
    )


def _product(node: OnnxNode, left: Value, right: Value) -> str:
    if isinstance(left, str) and not isinstance(right, str) and right.ndim == 2:
        return node.add("Dense", left, right.T, np.zeros(right.shape[1]))
    names = [
        v if isinstance(v, str) else node.builder.constant(v, f"{node.name}:matrix") for v in (left, right)
    ]
    first, second = (node.builder.shapes[name] for name in names)
    rows = names[0] if len(first) > 1 else node.reshape(names[0], (1, *first))
    columns = names[1] if len(second) > 1 else node.reshape(names[1], (*second, 1))
    product = node.add("MatMul", rows, columns)
    *batch, height, width = node.builder.shapes[product]
    return node.reshape(product, [*batch, *[height] * (len(first) > 1), *[width] * (len(second) > 1)])


def _gemm(node: OnnxNode) -> str:
    def oriented(value: Value, flip: int) -> Value:
        if not flip:
            return value
        return node.add("Transpose", value, perm=(1, 0)) if isinstance(value, str) else value.T

    left, right, *rest = node.inputs
    if len(node.shape(0)) != 2 or len(node.shape(1)) != 2:
        raise node.refuse("more than two axes")
    addend = rest[0] if rest else None
    result = _product(
        node, oriented(left, node.attrs.get("transA", 0)), oriented(right, node.attrs.get("transB", 0))
    )
    alpha, beta = node.attrs.get("alpha", 1.0), node.attrs.get("beta", 1.0)
    if alpha != 1:
        result = node.add("Mul", result, alpha)
    if addend is None:
        return result
    return node.add(
        "Add", result, node.add("Mul", addend, beta) if isinstance(addend, str) else addend * beta
    )


def _softmax(node: OnnxNode) -> str:
    return node.add("Softmax", node.x, axis=node.attrs.get("axis", -1) % len(node.shape()))


def _hollow(node: OnnxNode) -> NDArray[Any]:
    """An array of the input's shape and no memory, on which NumPy works out shapes."""
    return np.broadcast_to(0, node.shape())


def _reshape(node: OnnxNode) -> str:
    wanted = [node.shape()[axis] if size == 0 else size for axis, size in enumerate(node.constant(1))]
    return node.reshape(node.x, _hollow(node).reshape(wanted).shape)


def _flatten(node: OnnxNode) -> str:
    axis = node.attrs.get("axis", 1)
    return node.reshape(node.x, (prod(node.shape()[:axis]), prod(node.shape()[axis:])))


def _take(node: OnnxNode, cuts: dict[int, slice]) -> str:
    ranges = [range(size) for size in node.shape()]
    for axis, cut in cuts.items():
        ranges[axis] = ranges[axis][cut]
    if any(kept.step < 0 or not kept for kept in ranges):
        raise node.refuse("a reversed or empty range")
    return node.add("Slice", node.x, ranges=tuple(range(kept[0], kept[-1] + 1, kept.step) for kept in ranges))


def _slice(node: OnnxNode) -> str:
    starts, ends = node.constant(1), node.constant(2)
    axes, steps = node.axes(range(len(starts)), 3), node.constant(4, [1] * len(starts))
    return _take(
        node, {axis: slice(*map(int, cut)) for axis, *cut in zip(axes, starts, ends, steps, strict=True)}
    )


def _split(node: OnnxNode) -> list[Value]:
    axis = node.attrs.get("axis", 0)
    even = [-(-node.shape()[axis] // node.output_count)] * node.output_count
    ends = np.cumsum(node.constant(1, even)).tolist()
    return [_take(node, {axis: slice(start, end)}) for start, end in zip([0, *ends], ends, strict=False)]


def _gather(node: OnnxNode) -> str:
    shape, indices = node.shape(), node.constant(1)
    if indices.size > 64:
        raise node.refuse("more than 64 indices")
    axis = node.attrs.get("axis", 0) % len(shape)
    pieces = [_take(node, {axis: slice(i, i + 1)}) for i in (indices.ravel() % shape[axis]).tolist()]
    joined = node.add("Concat", *pieces, axis=axis) if len(pieces) > 1 else pieces[0]
    return node.reshape(joined, (*shape[:axis], *indices.shape, *shape[axis + 1 :]))


def _pad(node: OnnxNode) -> str:
    pads, rank = node.constant(1).reshape(2, -1), len(node.shape())
    if node.attrs.get("mode", "constant") != "constant" or (pads < 0).any():
        raise node.refuse("reflected, repeated or negative padding")
    widths = np.zeros((rank, 2), int)
    widths[node.axes(range(rank), 3)] = pads.T
    fill = float(np.ravel(node.constant(2, 0))[0])
    x = node.add("Sub", node.x, fill) if fill else node.x
    padded = node.add("Pad", x, widths=tuple(map(tuple, widths.tolist())))
    return node.add("Add", padded, fill) if fill else padded


def _transpose(node: OnnxNode) -> str:
    return node.add(
        "Transpose", node.x, perm=tuple(node.attrs.get("perm", reversed(range(len(node.shape())))))
    )


def _expand(node: OnnxNode) -> str:
    shape = np.broadcast_shapes(node.shape(), tuple(node.constant(1)))
    if prod(shape) == prod(node.shape()):
        return node.reshape(node.x, shape)
    return node.add("Mul", node.x, np.ones(shape))


def _spatial(node: OnnxNode) -> list[int]:
    return list(range(2, len(node.shape())))


RULES: dict[str, Callable[[OnnxNode], Value | list[Value]]] = {
    # Our element-wise operators are ONNX's own, unless a later row says otherwise.
    **{op: _same for op, operator in OPERATORS.items() if operator.kind == "elementwise" and op != "Convert"},
    **dict.fromkeys(("Constant", "Dropout", "Identity"), lambda node: node.inputs[0]),
    **dict.fromkeys(
        ("ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"),
        lambda node: _reduce(node, node.op, node.x, node.axes([])),
    ),
    "And": _chained("Mul"),
    "AveragePool": _pool,
    "BatchNormalization": _batch_norm,
    "Cast": _cast,
    "Clip": lambda node: clip(node, node.x, *(*node.inputs, None, None)[1:3]),
    "Concat": lambda node: node.add("Concat", *node.inputs, axis=node.attrs["axis"] % len(node.shape())),
    "Conv": _conv,
    "Expand": _expand,
    "Flatten": _flatten,
    "Gather": _gather,
    "Gemm": _gemm,
    "GlobalAveragePool": lambda node: _reduce(node, "ReduceMean", node.x, _spatial(node)),
    "GlobalMaxPool": lambda node: _reduce(node, "ReduceMax", node.x, _spatial(node)),
    "Less": lambda node: node.add("Greater", *reversed(node.inputs)),
    "LessOrEqual": lambda node: node.add("GreaterOrEqual", *reversed(node.inputs)),
    "MatMul": lambda node: _product(node, *node.inputs),
    "Max": _chained("Max"),
    "MaxPool": _pool,
    "Min": _chained("Min"),
    "Not": lambda node: node.add("Sub", 1.0, node.x),
    "Or": _chained("Max"),
    "Pad": _pad,
    "Pow": _power,
    "Reciprocal": lambda node: node.add("Div", 1.0, node.x),
    "ReduceL2": lambda node: node.add(
        "Sqrt", _reduce(node, "ReduceSum", node.add("Mul", node.x, node.x), node.axes([]))
    ),
    "Reshape": _reshape,
    "Slice": _slice,
    "Softmax": _softmax,
    "Split": _split,
    "Squeeze": lambda node: node.reshape(node.x, _hollow(node).squeeze(tuple(node.axes([])) or None).shape),
    "Sum": _chained("Add"),
    "Transpose": _transpose,
    "Unsqueeze": lambda node: node.reshape(node.x, np.expand_dims(_hollow(node), node.axes()).shape),
}
