"""The least time that this core could take: by its multiply-adds, or by reading the weights.

Convolutions are counted as direct ones, so code that uses Winograd's method can be faster than this.
"""

from functools import cache
from math import prod

import halide as hl
import numpy as np
from timing import interleaved

from radaredge.export.native.lowering.rewrites import rewritten
from radaredge.export.native.target import host_target
from radaredge.graph.model import Graph
from radaredge.graph.operators import WEIGHTED
from radaredge.graph.passes.layout import channels_last

_ISA = host_target().isa


def multiply_adds(graph: Graph) -> dict[bool, int]:
    """The counts, keyed by whether they are int8. Those of an FFT are not counted."""
    counts = {False: 0, True: 0}
    for node in graph.nodes:
        depth = (
            prod(graph.shapes[node.inputs[1]][1:])
            if node.op in WEIGHTED
            else graph.shapes[node.inputs[0]][-1]
            if node.op == "MatMul"
            else 0
        )
        counts[node.name in graph.scales] += depth * prod(graph.shapes[node.name])
    return counts


def limit_us(graph: Graph) -> float:
    # Where a rewrite needs fewer multiplications than the graph has, the limit is that of the rewrite.
    counts = min(
        multiply_adds(graph),
        multiply_adds(rewritten(channels_last(graph), _ISA)),
        key=lambda own: sum(own.values()),
    )
    # A dot-product instruction issues as often as a float one; the int16 form needs an add besides.
    arithmetic = (counts[False] + counts[True] / (4 if _ISA.group == 4 else 1)) / _floats_per_us()
    size = sum(array.size * (1 if name in graph.scales else 4) for name, array in graph.constants.items())
    return max(arithmetic, size / _bytes_per_us(size))


def _repeated_us(vectors: int, steps: int, repeats: int, reads: bool) -> float:
    width = vectors * _ISA.lanes
    data, total, out, lane = hl.ImageParam(hl.Float(32), 1), hl.Func(), hl.Func(), hl.Var()
    r = hl.RDom([(0, steps), (0, repeats)])
    total[lane] = hl.f32(lane)
    total[lane] = total[lane] + data[r.x * width + lane] if reads else total[lane] * data[r.x] + data[0]
    out[lane] = total[lane]
    out.bound(lane, 0, width).vectorize(lane)
    total.compute_root().store_in(hl.MemoryType.Register).vectorize(lane).update().reorder(
        lane, r.x, r.y
    ).vectorize(lane)
    call, result = out.compile_to_callable([data]), hl.Buffer(hl.Float(32), [width])
    values = hl.Buffer(hl.Float(32), [steps * width])
    values.fill(0.5)
    return interleaved({"": lambda _: call(values, result)}, [None])[""].median_us


@cache
def _floats_per_us() -> float:
    return 12 * _ISA.lanes * 256 * 1000 / _repeated_us(12, 256, 1000, reads=False)


def _bytes_per_us(size: int) -> float:
    step = 8 * _ISA.lanes * 4
    steps, repeats = max(1, size // step), int(np.ceil(3e7 / size))
    return steps * step * repeats / _repeated_us(8, steps, repeats, reads=True)
