"""Where each value lives: a view into a buffer, and the buffers packed into one arena by liveness."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....graph.model import Graph, Node, Shape
from ..target import ISA
from .layers import byte_type, float_type

ALIGNMENT = 64


@dataclass(frozen=True)
class Border:
    """Padding around an image, in elements: `head`, then rows with a `gap` between them, then `tail`."""

    head: int
    rows: int
    row: int
    gap: int
    tail: int
    fill: float


@dataclass(frozen=True, eq=False)
class Buffer:
    dtype: np.dtype[Any]
    size: int
    data: NDArray[Any] | None = None  # a constant's
    border: Border | None = None

    @classmethod
    def holding(cls, array: NDArray[Any]) -> "Buffer":
        return cls(array.dtype, array.size, np.ascontiguousarray(array))


@dataclass(frozen=True)
class View:
    buffer: Buffer
    offset: int  # in elements, like the strides
    strides: Shape

    def transposed(self, permutation: Sequence[int]) -> "View":
        return replace(self, strides=tuple(self.strides[axis] for axis in permutation))


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def lay_out(graph: Graph, isa: ISA, widened: Collection[str]) -> dict[str, View]:
    """A view for every value. Those that stay inside a kernel are never given memory."""
    views = {
        graph.input: _plain(
            Buffer(np.dtype(np.float32), prod(graph.shapes[graph.input])), graph.shapes[graph.input]
        )
    }
    for name, array in graph.constants.items():
        if name in graph.scales:
            array = (graph.integers(name).astype(np.int32) + isa.byte_offset).astype(byte_type(isa))
        views[name] = _plain(Buffer.holding(array), graph.shapes[name])
    for node in graph.nodes:
        source = views[node.inputs[0]]
        if node.op == "Reshape":
            views[node.name] = _plain(source.buffer, graph.shapes[node.name])
        elif node.op == "Transpose":
            views[node.name] = source.transposed(node.attrs["perm"])
        elif node.op == "Slice":
            pairs = list(zip(node.attrs["ranges"], source.strides, strict=True))
            offset = source.offset + sum(kept.start * stride for kept, stride in pairs)
            views[node.name] = View(
                source.buffer, offset, tuple(kept.step * stride for kept, stride in pairs)
            )
        else:
            views[node.name] = whole = _own_buffer(graph, node, isa, node.name in widened)
            if node.op == "Concat":
                for piece in node.inputs:
                    views[piece] = whole
                    axis = node.attrs["axis"]
                    whole = replace(
                        whole, offset=whole.offset + graph.shapes[piece][axis] * whole.strides[axis]
                    )
    return views


def _plain(buffer: Buffer, shape: Shape) -> View:
    return View(buffer, 0, tuple(prod(shape[axis + 1 :]) for axis in range(len(shape))))


def _own_buffer(graph: Graph, node: Node, isa: ISA, widened: bool) -> View:
    shape, scale = graph.shapes[node.name], graph.scales.get(node.name)
    dtype = np.dtype(np.int16) if widened else byte_type(isa) if scale else float_type(node, isa)
    padders = [consumer for consumer in graph.consumers[node.name] if any(consumer.attrs.get("pads", ()))]
    if not padders:
        return _plain(Buffer(dtype, prod(shape)), shape)
    top, left, bottom, right = (
        max(consumer.attrs["pads"][side] for consumer in padders) for side in range(4)
    )
    images, height, width, channels = shape
    if padders[0].op == "MaxPool":
        fill = -128 + isa.byte_offset if scale else float(np.finfo(np.float32).min)
    else:
        fill = scale.zero + isa.byte_offset if scale else 0.0
    # One row's right border is the next row's left one.
    row, gap = width * channels, max(left, right) * channels
    head, tail = top * (row + gap) + left * channels, bottom * (row + gap) + right * channels
    size = head + height * (row + gap) - gap + tail
    border = Border(head, height, row, gap, tail, fill)
    return View(Buffer(dtype, images * size, border=border), head, (size, row + gap, channels, 1))


def plan_arena(steps: Sequence[Sequence[Buffer]]) -> tuple[dict[Buffer, int], int]:
    """Byte offsets for buffers, given those that each step touches; and the arena's size."""
    lives: dict[Buffer, tuple[int, int]] = {}
    for time, buffers in enumerate(steps):
        for buffer in buffers:
            lives[buffer] = (lives.get(buffer, (time,))[0], time)
    spans: dict[Buffer, tuple[int, int]] = {}
    for buffer in sorted(lives, key=lambda buffer: -buffer.size * buffer.dtype.itemsize):
        (first, last), size, start = lives[buffer], aligned(buffer.size * buffer.dtype.itemsize), 0
        for low, high in sorted(
            span for other, span in spans.items() if lives[other][0] <= last and first <= lives[other][1]
        ):
            if start + size <= low:
                break
            start = max(start, high)
        spans[buffer] = (start, start + size)
    # Integer kernels may read a little past a row, and multiply what they find by zero.
    end = max((high for _, high in spans.values()), default=0) + ALIGNMENT
    return {buffer: low for buffer, (low, _) in spans.items()}, end
