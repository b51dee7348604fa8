"""A graph, written in one format and run in its runtime."""

import ctypes
import math
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from board_rig import qemu

from radaredge.api.exporting import board_target
from radaredge.edge.runtimes import open_runtime
from radaredge.export.native.integer_reference import int8_inputs, int8_outputs
from radaredge.export.native.library import compile_library
from radaredge.export.native.target import ISAS, Target, host_target
from radaredge.export.native.templates import HEADER
from radaredge.export.native.toolchain import cc
from radaredge.export.tflite import to_tflite
from radaredge.graph.onnx.writer import to_onnx

FORMATS = ("onnx", "tflite", "native")
HOST = host_target()
TARGETS = [
    Target(isa.halide + (isa.vnni_cpu[1] if isa.vnni_cpu else ""), isa.arch, frozenset(isa.needs))
    for isa in ISAS
]
# Every instruction set that this CPU can run, so that AVX2 code is tested on an AVX-512 machine too.
RUNNABLE = [target for target in TARGETS if target.arch == HOST.arch and HOST.features >= target.features]
EMULATED = [board_target(board) for board in ("pi4", "pi5", "pi-armhf")]


class StandIn(Target):
    """An instruction set's tiles, packing and sums in this CPU's instructions, as qemu lacks AVX-512."""

    @property
    def isa(self):
        return replace(super().isa, halide=HOST.isa.halide, needs=HOST.needs, vnni_cpu=HOST.isa.vnni_cpu)


STAND_INS = [
    StandIn(f"like-{isa.halide}", isa.arch, frozenset(isa.needs))
    for isa in ISAS
    if isa.lanes == 16 and not isa.vnni_cpu
][1:]
_MAIN = """
#include <stdio.h>
#include <stdlib.h>
#include "radaredge.h"
/* With two counts as arguments, each sample is followed by int8 inputs. */
int main(int argc, char **argv) {
    const radaredge_model *m = radaredge_describe();
    size_t inputs = argc > 1 ? atol(argv[1]) : 0, outputs = argc > 1 ? atol(argv[2]) : 0;
    size_t room = m->arena_bytes;
    float *sample = malloc(4 * m->sample_floats), *scores = malloc(4 * m->class_count);
    int8_t *given = malloc(inputs), *found = malloc(inputs + outputs), *arena = malloc(room);
    while (fread(sample, 4 * m->sample_floats, 1, stdin)) {
        if (radaredge_run(sample, 1, scores, NULL, arena, room)) return 1;
        fwrite(scores, 4, m->class_count, stdout);
        if (!fread(given, inputs, 1, stdin)) continue;
        if (radaredge_run_int8(sample, given, found, inputs, found + inputs, outputs, scores, arena, room))
            return 1;
        fwrite(found, 1, inputs + outputs, stdout);
    }
}
"""


def size_of(graph, names):
    return sum(math.prod(graph.shapes[name]) for name in names)


def write(kind, graph, folder, target=HOST):
    path = Path(folder, f"model.{'so' if kind == 'native' else kind}")
    if kind == "native":
        compile_library(graph, target, ["x"] * size_of(graph, [graph.scores]), path)
    else:
        path.write_bytes(to_onnx(graph).SerializeToString() if kind == "onnx" else to_tflite(graph))
    return path


def run_in(kind, graph, samples, target=HOST):
    """(n, *the output's shape without its leading axis)"""
    with tempfile.TemporaryDirectory() as folder:
        path = write(kind, graph, folder, target)
        if kind == "native" and target.arch != HOST.arch:
            found = np.frombuffer(_emulate(path, target, samples.tobytes()), np.float32)
        else:
            found = open_runtime(path, 1).run(samples)["scores"]
    return found.reshape(len(samples), *graph.shapes[graph.scores][1:])


def run_native_int8(graph, samples, given, target=HOST):
    """A row for each sample: its scores, what it was quantized to, and the int8 results of `given`."""
    inputs, outputs = size_of(graph, int8_inputs(graph)), size_of(graph, int8_outputs(graph))
    scores = size_of(graph, [graph.scores])
    row = np.dtype(
        [
            ("scores", np.float32, (scores,)),
            ("quantized", np.int8, (inputs,)),
            ("results", np.int8, (outputs,)),
        ]
    )
    with tempfile.TemporaryDirectory() as folder:
        path = write("native", graph, folder, target)
        if target.arch != HOST.arch:
            stream = b"".join(
                sample.tobytes() + own.tobytes() for sample, own in zip(samples, given, strict=True)
            )
            return np.frombuffer(_emulate(path, target, stream, inputs, outputs), row)
        rows, arena, size = np.zeros(len(samples), row), np.empty(2**24, np.uint8), ctypes.c_size_t
        for sample, own, quantized, results in zip(
            samples, given, rows["quantized"], rows["results"], strict=True
        ):
            assert not ctypes.CDLL(path).radaredge_run_int8(
                *(sample.ctypes, own.ctypes, quantized.ctypes, size(inputs), results.ctypes, size(outputs)),
                *(np.empty(scores, np.float32).ctypes, arena.ctypes, size(arena.size)),
            )
        rows["scores"] = open_runtime(path, 1).run(samples)["scores"]
    return rows


def _emulate(library, target, stream, *arguments):
    (library.parent / "main.c").write_text(_MAIN)
    cc(target, library.parent, "-I", HEADER.parent, "main.c", library, "-o", "main")
    command = [*qemu(target.arch, target.qemu_cpu), library.parent / "main", *map(str, arguments)]
    return subprocess.run(command, input=stream, capture_output=True, check=True).stdout
