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
from .operators import COMPARISONS

Value = str | NDArray[Any]  # the name of a computed value, or a constant


@dataclass(frozen=True)
class Call:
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
        if self.stays_float:
            attrs["stays_float"] = True
        return self.builder.add(op, *operands, name=self.name, **attrs)

    def reshape(self, source: str, shape: Any) -> str:
        name = (
            self.name if self.op in ("Reshape", "Flatten", "Squeeze", "Unsqueeze") else f"{self.name}/reshape"
        )
        return self.builder.reshape(source, tuple(int(size) for size in shape), name)

    def refuse(self, what: str) -> UnsupportedError:
        return UnsupportedError(f"operator {self.op} with {what} is not supported")


def _same(call: Call) -> str:
    return call.add(call.op, *call.inputs)


def _chained(op: str) -> Callable[[Call], Value]:
    return lambda call: reduce(lambda left, right: call.add(op, left, right), call.inputs)


def clip(call: Call, x: str, low: Any, high: Any) -> str:
    if low is not None:
        x = call.add("Relu", x) if not isinstance(low, str) and low == 0 else call.add("Max", x, low)
    return x if high is None else call.add("Min", x, high)


def _power(call: Call) -> str:
    exponent = call.constant(1)
    if exponent.size != 1 or exponent.ndim > len(call.shape()):
        raise call.refuse("several exponents")
    exponent = float(exponent.item())
    if exponent == 0.5:
        return call.add("Sqrt", call.x)
    if exponent.is_integer() and 1 <= abs(exponent) <= 8:
        product = reduce(lambda left, right: call.add("Mul", left, right), [call.x] * int(abs(exponent)))
        return product if exponent > 0 else call.add("Div", 1.0, product)
    if exponent.is_integer():
        raise call.refuse(f"exponent {exponent:g}")
    return call.add("Pow", call.x, exponent)


def _cast(call: Call) -> str:
    maker = call.builder.nodes.get(call.x)
    if call.attrs["to"] == TensorProto.BOOL and not (maker and maker.op in COMPARISONS):
        return call.add("Greater", call.add("Abs", call.x), 0.0)
    if call.attrs["to"] not in (TensorProto.FLOAT, TensorProto.BOOL):
        raise call.refuse(f"type {TensorProto.DataType.Name(call.attrs['to'])}")
    return call.x


def _reduce(call: Call, op: str, x: str, axes: list[int]) -> str:
    shape = call.shape()
    if not axes and call.attrs.get("noop_with_empty_axes"):
        return x
    axes = sorted({axis % len(shape) for axis in axes or range(len(shape))})
    reduced = call.add(op, x, axes=tuple(axes))
    if call.attrs.get("keepdims", 1):
        return reduced
    return call.reshape(reduced, [size for axis, size in enumerate(shape) if axis not in axes])


def _window(call: Call, kernel: Shape) -> dict[str, Any]:
    """The attributes of a 1-D or 2-D window, as those of a 2-D one."""
    sizes = call.shape()[2:]
    rank = len(sizes)
    if rank not in (1, 2):
        raise call.refuse(f"{rank} spatial axes")
    strides, dilations = (list(call.attrs.get(key, [1] * rank)) for key in ("strides", "dilations"))
    pads = list(call.attrs.get("pads", [0] * 2 * rank))
    mode = call.attrs.get("auto_pad", "NOTSET")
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


def _as_image(call: Call) -> str:
    shape = call.shape()
    return call.reshape(call.x, (*shape[:2], *(1,) * (4 - len(shape)), *shape[2:]))


def _from_image(call: Call, image: str) -> str:
    shape = call.builder.shapes[image]
    return call.reshape(image, shape if len(call.shape()) == 4 else (*shape[:2], shape[3]))


def _conv(call: Call) -> str:
    weight = call.constant(1)
    window = _window(call, weight.shape[2:])
    weight = weight.reshape(*weight.shape[:2], *window["kernel"])
    bias = call.constant(2, np.zeros(len(weight)))
    groups = call.attrs.get("group", 1)
    return _from_image(call, call.add("Conv", _as_image(call), weight, bias, groups=groups, **window))


