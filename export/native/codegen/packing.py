"""How a convolution's sum is cut up, and its weights in the order in which they are read.

Channels are last, so the taps of one row of a filter lie end to end in the input, and are read as one
run. Only a dilated filter has a run for each tap. A run is read in steps of one multiplying instruction.
"""

from dataclasses import dataclass
from math import prod
from typing import Any

import halide as hl
import numpy as np
from numpy.typing import NDArray

from ....graph.model import Graph
from ..lowering.fusion import Group
from ..lowering.layers import operand_type, reads_int8
from ..lowering.memory import ALIGNMENT
from ..target import FIRST_CACHE_BYTES, ISA
from .tiles import Tile, choose_tile, split_ways, ways_for
from .weights import padded, stored_weights

_SHORT_SUM = 8  # steps
_LOAD_COST = 0.75  # of a chunk, in multiply-adds
_VECTOR_BYTES = 16  # of the CPUs that multiply by a lane


@dataclass(frozen=True)
class Packing:
    tile: Tile
    rows: int  # of the filter
    runs: int  # in a row
    length: int  # of a run
    steps: int  # in a run, with its padding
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


def pack(graph: Graph, fused: Group, isa: ISA, may_overread: bool) -> Packing:
    """`may_overread` if a few elements past the input are memory too."""
    node, operand = fused.anchor, operand_type(graph, fused.anchor, isa)
    height, width, channels = (1, 1, *graph.shapes[fused.last.name])[-3:]
    group, pairs = (isa.group, isa.pairs) if reads_int8(graph, node) else (1, 1)
    # A short sum is written out, and LLVM then keeps what it loads for the next pixels and channels.
    is_short = prod(graph.shapes[node.inputs[1]][1:]) <= _SHORT_SUM * group
    spare = isa.registers // 4 if is_short and pairs == 1 else 0
    tile = choose_tile(isa, channels, width, height, operand, fused.pool_size, spare)

    weights = stored_weights(graph, node, isa)
    # A weight that is used once is better widened after it is loaded: it takes half the cache.
    if weights.dtype == np.int16 and height * width == 1 and weights.nbytes > FIRST_CACHE_BYTES:
        weights = weights.astype(np.int8)
    if node.attrs.get("half_weights"):
        weights = weights.astype(np.float16)
    weights = weights.transpose(0, 2, 3, 1) if node.op == "Conv" else weights[:, None, None]
    if node.attrs.get("dilations", (1, 1))[1] == 1:
        weights = weights.reshape(*weights.shape[:2], 1, -1)
    length = weights.shape[3]
    step_count, step_bytes = -(-length // (group * pairs)), operand.itemsize * group * pairs
    ways, chunk = _ways_and_chunk(fused, isa, tile, step_count, step_bytes, may_overread, pairs > 1)
    chunk *= pairs
    # Integers can be read past a run's end, and multiplied by zero.
    if operand.kind == "f" and length % chunk:
        # Floats there might be NaN. So the last chunk ends with the run, and has zeros for what it repeats.
        weights = np.insert(weights, [length // chunk * chunk] * (-length % chunk), 0, axis=3)
    weights = padded(weights, 3, chunk * group * ways)
    weights = padded(weights, 0, tile.lanes)

    outputs, rows, runs, _ = weights.shape
    steps = weights.shape[3] // group
    # Each tile's weights are contiguous, unless the last tile overlaps its neighbour.
    block = tile.channels if channels % tile.channels == outputs % tile.channels == 0 else outputs
    weights = weights.reshape(-1, block, rows, runs, steps, group).transpose(0, 2, 3, 4, 1, 5)
    return Packing(tile, rows, runs, length, steps, group, chunk, pairs, ways, block, weights)


def _ways_and_chunk(
    fused: Group, isa: ISA, tile: Tile, steps: int, step_bytes: int, may_overread: bool, is_paired: bool
) -> tuple[int, int]:
    """Here a pair of steps counts as one."""
    # A zero weight would make NaN of an infinity, and a depthwise layer has nothing past its channels.
    may_pad = not fused.anchor.ieee and not fused.depthwise
    ways = ways_for(tile, steps) if may_pad else split_ways(tile, steps)
    # ARM multiplies by one lane of a register, so it loads the inputs of several steps at once.
    most_bytes = min(_VECTOR_BYTES, ALIGNMENT // ways) if isa.by_lane else step_bytes
    # LLVM makes all of a chunk's int16 products first, and would spill them.
    if is_paired and tile.pixels == 1:
        most_bytes = min(most_bytes, _VECTOR_BYTES // 2)
    chunks = [
        chunk
        for chunk in range(1, min(steps, most_bytes // step_bytes) + 1)
        if (may_pad or steps % (chunk * ways) == 0)
        and (chunk.bit_count() == 1 or (may_overread and not fused.depthwise))
    ]
    vectors = tile.vectors // tile.pixels
    return ways, min(chunks, key=lambda chunk: -(-steps // (chunk * ways)) * (chunk * vectors + _LOAD_COST))
