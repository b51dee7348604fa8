"""How a convolution's sum is cut up, and its weights in the order in which they are read.

Channels are last, so the taps of one row of a filter lie end to end in the input, and are read as one
run. Only a dilated filter has a run for each tap. A run is read in steps of one multiplying instruction.
"""

from dataclasses import dataclass
from typing import Any

import halide as hl
import numpy as np
from numpy.typing import NDArray

from ....graph.model import Graph
from ..lowering.fusion import Group
from ..lowering.layers import operand_type, reads_int8
from ..target import FIRST_CACHE_BYTES, ISA
from .tiles import Tile, choose_tile, split_ways
from .weights import padded, stored_weights

_VECTOR_BYTES = 16  # of the CPUs that multiply by a lane


@dataclass(frozen=True)
class Packing:
    tile: Tile
    rows: int  # of the filter
    runs: int  # in a row
    steps: int  # in a run
    group: int  # inputs in a step: 1 for floats, else the length of the CPU's dot product
    chunk: int  # steps whose inputs are loaded at once
    pairs: int  # steps that are added in 16 bits before they join the sum
    ways: int  # interleaved partial sums, which take chunks in turn
    block: int  # output channels whose weights lie together
    weights: NDArray[Any]  # (blocks, rows, runs, steps, block, group)

    @property
    def extents(self) -> tuple[int, ...]:
        """Of the sum, innermost first: member of a step, pair in a chunk, chunk of a way, run, row."""
        chunks = self.steps // self.chunk
        return self.group, self.chunk // self.pairs, chunks // self.ways, self.runs, self.rows

    def place(self, channel: hl.Var, row: hl.RVar, run: hl.RVar, step: hl.Expr, member: hl.RVar) -> hl.Expr:
        """Of a weight in the flattened `weights`."""
        column = hl.Expr(channel)
        if len(self.weights) > 1:
            # Said without `channel % block`, which Halide would compile to a gather.
            column += channel // self.block * ((self.rows * self.runs * self.steps - 1) * self.block)
        return (((row * self.runs + run) * self.steps + step) * self.block + column) * self.group + member


def pack(graph: Graph, fused: Group, isa: ISA) -> Packing:
    node, operand = fused.anchor, operand_type(graph, fused.anchor, isa)
    height, width, channels = (1, 1, *graph.shapes[fused.last.name])[-3:]
    tile = choose_tile(isa, channels, width, height, operand, fused.pool_size)
    group, pairs = (isa.group, isa.pairs) if reads_int8(graph, node) else (1, 1)
    per_vector = _VECTOR_BYTES // operand.itemsize

    weights = stored_weights(graph, node, isa)
    # A weight that is used once is better widened after it is loaded: it takes half the cache.
    if weights.dtype == np.int16 and height * width == 1 and weights.nbytes > FIRST_CACHE_BYTES:
        weights = weights.astype(np.int8)
    if node.attrs.get("half_weights"):
        weights = weights.astype(np.float16)
    weights = weights.transpose(0, 2, 3, 1) if node.op == "Conv" else weights[:, None, None]
    if node.attrs.get("dilations", (1, 1))[1] == 1:
        weights = weights.reshape(*weights.shape[:2], 1, -1)
    # Integers can be read past a run's end and multiplied by zero. Floats there might be NaN.
    wastes_little = -weights.shape[3] % per_vector <= weights.shape[3] / 8
    whole_vectors = isa.by_lane and operand.kind != "f" and not fused.depthwise and wastes_little
    weights = padded(padded(weights, 3, per_vector if whole_vectors else group * pairs), 0, tile.lanes)

    outputs, rows, runs, length = weights.shape
    steps = length // group
    ways = split_ways(tile, steps // pairs)
    # ARM multiplies by one lane of a register, so it loads the inputs of several steps at once.
    most = per_vector // group if isa.by_lane and ways == 1 else pairs
    chunk = next(count for count in (8, 4, 2, 1) if count <= most and steps % count == 0)
    # Each tile's weights are contiguous, unless the last tile overlaps its neighbour.
    block = tile.channels if channels % tile.channels == outputs % tile.channels == 0 else outputs
    weights = weights.reshape(-1, block, rows, runs, steps, group).transpose(0, 2, 3, 4, 1, 5)
    return Packing(tile, rows, runs, steps, group, chunk, pairs, ways, block, weights)