def _pool(call: Call) -> str:
    window = _window(call, tuple(call.attrs["kernel_shape"]))
    if window["dilations"] != (1, 1):
        raise call.refuse("dilation")
    image = _as_image(call)
    pads, counts = list(window["pads"]), []
    for i, size in enumerate(call.builder.shapes[image][2:]):
        taps, stride, end = window["kernel"][i], window["strides"][i], size + pads[i + 2]
        starts = np.arange(
            -pads[i], min(size, end - taps + (stride if call.attrs.get("ceil_mode") else 1)), stride
        )
        pads[i + 2] = max(pads[i + 2], int(starts[-1]) + taps - size)
        low, high = (-pads[i], end) if call.attrs.get("count_include_pad") else (0, size)
        counts.append(np.minimum(starts + taps, high) - np.maximum(starts, low))
    if call.op == "MaxPool":
        return _from_image(call, call.add("MaxPool", image, **{**window, "pads": tuple(pads)}))
    if any(pads):
        image = call.add("Pad", image, widths=((0, 0), (0, 0), tuple(pads[0::2]), tuple(pads[1::2])))
    mean = call.add("AveragePool", image, **{**window, "pads": (0, 0, 0, 0)})
    border_gain = prod(window["kernel"]) / np.outer(*counts)
    return _from_image(call, mean if (border_gain == 1).all() else call.add("Mul", mean, border_gain))


def _batch_norm(call: Call) -> str:
    if call.attrs.get("training_mode"):
        raise call.refuse("training mode")
    gain, offset, mean, variance = (call.constant(i).astype(np.float64) for i in range(1, 5))
    gain = gain / np.sqrt(variance + call.attrs.get("epsilon", 1e-5))
    shape = (-1, *(1,) * (len(call.shape()) - 2))
    return call.add(
        "Add", call.add("Mul", call.x, gain.reshape(shape)), (offset - mean * gain).reshape(shape)
    )


def _product(call: Call, left: Value, right: Value) -> str:
    if isinstance(left, str) and not isinstance(right, str) and right.ndim == 2:
        return call.add("Dense", left, right.T, np.zeros(right.shape[1]))
    names = [
        v if isinstance(v, str) else call.builder.constant(v, f"{call.name}:matrix") for v in (left, right)
    ]
    first, second = (call.builder.shapes[name] for name in names)
    rows = names[0] if len(first) > 1 else call.reshape(names[0], (1, *first))
    columns = names[1] if len(second) > 1 else call.reshape(names[1], (*second, 1))
    product = call.add("MatMul", rows, columns)
    *batch, height, width = call.builder.shapes[product]
    return call.reshape(product, [*batch, *[height] * (len(first) > 1), *[width] * (len(second) > 1)])


def _gemm(call: Call) -> str:
    def oriented(value: Value, flip: int) -> Value:
        if not flip:
            return value
        return call.add("Transpose", value, perm=(1, 0)) if isinstance(value, str) else value.T

    left, right, *rest = call.inputs
    if len(call.shape(0)) != 2 or len(call.shape(1)) != 2:
        raise call.refuse("more than two axes")
    addend = rest[0] if rest else None
    result = _product(
        call, oriented(left, call.attrs.get("transA", 0)), oriented(right, call.attrs.get("transB", 0))
    )
    alpha, beta = call.attrs.get("alpha", 1.0), call.attrs.get("beta", 1.0)
    if alpha != 1:
        result = call.add("Mul", result, alpha)
    if addend is None:
        return result
    return call.add(
        "Add", result, call.add("Mul", addend, beta) if isinstance(addend, str) else addend * beta
    )


def _softmax(call: Call) -> str:
    return call.add("Softmax", call.x, axis=call.attrs.get("axis", -1) % len(call.shape()))


def _hollow(call: Call) -> NDArray[Any]:
    """An array of the input's shape and no memory, on which NumPy works out shapes."""
    return np.broadcast_to(0, call.shape())


def _reshape(call: Call) -> str:
    wanted = [call.shape()[axis] if size == 0 else size for axis, size in enumerate(call.constant(1))]
    return call.reshape(call.x, _hollow(call).reshape(wanted).shape)


def _flatten(call: Call) -> str:
    axis = call.attrs.get("axis", 1)
    return call.reshape(call.x, (prod(call.shape()[:axis]), prod(call.shape()[axis:])))


def _take(call: Call, cuts: dict[int, slice]) -> str:
    ranges = [range(size) for size in call.shape()]
    for axis, cut in cuts.items():
        ranges[axis] = ranges[axis][cut]
    if any(kept.step < 0 or not kept for kept in ranges):
        raise call.refuse("a reversed or empty range")
    return call.add("Slice", call.x, ranges=tuple(range(kept[0], kept[-1] + 1, kept.step) for kept in ranges))


def _slice(call: Call) -> str:
    starts, ends = call.constant(1), call.constant(2)
    axes, steps = call.axes(range(len(starts)), 3), call.constant(4, [1] * len(starts))
    return _take(
        call, {axis: slice(*map(int, cut)) for axis, *cut in zip(axes, starts, ends, steps, strict=True)}
    )


