"""One step of an LSTM, a GRU or a plain RNN, and the C that repeats it, as Halide's loops carry no state.

sums(n, b) = bias(n) + sum over k of hidden(k, b) * weight(n, k)
out(unit, state, b) = the cell's equations, of `sums` and the projected input
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import halide as hl
import numpy as np
from numpy.typing import NDArray

from ....graph.model import Node
from ....graph.recurrent import CELL_LIMIT, next_state
from ....recordings.samples import Floats
from ..lowering.memory import Buffer, View
from ..lowering.program import Program
from ..templates import render
from .elementwise import float_of, polynomial
from .expressions import Expressions
from .kernel import Kernel
from .tiles import choose_tile, split_ways, vector_width
from .weights import padded

# A minimax fit of tanh(x) / x in powers of x squared. In float32 it is within 4e-7.
_TANH_LIMIT = 8.0
_TANH_NUMERATOR = (1.5230308e-08, 2.1894584e-05, 0.0035715932, 0.13444494, 1.0)
_TANH_DENOMINATOR = (8.522402e-07, 0.0003411284, 0.026164426, 0.4677782, 1.0)
# The C loop points at the 0 or the 1, which tells a step whether it is an even or an odd one.
_PARITIES = View(Buffer.holding(np.arange(2, dtype=np.int32)), 0, ())


def _tanh(x: hl.Expr) -> hl.Expr:
    x = hl.clamp(x, -_TANH_LIMIT, _TANH_LIMIT)
    return x * polynomial(_TANH_NUMERATOR, x * x) / polynomial(_TANH_DENOMINATOR, x * x)


# Each step waits for the one before, so these are shorter than the element-wise operators of their names.
_ACTIVATIONS: dict[str, Callable[[hl.Expr], hl.Expr]] = {
    "Clip": lambda x: hl.clamp(x, -CELL_LIMIT, CELL_LIMIT),
    "Relu": lambda x: hl.max(x, 0),
    "Sigmoid": lambda x: _tanh(x * 0.5) * 0.5 + 0.5,
    "Tanh": _tanh,
}


class _Layer(NamedTuple):
    weight: Floats  # (outputs, units)
    bias: Floats
    steps: Floats | None  # of each output, where the weights are int8


def define_recurrent(exprs: Expressions) -> None:
    kernel, node, graph = exprs.kernel, exprs.group.anchor, exprs.graph
    weight, bias = (graph.constants[name] for name in node.inputs[1:3])
    steps = None
    if scale := graph.scales.get(node.inputs[1]):
        weight, steps = graph.integers(node.inputs[1]).astype(np.float32), scale.steps(1)
    (_, batch, width), units = graph.shapes[node.name], weight.shape[1]
    unit, part, b, lane, row = map(hl.Var, ("unit", "part", "b", "lane", "row"))
    rows = choose_tile(exprs.isa, len(weight), batch, 1, np.dtype(np.float32)).columns

    # The algorithm. `repeated` relies on the order in which the arguments are first read.
    projected, previous = (exprs.views[name] for name in (node.inputs[0], node.inputs[3]))
    gates = [hl.f32(kernel.load(projected, [0, b, first + unit])) for first in range(0, len(weight), units)]
    state = [kernel.load(previous, [b, first + unit]) for first in range(0, width, units)]
    is_odd = kernel.memory(_PARITIES)[0] != 0
    whole_stages: list[hl.Func] = []

    def product(x: hl.Expr, chosen: range) -> list[hl.Expr]:
        (operand := hl.Func("operand"))[unit, b] = x
        if x is not state[0]:
            whole_stages.append(operand.vectorize(unit, vector_width(units, exprs.isa.lanes)))
        own = slice(chosen.start * units, chosen.stop * units)
        layer = _Layer(weight[own], bias[own], None if steps is None else steps[own])
        whole_stages.append(sums := _sums(kernel, operand, layer, rows, is_odd))
        return [hl.Expr(sums[gate * units + unit, b]) for gate in range(len(chosen))]

    parts = next_state(node.attrs, gates, state, product, lambda name, x: _ACTIVATIONS[name](x))
    kernel.out[unit, part, b] = hl.mux(part, parts)
    kernel.writes(View(exprs.views[node.name].buffer, 0, (width, units, 1)), (batch, len(parts), units))

    # The schedule. Without `Register`, Halide would put more than 16 KB on the heap.
    kernel.out.tile(unit, b, lane, row, vector_width(units, exprs.isa.lanes), rows)
    kernel.out.reorder(lane, part, unit, row, b).vectorize(lane).unroll(part)
    for stage in whole_stages:
        stage.compute_at(kernel.out, b).store_in(hl.MemoryType.Register)


def _sums(kernel: Kernel, x: hl.Func, layer: _Layer, rows: int, is_odd: hl.Expr) -> hl.Func:
    """Of `rows` sequences at once, a block of outputs after another.

    Odd steps take the blocks backwards, and so begin with the weights that are still in the cache.
    """
    outputs, units = layer.weight.shape
    tile = choose_tile(kernel.isa, outputs, rows, 1, np.dtype(np.float32))
    size = -(-tile.channels // tile.lanes) * tile.lanes
    words = layer.weight if layer.steps is None else _two_to_a_word(layer.weight)
    depth = words.shape[1]
    blocks, ways = padded(words, 0, size).reshape(-1, size, depth), split_ways(tile, depth)
    n, b, turn, way, lane = map(hl.Var, ("n", "b", "turn", "way", "lane"))

    def block(turn: hl.Expr) -> hl.Expr:
        return hl.select(is_odd, len(blocks) - 1 - turn, turn)

    partial, sums = hl.Func("partial"), hl.Func("sums")
    r, output = hl.RDom([(0, depth // ways)]), hl.RDom([(0, size), (0, len(blocks))])
    k, place = r.x * ways + way, block(output.y) * size + output.x
    word = kernel.table(blocks.transpose(0, 2, 1))[(block(turn) * depth + k) * size + n]
    partial[n, b, turn, way] = 0.0
    if layer.steps is None:
        partial[n, b, turn, way] += x[k, b] * word
    else:
        low, high = x[2 * k, b], x[hl.min(2 * k + 1, units - 1), b]
        partial[n, b, turn, way] += low * float_of(word << 16) + high * float_of(word & -(2**16))
    total = sum(partial[output.x, b, output.y, i] for i in range(ways))
    if layer.steps is not None:
        total *= kernel.table(padded(layer.steps, 0, size))[place]
    sums[n, b] = hl.undef(hl.Float(32))
    sums[place, b] = total + kernel.table(padded(layer.bias, 0, size))[place]

    vector, within = hl.RVar("vector"), hl.RVar("within")
    store = sums.update().allow_race_conditions().split(output.x, vector, within, tile.lanes)
    store.reorder(within, vector, b, output.y).vectorize(within).unroll(vector).unroll(b)
    partial.compute_at(sums, output.y).store_in(hl.MemoryType.Register)
    for stage in (partial, partial.update()):
        stage.split(n, n, lane, tile.lanes).vectorize(lane).unroll(n).unroll(b).unroll(way)
    partial.update().reorder(lane, n, b, way, r.x)
    return sums


def _two_to_a_word(integers: Floats) -> NDArray[np.int32]:
    """Two bfloat16 in each int32. They hold int8 values exactly, and become floats in one instruction."""
    halves = padded(integers, 1, 2).view(np.uint16)[:, 1::2]
    return np.ascontiguousarray(halves).view(np.int32)


def repeated(program: Program, node: Node, step_symbol: str, argument_count: int) -> tuple[str, str]:
    """The name and the C of a function that takes the step's arguments, and runs it along the sequence."""
    projected, states = (program.views[name] for name in (node.inputs[0], node.name))
    strides = [view.strides[0] * view.buffer.dtype.itemsize for view in (projected, states)]
    symbol = f"{step_symbol}_every_{strides[0]}"
    return symbol, render(
        Path(__file__).with_name("recurrent.c.j2"),
        symbol=symbol,
        step=step_symbol,
        count=argument_count,
        steps=program.graph.shapes[node.name][0],
        reverse=node.attrs["reverse"],
        projected_bytes=strides[0],
        state_bytes=strides[1],
    )
