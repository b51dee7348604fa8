"""A program -> a shared library with the C interface."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import halide as hl

from .driver import HEADER, render_driver
from .program import Program
from .target import Target
from .toolchain import cc


def build_library(
    program: Program, target: Target, classes: Sequence[str], library: Path, sources: Sequence[Path] = ()
) -> None:
    """`sources` are C files with the functions that the program calls besides its kernels."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        objects = _compile_kernels(program, target, folder)
        (folder / "weights.bin").write_bytes(program.weights)
        (folder / "driver.c").write_text(render_driver(program, target.unit, classes), encoding="utf-8")
        shutil.copy(HEADER, folder)
        for source in (folder / "driver.c", *sources):
            objects.append(f"{source.stem}.o")
            cc(target, folder, "-std=gnu23", "-c", source.resolve(), "-o", objects[-1])
        (folder / "exports").write_text(
            "{ global: radaredge_describe; radaredge_run; local: *; };", encoding="utf-8"
        )
        link = ["-shared", "-s", "-Wl,-z,defs", "-Wl,--version-script=exports", "-Wl,--gc-sections"]
        cc(target, folder, *link, *objects, "-o", "library.so")
        shutil.copy(folder / "library.so", library)


def _compile_kernels(program: Program, target: Target, folder: Path) -> list[str]:
    halide_target = hl.Target(f"{target.unit.halide}-no_asserts-no_bounds_query-no_runtime")
    objects = []
    for number, kernel in enumerate(program.kernels):
        if not kernel.c_function:
            objects.append(f"kernel{number}.o")
            output = {hl.OutputFileType.object: str(folder / objects[-1])}
            kernel.out.compile_to(output, kernel.parameters, f"radaredge_kernel{number}", halide_target)
    return objects
