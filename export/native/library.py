"""A graph -> a shared and a static library with the C interface."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ...graph.model import Graph
from ...recordings.input_spec import InputSpec
from .codegen.driver import write_driver
from .codegen.kernels import compile_kernels
from .lowering.pipeline import lower
from .target import Target
from .templates import HEADER
from .toolchain import cc, zig

_EXPORTS = (
    "{ global: radaredge_describe; radaredge_run; radaredge_run_int8; radaredge_time_steps; local: *; };"
)


def compile_library(
    graph: Graph,
    target: Target,
    classes: Sequence[str],
    library: Path,
    spec: InputSpec | None = None,
    sources: Sequence[Path] = (),
    archive: Path | None = None,
) -> None:
    """`spec` says which checks are made of a sample. `sources` are C files that compute the forest."""
    program = lower(graph, target.isa, check_input=not (spec and spec.allow_missing))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        calls = compile_kernels(program, folder, forest_in_c=bool(sources))
        shutil.copy(HEADER, folder)
        prefixes = _prefixes(sources)
        for source in (write_driver(folder, program, calls, classes, spec), *sources):
            cc(target, folder, "-std=gnu23", *prefixes, "-c", source.resolve(), "-o", f"{source.stem}.o")
        objects = sorted(path.name for path in folder.glob("*.o"))
        (folder / "exports").write_text(_EXPORTS, encoding="utf-8")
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
