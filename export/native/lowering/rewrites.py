"""Nodes said another way: because no kernel exists for them, or because the other way is faster.

None of them changes an int8 result. `REWRITES`, at the end, is the table.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import numpy as np

from ....graph.builder import Builder, Operand
from ....graph.model import Graph, Node, Scale
from ....graph.operators import OPERATORS
from ....recordings.samples import Floats
from ..target import ISA
from .layers import float_type, is_depthwise, is_filter_over_time, ramp_before, reads_int8
from .recurrent import with_whole_states
from .softmax import softmax_written_out

_BAND_ROWS = 8  # of a constant left matrix, that share one range of columns
_MANY = 64  # divisions, from which a quicker form pays
_WORTHWHILE = 0.75  # of the work that may remain after a rewrite


@dataclass(frozen=True)
class Site:
    """A node of `graph`, and what its inputs are called in the graph that `builder` is making."""

    graph: Graph
    node: Node
    isa: ISA
    builder: Builder
    inputs: list[str]
    last_bit_counts: bool  # in `graph`, as in whether x / max(x) reaches 1

    @property
    def scale(self) -> Scale | None:
        return self.graph.scales.get(self.node.name)


class Rewrite(NamedTuple):
    op: str
    pattern: Callable[[Site], object]  # true where the rewrite applies
    result: Callable[[Site], str]  # adds nodes to the builder, and names the one that stands for the old


def rewritten(graph: Graph, isa: ISA) -> Graph:
    builder = Builder.after(graph)
    renamed = {name: name for name in builder.shapes}
    last_bit_counts = any(node.ieee or OPERATORS[node.op].has_thresholds for node in graph.nodes)
    for node in graph.nodes:
        builder.section = node.section
        site = Site(graph, node, isa, builder, [renamed[name] for name in node.inputs], last_bit_counts)
        results = (rule.result for rule in REWRITES if rule.op == node.op and rule.pattern(site))
        renamed[node.name] = next(results, _unchanged)(site)
    return builder.finish_like(graph, renamed.__getitem__)


def _always(_: Site) -> bool:
    return True


def _unchanged(site: Site) -> str:
    return site.builder.copy(site.node, site.inputs, site.scale)


def _concat_with_zeros(site: Site) -> str:
    (x,) = site.inputs
    for axis, widths in enumerate(site.node.attrs["widths"]):
        x = site.builder.padded(x, axis, *widths)
    return x


def _is_outer_product(site: Site) -> bool:
    return site.graph.shapes[site.node.inputs[0]][-1] == 1


def _broadcast_multiply(site: Site) -> str:
    return site.builder.add("Mul", *site.inputs, name=site.node.name)


def _is_depthwise(site: Site) -> bool:
    return is_depthwise(site.graph, site.node)


def _has_groups(site: Site) -> bool:
    return bool(site.node.attrs["groups"] > 1)


def _conv_for_each_group(site: Site) -> str:
    builder, node, groups, pieces = site.builder, site.node, site.node.attrs["groups"], []
    inputs, outputs = (site.graph.shapes[name][3] // groups for name in (node.inputs[0], node.name))
    for group in range(groups):
        rows = list(range(group * outputs, (group + 1) * outputs))
        own = builder.sliced(site.inputs[0], 3, range(group * inputs, (group + 1) * inputs))
        parameters = [_rows_of(site, name, rows) for name in node.inputs[1:]]
        pieces.append(builder.copy(node, [own, *parameters], site.scale, groups=1))
    return builder.add("Concat", *pieces, name=f"{node.name}/groups", scale=site.scale, axis=3)


def _rows_of(site: Site, name: str, rows: list[int], values: Floats | None = None) -> str:
    """Those output channels of a weight or bias, with their scales."""
    scale = site.graph.scales.get(name)
    picked = scale and Scale(tuple(scale.steps(1)[rows].tolist()), 0, scale.bits)
    return site.builder.constant(site.graph.constants[name][rows] if values is None else values, name, picked)


def _pixels_to_fill_a_vector(site: Site) -> int:
    """For a layer of few channels, how many neighbouring pixels are best computed at once; or 0."""
    attrs, (_, _, width, channels) = site.node.attrs, site.graph.shapes[site.node.name]
    taps, stride = attrs["kernel"][1], attrs["strides"][1]
    fitting = [count for count in (4, 2) if count * channels <= site.isa.lanes and width % count == 0]
    gaining = (count for count in fitting if taps + (count - 1) * stride <= _WORTHWHILE * count * taps)
    return next(gaining, 0) if attrs["dilations"][1] == 1 else 0


def _pixels_as_channels(site: Site) -> str:
    """A wider filter computes the neighbours as further channels."""
    graph, node, count = site.graph, site.node, _pixels_to_fill_a_vector(site)
    _, weight, bias = node.inputs
    (height, taps), (down, across) = node.attrs["kernel"], node.attrs["strides"]
    shifts = [(place * across, (count - 1 - place) * across) for place in range(count)]
    wide = np.concatenate([np.pad(graph.constants[weight], ((0, 0),) * 3 + (shift,)) for shift in shifts])
    rows = list(range(graph.shapes[node.name][3])) * count
    inputs = [site.inputs[0], _rows_of(site, weight, rows, wide), _rows_of(site, bias, rows)]
    window = {"kernel": (height, taps + (count - 1) * across), "strides": (down, across * count)}
    return site.builder.reshape(
        site.builder.copy(node, inputs, site.scale, **window), graph.shapes[node.name]
    )


def _matrix(node: Node) -> str:
    """The constant of a Dense or MatMul, whose rows each give an output."""
    return node.inputs[1 if node.op == "Dense" else 0]


def _bands(site: Site) -> list[tuple[range, range]]:
    """Blocks of (rows, columns) that hold all of a float matrix that is mostly zeros, as a filter's is."""
    matrix = site.graph.constants.get(_matrix(site.node))
    if matrix is None or reads_int8(site.graph, site.node) or sum(size > 1 for size in matrix.shape[:-2]):
        return []
    height, width = matrix.shape[-2:]
    used = matrix.reshape(height, width) != 0
    size = max(site.isa.lanes, _BAND_ROWS) if site.node.op == "Dense" else _BAND_ROWS
    blocks = [range(start, min(start + size, height)) for start in range(0, height, size)]
    spans = [np.flatnonzero(used[rows].any(axis=0)).tolist() or [0] for rows in blocks]
    # One length for all, so that they share a kernel.
    length = max(2, *(span[-1] + 1 - span[0] for span in spans))
    if len(blocks) < 2 or length > _WORTHWHILE * width:
        return []
    starts = [min(span[0], width - length) for span in spans]
    return [(rows, range(start, start + length)) for rows, start in zip(blocks, starts, strict=True)]


