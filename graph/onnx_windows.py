"""ONNX's convolutions and pools, as our 2-D ones."""

from math import prod
from typing import Any

import numpy as np

from .model import Shape
from .onnx_node import OnnxNode, Rule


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


WINDOWS: dict[str, Rule] = {
    "AveragePool": _pool,
    "Conv": _conv,
    "MaxPool": _pool,
}
