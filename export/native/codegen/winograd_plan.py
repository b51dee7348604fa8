"""Whether a convolution is faster by Winograd's method, and with which transforms and blocks.

Costs are counted in multiply-adds of float vectors.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....graph.model import Graph
from ..lowering.fusion import Group
from ..lowering.layers import float_type, reads_int8
from ..lowering.winograd import Matrix, Transform, operations, transforms
from ..target import ISA
from .tiles import Tile, lanes_for, tile_cost, tiles_that_fit, vector_width

_MOST_NOISE = {np.dtype(np.float32): 4.0, np.dtype(np.float16): 2.0}  # times that of the plain sum
_MOST_TAPS, _MOST_PRODUCTS = 16, 81  # along an axis, and of a patch: the transforms are written out
_MOST_STACK_BYTES, _MOST_WEIGHT_BYTES = 3 * 2**16, 2**22
_WORTHWHILE = 0.88  # of the plain convolution's cost


@dataclass(frozen=True)
class WinogradPlan:
    """A patch is the outputs of one 2-D transform, often called a tile. A block is transformed at once."""

    down: Transform
    across: Transform
    operand: np.dtype[Any]
    group: int  # inputs that one instruction sums into a lane
    width: int  # output channels that are finished at once
    tile: Tile  # of the matrix products, with a column for each patch
    block: int


def plan_winograd(graph: Graph, fused: Group, isa: ISA) -> WinogradPlan | None:
    node = fused.anchor
    if node.op != "Conv" or node.ieee or {*node.attrs["dilations"]} != {1}:
        return None
    return _Planner(graph, fused, isa).best() if 1 < max(node.attrs["kernel"]) <= _MOST_TAPS else None


def transformed_weights(graph: Graph, fused: Group, plan: WinogradPlan) -> NDArray[np.float64]:
    """(products down, products across, inputs, outputs)"""
    name = fused.anchor.inputs[1]
    weights = graph.constants[name] if plan.operand.kind == "f" else graph.integers(name)
    return np.asarray(np.einsum("pr,qs,oirs->pqio", plan.down.taps, plan.across.taps, weights, optimize=True))


class _Planner:
    def __init__(self, graph: Graph, fused: Group, isa: ISA) -> None:
        self.graph, self.fused, self.isa, self.node = graph, fused, isa, fused.anchor
        self.is_int8 = reads_int8(graph, self.node)
        self.operand = np.dtype(np.int16) if self.is_int8 else float_type(self.node, isa)
        self.inputs = graph.shapes[self.node.inputs[0]][3]
        self.images, *sizes, self.outputs = graph.shapes[fused.last.name]
        self.sizes = [size * pool for size, pool in zip(sizes, fused.pool_size, strict=True)]
        self.lanes = lanes_for(isa, self.operand)
        self.vectors = -(-self.outputs // self.lanes)
        self.group = 2 if self.is_int8 and not isa.by_lane else 1
        # The ARM cores with a dot product multiply 16-bit integers at half the rate of floats.
        is_slow = self.is_int8 and isa.by_lane and isa.group == 4
        self.steps = -(-self.inputs // self.group) * (2 if is_slow else 1)
        # Bytes are stored eight or more at once.
        self.width = max(self.lanes, 8) if self.is_int8 else self.lanes

    def best(self) -> WinogradPlan | None:
        steps = self.inputs * prod(self.node.attrs["kernel"]) / (self.isa.group if self.is_int8 else 1)
        most = _WORTHWHILE * self.images * prod(self.sizes) * self.vectors * (1.08 * steps + 2)
        fitting = tiles_that_fit(self.isa, self.outputs + -self.outputs % self.width, 16, 1, self.lanes)
        tiles = [tile for tile in fitting if tile.channels % self.width == 0]
        plans = [
            costed
            for down, across in product(self._choices(0), self._choices(1))
            if self._is_accurate(down, across)
            for costed in self._cheapest(down, across, tiles, most)
        ]
        plans.sort(key=lambda costed: costed[0])
        return next((plan for _, plan in plans if not self.is_int8 or self._is_exact(plan)), None)

    def _choices(self, axis: int) -> list[Transform]:
        taps, stride = (self.node.attrs[key][axis] for key in ("kernel", "strides"))
        return [
            transform
            for transform in transforms(taps, stride, self.is_int8)
            if transform.outputs % self.fused.pool_size[axis] == 0 and transform.outputs <= self.sizes[axis]
        ]

    def _is_accurate(self, down: Transform, across: Transform) -> bool:
        return self.is_int8 or down.noise * across.noise <= _MOST_NOISE[self.operand]

    def _is_exact(self, plan: WinogradPlan) -> bool:
        """Whether 16-bit operands and 32-bit sums give the plain convolution's sums for every input."""
        blended = 255 * prod(np.abs(axis.blend).sum(axis=1).max() for axis in (plan.down, plan.across))
        weight = np.abs(transformed_weights(self.graph, self.fused, plan)).max()
        # Sums may wrap around. The divisor's odd part can still be divided out, but not its power of 2.
        divisor = plan.down.divisor * plan.across.divisor
        sizes = np.abs(self.graph.integers(self.node.inputs[1]).astype(np.int64))
        largest = 255 * int(sizes.sum(axis=(1, 2, 3)).max())
        return bool(max(blended, weight) < 2**15 and largest * (divisor & -divisor) < 2**31)

    def _cheapest(
        self, down: Transform, across: Transform, tiles: list[Tile], most: float
    ) -> Iterator[tuple[float, WinogradPlan]]:
        """The best tile and block for those transforms, if they cost less than `most`."""
        isa, size, products = self.isa, self.operand.itemsize, down.products * across.products
        patches = self.images * -(-self.sizes[0] // down.outputs) * -(-self.sizes[1] // across.outputs)
        weight_bytes = products * self.inputs * self.vectors * self.lanes * size
        blended = -(-self.inputs // vector_width(self.inputs, isa.lanes * 4 // size))
        dividing = 3 * self.is_int8 * down.outputs * across.outputs
        transforming = blended * _transform_cost(down.blend, across.blend)
        transforming += self.vectors * (_transform_cost(down.finish, across.finish) + dividing)
        least = patches * (transforming + products * self.vectors * self.steps)
        if least >= most or products > _MOST_PRODUCTS or weight_bytes > _MOST_WEIGHT_BYTES:
            return

        def stack_bytes(tile: Tile, block: int) -> int:
            return products * block * (self.inputs * size + tile.channels * (4 if self.is_int8 else size))

        def cost(tile: Tile, block: int) -> float:
            count = block // tile.columns * products * -(-self.outputs // tile.channels)
            multiplying = count * (self.steps * tile_cost(tile) + 2 * tile.vectors + 8)
            reading = isa.reading_cost(weight_bytes) + 2 * isa.reading_cost(stack_bytes(tile, block))
            return -(-patches // block) * (block * transforming + multiplying + reading)

        shapes = [(tile, tile.columns * repeats) for tile in tiles for repeats in (1, 2, 3, 4)]
        shapes = [shape for shape in shapes if stack_bytes(*shape) <= _MOST_STACK_BYTES]
        best = min(shapes, key=lambda shape: cost(*shape), default=None)
        if best and cost(*best) < most:
            yield cost(*best), WinogradPlan(down, across, self.operand, self.group, self.width, *best)


def _transform_cost(down: Matrix, across: Matrix) -> float:
    """Of a matrix on each column of a patch and then one on each row, with their loads and stores."""
    passes = ((down, across.shape[1]), (across, len(down)))
    return sum(
        count * (operations(matrix) + 0.5 * sum(matrix.shape)) for matrix, count in passes if matrix.size > 1
    )
