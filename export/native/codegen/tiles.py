"""The block of outputs that a kernel keeps in registers, chosen from the shape and the CPU alone."""

from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np

from ..target import ISA

_MOST_PIXELS = 16
_IN_FLIGHT = 8  # multiply-adds that must be independent to keep the units busy


@dataclass(frozen=True)
class Tile:
    lanes: int
    channels: int
    columns: int
    rows: int
    pool: int = 1  # sums for each output

    @property
    def pixels(self) -> int:
        return self.columns * self.rows * self.pool

    @property
    def vectors(self) -> int:
        return -(-self.channels // self.lanes) * self.pixels


def lanes_for(isa: ISA, operand: np.dtype[Any]) -> int:
    return isa.lanes * 2 if operand == np.float16 else isa.lanes


def choose_tile(
    isa: ISA,
    channels: int,
    columns: int,
    rows: int,
    operand: np.dtype[Any],
    pool: tuple[int, int] = (1, 1),
    spare: int = 0,
) -> Tile:
    """The cheapest by a count of multiply-adds and loads. Edge tiles overlap, and that waste counts."""
    lanes = min(lanes_for(isa, operand), max(4, 1 << (channels - 1).bit_length()))
    if operand.kind != "f" and isa.pairs > 1:
        spare += isa.registers * 5 // 16  # for the int16 products and the repeated inputs

    def cost(tile: Tile) -> float:
        count = -(-channels // tile.channels) * -(-columns // tile.columns) * -(-rows // tile.rows)
        loads = tile.vectors // tile.pixels + tile.pixels
        # Narrowing takes vectors in pairs, and square tiles share the most of what a window reads.
        ragged = 0.1 * tile.vectors * bool(isa.by_lane and operand.kind != "f" and tile.channels % 8)
        return count * (
            max(tile.vectors, _IN_FLIGHT) + 0.5 * loads + 0.05 * (tile.columns + tile.rows) + ragged
        )

    return min(tiles_that_fit(isa, channels, columns, rows, lanes, prod(pool), spare), key=cost)


def tiles_that_fit(
    isa: ISA, channels: int, columns: int, rows: int, lanes: int, pool: int = 1, spare: int = 0
) -> list[Tile]:
    """Those that leave `spare` registers, or else the smallest."""
    shapes = product(range(1, 9), range(1, min(columns, 16) + 1), range(1, min(rows, 4) + 1))
    tiles = [
        Tile(lanes, min(count * lanes, channels), across, down, pool)
        for count, across, down in shapes
        if (count - 1) * lanes < channels and (across * down * pool <= _MOST_PIXELS or across * down == 1)
    ]

    def registers(tile: Tile) -> int:
        count = tile.vectors // tile.pixels
        # Multiplying by a lane keeps every pixel's input in a register beside the weights.
        return tile.vectors + (count + tile.pixels + 1 if isa.by_lane else min(count, tile.pixels) + 2)

    return [tile for tile in tiles if registers(tile) + spare <= isa.registers] or tiles[:1]


def tile_cost(tile: Tile) -> float:
    """Of one step of the sum, in multiply-adds. Loads mostly run beside them."""
    loads = tile.vectors // tile.pixels + tile.pixels
    return max(tile.vectors, _IN_FLIGHT, loads) + 0.2 * loads


def split_ways(tile: Tile, steps: int) -> int:
    """Into how many interleaved sums a long one is cut, where the tile alone leaves the units idle."""
    return next(
        ways
        for ways in (8, 4, 2, 1)
        if ways == 1 or (ways * tile.vectors <= _IN_FLIGHT and steps % ways == 0)
    )


def ways_for(tile: Tile, steps: int) -> int:
    """As `split_ways`, for a sum that can be padded with zeros."""
    padded = (ways for ways in (8, 4, 2) if ways * tile.vectors <= _IN_FLIGHT and steps >= 4 * ways)
    return max(next(padded, 1), split_ways(tile, steps))


def vector_width(size: int, most: int) -> int:
    """The widest power of two that fits; the last vector of a row overlaps the one before."""
    return min(most, 1 << (size.bit_length() - 1)) if size > 4 else min(size, most)
