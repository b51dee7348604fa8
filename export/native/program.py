"""A graph as a list of kernel calls over one arena and one block of weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

from ...graph.model import Graph
from ...graph.operators import OPERATORS
from ...graph.passes.layout import channels_last
from ...recordings.input_spec import InputSpec
from .copies import with_copies
from .depthwise import define_depthwise
from .forest import define_forest
from .fusion import Group, fuse_groups
from .kernel import Kernel
from .layers import is_depthwise, is_product
from .maps import define_border, define_map
from .memory import Buffer, View, aligned, lay_out, plan_arena
from .products import Product
from .reductions import Reduction, define_input_check
from .rewrites import rewritten
from .target import Unit
from .values import Values


@dataclass(frozen=True)
class Call:
    kernel: int
    label: str
    addresses: tuple[str, ...]  # C expressions


@dataclass(frozen=True)
class Program:
    kernels: tuple[Kernel, ...]
    calls: tuple[Call, ...]
    weights: bytes
    arena_bytes: int
    input_floats: int
    outputs: tuple[tuple[str, int], ...]  # address, floats
    verdict: str | None  # where the first kernel leaves the bits of the sample's largest magnitude
    spec: InputSpec | None = None


def lower(graph: Graph, unit: Unit, spec: InputSpec | None = None, forest_in_c: bool = False) -> Program:
    check_input = not (spec and spec.allow_missing)
    graph = with_copies(rewritten(channels_last(graph), unit), unit)
    views = lay_out(graph, unit)
    kernels = (
        [define_input_check(Kernel(unit, "input check"), views[graph.input].buffer)] if check_input else []
    )
    bordered: set[Buffer] = set()
    for group in fuse_groups(graph):
        buffer = views[group[-1].name].buffer
        if buffer.border and buffer not in bordered:
            bordered.add(buffer)
            kernels.append(Kernel(unit, group[-1].name))
            define_border(kernels[-1], buffer)
        kernels.append(_define(graph, views, group, unit, forest_in_c))
    outputs = [(views[name], prod(graph.shapes[name])) for name in graph.outputs]
    return replace(assemble(kernels, views[graph.input].buffer, outputs, check_input), spec=spec)


def _define(graph: Graph, views: dict[str, View], group: Group, unit: Unit, forest_in_c: bool) -> Kernel:
    last = group[-1]
    values = Values(Kernel(unit, last.name), graph, views, group)
    if last.op == "Forest" and forest_in_c:
        values.kernel.stands_for("radaredge_forest", views[last.inputs[0]], views[last.name])
    elif last.op == "Forest":
        define_forest(values.kernel, last.attrs["forest"], views[last.inputs[0]], views[last.name])
    elif product := next((node for node in group if is_product(graph, node)), None):
        Product(values, product).write(last)
    elif depthwise := next((node for node in group if is_depthwise(graph, node)), None):
        define_depthwise(values, depthwise, last)
    elif OPERATORS[last.op].kind == "reduce":
        Reduction(values, last).write()
    else:
        define_map(values, last)
    return values.kernel


def assemble(
    kernels: Sequence[Kernel], source: Buffer, outputs: Sequence[tuple[View, int]], checked: bool
) -> Program:
    arguments = [kernel.arguments() for kernel in kernels]
    steps = [*arguments, [view for view, _ in outputs]]
    offsets, arena_bytes = plan_arena(
        [
            [view.buffer for view in step if view.buffer.data is None and view.buffer is not source]
            for step in steps
        ]
    )
    weights = bytearray()

    def address(view: View) -> str:
        buffer = view.buffer
        if buffer.data is not None and buffer not in offsets:
            offsets[buffer] = len(weights)
            weights.extend(buffer.data.tobytes().ljust(aligned(buffer.data.nbytes), b"\0"))
        base = "sample" if buffer is source else "arena" if buffer.data is None else "weights"
        return f"{base} + {offsets.get(buffer, 0) + view.offset * buffer.dtype.itemsize}"

    distinct: dict[tuple[object, ...], tuple[int, Kernel]] = {}
    calls = tuple(
        Call(
            distinct.setdefault(tuple(kernel.key), (len(distinct), kernel))[0],
            kernel.label,
            tuple(map(address, views)),
        )
        for kernel, views in zip(kernels, arguments, strict=True)
    )
    results = tuple((address(view), count) for view, count in outputs)
    return Program(
        tuple(kernel for _, kernel in distinct.values()),
        calls,
        bytes(weights),
        arena_bytes,
        source.size,
        results,
        calls[0].addresses[-1] if checked else None,
    )