def _split(call: Call) -> list[Value]:
    axis = call.attrs.get("axis", 0)
    even = [-(-call.shape()[axis] // call.output_count)] * call.output_count
    ends = np.cumsum(call.constant(1, even)).tolist()
    return [_take(call, {axis: slice(start, end)}) for start, end in zip([0, *ends], ends, strict=False)]


def _gather(call: Call) -> str:
    shape, indices = call.shape(), call.constant(1)
    if indices.size > 64:
        raise call.refuse("more than 64 indices")
    axis = call.attrs.get("axis", 0) % len(shape)
    pieces = [_take(call, {axis: slice(i, i + 1)}) for i in (indices.ravel() % shape[axis]).tolist()]
    joined = call.add("Concat", *pieces, axis=axis) if len(pieces) > 1 else pieces[0]
    return call.reshape(joined, (*shape[:axis], *indices.shape, *shape[axis + 1 :]))


def _pad(call: Call) -> str:
    pads, rank = call.constant(1).reshape(2, -1), len(call.shape())
    if call.attrs.get("mode", "constant") != "constant" or (pads < 0).any():
        raise call.refuse("reflected, repeated or negative padding")
    widths = np.zeros((rank, 2), int)
    widths[call.axes(range(rank), 3)] = pads.T
    fill = float(np.ravel(call.constant(2, 0))[0])
    x = call.add("Sub", call.x, fill) if fill else call.x
    padded = call.add("Pad", x, widths=tuple(map(tuple, widths.tolist())))
    return call.add("Add", padded, fill) if fill else padded


def _transpose(call: Call) -> str:
    return call.add(
        "Transpose", call.x, perm=tuple(call.attrs.get("perm", reversed(range(len(call.shape())))))
    )


def _expand(call: Call) -> str:
    shape = np.broadcast_shapes(call.shape(), tuple(call.constant(1)))
    if prod(shape) == prod(call.shape()):
        return call.reshape(call.x, shape)
    return call.add("Mul", call.x, np.ones(shape))


def _spatial(call: Call) -> list[int]:
    return list(range(2, len(call.shape())))


RULES: dict[str, Callable[[Call], Value | list[Value]]] = {
    **dict.fromkeys(("Abs", "Exp", "Log", "Neg", "Relu", "Sigmoid", "Sqrt", "Tanh"), _same),
    **dict.fromkeys(("Add", "Div", "Mul", "Sub", "Where", *COMPARISONS), _same),
    **dict.fromkeys(("Constant", "Dropout", "Identity"), lambda call: call.inputs[0]),
    **dict.fromkeys(
        ("ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"),
        lambda call: _reduce(call, call.op, call.x, call.axes([])),
    ),
    "And": _chained("Mul"),
    "AveragePool": _pool,
    "BatchNormalization": _batch_norm,
    "Cast": _cast,
    "Clip": lambda call: clip(call, call.x, *(*call.inputs, None, None)[1:3]),
    "Concat": lambda call: call.add("Concat", *call.inputs, axis=call.attrs["axis"] % len(call.shape())),
    "Conv": _conv,
    "Expand": _expand,
    "Flatten": _flatten,
    "Gather": _gather,
    "Gemm": _gemm,
    "GlobalAveragePool": lambda call: _reduce(call, "ReduceMean", call.x, _spatial(call)),
    "GlobalMaxPool": lambda call: _reduce(call, "ReduceMax", call.x, _spatial(call)),
    "Less": lambda call: call.add("Greater", *reversed(call.inputs)),
    "LessOrEqual": lambda call: call.add("GreaterOrEqual", *reversed(call.inputs)),
    "MatMul": lambda call: _product(call, *call.inputs),
    "Max": _chained("Max"),
    "MaxPool": _pool,
    "Min": _chained("Min"),
    "Not": lambda call: call.add("Sub", 1.0, call.x),
    "Or": _chained("Max"),
    "Pad": _pad,
    "Pow": _power,
    "Reciprocal": lambda call: call.add("Div", 1.0, call.x),
    "ReduceL2": lambda call: call.add(
        "Sqrt", _reduce(call, "ReduceSum", call.add("Mul", call.x, call.x), call.axes([]))
    ),
    "Reshape": _reshape,
    "Slice": _slice,
    "Softmax": _softmax,
    "Split": _split,
    "Squeeze": lambda call: call.reshape(call.x, _hollow(call).squeeze(tuple(call.axes([])) or None).shape),
    "Sum": _chained("Add"),
    "Transpose": _transpose,
    "Unsqueeze": lambda call: call.reshape(call.x, np.expand_dims(_hollow(call), call.axes()).shape),
}
