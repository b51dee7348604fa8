"""A kernel for each step of a program, compiled once where steps are alike."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..lowering.fusion import Group, Kind
from ..lowering.memory import Buffer, View
from ..lowering.program import InputCheck, Program, Step
from ..lowering.walk_tables import ROW_MASK, walk_tables
from ..target import Target
from ..templates import render
from .attention import define_attention
from .convolution import define_convolution
from .counts import define_counts
from .depthwise import define_depthwise
from .expressions import Expressions
from .forest import define_forest
from .fourier import define_fourier
from .kernel import Kernel
from .maps import define_border_fill, define_map
from .matmul import define_matmul
from .objects import compile_object
from .recurrent import define_recurrent, repeated
from .reductions import define_input_check, define_reduction
from .top_k import define_top_k

_DEFINITIONS: dict[Kind, Callable[[Expressions], None]] = {
    "attention": define_attention,
    "convolution": define_convolution,
    "counts": define_counts,
    "depthwise": define_depthwise,
    "forest": define_forest,
    "map": define_map,
    "matmul": define_matmul,
    "recurrent": define_recurrent,
    "reduction": define_reduction,
    "top_k": define_top_k,
}


@dataclass(frozen=True)
class KernelCall:
    symbol: str
    label: str
    arguments: list[View]
    source: str = ""  # C that defines or declares a function of plain pointers; none for Halide's kernels
    takes_int16: bool = False  # the model's input, by a second function with _int16 after the symbol


def forest_symbol(number: int) -> str:
    """Of the function `void (const float *features, float *margins)` for that forest of a graph, from 0."""
    return f"radaredge_forest{number + 1 if number else ''}"


def compile_kernels(
    programs: Sequence[Program], target: Target, folder: Path, forest_in_c: bool = False
) -> list[list[KernelCall]]:
    """Writes an object file for each Halide kernel, and returns a call for each step of each program."""
    takes_nan = not any(isinstance(step, InputCheck) for step in programs[0].steps)
    symbols: dict[tuple[Hashable, ...], str] = {}

    def compiled(program: Program, step: Step) -> KernelCall:
        key: tuple[Hashable, ...]
        if isinstance(step, Group) and step.kind == "fourier":
            fourier = define_fourier(program, step.anchor)
            if (key := (fourier.source,)) not in symbols:
                symbols[key] = f"radaredge_kernel{len(symbols)}"
                fourier.compile(symbols[key], target, folder)
            declaration = fourier.declaration(symbols[key])
            return KernelCall(
                symbols[key], step.last.name, fourier.arguments, declaration, fourier.takes_int16
            )
        forest = step if isinstance(step, Group) and step.kind == "forest" else None
        if forest and (call := _in_c(program, forest, forest_in_c, takes_nan)):
            return call
        kernel = _define(program, step)
        if (key := tuple(kernel.key)) not in symbols:
            symbols[key] = f"radaredge_kernel{len(symbols)}"
            compile_object(kernel, symbols[key], target, folder)
        symbol, source, arguments = symbols[key], "", kernel.arguments()
        if isinstance(step, Group) and step.kind == "recurrent":
            symbol, source = repeated(program, step.anchor, symbol, len(arguments))
        return KernelCall(symbol, kernel.label, arguments, source)

    return [[compiled(program, step) for step in program.steps] for program in programs]


def _in_c(program: Program, group: Group, is_given: bool, takes_nan: bool) -> KernelCall | None:
    """Halide has no loop that ends when the data say so, as a walk down deep trees must."""
    node = group.anchor
    symbol = forest_symbol(program.graph.nodes_of("Forest").index(node))
    views = [program.views[name] for name in (*node.inputs, node.name)]
    if is_given:
        return KernelCall(symbol, node.name, views, f"void {symbol}(const float *, float *);")
    if node.attrs["forest"].leaf_vectors is None:
        return None
    tables, template = walk_tables(node.attrs["forest"]), Path(__file__).with_name("walk.c.j2")
    source = render(template, symbol=symbol, tables=tables, takes_nan=takes_nan, row_mask=ROW_MASK)
    constants = [View(Buffer.holding(array), 0, ()) for array in vars(tables).values()]
    return KernelCall(symbol, node.name, [*constants, *views], source)


def _define(program: Program, step: Step) -> Kernel:
    if isinstance(step, Group):
        exprs = Expressions(program, step)
        _DEFINITIONS[step.kind](exprs)
        return exprs.kernel
    if isinstance(step, InputCheck):
        define_input_check(kernel := Kernel(program.isa, "input check"), step)
    else:
        define_border_fill(kernel := Kernel(program.isa, step.name), step.buffer)
    return kernel
