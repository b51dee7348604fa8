"""What lowering hands to a code generator."""

from collections.abc import Mapping
from dataclasses import dataclass

from ....graph.model import Graph, Shape
from ..target import ISA
from .fusion import Group
from .memory import Buffer, View


@dataclass(frozen=True)
class InputCheck:
    """Finds the sample's largest magnitude, as the bits of a float."""

    sample: Buffer
    largest: View


@dataclass(frozen=True)
class BorderFill:
    """Writes the padding around a buffer, before the value `name` is written inside it."""

    name: str
    buffer: Buffer


Step = InputCheck | BorderFill | Group


@dataclass(frozen=True)
class Boundary:
    """Where the int8 values that come from floats, or go to them, lie once a step is done.

    The axes are those of the graph before lowering, so their order is the same for every CPU.
    """

    after_step: int
    view: View
    shape: Shape


@dataclass(frozen=True)
class Program:
    isa: ISA
    graph: Graph  # channels last, and only of operators that have kernels
    views: Mapping[str, View]
    steps: tuple[Step, ...]
    arena_offsets: Mapping[Buffer, int]  # in bytes, of all buffers but the sample's and the constants'
    arena_bytes: int
    int8_inputs: tuple[Boundary, ...]
    int8_outputs: tuple[Boundary, ...]
