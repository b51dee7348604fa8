"""ONNX's convolutions and pools of one to three spatial axes, as our 2-D ones.

A volume, (batch, channels, depth, height, width), is seen in one of two ways: as frames, with its depth on
the batch axis, or as one image of a row for each frame.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model import Shape
from .moves import interleaved
from .node import OnnxNode, Rule

Array = NDArray[Any]
_DEPTH_FIRST = (0, 2, 1, 3, 4)  # which is its own inverse
_FEWEST_STACKED_CHANNELS = 4  # fewer would be copied one value at a time


class _Window(NamedTuple):
    """Along one axis."""

    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1


_POINT = _Window()


def _windows(node: OnnxNode, kernel: Sequence[int]) -> list[_Window]:
    """With the explicit `pads`, before any `auto_pad`."""
    if (rank := len(node.shape()) - 2) not in (1, 2, 3):
        raise node.refuse(f"{rank} spatial axes")
    strides, dilations = (node.attrs.get(key, [1] * rank) for key in ("strides", "dilations"))
    pads = node.attrs.get("pads", [0] * 2 * rank)
    return [_Window(*own) for own in zip(kernel, strides, dilations, pads[:rank], pads[rank:], strict=True)]


def _shared_out(node: OnnxNode, window: _Window, total: int) -> _Window:
    before = total // 2 if node.attrs.get("auto_pad") == "SAME_UPPER" else total - total // 2
    return window._replace(before=before, after=total - before)


def _pads_as_same(node: OnnxNode) -> bool:
    return str(node.attrs.get("auto_pad")).startswith("SAME")


def _padded_windows(node: OnnxNode, kernel: Sequence[int]) -> list[_Window]:
    return [
        _shared_out(node, window, max(0, window.span - 1 - (size - 1) % window.stride))
        if _pads_as_same(node)
        else window
        for window, size in zip(_windows(node, kernel), node.shape()[2:], strict=True)
    ]


def _attrs(down: _Window, across: _Window) -> dict[str, Any]:
    kernel, strides, dilations, before, after = zip(down, across, strict=True)
    return {"kernel": kernel, "strides": strides, "dilations": dilations, "pads": (*before, *after)}


def _as_image(node: OnnxNode, x: str) -> str:
    """A signal is one row, and a volume has a row for each frame."""
    batch, channels, *sizes = node.builder.shapes[x]
    return node.reshape(
        x, (batch, channels, *([1, *sizes] if len(sizes) == 1 else [sizes[0], prod(sizes[1:])]))
    )


def _from_image(node: OnnxNode, image: str, like: Shape) -> str:
    batch, channels, rows, columns = node.builder.shapes[image]
    sizes = {3: [columns], 4: [rows, columns], 5: [rows, *like[3:]]}[len(like)]
    return node.reshape(image, (batch, channels, *sizes))


def _as_frames(node: OnnxNode, volume: str) -> str:
    batch, channels, depth, *sizes = node.builder.shapes[volume]
    return node.reshape(node.transposed(volume, _DEPTH_FIRST), (batch * depth, channels, *sizes))


def _from_frames(node: OnnxNode, frames: str) -> str:
    batch, (count, *frame) = node.shape()[0], node.builder.shapes[frames]
    return node.transposed(node.reshape(frames, (batch, count // batch, *frame)), _DEPTH_FIRST)


def _dilated(weight: Array, axis: int, dilation: int) -> Array:
    """With zeros between its taps."""
    spread = np.zeros(
        (*weight.shape[:axis], (weight.shape[axis] - 1) * dilation + 1, *weight.shape[axis + 1 :])
    )
    spread[(slice(None),) * axis + (slice(None, None, dilation),)] = weight
    return spread


def _convolved(node: OnnxNode, x: str, weight: Array, bias: Array, windows: Sequence[_Window]) -> str:
    def conv(image: str, filters: Array, down: _Window, across: _Window) -> str:
        filters = filters.reshape(len(weight), -1, down.taps, across.taps)
        return node.add("Conv", image, filters, bias, groups=groups, **_attrs(down, across))

    shape, groups = node.builder.shapes[x], node.attrs.get("group", 1)
    if len(windows) < 3:
        return _from_image(node, conv(_as_image(node, x), weight, *[_POINT, *windows][-2:]), shape)
    deep, down, across = windows
    if deep.taps > 1 and down == across == _POINT:
        return _from_image(node, conv(_as_image(node, x), weight, deep, _POINT), shape)
    # The frames that each tap of the depth meets are stacked: as further channels, or else between the rows.
    taps, (channels, height, width) = _frames_for_each_tap(node, x, deep), (shape[1], *shape[3:])
    if deep.taps == 1:
        return _from_frames(node, conv(taps[0], weight, down, across))
    if groups == 1 and channels >= _FEWEST_STACKED_CHANNELS:
        stack = node.add("Concat", *taps, axis=1)
        return _from_frames(node, conv(stack, weight.transpose(_DEPTH_FIRST), down, across))
    count = node.builder.shapes[taps[0]][0]
    stack = node.add("Concat", *taps, axis=3)
    stack = node.reshape(stack, (count, channels, height * deep.taps, width))
    rows = _Window(*(size * deep.taps for size in down._replace(taps=down.span)))._replace(dilation=1)
    return _from_frames(node, conv(stack, _dilated(weight, 3, down.dilation).swapaxes(2, 3), rows, across))


def _frames_for_each_tap(node: OnnxNode, volume: str, deep: _Window) -> list[str]:
    batch, channels, depth, *sizes = node.builder.shapes[volume]
    frames = node.reshape(_as_frames(node, volume), (*[batch] * (batch > 1), depth, channels, *sizes))
    axis = int(batch > 1)
    if deep.before or deep.after:
        frames = node.add(
            "Pad", frames, widths=(*((0, 0),) * axis, (deep.before, deep.after), *((0, 0),) * 3)
        )
    starts = np.arange(0, deep.before + depth + deep.after - deep.span + 1, deep.stride)
    taps = (node.gathered(frames, {axis: starts + tap * deep.dilation}) for tap in range(deep.taps))
    return [node.reshape(tap, (batch * len(starts), channels, *sizes)) for tap in taps]


def _conv(node: OnnxNode) -> str:
    weight = node.constant(1)
    bias = node.constant(2, np.zeros(len(weight)))
    return _convolved(node, node.x, weight, bias, _padded_windows(node, weight.shape[2:]))


def _transposed_conv(node: OnnxNode) -> str:
    weight, groups, sizes = node.constant(1), node.attrs.get("group", 1), node.shape()[2:]
    windows, kept = _windows(node, weight.shape[2:]), []
    for i, (window, size) in enumerate(zip(windows, sizes, strict=True)):
        whole = (size - 1) * window.stride + window.span + node.attrs.get("output_padding", [0] * 3)[i]
        if "output_shape" in node.attrs or _pads_as_same(node):
            wanted = (
                node.attrs["output_shape"][i - len(sizes)]
                if "output_shape" in node.attrs
                else size * window.stride
            )
            window = _shared_out(node, window, max(0, whole - wanted))
            whole = max(whole, wanted)
        kept.append(range(window.before, whole - window.after))
        weight = _dilated(weight, 2 + i, window.dilation)
    # As a convolution has them: (outputs, the inputs of a group, *taps)
    by_group = weight.reshape(groups, -1, *weight.shape[1:]).swapaxes(1, 2)
    weight = by_group.reshape(-1, *by_group.shape[2:])
    bias, strides = node.constant(2, np.zeros(len(weight))), [window.stride for window in windows]
    if groups == 1:
        return _by_phases(node, node.x, weight, bias, strides, kept)
    # More outputs than inputs in each group would make a depthwise layer slow, so zeros stand for the stride.
    padded = node.add("Pad", node.x, widths=((0, 0), (0, 0), *((0, int(stride > 1)) for stride in strides)))
    places = (
        np.divmod(np.arange((size - 1) * stride + 1), stride)
        for size, stride in zip(sizes, strides, strict=True)
    )
    spread = {2 + i: np.where(phase, sizes[i], place) for i, (place, phase) in enumerate(places)}
    return _by_phases(node, node.gathered(padded, spread), weight, bias, [1] * len(sizes), kept)


def _by_phases(
    node: OnnxNode, x: str, weight: Array, bias: Array, strides: list[int], kept: list[range]
) -> str:
    """The outputs at each place within a stride are channels of one convolution, and are then interleaved."""
    sizes, rank = node.builder.shapes[x][2:], len(strides)
    windows, crops = [], {}
    for i, (size, stride, own) in enumerate(zip(sizes, strides, kept, strict=True)):
        taps = -(-weight.shape[2 + i] // stride)
        first, last = min(own[0] // stride, taps - 1), max(own[-1] // stride, size - 1)
        windows.append(_Window(taps, before=taps - 1 - first, after=last + 1 - size))
        crops[2 + i] = np.array(own) - first * stride
    pairs = [(window.taps, stride) for window, stride in zip(windows, strides, strict=True)]
    ends = [(0, prod(pair) - taps) for pair, taps in zip(pairs, weight.shape[2:], strict=True)]
    split = np.pad(weight, [(0, 0), (0, 0), *ends]).reshape(*weight.shape[:2], *np.ravel(pairs))
    tap_axes, phase_axes = (tuple(range(first, 2 + 2 * rank, 2)) for first in (2, 3))
    filters = np.flip(split, tap_axes).transpose(*phase_axes, 0, 1, *tap_axes)
    filters = filters.reshape(-1, *filters.shape[rank + 1 :])
    phases = _convolved(node, x, filters, np.tile(bias, prod(strides)), windows)
    return node.gathered(interleaved(node, phases, strides), crops)


def _pool(node: OnnxNode) -> str:
    windows = _padded_windows(node, node.attrs["kernel_shape"])
    if node.op == "AveragePool" and any(window.dilation > 1 for window in windows):
        raise node.refuse("dilation")  # for which runtimes count the padding in different ways
    if len(windows) < 3:
        return _from_image(
            node, _pooled(node, _as_image(node, node.x), *[_POINT, *windows][-2:]), node.shape()
        )
    x, (deep, down, across) = node.x, windows
    if (down, across) != (_POINT, _POINT):
        x = _from_frames(node, _pooled(node, _as_frames(node, x), down, across))
    if deep == _POINT:
        return x
    return _from_image(node, _pooled(node, _as_image(node, x), deep, _POINT), node.builder.shapes[x])


def _pooled(node: OnnxNode, image: str, *given: _Window) -> str:
    windows, counts = [], []
    for axis, window in enumerate(given, 2):
        size = node.builder.shapes[image][axis]
        end, slack = size + window.after, window.stride if node.attrs.get("ceil_mode") else 1
        starts = np.arange(-window.before, min(size, end - window.span + slack), window.stride)
        places = starts[:, None] + np.arange(0, window.span, window.dilation)
        low, high = (-window.before, end) if node.attrs.get("count_include_pad") else (0, size)
        counts.append((is_counted := (places >= low) & (places < high)).sum(axis=1))
        if window.dilation > 1:
            # Each window's taps are put side by side, with a tap repeated for those in the padding.
            spare = np.where(is_counted, places, 0).max(axis=1, keepdims=True)
            image = node.gathered(image, {axis: np.where(is_counted, places, spare).ravel()})
            window = _Window(window.taps, window.taps)
        else:
            window = window._replace(after=max(window.after, int(places.max()) + 1 - size))
        windows.append(window)
    attrs = _attrs(*windows)
    if node.op == "MaxPool":
        return node.add("MaxPool", image, **attrs)
    if any(pads := attrs["pads"]):
        image = node.add("Pad", image, widths=((0, 0), (0, 0), pads[0::2], pads[1::2]))
    mean = node.add("AveragePool", image, **{**attrs, "pads": (0, 0, 0, 0)})
    border_gain = prod(attrs["kernel"]) / np.outer(*counts)
    return mean if (border_gain == 1).all() else node.add("Mul", mean, border_gain)


WINDOWS: dict[str, Rule] = {
    "AveragePool": _pool,
    "Conv": _conv,
    "ConvTranspose": _transposed_conv,
    "MaxPool": _pool,
}
