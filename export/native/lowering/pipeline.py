"""The passes, in their order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ....graph.builder import Builder
from ....graph.model import Graph, Node
from ....graph.passes.layout import channels_last
from ..integer_reference import dequantizers, quantizers
from ..target import ISA
from .attention import with_fused_attention
from .copies import with_copies
from .fourier import with_fourier_kernels
from .fusion import Group, fuse
from .half_precision import with_delicate_sums_in_float32
from .memory import Buffer, View, lay_out, plan_arena
from .program import BorderFill, Boundary, InputCheck, Program, Step
from .rewrites import rewritten

Permutation = tuple[int, ...]


def lower(graph: Graph, isa: ISA, check_input: bool = True) -> Program:
    graph = with_delicate_sums_in_float32(graph) if isa.half else graph
    graph, permutations = _channels_last(with_fourier_kernels(graph, isa))
    graph = graph if isa.half else with_fused_attention(graph)
    graph, widened = with_copies(rewritten(graph, isa), isa)
    views = lay_out(graph, isa, widened)
    sample = views[graph.input].buffer
    checks = [InputCheck(sample, View(Buffer(np.dtype(np.uint32), 1), 0, (1,)))] if check_input else []
    steps = (*checks, *_with_border_fills(fuse(graph, isa), views))

    outputs = [views[value].buffer for value in graph.outputs.values()]
    uses = [*(_buffers(step, views) for step in steps), outputs]
    offsets, arena_bytes = plan_arena(
        [[buffer for buffer in buffers if buffer.data is None and buffer is not sample] for buffers in uses]
    )
    # No pass adds, drops or reorders a conversion between float and int8, though it may rename one.
    boundaries = [
        _boundary(graph, views, steps, node, permutation)
        for node, permutation in zip(_conversions(graph), permutations, strict=True)
    ]
    count = len(quantizers(graph))
    return Program(
        isa, graph, views, steps, offsets, arena_bytes, tuple(boundaries[:count]), tuple(boundaries[count:])
    )


def _conversions(graph: Graph) -> list[Node]:
    return [*quantizers(graph), *dequantizers(graph)]


def _channels_last(graph: Graph) -> tuple[Graph, list[Permutation]]:
    """Also returns, for each of `_conversions`, the transpose that restores its order of axes."""
    # Outputs keep their order of axes. So as an output, a conversion gains just that transpose.
    extra = {f"conversion/{node.name}": node.name for node in _conversions(graph)}
    turned = channels_last(replace(graph, outputs={**graph.outputs, **extra}))
    restored = [turned.producers[turned.outputs[name]] for name in extra]
    permutations = [node.attrs.get("perm", tuple(range(len(turned.shapes[node.name])))) for node in restored]
    outputs = {name: value for name, value in turned.outputs.items() if name not in extra}
    return Builder.extending(turned).finish(**outputs), permutations


def _with_border_fills(groups: Sequence[Group], views: Mapping[str, View]) -> Iterator[Step]:
    filled: set[Buffer] = set()  # the pieces of a Concat share one
    for group in groups:
        buffer = views[group.last.name].buffer
        if buffer.border and buffer not in filled:
            filled.add(buffer)
            yield BorderFill(group.last.name, buffer)
        yield group


def _buffers(step: Step, views: Mapping[str, View]) -> list[Buffer]:
    if isinstance(step, Group):
        return [views[name].buffer for name in (*step.inputs, step.last.name)]
    return [step.buffer if isinstance(step, BorderFill) else step.largest.buffer]


def _boundary(
    graph: Graph, views: Mapping[str, View], steps: Sequence[Step], node: Node, permutation: Permutation
) -> Boundary:
    number, group = next(
        (number, step)
        for number, step in enumerate(steps)
        if isinstance(step, Group) and node.name in (member.name for member in step.nodes)
    )
    # Fusion lets nothing but copies follow a quantizer, and nothing come before a dequantizer.
    name, after_step = (
        (group.last.name, number) if node.name in graph.scales else (node.inputs[0], number - 1)
    )
    shape = tuple(graph.shapes[name][axis] for axis in permutation)
    return Boundary(after_step, views[name].transposed(permutation), shape)
