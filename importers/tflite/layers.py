"""TFLite's convolutions, pools, resizing and matrix products, in ONNX's."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from ...graph.model import UnsupportedError
from .arrays import channels_first, channels_last, elementwise, reshaped, transposed
from .flex import attributes_of
from .operation import Operation, Rule
from .tracing import Value, apply

# The transposes that give ONNX's order of a weight's axes
WEIGHT_ORDERS = {
    "CONV_2D": (0, 3, 1, 2),
    "CONV_3D": (4, 3, 0, 1, 2),
    "CONV_3D_TRANSPOSE": (4, 3, 0, 1, 2),
    "DEPTHWISE_CONV_2D": (3, 0, 1, 2),
    "TRANSPOSE_CONV": (3, 0, 1, 2),
}
_WIDEST_POOL = 2**16


@dataclass(frozen=True)
class Window:
    strides: Sequence[int]
    dilations: Sequence[int]
    is_same: bool  # padded so that only the strides shrink it

    @classmethod
    def of(cls, options: Any) -> "Window":
        axes = "DHW" if hasattr(options, "strideD") else "HW"
        return cls(
            [getattr(options, f"stride{axis}") for axis in axes],
            [getattr(options, f"dilation{axis}Factor", 1) for axis in axes],
            options.padding == schema.Padding.SAME,
        )

    @classmethod
    def of_flex(cls, attributes: dict[str, Any]) -> "Window":
        if attributes["data_format"] != "NDHWC":
            raise UnsupportedError("its channels first")
        strides, dilations = attributes["strides"], attributes.get("dilations", [1] * 5)
        return cls(strides[1:-1], dilations[1:-1], attributes["padding"] == "SAME")

    def attributes(self, sizes: Sequence[int], kernel: Sequence[int]) -> dict[str, Any]:
        """ONNX's. Odd padding has its larger half at the end."""
        if min(*kernel, *self.strides, *self.dilations) < 1:
            raise ValueError("a window has no size")
        totals = [
            max(0, (size - 1) // stride * stride + (taps - 1) * dilation + 1 - size) * self.is_same
            for size, taps, stride, dilation in zip(sizes, kernel, self.strides, self.dilations, strict=True)
        ]
        pads = [total // 2 for total in totals] + [total - total // 2 for total in totals]
        dilated = {"dilations": self.dilations} if max(self.dilations) > 1 else {}
        return {"kernel_shape": kernel, "strides": self.strides, "pads": pads, **dilated}


def convolved(x: Value, weight: Value, bias: Value | None, window: Window) -> Value:
    """`weight` is (outputs, inputs, *kernel)."""
    attributes = window.attributes(x.shape[1:-1], weight.shape[2:])
    groups = x.shape[-1] // weight.shape[1]
    return channels_last(apply("Conv", channels_first(x), weight, bias, group=groups, **attributes))


def _conv(op: Operation) -> Value:
    weight = transposed(op.inputs[1], WEIGHT_ORDERS[op.name])
    return op.activated(convolved(op.x, weight, op.optional(2), Window.of(op.options)))


def _flex_conv(op: Operation) -> Value:
    weight = transposed(op.inputs[1], WEIGHT_ORDERS["CONV_3D"])
    return convolved(op.x, weight, None, Window.of_flex(attributes_of(op.options)))


def _transposed_conv(op: Operation) -> Value:
    """It undoes the shape of a convolution of its result, and so has that one's padding."""
    sizes, x = op.integers(0)[1:-1], channels_first(op.inputs[2])
    weight = transposed(op.inputs[1], WEIGHT_ORDERS[op.name])
    attributes = Window.of(op.options).attributes(sizes, weight.shape[2:])
    short = np.subtract(sizes, apply("ConvTranspose", x, weight, **attributes).shape[2:]).tolist()
    made = apply("ConvTranspose", x, weight, op.optional(3), output_padding=short, **attributes)
    return op.activated(channels_last(made))


def _pooled(kind: str, x: Value, kernel: Sequence[int], window: Window) -> Value:
    if prod(kernel) > max(_WIDEST_POOL, prod(x.shape)):
        raise ValueError(f"a pool has the window {kernel}")
    return channels_last(apply(kind, channels_first(x), **window.attributes(x.shape[1:-1], kernel)))


def _pool(op: Operation, kind: str, x: Value) -> Value:
    return _pooled(kind, x, (op.options.filterHeight, op.options.filterWidth), Window.of(op.options))


def _root_mean_square_pool(op: Operation) -> Value:
    return op.activated(elementwise("Sqrt", _pool(op, "AveragePool", elementwise("Mul", op.x, op.x))))


def _flex_pool(kind: str) -> Rule:
    def rule(op: Operation) -> Value:
        attributes = attributes_of(op.options)
        return _pooled(kind, op.x, attributes["ksize"][1:-1], Window.of_flex(attributes))

    return rule


def _resize(op: Operation) -> Value:
    corners, centres = op.option("alignCorners"), op.option("halfPixelCenters")
    places = "align_corners" if corners else "half_pixel" if centres else "asymmetric"
    attributes = {"mode": "linear"}
    if op.name == "RESIZE_NEAREST_NEIGHBOR":
        attributes = {
            "mode": "nearest",
            "nearest_mode": "round_prefer_ceil" if corners or centres else "floor",
        }
    x = channels_first(op.x)
    sizes = [*x.shape[:2], *op.integers(1)]
    return channels_last(
        apply("Resize", x, None, None, sizes, coordinate_transformation_mode=places, **attributes)
    )


def _fully_connected(op: Operation) -> Value:
    if op.option("weightsFormat"):
        raise UnsupportedError("shuffled weights")
    weight, bias = op.inputs[1], op.optional(2)
    rows = op.x if op.option("keepNumDims") else reshaped(op.x, (-1, weight.shape[1]))
    product = apply("MatMul", rows, transposed(weight, (1, 0)))
    return op.activated(product if bias is None else apply("Add", product, bias))


def _batch_matmul(op: Operation) -> Value:
    left, right = (
        transposed(x, (*range(x.ndim - 2), -1, -2)) if op.option(flag) else x
        for x, flag in zip(op.inputs, ("adjX", "adjY"), strict=True)
    )
    return apply("MatMul", left, right)


LAYERS: dict[str, Rule] = {
    **{name: _transposed_conv if "TRANSPOSE" in name else _conv for name in WEIGHT_ORDERS},
    "AVERAGE_POOL_2D": lambda op: op.activated(_pool(op, "AveragePool", op.x)),
    "BATCH_MATMUL": _batch_matmul,
    "FULLY_CONNECTED": _fully_connected,
    "L2_POOL_2D": _root_mean_square_pool,
    "MAX_POOL_2D": lambda op: op.activated(_pool(op, "MaxPool", op.x)),
    "RESIZE_BILINEAR": _resize,
    "RESIZE_NEAREST_NEIGHBOR": _resize,
    "FlexAvgPool3D": _flex_pool("AveragePool"),
    "FlexConv3D": _flex_conv,
    "FlexMaxPool3D": _flex_pool("MaxPool"),
}
