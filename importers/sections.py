"""Where an imported model's front end ends and its head begins. Only what lies between is quantized."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np
import onnx_ir as ir

from ..graph.builder import Builder
from ..graph.model import Graph, Node, Section, UnsupportedError
from ..graph.onnx.reader import SECTION_KEY
from ..graph.operators import WEIGHTED
from ..recordings.samples import Floats
from ..system.spelling import option

_FEWEST_BINS = 8


def front_end_nodes(model: ir.Model, last_names: Sequence[str]) -> set[ir.Node]:
    """The nodes that have these names or make values of these names, and all that lead to them."""
    named = {
        name: node for node in model.graph for name in (node.name, *(v.name for v in node.outputs)) if name
    }
    for name in last_names:
        if name not in named:
            nearest = ", ".join(get_close_matches(name, named, cutoff=0))
            raise UnsupportedError(
                f"it has no node {name!r} for {option('front_end_until')}; the nearest are {nearest}"
            )
    nodes = {named[name] for name in last_names}
    for node in reversed(model.graph):
        if node in nodes:
            nodes.update(node.predecessors())
    return nodes


def mark_front_end(model: ir.Model, last_names: Sequence[str]) -> None:
    if front_end := front_end_nodes(model, last_names):
        for node in model.graph:
            node.metadata_props[SECTION_KEY] = "front_end" if node in front_end else "network"


def last_computed(graph: Graph) -> Node | None:
    """The node whose values are the output, or some of them."""
    node = graph.producers.get(graph.scores)
    while node and node.op in ("Reshape", "Slice"):
        node = graph.producers.get(node.inputs[0])
    return node


def with_sections(graph: Graph) -> Graph:
    """All before the first learned layer is the front end, and a last softmax or sigmoid is the head.

    Nodes that the reader put in either stay there.
    """
    shape = graph.shapes[graph.scores]
    if sum(size > 1 for size in shape) > 1:
        raise UnsupportedError(f"its output has shape {shape}, not one score for each class")
    head, features = last_computed(graph), _before_trees(graph)
    builder = Builder.after(graph)
    sections: dict[str, Section] = {}
    spectra: set[str] = set()  # the values that come of a Fourier transform
    for node in graph.nodes:
        before = {sections.get(name) for name in node.inputs}
        is_transform = node.op in WEIGHTED and is_dft(graph.constants[node.inputs[1]])
        if is_transform or node.op == "Fourier" or spectra.intersection(node.inputs):
            spectra.add(node.name)
        is_fixed = is_transform or (node.name in spectra and _is_filter_bank(graph, node))
        if "head" in (*before, node.section) or (node is head and node.op in ("Softmax", "Sigmoid")):
            sections[node.name] = "head"
        elif node.section == "front_end" or node.name in features:
            sections[node.name] = "front_end"
        else:
            is_learned = node.op in (*WEIGHTED, "Forest") and not is_fixed
            sections[node.name] = "network" if is_learned or "network" in before else "front_end"
        marked = replace(node, section=sections[node.name], stays_float=node.stays_float or is_transform)
        builder.copy(marked, node.inputs, None)
    return builder.finish(builder.reshape(graph.scores, (1, max(shape, default=1))))


def _before_trees(graph: Graph) -> set[str]:
    """Rounding would carry a feature across its thresholds."""
    values = {node.inputs[0] for node in graph.nodes_of("Forest")}
    for node in reversed(graph.nodes):
        if node.name in values:
            values.update(node.inputs)
    return values


def is_dft(weight: Floats) -> bool:
    """Whether the rows are sinusoids of evenly spaced frequencies, under any window.

    Down each column, such rows obey r[k - 1] + r[k + 1] = c r[k]. Sines and cosines may take turns.
    """
    rows = weight.reshape(len(weight), -1)[:128, :1024]
    rows = rows / np.abs(rows).max(axis=0).clip(min=1e-30)
    return len(rows) >= _FEWEST_BINS and (_obeys_recurrence(rows) or _obeys_recurrence(rows[::2]))


def _obeys_recurrence(rows: Floats) -> bool:
    first, second, third, fourth = rows[:-3], rows[1:-2], rows[2:-1], rows[3:]
    is_telling = np.minimum(np.abs(second), np.abs(third)) > 0.1
    misfits = np.abs((first + third) * third - (second + fourth) * second)
    return bool(is_telling.mean() > 0.2 and (misfits[is_telling] < 0.01).mean() > 0.6)


def _is_filter_bank(graph: Graph, node: Node) -> bool:
    """Such as a mel scale's: sums of a spectrum's bins, which no training has given a sign or a bias."""
    if node.op not in WEIGHTED:
        return False
    weight, bias = (graph.constants[name] for name in node.inputs[1:])
    return bool(weight.min() >= 0 and not bias.any())
