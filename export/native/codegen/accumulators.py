"""What convolutions and matrix products share: a tile of sums that stays in registers."""

from collections.abc import Sequence
from functools import reduce
from math import gcd

import halide as hl
import numpy as np

from ..target import ISA
from .kernel import Index
from .tiles import Tile


class Accumulators:
    """`sums[c, x, y, ..., way]`: for each output, `ways` partial sums that the CPU can work on at once."""

    def __init__(self, isa: ISA, rank: int, tile: Tile, ways: int) -> None:
        self.isa, self.tile, self.ways = isa, tile, ways
        self.sums, self.way = hl.Func("sums"), hl.Var("way")
        self.loops = tuple(hl.Var(f"k{i}") for i in range(max(3, rank)))

    def total(self, at: Index, pool: tuple[int, int] = (1, 1)) -> hl.Expr:
        """The whole sum; with a `pool`, the largest in the window of that size that `at` stands for."""
        c, x, y, *rest = list(reversed(at)) + [hl.i32(0)] * (3 - len(at))

        def at_pixel(column: hl.Expr, row: hl.Expr) -> hl.Expr:
            parts = [hl.Expr(self.sums[(c, column, row, *rest, way)]) for way in range(self.ways)]
            while len(parts) > 1:
                parts = [a + b for a, b in zip(parts[::2], parts[1::2], strict=True)]
            return parts[0]

        height, width = pool
        return reduce(hl.max, (at_pixel(x * width + dx, y * height + dy) for dy, dx in np.ndindex(pool)))

    def schedule(
        self, out: hl.Func, loops: Sequence[hl.Var], steps: Sequence[hl.RVar], tail: hl.TailStrategy
    ) -> hl.Stage:
        """Computes `out` a tile at a time, with the loops over `steps` around the whole tile of sums.

        Only the first of `steps`, which runs within one instruction, stays innermost. Returns the update.
        """
        (c, x, y, *_), tile = loops, self.tile
        ci, xi, yi, lane = map(hl.Var, ("ci", "xi", "yi", "lane"))
        # LLVM handles vectors badly unless their length is a power of two.
        # Eight bytes cost no more to finish than four, so a last vector of those overlaps the one before.
        least = 8 if out.type().bits() == 8 and tile.lanes < 8 <= tile.channels else tile.lanes
        width = max(gcd(tile.channels, self.isa.registers_a_vector * tile.lanes), min(least, tile.channels))
        out.split(c, c, ci, tile.channels).tile(x, y, xi, yi, tile.columns, tile.rows)
        out.reorder(ci, xi, yi, c, x, y).split(ci, ci, lane, width)
        out.vectorize(lane).unroll(ci).unroll(xi).unroll(yi)
        self.sums.compute_at(out, c).store_in(hl.MemoryType.Register)

        c, x, y, *_ = self.loops
        width = tile.lanes if tail == hl.TailStrategy.RoundUp else tile.channels
        for stage in (self.sums, self.sums.update()):
            stage.split(c, c, lane, width, tail)
            stage.vectorize(lane).unroll(c).unroll(x).unroll(y).unroll(self.way)
        return self.sums.update().reorder(steps[0], lane, c, x, y, self.way, *steps[1:])
