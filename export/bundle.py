"""A run -> a bundle in which every variant has been run against its reference."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from ..edge import vectors
from ..edge.manifest import INT8_NOTES, SEEN, Manifest, Variant
from ..edge.runtimes import Outputs
from ..edge.runtimes.native import NativeRuntime
from ..edge.self_test import STREAMED_WINDOWS, streams_alike
from ..edge.variants import VARIANTS, Kind, Precision
from ..graph.model import Graph, UnsupportedError
from ..graph.operators import WEIGHTED
from ..graph.passes.input_layout import taking_recorded
from ..graph.run import Run
from ..system.errors import CheckError
from ..system.folders import check_replaceable, replacing_folder
from ..system.progress import Progress, Update, silent
from .bundle_files import owned_files, write_manifest
from .bundle_input import bundle_input
from .native.target import Target, host_target
from .packed_vectors import write_samples
from .reference import Reference, leeway, references
from .variants import applies_to, signed_file, write_variant
from .vectors import make_vectors
from .verification import Checked, Expectation, check_half_range, expectation, operation_count, verify

_TOOLS = {
    "ai_edge_litert": "ai-edge-litert",
    **{name: name for name in ("halide", "onnxruntime", "tl2cgen", "torch", "ziglang")},
}

_EMULATED_OPERATIONS, _EMULATED_ROWS = 10**8, (8, 512)  # for each variant

# A variant's outputs for the validation rows -> its measured accuracy, and whether that is within budget.
Validator = Callable[[Outputs], tuple[dict[str, float], bool]]
# A bundle, its manifest and a folder of test vectors -> the variants that passed under an emulator.
Emulator = Callable[[Path, Manifest, Path], Collection[str]]


def check_bundle_destination(out: Path) -> None:
    check_replaceable(out, owned_files, "bundle")


def write_bundle(
    run: Run,
    out: Path,
    validate: Validator,
    board: Target | None = None,
    progress: Progress = silent,
    emulate: Emulator | None = None,
    only: Sequence[str] = (),
    search_vectors: bool = True,
) -> None:
    """With every variant that the run and the board allow, unless `only` names some.

    A bundle that is only to be timed can do without `search_vectors`.
    """
    host = host_target()
    board = board or host
    # So that the workstation gives the answers that the board will give.
    twin = host.with_arithmetic_of(board)
    targets = [board] if host.runs_code_for(board) else [board, twin]
    variants, left_out, checks = {}, {}, []
    with replacing_folder(out, owned_files, "bundle") as folder:
        spec, by_precision = bundle_input(run), references(run)
        progress(Update("export", "making the test vectors"))
        test_vectors = make_vectors(run, by_precision, search_vectors)
        expected = expectation(run, by_precision["fp32"], spec, test_vectors)
        for kind in [VARIANTS[name] for name in only] or _kinds(expected.reference.graph, board):
            progress(Update("export", f"writing {kind.name}"))
            try:
                graph = taking_recorded(_graph_of(kind, by_precision, expected), spec)
                checked = _write_checked(kind, graph, folder, targets, run.classes, expected)
            except UnsupportedError as error:
                left_out[kind.name] = str(error)
                continue
            validation = slice(len(test_vectors), len(test_vectors) + len(run.samples.validation))
            accuracy, within_budget = validate(
                {name: rows[validation] for name, rows in checked.outputs.items()}
            )
            variants[kind.name] = replace(
                checked.variant, validation=accuracy, within_budget=within_budget or kind.precision == "fp32"
            )
            checks.append(checked)
        _write_vectors(folder, expected, checks, np.arange(len(test_vectors)))
        if run.plan and run.plan.notes:
            (folder / INT8_NOTES).write_text(json.dumps(run.plan.notes, indent=1), encoding="utf-8")
        np.save(folder / SEEN, run.samples.seen)
        manifest = Manifest(
            list(run.classes),
            spec,
            run.scores,
            board.name,
            variants,
            left_out,
            run.origin,
            _versions(),
            reached_classes=[
                run.classes[i] for i in np.unique(expected.scores[: len(test_vectors)].argmax(1))
            ],
        )
        if any(variant.builds for variant in variants.values()):
            from .native.runner import write_runner

            progress(Update("export", "writing the runner"))
            write_runner(folder, board, manifest)
            if emulate and board != host:
                # The user's rows stay outside the bundle's folder, even while it is being made.
                with TemporaryDirectory() as scratch:
                    _write_vectors(Path(scratch), expected, checks, _emulated_rows(expected, checks))
                    for name in emulate(folder, manifest, Path(scratch)):
                        variants[name].verified.append("qemu")
        write_manifest(manifest, folder)


def _kinds(graph: Graph, board: Target) -> list[Kind]:
    """The quickest to write come first, and the very first is fp32, as the validator expects."""
    precisions = ("fp32", "int8", "fp16")
    kinds = (kind for kind in VARIANTS.values() if applies_to(kind, graph, board))
    return sorted(kinds, key=lambda kind: (kind.is_compiled, kind.format, precisions.index(kind.precision)))


def _graph_of(kind: Kind, by_precision: Mapping[Precision, Reference], expected: Expectation) -> Graph:
    exact = expected.reference.graph
    layers = {node.op for node in exact.nodes if node.section == "network"}
    if kind.precision != "fp32" and "Forest" in layers and layers.isdisjoint(WEIGHTED):
        raise UnsupportedError("trees only compare and look up, so no layer gains from fewer bits")
    if kind.precision == "fp16":
        check_half_range(expected)
    if kind.precision != "int8":
        return exact
    if "int8" in by_precision:
        return by_precision["int8"].graph
    if any(node.op in WEIGHTED for node in exact.nodes):
        raise UnsupportedError("the run has no int8 scales; quantizing it with data sets them")
    raise UnsupportedError("it has no layer that can be int8")


def _write_checked(
    kind: Kind,
    graph: Graph,
    folder: Path,
    targets: Sequence[Target],
    classes: Sequence[str],
    expected: Expectation,
) -> Checked:
    """The last of the `targets` runs here. A variant that turns out unsupported leaves no file behind."""
    earlier = set(folder.rglob("*"))
    try:
        file, builds = write_variant(kind.name, graph, folder, targets, classes, expected.spec)
        variant = Variant(file, expected.reference.tolerance, ["host"], builds, signed_file=signed_file(kind))
        checked = verify(kind, variant, graph, folder, expected, targets[-1])
        if builds:
            _require_stream(kind, folder / builds[targets[-1].name].file, expected)
        return checked
    except UnsupportedError:
        for path in filter(Path.is_file, set(folder.rglob("*")) - earlier):
            path.unlink()
        raise


def _require_stream(kind: Kind, library: Path, expected: Expectation) -> None:
    spec, runtime = expected.spec, NativeRuntime(library, 1)
    if not streams_alike(runtime, spec.as_recorded(expected.samples[-STREAMED_WINDOWS:]), spec.window):
        raise CheckError(f"{kind.name} answers frames and whole windows differently; no bundle was written")


def _write_vectors(
    folder: Path, expected: Expectation, checks: Sequence[Checked], rows: NDArray[np.intp]
) -> None:
    (folder / vectors.SAMPLES).parent.mkdir()
    write_samples(folder, expected.spec.as_recorded(expected.samples[rows]), expected.spec)
    for checked in checks:
        for file, answers in checked.answers.items():
            answers[rows].tofile(folder / file)


def _emulated_rows(expected: Expectation, checks: Sequence[Checked]) -> NDArray[np.intp]:
    """The test vectors, and as many of the user's rows, evenly spread, as an emulator runs in seconds."""
    count = expected.vector_count
    is_safe = np.ones(len(expected.samples), bool)
    for checked in checks:
        is_safe &= checked.is_safe
    rows = count + np.flatnonzero(is_safe[count:])
    affordable = np.clip(_EMULATED_OPERATIONS // operation_count(expected.reference.graph), *_EMULATED_ROWS)
    rows = rows[np.linspace(0, len(rows) - 1, min(affordable, len(rows))).astype(int)]
    room, tolerance = leeway(expected.reference, expected.samples[rows], expected.logits), expected.tolerance
    return np.r_[:count, rows[room <= tolerance.absolute + tolerance.relative]]


def _versions() -> dict[str, str]:
    tools = (name for module, name in _TOOLS.items() if find_spec(module))
    return {name: version(name) for name in ("radaredge", *tools)}
