"""Each format's files for one graph."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from ..edge.manifest import Build
from ..edge.variants import VARIANTS, Kind
from ..graph.model import Graph, UnsupportedError
from ..graph.onnx.writer import to_onnx
from ..recordings.input_spec import InputSpec
from ..system import machine
from .native.target import Target
from .onnx_int8 import for_onnx_runtime
from .onnx_int8.unsigned_weights import with_unsigned_weights
from .tflite import to_tflite


def applies_to(kind: Kind, graph: Graph, board: Target) -> bool:
    """Whether there is such a variant of the fp32 `graph` at all. If so, its absence needs a reason."""
    if kind.format == "treelite":
        return bool(graph.nodes_of("Forest"))
    return kind.precision != "fp16" or board.computes_in_half


def signed_file(kind: Kind) -> str | None:
    return "signed/model-int8.onnx" if (kind.format, kind.precision) == ("onnx", "int8") else None


def write_variant(
    name: str,
    graph: Graph,
    folder: Path,
    targets: Sequence[Target],
    classes: Sequence[str],
    spec: InputSpec | None = None,
) -> tuple[str, dict[str, Build]]:
    """Returns the main file, and for compiled code the build for each target.

    `spec` says which checks compiled code makes of a sample. Without it, only that of its range.
    """
    kind = VARIANTS[name]
    if kind.is_compiled:
        builds = _compile(kind, graph, folder, targets, classes, spec)
        return builds[targets[0].name].file, builds
    file = f"model-{kind.precision}.{kind.format}"
    if kind.format == "tflite":
        (folder / file).write_bytes(to_tflite(graph))
        return file, {}
    graph = for_onnx_runtime(graph)
    model = to_onnx(graph)
    if signed := signed_file(kind):
        (folder / signed).parent.mkdir(exist_ok=True)
        (folder / signed).write_bytes(model.SerializeToString())
        model = with_unsigned_weights(model, graph.scales)
    (folder / file).write_bytes(model.SerializeToString())
    return file, {}


def _compile(
    kind: Kind,
    graph: Graph,
    folder: Path,
    targets: Sequence[Target],
    classes: Sequence[str],
    spec: InputSpec | None,
) -> dict[str, Build]:
    for package in ("halide", "tl2cgen") if kind.format == "treelite" else ("halide",):
        if not machine.is_linux() or not find_spec(package):
            raise UnsupportedError(
                f"it needs {package}, on x86-64 Linux with Python 3.13 or older, and this is "
                f"{machine.description()}"
            )
    from .native.library import compile_library

    forests: list[Path] = []
    if kind.format == "treelite":
        from .treelite_c import write_treelite_source

        for number, node in enumerate(graph.nodes_of("Forest"), 1):
            forests.append(folder / "treelite" / (str(number) if forests else ""))
            write_treelite_source(node.attrs["forest"], forests[-1])
    builds = {}
    for place, target in enumerate(replace(target, half=kind.precision == "fp16") for target in targets):
        file = f"lib/{target.name}/libradaredge-{kind.name}.so"
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        archive = (folder / file).with_suffix(".a") if place == 0 else None
        compile_library(graph, target, classes, folder / file, spec, forests, archive)
        builds[target.name] = Build(file, target.arch, target.needs, target.glibc, target.qemu_cpu)
    return builds
