"""A float graph and a plan -> the int8 graph that every format writes."""

import numpy as np

from .builder import Builder
from .model import Graph, Node, Plan, Scale
from .operators import WEIGHTED


def apply_plan(graph: Graph, plan: Plan) -> Graph:
    builder = Builder.after(graph)
    int8_nodes = set(plan.int8_nodes)
    converted: dict[tuple[str, Scale | None], str] = {}

    def at(name: str, scale: Scale | None) -> str:
        if builder.scales.get(name) == scale:
            return name
        if (name, scale) not in converted:
            label = f"{name}/{'int8' if scale else 'float'}"
            converted[name, scale] = (
                builder.constant(graph.constants[name], label, scale)
                if name in graph.constants
                else builder.add("Convert", name, name=label, scale=scale)
            )
        return converted[name, scale]

    for node in graph.nodes:
        builder.section = node.section
        scales: list[Scale | None]
        if node.name not in int8_nodes:
            scales = [None] * len(node.inputs)
        elif node.op in WEIGHTED:
            source = plan.scales[node.inputs[0]]
            scales = [source, *parameter_scales(graph, node, source)]
        else:
            # Concat only moves bytes, so its pieces must already be on its scale.
            scales = [plan.scales[node.name if node.op == "Concat" else name] for name in node.inputs]
        inputs = [at(name, scale) for name, scale in zip(node.inputs, scales, strict=True)]
        builder.copy(node, inputs, plan.scales[node.name] if node.name in int8_nodes else None)
    return builder.finish(*(at(name, None) for name in graph.outputs))


def parameter_scales(graph: Graph, node: Node, source: Scale) -> tuple[Scale, Scale]:
    """Symmetric weights in [-127, 127] with a step for each output channel, and the int32 bias."""
    weight, bias = (graph.constants[name] for name in node.inputs[1:])
    steps = np.abs(weight).reshape(len(weight), -1).max(axis=1) / 127
    # A channel of (nearly) zero weights still needs a step that runtimes accept and that its bias fits.
    floor = max(float(steps.max()) * 2**-16, 1e-12)
    steps = np.maximum(np.maximum(steps, floor), np.abs(bias) / source.steps(0) * 2**-24).astype(np.float32)
    return Scale(tuple(steps.tolist())), Scale(tuple((steps * source.steps(0)).tolist()), bits=32)
