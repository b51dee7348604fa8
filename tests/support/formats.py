"""A graph, written in one format and run in its runtime."""

import math
import tempfile
from pathlib import Path

from radaredge.edge.runtimes import open_runtime
from radaredge.export.native.library import build_library
from radaredge.export.native.program import lower
from radaredge.export.native.target import UNITS, Target, host_target
from radaredge.export.tflite import to_tflite
from radaredge.graph.onnx_writer import to_onnx

FORMATS = ("onnx", "tflite", "native")
HOST = host_target()
# Every vector unit that this CPU can run, so that AVX2 code is tested on an AVX-512 machine too.
RUNNABLE = [
    Target(unit.halide, unit.arch, frozenset(unit.needs))
    for unit in UNITS
    if unit.arch == HOST.arch and HOST.features >= set(unit.needs)
]


def write(kind, graph, folder, target=HOST):
    path = Path(folder, f"model.{'so' if kind == 'native' else kind}")
    if kind == "native":
        build_library(
            lower(graph, target.unit), target, ["x"] * math.prod(graph.shapes[graph.outputs[0]]), path
        )
    else:
        path.write_bytes(to_onnx(graph).SerializeToString() if kind == "onnx" else to_tflite(graph))
    return path


def run_in(kind, graph, samples, target=HOST, output=0):
    """(n, *the output's shape without its leading axis)"""
    with tempfile.TemporaryDirectory() as folder:
        found = open_runtime(write(kind, graph, folder, target), 1).run(samples)[output]
    return found.reshape(len(samples), *graph.shapes[graph.outputs[output]][1:])
