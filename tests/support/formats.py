"""A graph, written in one format and run in its runtime."""

import math
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from board_rig import qemu

from radaredge.edge.runtimes import open_runtime
from radaredge.export.native.driver import HEADER
from radaredge.export.native.library import build_library
from radaredge.export.native.program import lower
from radaredge.export.native.target import UNITS, Target, host_target
from radaredge.export.native.toolchain import cc
from radaredge.export.tflite import to_tflite
from radaredge.graph.onnx_writer import to_onnx
from radaredge.workflows.export import board_target

FORMATS = ("onnx", "tflite", "native")
HOST = host_target()
# Every vector unit that this CPU can run, so that AVX2 code is tested on an AVX-512 machine too.
RUNNABLE = [
    Target(unit.halide, unit.arch, frozenset(unit.needs))
    for unit in UNITS
    if unit.arch == HOST.arch and HOST.features >= set(unit.needs)
]
EMULATED = [board_target(board) for board in ("pi4", "pi5", "pi-armhf")]
_MAIN = """
#include <stdio.h>
#include <stdlib.h>
#include "radaredge.h"
int main(void) {
    const radaredge_model *m = radaredge_describe();
    float *sample = malloc(4 * m->sample_floats), *scores = malloc(4 * m->class_count);
    while (fread(sample, 4 * m->sample_floats, 1, stdin)) {
        if (radaredge_run(sample, 1, scores, NULL, malloc(m->arena_bytes), m->arena_bytes)) return 1;
        fwrite(scores, 4, m->class_count, stdout);
    }
}
"""


def write(kind, graph, folder, target=HOST):
    path = Path(folder, f"model.{'so' if kind == 'native' else kind}")
    if kind == "native":
        build_library(
            lower(graph, target.unit), target, ["x"] * math.prod(graph.shapes[graph.outputs[0]]), path
        )
    else:
        path.write_bytes(to_onnx(graph).SerializeToString() if kind == "onnx" else to_tflite(graph))
    return path


def run_in(kind, graph, samples, target=HOST):
    """(n, *the output's shape without its leading axis)"""
    with tempfile.TemporaryDirectory() as folder:
        path = write(kind, graph, folder, target)
        if kind == "native" and target.arch != HOST.arch:
            Path(folder, "main.c").write_text(_MAIN)
            cc(target, Path(folder), "-I", HEADER.parent, "main.c", path, "-o", "main")
            command = [*qemu(target.arch, target.qemu_cpu), Path(folder, "main")]
            found = np.frombuffer(
                subprocess.run(command, input=samples.tobytes(), capture_output=True, check=True).stdout,
                np.float32,
            )
        else:
            found = open_runtime(path, 1).run(samples)[0]
    return found.reshape(len(samples), *graph.shapes[graph.outputs[0]][1:])
