"""The files that a case is timed in, and each way of running them here that gives the right scores."""

import hashlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import peers
from cases import RECIPES, network_alone, original_file, run_of
from quantized_by_onnx_runtime import quantized_files

from radaredge.edge import load
from radaredge.export.bundle import write_bundle
from radaredge.export.reference import references, tolerance_within
from radaredge.export.variants import write_variant
from radaredge.graph.onnx.writer import to_onnx
from radaredge.graph.run import Run
from radaredge.system.machine import architecture, has_vnni

OURS, OUR_FILE, QUANTIZE_STATIC = "ours", "our file", "quantize_static"
_INT8_TOLERANCE = tolerance_within(0.4, logits=False)  # what a self-test allows another runtime
_AGREEING_SHARE = {"fp32": 0.95, "int8": 0.8}  # each runtime rounds int8 in its own way
_STATIC_SAMPLES = 16


class Entry(NamedTuple):
    precision: str
    runtime: str
    source: str  # whose file it runs


@dataclass(frozen=True)
class Case:
    name: str
    kept: Path
    is_network_alone: bool = False

    @property
    def folder(self) -> Path:
        return self.kept / f"{self.name}{'-network' * self.is_network_alone}.files"

    @property
    def original(self) -> Path | None:
        return None if self.name in RECIPES else original_file(self.name, self.kept)

    def run(self) -> Run:
        run = run_of(self.name, self.kept)
        return network_alone(run) if self.is_network_alone else run


def write_files(case: Case) -> None:
    """Our files are rewritten each time. Those of `quantize_static` are kept until the model changes."""
    run = case.run()
    by_precision = references(run)
    case.folder.mkdir(exist_ok=True)
    native = [f"native-{precision}" for precision in by_precision]
    write_bundle(run, case.folder / "bundle", lambda _: ({}, True), only=native, search_vectors=False)
    for precision, reference in by_precision.items():
        for form in ("onnx",) if run.graph.nodes_of("Forest") else ("onnx", "tflite"):
            write_variant(f"{form}-{precision}", reference.graph, case.folder, [], run.classes)
    if "int8" in by_precision:
        # Our file is arranged for ONNX Runtime, which must not hold OpenVINO back.
        onnx.save(to_onnx(by_precision["int8"].graph), case.folder / "plain-int8.onnx")
        if not (static := _static_folder(case)).exists():
            (partial := static.with_suffix(".partial")).mkdir(exist_ok=True)
            samples = run.samples.calibration[:_STATIC_SAMPLES]
            quantized_files(run.graph, case.original, samples, partial, ["u8", "s8"])
            partial.rename(static)


def _static_folder(case: Case) -> Path:
    return case.folder / hashlib.sha256((case.folder / "model-fp32.onnx").read_bytes()).hexdigest()[:8]


def contestants(case: Case, run: Run) -> dict[Entry, list[peers.Call]]:
    samples, found = run.samples.calibration, {}
    for precision, reference in references(run).items():
        found[Entry(precision, OURS, OUR_FILE)] = [load(case.folder / "bundle", f"native-{precision}").scores]
        tolerance = _INT8_TOLERANCE if precision == "int8" else reference.tolerance
        expected = reference.scores(samples)
        for entry, call in _peers(case, run, precision):
            scores = np.concatenate([call(sample).copy() for sample in samples[:, None]])
            if tolerance.agreeing(scores, expected).mean() >= _AGREEING_SHARE[precision]:
                found.setdefault(entry, []).append(call)
            else:
                print(
                    f"{case.folder.stem}: {' '.join(entry)} gives wrong scores, and is left out",
                    file=sys.stderr,
                )
    return found


def _peers(case: Case, run: Run, precision: str) -> Iterator[tuple[Entry, peers.Call]]:
    has_trees = bool(run.graph.nodes_of("Forest"))
    for source, file in _onnx_files(case, precision):
        for call in peers.onnx_runtime(file, run.samples.calibration[:1]).values():
            yield Entry(precision, "ONNX Runtime", source), call
        if not has_trees:
            yield Entry(precision, "OpenVINO", source), peers.open_vino(file)["OpenVINO"]
    if not has_trees:
        yield (
            Entry(precision, "LiteRT", OUR_FILE),
            peers.litert(case.folder / f"model-{precision}.tflite")["LiteRT"],
        )


def _onnx_files(case: Case, precision: str) -> Iterator[tuple[str, Path]]:
    is_signed = precision == "int8" and (has_vnni() or architecture() == "aarch64")  # as `load` chooses
    yield OUR_FILE, case.folder / ("signed" if is_signed else "") / f"model-{precision}.onnx"
    if precision == "int8":
        yield "plain QDQ", case.folder / "plain-int8.onnx"
        yield from ((QUANTIZE_STATIC, file) for file in sorted(_static_folder(case).iterdir()))
    elif case.original:
        yield "original", case.original
