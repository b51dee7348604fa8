"""A graph -> a shared and a static library with the C interface."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ...graph.model import Graph
from ...recordings.input_spec import InputSpec
from ...recordings.windows import Windowing
from .codegen.driver import write_driver
from .codegen.kernels import compile_kernels, forest_symbol
from .lowering.stages import lower_stages
from .target import Target
from .templates import HEADER
from .toolchain import cc, zig

_CALLS = (
    "describe",
    "run",
    "run_int8",
    "time_steps",
    "describe_stream",
    "reset",
    "push",
    "push_block",
    "push_int16",
    "push_block_int16",
    "skip",
    "python_scores",
)
_EXPORTS = f"{{ global: {' '.join(f'radaredge_{name};' for name in _CALLS)} local: *; }};"
_PYTHON_CALL = HEADER.with_name("python_call.c")  # not in the static library
# Optimising the C of deep trees would take minutes. Without it, zig turns on its checks.
_UNOPTIMISED = ("-O0", "-fno-sanitize=undefined", "-fno-stack-protector")


def compile_library(
    graph: Graph,
    target: Target,
    classes: Sequence[str],
    library: Path,
    spec: InputSpec | None = None,
    forests: Sequence[Path] = (),
    archive: Path | None = None,
) -> None:
    """`spec` says which checks are made of a sample. `forests` are folders of C, one for each forest."""
    windowing = (spec and spec.window) or Windowing(1, 1)
    stages = lower_stages(graph, target.isa, windowing, check_input=not (spec and spec.allow_missing))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        programs = [stage.program for stage in stages]
        calls = compile_kernels(programs, target, folder, forest_in_c=bool(forests))
        shutil.copy(HEADER, folder)
        driver = write_driver(folder, stages, calls, classes, windowing, spec)
        cc(target, folder, "-std=gnu23", "-c", driver, "-o", "driver.o")
        for number, (node, forest) in enumerate(zip(graph.nodes_of("Forest"), forests, strict=False)):
            sources = sorted(forest.glob("*.c"))
            options = _forest_options(sources, forest_symbol(number))
            if node.attrs["forest"].leaf_vectors is not None:
                options += _UNOPTIMISED
            for source in sources:
                cc(target, folder, *options, "-c", source.resolve(), "-o", f"forest{number}_{source.stem}.o")
        objects = sorted(path.name for path in folder.glob("*.o"))
        (folder / "exports").write_text(_EXPORTS, encoding="utf-8")
        link = ["-shared", "-s", "-Wl,-z,defs", "-Wl,--version-script=exports", "-Wl,--gc-sections"]
        cc(target, folder, *link, "-Wl,-Bsymbolic", *objects, _PYTHON_CALL, "-o", "library.so")
        shutil.copy(folder / "library.so", library)
        if archive:
            zig(folder, "ar", "rcsD", "library.a", *objects)
            shutil.copy(folder / "library.a", archive)


def _forest_options(sources: Sequence[Path], symbol: str) -> list[str]:
    """A static library cannot hide names such as tl2cgen's `predict` from the user's program."""
    definition = re.compile(r"^(?!static)\w.*? (?!radaredge_)(\w+)(?:\(.*\) \{|\[\] =)", re.MULTILINE)
    names = (name for source in sources for name in definition.findall(source.read_text(encoding="utf-8")))
    return ["-std=gnu23", f"-Dradaredge_forest={symbol}", *(f"-D{name}={symbol}_{name}" for name in names)]