def _product_for_each_band(site: Site) -> str:
    graph, node, builder, pieces = site.graph, site.node, site.builder, []
    dense = node.op == "Dense"
    axis = len(graph.shapes[node.name]) - (1 if dense else 2)
    source = site.inputs[0 if dense else 1]
    if source in builder.nodes and builder.nodes[source].op == "Transpose":
        source = builder.add("Convert", source, name=f"{source}/copy")  # once, and not for each band
    for rows, columns in _bands(site):
        block = graph.constants[_matrix(node)][..., rows, :][..., columns]
        part = builder.sliced(source, axis, columns)
        operands: list[Operand] = (
            [part, block, graph.constants[node.inputs[2]][rows]] if dense else [block, part]
        )
        pieces.append(builder.copy(node, operands, None))
    return builder.add("Concat", *pieces, name=f"{node.name}/bands", axis=axis)


def _has_overlapping_windows(site: Site) -> bool:
    attrs, sizes = site.node.attrs, site.graph.shapes[site.node.name][1:3]
    sides = zip(attrs["kernel"], attrs["strides"], sizes, strict=True)
    return not site.scale and all(
        span >= 2 * stride and span > 3 and size > 1 for span, stride, size in sides
    )


def _pool_rows_then_columns(site: Site) -> str:
    (height, width), (down, across) = site.node.attrs["kernel"], site.node.attrs["strides"]
    rows = site.builder.copy(site.node, site.inputs, None, kernel=(height, 1), strides=(down, 1))
    return site.builder.copy(site.node, [rows], None, kernel=(1, width), strides=(1, across))


def _shares_its_divisor(site: Site) -> bool:
    graph, node = site.graph, site.node
    is_shared = prod(graph.shapes[node.name]) >= _MANY * prod(graph.shapes[node.inputs[1]])
    return is_shared and not site.last_bit_counts and float_type(node, site.isa) == np.float32


def _keeps_arms_divider_busy(site: Site) -> bool:
    is_many = prod(site.graph.shapes[site.node.name]) >= _MANY
    return site.isa.by_lane and is_many and not site.scale and not site.last_bit_counts


