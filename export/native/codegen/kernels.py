"""A kernel for each step of a program, compiled once where steps are alike."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path

import halide as hl

from ..lowering.fusion import Group, Kind
from ..lowering.memory import View
from ..lowering.program import InputCheck, Program, Step
from .convolution import define_convolution
from .depthwise import define_depthwise
from .expressions import Expressions
from .forest import define_forest
from .kernel import Kernel
from .maps import define_border_fill, define_map
from .matmul import define_matmul
from .reductions import define_input_check, define_reduction

FOREST_IN_C = "radaredge_forest"  # void (const float *features, float *margins)

_DEFINITIONS: dict[Kind, Callable[[Expressions], None]] = {
    "convolution": define_convolution,
    "depthwise": define_depthwise,
    "forest": define_forest,
    "map": define_map,
    "matmul": define_matmul,
    "reduction": define_reduction,
}


@dataclass(frozen=True)
class KernelCall:
    symbol: str
    label: str
    arguments: list[View]


def compile_kernels(program: Program, folder: Path, forest_in_c: bool = False) -> list[KernelCall]:
    """Writes an object file for each symbol but `FOREST_IN_C`, and returns a call for each step."""
    target = hl.Target(f"{program.isa.halide}-no_asserts-no_bounds_query-no_runtime")
    symbols: dict[tuple[Hashable, ...], str] = {}
    calls = []
    for step in program.steps:
        if forest_in_c and isinstance(step, Group) and step.kind == "forest":
            views = [program.views[name] for name in (*step.inputs, step.last.name)]
            calls.append(KernelCall(FOREST_IN_C, step.last.name, views))
            continue
        kernel = _define(program, step)
        if (key := tuple(kernel.key)) not in symbols:
            symbol = symbols[key] = f"radaredge_kernel{len(symbols)}"
            output = {hl.OutputFileType.object: str(folder / f"{symbol}.o")}
            kernel.out.compile_to(output, kernel.parameters, symbol, target)
        calls.append(KernelCall(symbols[key], kernel.label, kernel.arguments()))
    return calls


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
