"""Follows time from a graph's input, through every node that treats each frame on its own."""

from collections.abc import Callable, Mapping
from math import prod
from typing import NamedTuple

import numpy as np

from ...recordings.samples import Floats
from ..model import Graph, Node, Shape
from ..operators import OPERATORS, WEIGHTED, spatial_axes


class Time(NamedTuple):
    """Where the frames lie in a value. A reshape may have made that axis (outer, frames, inner)."""

    axis: int  # counted from the last, which is -1, so that broadcasting leaves it as it is
    outer: int
    frames: int

    def frame_shape(self, shape: Shape) -> Shape:
        axis = len(shape) + self.axis
        return (*shape[:axis], shape[axis] // self.frames, *shape[axis + 1 :])

    def unfolded(self, shape: Shape) -> tuple[int, int, int]:
        """The same elements as (all that comes before time, frames, all that comes after it)."""
        before = prod(shape[: self.axis]) * self.outer
        return before, self.frames, prod(shape) // before // self.frames


def framewise_values(graph: Graph) -> dict[str, Time]:
    """The values of which each frame's part depends on that frame alone, and in the same way for all frames.

    The input is (1, frames, ...).
    """
    shape = graph.shapes[graph.input]
    times = {graph.input: Time(1 - len(shape), 1, shape[1])}
    for node in graph.nodes:
        if time := _follow(graph, node, times):
            times[node.name] = time
    return times


def frame_constant(graph: Graph, node: Node, name: str, time: Time) -> Floats | None:
    """A constant operand as one frame meets it, or None if it differs between frames, as a taper does."""
    array = graph.constants[name]
    is_matrix = node.op in (*WEIGHTED, "Fourier") or (node.op == "MatMul" and time.axis >= -2)
    if is_matrix or array.ndim < -time.axis or array.shape[time.axis] == 1:
        return array
    frames = array.reshape(time.unfolded(array.shape))
    is_steady = np.all(frames == frames[:, :1])
    return frames[:, 0].reshape(time.frame_shape(array.shape)) if is_steady else None


def _follow(graph: Graph, node: Node, times: Mapping[str, Time]) -> Time | None:
    found = {times.get(name) for name in node.inputs if name not in graph.constants}
    if len(found) != 1 or (time := found.pop()) is None:
        return None
    shape = graph.shapes[node.inputs[0]]
    if node.op == "Reshape":
        return _reshaped(time, shape, graph.shapes[node.name])
    if node.op == "Transpose":
        return time._replace(axis=node.attrs["perm"].index(len(shape) + time.axis) - len(shape))
    mixes = _MIXES.get(node.op) or _MIXES.get(OPERATORS[node.op].kind)
    if mixes is None or mixes(graph, node, time):
        return None
    constants = (frame_constant(graph, node, name, time) for name in node.inputs if name in graph.constants)
    return None if any(constant is None for constant in constants) else time


def _reshaped(time: Time, old: Shape, new: Shape) -> Time | None:
    """Time is lost if the frames are spread over two axes."""
    before = time.unfolded(old)[0]
    for axis in range(-len(new), 0):
        outer, rest = divmod(before, prod(new[:axis]))
        if not rest and new[axis] % (outer * time.frames) == 0:
            return Time(axis, outer, time.frames)
    return None


def _axis(graph: Graph, node: Node, time: Time) -> int:
    """As the node's attributes count it."""
    return len(graph.shapes[node.name]) + time.axis


def _product_mixes(graph: Graph, node: Node, time: Time) -> bool:
    left, right = (name not in graph.constants for name in node.inputs[:2])
    return (left and time.axis == -1) or (right and (time.axis == -2 or node.op == "Dense"))


def _window_mixes(graph: Graph, node: Node, time: Time) -> bool:
    attrs, axis = node.attrs, _axis(graph, node, time)
    if any(name not in graph.constants for name in node.inputs[1:]):
        return True
    if axis not in spatial_axes(attrs):
        return node.op == "Conv" and axis != 0  # a convolution gives each channel weights of its own
    side = spatial_axes(attrs).index(axis)
    span, stride = (attrs["kernel"][side] - 1) * attrs["dilations"][side] + 1, attrs["strides"][side]
    inner = graph.shapes[node.inputs[0]][axis] // time.outer // time.frames
    return bool(span > stride or inner % stride or any(attrs["pads"][side::2]))


def _transform_mixes(graph: Graph, node: Node, time: Time) -> bool:
    """Each frame must meet whole periods of the weights."""
    rows, period = (graph.shapes[name][0] for name in node.inputs)
    return time.axis != -4 or rows // time.outer // time.frames % period != 0


def _along_time(graph: Graph, node: Node, time: Time) -> bool:
    return _axis(graph, node, time) in node.attrs.get("axes", [node.attrs.get("axis")])


def _cuts_time(graph: Graph, node: Node, time: Time) -> bool:
    return bool(node.attrs["ranges"][time.axis] != range(graph.shapes[node.inputs[0]][time.axis]))


# By operator or else by kind: whether a node mixes frames. Those that are not listed always do.
_MIXES: dict[str, Callable[[Graph, Node, Time], bool]] = {
    "elementwise": lambda *_: False,
    "matrix": _product_mixes,
    "fourier": _transform_mixes,
    "window": _window_mixes,
    **dict.fromkeys(("reduce", "Softmax", "Concat", "TopK"), _along_time),
    "Slice": _cuts_time,
    "Gather": lambda _, node, time: bool(node.attrs["indices"][time.axis]),
    "Pad": lambda _, node, time: any(node.attrs["widths"][time.axis]),
}
