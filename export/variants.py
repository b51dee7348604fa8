"""Each format's files for one graph."""

import platform
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from ..edge.input_spec import InputSpec
from ..graph.model import Graph, UnsupportedError
from ..graph.onnx_writer import to_onnx
from .native.target import Target
from .tflite import to_tflite

Builds = dict[str, dict[str, str]]


def write_variant(
    name: str,
    graph: Graph,
    folder: Path,
    targets: Sequence[Target],
    classes: Sequence[str],
    spec: InputSpec | None = None,
) -> tuple[str, Builds]:
    """Returns the main file, and for compiled code the build for each target.

    `spec` says which checks compiled code makes of a sample. Without it, only that of its range.
    """
    kind, _, precision = name.partition("-")
    if kind in ("onnx", "tflite"):
        file = f"model-{precision}.{kind}"
        (folder / file).write_bytes(
            to_onnx(graph).SerializeToString() if kind == "onnx" else to_tflite(graph)
        )
        return file, {}
    for package in ("halide", "tl2cgen") if name == "treelite" else ("halide",):
        if sys.platform != "linux" or not find_spec(package):
            raise UnsupportedError(
                f"it needs {package}, on x86-64 Linux with Python 3.13 or older, and this is "
                f"{platform.machine()} {platform.system()} with Python {platform.python_version()}"
            )
    builds = _compile(name, graph, folder, targets, classes, spec)
    return builds[targets[0].name]["file"], builds


def _compile(
    name: str,
    graph: Graph,
    folder: Path,
    targets: Sequence[Target],
    classes: Sequence[str],
    spec: InputSpec | None,
) -> Builds:
    from .native.library import build_library
    from .native.program import lower

    sources: list[Path] = []
    if name == "treelite":
        from .treelite_c import write_treelite_source

        (forest,) = (node.attrs["forest"] for node in graph.nodes if node.op == "Forest")
        write_treelite_source(forest, folder / "treelite")
        sources = sorted((folder / "treelite").glob("*.c"))
    builds = {}
    for place, target in enumerate(replace(target, half=name == "native-fp16") for target in targets):
        program = lower(graph, target.unit, spec, forest_in_c=bool(sources))
        file = f"lib/{target.name}/libradaredge-{name}.so"
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        archive = (folder / file).with_suffix(".a") if place == 0 else None
        build_library(program, target, classes, folder / file, sources, archive)
        builds[target.name] = {
            "file": file,
            "arch": target.arch,
            "needs": " ".join(target.unit.needs),
            "glibc": target.glibc,
            "qemu_cpu": target.qemu_cpu,
        }
    return builds
