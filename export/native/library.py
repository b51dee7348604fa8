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


def build_library(program: Program, target: Target, classes: Sequence[str], library: Path) -> None:
    halide_target = hl.Target(f"{target.unit.halide}-no_asserts-no_bounds_query-no_runtime")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        objects = [f"kernel{i}.o" for i in range(len(program.kernels))]
        for kernel, name in zip(program.kernels, objects, strict=True):
            symbol = f"radaredge_{name.removesuffix('.o')}"
            kernel.out.compile_to(
                {hl.OutputFileType.object: str(folder / name)}, kernel.parameters, symbol, halide_target
            )
        (folder / "weights.bin").write_bytes(program.weights)
        (folder / "driver.c").write_text(render_driver(program, target.unit, classes), encoding="utf-8")
        (folder / "exports").write_text(
            "{ global: radaredge_describe; radaredge_run; local: *; };", encoding="utf-8"
        )
        shutil.copy(HEADER, folder)
        cc(target, folder, "-std=gnu23", "-c", "driver.c", "-o", "driver.o")
        link = ["-shared", "-s", "-Wl,-z,defs", "-Wl,--version-script=exports", "-Wl,--gc-sections"]
        cc(target, folder, *link, "driver.o", *objects, "-o", "library.so")
        shutil.copy(folder / "library.so", library)
