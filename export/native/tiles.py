"""The block of outputs that a kernel keeps in registers, chosen from the shape and the CPU alone."""

from dataclasses import dataclass
from itertools import product

from .target import Unit

_IN_FLIGHT = 8  # multiply-adds that must be independent to keep the units busy


@dataclass(frozen=True)
class Tile:
    lanes: int
    channels: int
    columns: int
    rows: int

    @property
    def vectors(self) -> int:
        return -(-self.channels // self.lanes) * self.columns * self.rows


def choose_tile(unit: Unit, channels: int, columns: int, rows: int, spare: int = 0) -> Tile:
    """The cheapest by a count of multiply-adds and loads. Edge tiles overlap, and that waste counts."""
    lanes = min(unit.lanes, max(4, 1 << (channels - 1).bit_length()))
    candidates = [
        Tile(lanes, min(count * lanes, channels), across, down)
        for count, across, down in product(
            range(1, 9), range(1, min(columns, 16) + 1), range(1, min(rows, 4) + 1)
        )
        if (count - 1) * lanes < channels
        and count * across * down + min(count, across * down) + 2 + spare <= unit.registers
    ]

    def cost(tile: Tile) -> float:
        count = -(-channels // tile.channels) * -(-columns // tile.columns) * -(-rows // tile.rows)
        loads = -(-tile.channels // lanes) + tile.columns * tile.rows
        # Square tiles share the most of what a window reads.
        return count * (max(tile.vectors, _IN_FLIGHT) + 0.5 * loads + 0.05 * (tile.columns + tile.rows))

    return min(candidates, key=cost)


def split_ways(tile: Tile, steps: int) -> int:
    """Into how many interleaved sums a long one is cut, where the tile alone leaves the units idle."""
    return next(
        ways
        for ways in (8, 4, 2, 1)
        if ways == 1 or (ways * tile.vectors <= _IN_FLIGHT and steps % ways == 0)
    )
