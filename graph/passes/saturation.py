"""A model that came quantized is a float graph whose values are clipped to the ranges of its scales.

Each such Max or Min has that scale's `step` and `zero` as attributes, so that int8 can round to it again.
"""

from collections.abc import Mapping
from dataclasses import replace

from ..builder import Builder
from ..model import Graph, Node, Scale
from ..operators import OPERATORS


def scale_clipped_to(node: Node) -> Scale | None:
    is_clip = node.op in ("Max", "Min") and "step" in node.attrs
    return Scale(node.attrs["step"], node.attrs["zero"]) if is_clip else None


def keeps_scale(node: Node) -> bool:
    """Whether it only moves or picks values."""
    return OPERATORS[node.op].int8 == "inherited" or node.op == "Concat"


def with_saturation_marked(graph: Graph, clips: Mapping[str, Scale]) -> Graph:
    """`clips` has the scale of each such node. Those that can change nothing are dropped.

    All from the first on is the network: the file has quantized it, whatever it may be.
    """
    builder = Builder.after(graph)
    renamed = {name: name for name in builder.shapes}
    on_scale: dict[str, Scale | None] = {}
    network: set[str] = set()
    for node in graph.nodes:
        inputs, scale = [renamed[name] for name in node.inputs], clips.get(node.name)
        if scale and (on_scale.get(inputs[0]) == scale or _follows_relu(builder, node, inputs[0])):
            renamed[node.name] = inputs[0]
            continue
        if scale:
            node = replace(node, attrs={"step": scale.step, "zero": scale.zero})
        if node.section != "head" and (scale or network.intersection(inputs)):
            node = replace(node, section="network")
            network.add(node.name)
        renamed[node.name] = made = builder.copy(node, inputs, None)
        sources = {on_scale.get(name) for name in inputs}
        if scale and node.op == "Min":  # which comes second
            on_scale[made] = scale
        elif keeps_scale(node) and len(sources) == 1:
            on_scale[made] = sources.pop()
    return builder.finish_like(graph, renamed.__getitem__)


def _follows_relu(builder: Builder, clip: Node, source: str) -> bool:
    producer = builder.nodes.get(source)
    is_rectified = producer is not None and (producer.op == "Relu" or "relu" in producer.attrs)
    return is_rectified and clip.op == "Max"  # every range holds zero
