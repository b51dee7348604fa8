"""A float graph and a plan -> the int8 graph that every format writes."""

from ..builder import Builder
from ..model import Graph, Plan, Scale
from .saturation import scale_clipped_to


def apply_plan(graph: Graph, plan: Plan) -> Graph:
    graph = graph.with_constants(plan.constants)
    builder = Builder.after(graph)
    int8_nodes = set(plan.int8_nodes)
    converted: dict[tuple[str, Scale | None], str] = {}
    saturated: dict[str, str] = {}

    def at(name: str, scale: Scale | None) -> str:
        name = saturated.get(name, name)
        if scale and name in graph.constants:
            builder.scales[name] = scale  # no two nodes share a constant
        if builder.scales.get(name) == scale:
            return name
        if (name, scale) not in converted:
            label = f"{name}/{'int8' if scale else 'float'}"
            converted[name, scale] = builder.add("Convert", name, name=label, scale=scale)
        return converted[name, scale]

    for node in graph.nodes:
        builder.section = node.section
        if node.name in int8_nodes and (own := scale_clipped_to(node)):  # which that scale does by itself
            saturated[node.name] = at(node.inputs[0], own)
            continue
        # Concat only moves bytes, so its pieces must already be on its scale.
        scales = [
            plan.scales[node.name if node.op == "Concat" else name] if node.name in int8_nodes else None
            for name in node.inputs
        ]
        if node.op == "Recurrent" and node.inputs[0] in int8_nodes:  # its weights may follow its projection's
            scales[1] = plan.scales.get(node.inputs[1])
        inputs = [at(name, scale) for name, scale in zip(node.inputs, scales, strict=True)]
        builder.copy(node, inputs, plan.scales.get(node.name) if node.name in int8_nodes else None)
    return builder.finish_like(graph, lambda value: at(value, None))
