"""A convolution by Winograd's method, whose matrices are in `lowering/winograd.py`. The loops are:

    for each block of patches
        blend the inputs of each patch, down and then across
        for each tile of output channels
            for each product: a matrix product over the input channels, with a row for each patch
            finish each patch, down and then across, and store it

The last patch of a row or column overlaps the one before, and so does the last vector of channels.
int8 layers are blended in 16 bits, and their sums are exactly those of the plain convolution.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import halide as hl
import numpy as np

from ..lowering.winograd import Matrix, butterflies
from .accumulators import Accumulators
from .expressions import Expressions
from .kernel import halide_type
from .tiles import vector_width
from .weights import epilogue, multiplied, padded, stored_bias, write_at
from .winograd_plan import WinogradPlan, transformed_weights

_SHORT_SUM = 16  # steps that are written out, so that the first multiplies and no sum is cleared


def define_winograd(exprs: Expressions, plan: WinogradPlan) -> None:
    exprs.kernel.depends_on(*((axis.outputs, axis.products) for axis in (plan.down, plan.across)))
    exprs.kernel.has_dot_products = plan.group > 1
    winograd = _Winograd(exprs, plan)
    winograd.blend()
    winograd.multiply()
    winograd.finish()
    winograd.schedule()


class _Winograd:
    def __init__(self, exprs: Expressions, plan: WinogradPlan) -> None:
        self.exprs, self.plan, self.node = exprs, plan, exprs.group.anchor
        self.shape = exprs.graph.shapes[exprs.group.last.name]
        self.inputs = exprs.graph.shapes[self.node.inputs[0]][3]
        self.is_int8 = plan.operand.kind != "f"
        # Rows and columns of the output in a patch, and patches in the output
        self.sides = [
            axis.outputs // pool
            for axis, pool in zip((plan.down, plan.across), exprs.group.pool_size, strict=True)
        ]
        self.counts = [-(-size // side) for size, side in zip(self.shape[1:3], self.sides, strict=True)]
        self.patches = self.shape[0] * self.counts[0] * self.counts[1]

        # ARM loads the inputs of several steps at once. Integers past the last are multiplied by zero.
        most = exprs.isa.lanes * 4 // plan.operand.itemsize if exprs.isa.by_lane else 1
        self.chunk = next(
            count
            for count in (8, 4, 2, 1)
            if count <= most and -self.inputs % count <= self.is_int8 * self.inputs / 16
        )
        self.length = self.inputs + -self.inputs % (self.chunk * plan.group)
        # Output channels lie in slots, of which each vector is whole.
        self.width = min(self.shape[3], plan.width)
        self.vectors = -(-self.shape[3] // self.width)

        self.c, self.x, self.y, self.patch = map(hl.Var, ("c", "x", "y", "patch"))
        names = ("half_blended", "blended", "chunk", "products", "half_finished")
        self.half_blended, self.blended, self.loaded, self.products, self.half_finished = map(hl.Func, names)
        self.accumulators = Accumulators(exprs.isa, 4, plan.tile, ways=1)

    def _corner(self, patch: hl.Expr) -> list[hl.Expr]:
        """Its image, and its first row and column in the output."""
        (_, height, width, _), (rows, columns), (down, across) = self.shape, self.counts, self.sides
        patch = hl.min(patch, self.patches - 1)
        top, left = patch // columns % rows * down, patch % columns * across
        return [patch // (rows * columns), hl.min(top, height - down), hl.min(left, width - across)]

    def blend(self) -> None:
        exprs, plan, c, x, y, patch = self.exprs, self.plan, self.c, self.x, self.y, self.patch
        n, *corner = self._corner(hl.Expr(patch))
        steps = zip(corner, exprs.group.pool_size, self.node.attrs["strides"], strict=True)
        top, left = (first * (pool * stride) for first, pool, stride in steps)

        def element(row: int) -> hl.Expr:
            return hl.cast(
                halide_type(plan.operand), exprs.padded_input(self.node, [n, top + row, left + x, c])
            )

        self.half_blended[c, x, y, patch] = hl.mux(y, _applied(plan.down.blend, element))
        self.blended[c, x, y, patch] = hl.mux(
            x, _applied(plan.across.blend, lambda column: hl.Expr(self.half_blended[c, column, y, patch]))
        )

    def multiply(self) -> None:
        exprs, plan, tile, sums = self.exprs, self.plan, self.plan.tile, self.accumulators.sums
        starts = np.minimum(np.arange(self.vectors) * self.width, self.shape[3] - self.width)
        slots = np.add.outer(starts, np.arange(self.width)).ravel()
        weights = transformed_weights(exprs.graph, exprs.group, plan)[..., slots].astype(plan.operand)
        weights = padded(padded(weights, 2, self.length), 3, tile.channels)
        products, steps = plan.down.products * plan.across.products, self.length // plan.group
        # (tiles, products, steps, slots of a tile, members of a step)
        weights = weights.reshape(products, steps, plan.group, -1, tile.channels).transpose(3, 0, 1, 4, 2)
        weight = exprs.kernel.table(weights)

        (slot, patch, x, y), way = self.accumulators.loops, self.accumulators.way
        k, chunk = hl.Var("k"), hl.Var("chunk")
        self.loaded[k, patch, chunk, x, y] = self.blended[chunk * self.chunk * plan.group + k, x, y, patch]
        r = self.sum = hl.RDom([(0, plan.group), (0, self.chunk), (0, steps // self.chunk)])
        step = (y * plan.across.products + x) * steps + r.z * self.chunk + r.y
        column = slot + slot // tile.channels * ((products * steps - 1) * tile.channels)
        sums[slot, patch, x, y, way] = hl.i32(0) if self.is_int8 else hl.cast(halide_type(plan.operand), 0)
        sums[slot, patch, x, y, way] += multiplied(
            (
                hl.Expr(self.loaded[r.y * plan.group + r.x, patch, r.z, x, y]),
                weight[(step * tile.channels + column) * plan.group + r.x],
            )
        )
        total = hl.Expr(sums[self.c, self.patch, self.x, self.y, 0])
        # Unsigned, since Halide lets only those wrap around.
        self.products[self.c, self.patch, self.x, self.y] = hl.u32(total) if self.is_int8 else total

    def finish(self) -> None:
        exprs, plan, c, x, y, patch = self.exprs, self.plan, self.c, self.x, self.y, self.patch
        self.half_finished[c, x, y, patch] = hl.mux(
            y, _applied(plan.down.finish, lambda row: hl.Expr(self.products[c, patch, x, row]))
        )

        in_tile = plan.tile.channels // plan.width
        tiles, blocks = -(-self.vectors // in_tile), -(-self.patches // plan.block)
        extents = (self.width, self.sides[1], self.sides[0], in_tile, plan.block, tiles, blocks)
        r = hl.RDom([(0, extent) for extent in extents])
        self.loops = lane, column, row, vector, member, tile, block = [r[i] for i in range(len(extents))]
        vector, patch = tile * in_tile + vector, block * plan.block + member
        if self.vectors % in_tile:
            r.where(vector < self.vectors)
        if self.patches % plan.block:
            r.where(patch < self.patches)

        pool_rows, pool_columns = exprs.group.pool_size

        def sums_of_row(offset: int) -> list[hl.Expr]:
            slot, at = vector * self.width + lane, row * pool_rows + offset
            sums = _applied(
                plan.across.finish, lambda place: hl.Expr(self.half_finished[slot, place, at, patch])
            )
            return [
                _divided(total, plan.down.divisor * plan.across.divisor) if self.is_int8 else total
                for total in sums
            ]

        rows = [sums_of_row(offset) for offset in range(pool_rows)]
        windows = [
            reduce(hl.max, (total for sums in rows for total in sums[first : first + pool_columns]))
            for first in range(0, plan.across.outputs, pool_columns)
        ]
        channel = hl.min(vector * self.width, self.shape[3] - self.width) + lane
        bias = exprs.kernel.table(stored_bias(exprs.graph, self.node, exprs.isa))
        value = epilogue(exprs, self.node)(hl.mux(column, windows) + bias[channel], channel)
        exprs.define(exprs.group.pool or self.node, lambda _: value)

        n, top, left = self._corner(patch)
        write_at(exprs, [n, top + row, left + column, channel])

    def schedule(self) -> None:
        """`Register` is Halide's only way to have more than 16 KB on the stack."""
        plan, out, c, x, y, patch = self.plan, self.exprs.kernel.out, self.c, self.x, self.y, self.patch
        r_lane, r_column, r_row, r_vector, _, r_tile, r_block = self.loops
        out.update().allow_race_conditions().vectorize(r_lane).unroll(r_column).unroll(r_row)

        self.products.compute_at(out, r_tile).store_in(hl.MemoryType.Register)
        self.products.bound_extent(c, plan.tile.channels).bound_extent(patch, plan.block)
        r, sums = self.sum, self.accumulators.sums
        update = self.accumulators.schedule(
            self.products, [c, patch, x, y], [r.x, r.y, r.z], hl.TailStrategy.RoundUp
        ).unroll(r.y)
        if plan.group > 1:
            update.atomic().vectorize(r.x)  # becomes vpmaddwd or vpdpwssd
        if self.length <= _SHORT_SUM * plan.group:
            update.unroll(r.z)
        if self.chunk > 1:
            k, column, *_ = self.loaded.args()
            self.loaded.compute_at(sums, r.z).store_in(hl.MemoryType.Register).vectorize(k).unroll(column)

        lane = hl.Var("lane")
        width = vector_width(self.length, self.exprs.isa.lanes * 4 // plan.operand.itemsize)
        self.blended.compute_at(out, r_block).store_in(hl.MemoryType.Register)
        self.blended.bound_extent(patch, plan.block).reorder_storage(c, patch, x, y)
        self.blended.split(c, c, lane, width).reorder(lane, x, y, c, patch)
        self.blended.vectorize(lane).unroll(x).unroll(y)

        levels = hl.LoopLevel(self.blended, c), hl.LoopLevel(out, r_vector)
        for half, level in zip((self.half_blended, self.half_finished), levels, strict=True):
            half.compute_at(level).store_in(hl.MemoryType.Register)
            half.reorder(c, y, x).vectorize(c).unroll(y).unroll(x)


def _applied(matrix: Matrix, element: Callable[[int], hl.Expr]) -> list[hl.Expr]:
    """The product of a matrix and a vector, written out."""
    values = [element(place) for place in range(matrix.shape[1])]
    for factor in butterflies(matrix):
        values = [_combined(row, values) for row in factor]
    return values


def _combined(shares: Matrix, values: Sequence[hl.Expr]) -> hl.Expr:
    kind = values[0].type()

    def times(size: float, value: hl.Expr) -> hl.Expr:
        factor = hl.f32(size) if kind.is_float() else int(size)
        return value if size == 1 else value * hl.cast(kind, factor)

    # Starting from a term that needs no multiplication makes each of the others one multiply-add.
    places = sorted(map(int, np.flatnonzero(shares)), key=lambda at: (shares[at] != 1, shares[at] < 0))
    total = hl.cast(kind, 0)
    for place in places:
        term = times(abs(shares[place]), values[place])
        total = total + term if shares[place] > 0 else total - term
    return total


def _divided(total: hl.Expr, divisor: int) -> hl.Expr:
    """A multiple of the divisor, known modulo 2 ** 32, over the divisor."""
    twos = divisor & -divisor
    inverse = pow(divisor // twos, -1, 2**32)
    return hl.i32(total * hl.u32(inverse - 2**32 * (inverse >= 2**31))) >> (twos.bit_length() - 1)
