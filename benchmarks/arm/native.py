"""What our native code costs on a core."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from radaredge.export.native.library import compile_library
from radaredge.graph.model import Graph
from radaredge.recordings.samples import Floats

from .cycles import Cost, costs
from .emulator import Core, Stretch, run_native

_WINDOWS_A_STEP = 12


def whole(graph: Graph, sample: Floats, core: Core, half: bool) -> tuple[Cost, Floats]:
    """Also returns the scores."""
    printed, stretches = _traced(graph, sample, core, half, by_step=False)
    return costs(stretches, core)[0], np.array(printed[0].split(), np.float32)


def by_step(graph: Graph, sample: Floats, core: Core, half: bool) -> list[tuple[str, Cost]]:
    """A step of a frame graph comes once for each frame. Marking a step adds some 40 instructions to it."""
    (_, *names), stretches = _traced(graph, sample, core, half, by_step=True)
    steps = costs(stretches[:-1], core, _WINDOWS_A_STEP)
    if len(steps) != len(names):
        names = [f"call {number}" for number in range(len(steps))]
    return list(zip(names, steps, strict=True))


def _traced(
    graph: Graph, sample: Floats, core: Core, half: bool, by_step: bool
) -> tuple[list[str], list[Stretch]]:
    classes = [str(number) for number in range(graph.shapes[graph.outputs["scores"]][-1])]
    with tempfile.TemporaryDirectory() as scratch:
        compile_library(
            graph, replace(core.target, half=half), classes, library := Path(scratch, "library.so")
        )
        printed, stretches = run_native(core, library, sample.tobytes(), by_step)
    return printed.split("\n"), stretches
