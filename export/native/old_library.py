"""A program -> a shared and a static library with the C interface."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import halide as hl

from ...graph.model import Graph
from ...recordings.input_spec import InputSpec
from .driver import HEADER, render_driver
from .program import Program, lower
from .target import Target
from .toolchain import cc, zig


def compile_library(
    graph: Graph,
    target: Target,
    classes: Sequence[str],
    library: Path,
    spec: InputSpec | None = None,
    sources: Sequence[Path] = (),
    archive: Path | None = None,
) -> None:
    build_library(lower(graph, target.unit, spec, bool(sources)), target, classes, library, sources, archive)


def build_library(
    program: Program,
    target: Target,
    classes: Sequence[str],
    library: Path,
    sources: Sequence[Path] = (),
    archive: Path | None = None,
) -> None:
    """`sources` are C files with the functions that the program calls besides its kernels."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        objects = _compile_kernels(program, target, folder)
        (folder / "weights.bin").write_bytes(program.weights)
        (folder / "driver.c").write_text(render_driver(program, target.unit, classes), encoding="utf-8")
        shutil.copy(HEADER, folder)
        prefixes = _prefixes(sources)
        for source in (folder / "driver.c", *sources):
            objects.append(f"{source.stem}.o")
            cc(target, folder, "-std=gnu23", *prefixes, "-c", source.resolve(), "-o", objects[-1])
        (folder / "exports").write_text(
            "{ global: radaredge_describe; radaredge_run; radaredge_time_steps; local: *; };",
            encoding="utf-8",
        )
        link = ["-shared", "-s", "-Wl,-z,defs", "-Wl,--version-script=exports", "-Wl,--gc-sections"]
        cc(target, folder, *link, *objects, "-o", "library.so")
        shutil.copy(folder / "library.so", library)
        if archive:
            zig(folder, "ar", "rcsD", "library.a", *objects)
            shutil.copy(folder / "library.a", archive)


def _prefixes(sources: Sequence[Path]) -> list[str]:
    """A static library cannot hide names such as tl2cgen's `predict` from the user's program."""
    definition = re.compile(r"^(?!static)\w.*? (?!radaredge_)(\w+)(?:\(.*\) \{|\[\] =)", re.MULTILINE)
    names = (name for source in sources for name in definition.findall(source.read_text(encoding="utf-8")))
    return [f"-D{name}=radaredge_forest_{name}" for name in names]


def _compile_kernels(program: Program, target: Target, folder: Path) -> list[str]:
    halide_target = hl.Target(f"{target.unit.halide}-no_asserts-no_bounds_query-no_runtime")
    objects = []
    for number, kernel in enumerate(program.kernels):
        if not kernel.c_function:
            objects.append(f"kernel{number}.o")
            output = {hl.OutputFileType.object: str(folder / objects[-1])}
            kernel.out.compile_to(output, kernel.parameters, f"radaredge_kernel{number}", halide_target)
    return objects
