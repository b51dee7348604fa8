"""A run -> a bundle in which every variant has been run against its reference."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ..edge import vectors
from ..edge.folders import check_replaceable, replacing_folder
from ..edge.manifest import INT8_NOTES, SEEN, Manifest, Variant, owned_files, precision_of, write_manifest
from ..edge.samples import Floats
from ..graph.input_layout import taking_recorded
from ..graph.model import UnsupportedError
from ..graph.operators import WEIGHTED
from ..graph.run import Run
from .bundle_input import bundle_input
from .native.target import Target, host_target
from .reference import references
from .variants import write_variant
from .verification import expectations, verify

_TOOLS = {
    "ai_edge_litert": "ai-edge-litert",
    **{name: name for name in ("halide", "onnxruntime", "tl2cgen", "torch", "ziglang")},
}

_LACKING = {
    "int8": "the run has no int8 scales; `radaredge quantize` sets them from data",
    "fp16": "the network's values come too near the end of float16's range",
}

# A variant's outputs for the validation rows -> its measured accuracy, and whether that is within budget.
Judge = Callable[[Sequence[Floats]], tuple[dict[str, float], bool]]
# A folder and its manifest -> the variants whose code for the board passed under an emulator.
Emulator = Callable[[Path, Manifest], Collection[str]]


def check_bundle_destination(out: Path) -> None:
    check_replaceable(out, owned_files, "bundle")


def write_bundle(
    run: Run,
    out: Path,
    judge: Judge,
    board: Target | None = None,
    announce: Callable[[str], None] = lambda _: None,
    emulate: Emulator = lambda *_: (),
    only: Sequence[str] = (),
) -> None:
    """With every variant that the run and the board allow, unless `only` names some."""
    host = host_target()
    board = board or host
    targets = [board] if board == host or host.runs_code_for(board) else [board, host]
    variants, left_out = {}, {}
    with replacing_folder(out, owned_files, "bundle") as folder:
        names = only or _variant_names(run, board)
        spec = bundle_input(run)
        expected = expectations(run, references(run), half="native-fp16" in names)
        (folder / vectors.SAMPLES).parent.mkdir()
        for name in names:
            if (own := expected.get(precision_of(name))) is None:
                has_layers = (
                    any(node.op in WEIGHTED for node in run.graph.nodes) or precision_of(name) != "int8"
                )
                left_out[name] = (
                    _LACKING[precision_of(name)] if has_layers else "it has no layer that can be int8"
                )
                continue
            announce(name)
            try:
                graph = taking_recorded(own.reference.graph, spec)
                file, builds = write_variant(name, graph, folder, targets, run.classes, spec)
            except UnsupportedError as error:
                left_out[name] = str(error)
                continue
            variant = Variant(file, own.tolerance, ["host"], builds)
            outputs = verify(name, variant, folder, own, [host], spec)
            validation, within_budget = judge(
                [output[own.vector_count :][: len(run.samples.validation)] for output in outputs]
            )
            variants[name] = replace(
                variant, validation=validation, within_budget=within_budget or precision_of(name) == "fp32"
            )
            spec.as_recorded(own.samples[: own.vector_count]).tofile(folder / vectors.SAMPLES)
            own.scores[: own.vector_count].tofile(folder / vectors.scores_file(name))
        if run.plan and run.plan.notes:
            (folder / INT8_NOTES).write_text(json.dumps(run.plan.notes, indent=1), encoding="utf-8")
        np.save(folder / SEEN, run.samples.seen)
        versions = {
            name: version(name)
            for name in ("radaredge", *(name for module, name in _TOOLS.items() if find_spec(module)))
        }
        manifest = Manifest(
            list(run.classes), spec, run.scores, board.name, variants, left_out, run.origin, versions
        )
        if any(variant.builds for variant in variants.values()):
            from .native.runner import write_runner

            announce("the runner")
            write_runner(folder, board, variants, run.scores == "logits", spec)
            for name in emulate(folder, manifest) if board != host else ():
                variants[name].verified.append("qemu")
        write_manifest(manifest, folder)


def _variant_names(run: Run, board: Target) -> Sequence[str]:
    if run.forest is not None:
        return ("onnx-fp32", "native-fp32", "treelite")
    names = [f"{kind}-{precision}" for kind in ("onnx", "tflite", "native") for precision in ("fp32", "int8")]
    return [*names, "native-fp16"] if board.computes_in_half else names