def _by_estimate(site: Site) -> str:
    node = replace(site.node, attrs={**site.node.attrs, "is_estimated": True})
    return (_on_images if _images(site) else _unchanged)(replace(site, node=node))


def _times_the_reciprocal(site: Site) -> str:
    x, divisor = site.inputs
    reciprocal = site.builder.add("Div", 1.0, divisor, name=f"{site.node.name}/reciprocal")
    return site.builder.copy(replace(site.node, op="Mul"), [x, reciprocal], None)


def _one_reshape(site: Site) -> str:
    return site.builder.reshape(site.inputs[0], site.graph.shapes[site.node.name], site.node.name)


def _images(site: Site) -> list[str]:
    """The operands with the leading axes of size one that a Reshape took off, if it did; or none.

    A 1-D convolution makes an image of one row. Only in that shape can what follows join its kernel.
    """
    builder = site.builder

    def image(name: str) -> str:
        producer, shape = builder.nodes.get(name), builder.shapes[name]
        source = producer.inputs[0] if producer and producer.op == "Reshape" else name
        return source if builder.shapes[source] == (1,) * (4 - len(shape)) + shape else name

    operands = [image(name) for name in site.inputs]
    return operands if operands != site.inputs and len(site.graph.shapes[site.node.name]) == 3 else []


def _on_images(site: Site) -> str:
    result = site.builder.copy(site.node, _images(site), site.scale)
    return site.builder.reshape(result, site.graph.shapes[site.node.name])


def _ramp(site: Site) -> list[Node]:
    return ramp_before(
        replace(site.node, inputs=tuple(site.inputs)), site.builder.nodes, site.builder.constants
    )


def _counted_filter(site: Site) -> str:
    """The filter over time whose responses this mean counts above constant thresholds; or ""."""
    builder = site.builder
    if not (ramp := _ramp(site)):
        return ""
    shift = ramp[0]
    source = builder.nodes.get(shift.inputs[0])
    source = builder.nodes.get(source.inputs[0]) if source and source.op == "Reshape" else source
    if not source or not is_filter_over_time(source, builder.shapes):
        return ""
    *_, steps, channels = builder.shapes[source.name]
    responses, thresholds = (builder.shapes[name] for name in shift.inputs)
    time, *others = site.node.attrs["axes"]
    is_over_time = (
        not others and time < len(responses) - 1 and (responses[time], thresholds[time]) == (steps, 1)
    )
    return source.name if is_over_time and responses[-1] == channels else ""


def _count_on_the_filters_axes(site: Site) -> str:
    """With no view between the filter and its count, they can share a kernel."""
    builder, shape = site.builder, site.graph.shapes[site.node.name]
    shift, relu, cap = _ramp(site)
    thresholds = np.broadcast_to(builder.constants[shift.inputs[1]], shape).reshape(1, -1, 1, shape[-1])
    excess = builder.copy(relu, [builder.copy(shift, [_counted_filter(site), thresholds], None)], None)
    above = builder.copy(cap, [excess, cap.inputs[1]], None)
    return builder.reshape(builder.copy(site.node, [above], None, axes=(2,)), shape)


# The first that applies is taken.
REWRITES = (
    Rewrite("Softmax", _always, lambda site: softmax_written_out(site.builder, site.node, *site.inputs)),
    Rewrite("Recurrent", _always, lambda site: with_whole_states(site.builder, site.node, site.inputs)),
    Rewrite("ReduceMean", _counted_filter, _count_on_the_filters_axes),
    Rewrite("AveragePool", _has_overlapping_windows, _pool_rows_then_columns),
    Rewrite("Div", _shares_its_divisor, _times_the_reciprocal),
    *(Rewrite(op, _keeps_arms_divider_busy, _by_estimate) for op in ("Div", "Sigmoid", "Sqrt", "Tanh")),
    Rewrite("Reshape", _always, _one_reshape),
    *(Rewrite(op, _images, _on_images) for op in ("Add", "Mul", "Relu", "Sigmoid", "Tanh")),
    Rewrite("Pad", _always, _concat_with_zeros),
    Rewrite("MatMul", _is_outer_product, _broadcast_multiply),
    Rewrite("MatMul", _bands, _product_for_each_band),
    Rewrite("Dense", _bands, _product_for_each_band),
    Rewrite("Conv", _is_depthwise, _unchanged),
    Rewrite("Conv", _has_groups, _conv_for_each_group),
    Rewrite("Conv", _pixels_to_fill_a_vector, _pixels_as_channels),
)
