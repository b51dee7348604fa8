"""Two products around a softmax become one node, so that the scores never leave the L1 cache.

    Attention(keys, queries, values, *biases), with the attribute `gain`
    keys (..., keys, depth)   queries (..., depth, queries)   values (..., keys, width)
    biases (..., keys, queries)   result (..., width, queries)

Queries come last, where vectors lie. Then a narrow head fills them too, and the softmax needs no shuffles.
"""

from typing import NamedTuple

from ....graph.builder import Builder
from ....graph.model import Graph, Node

QUERIES_AT_ONCE = 16
_MOST_KEYS = 1024  # whose scores for those queries lie on the stack, twice


class _Pattern(NamedTuple):
    scores: Node
    gain: float
    biases: list[str]


def with_fused_attention(graph: Graph) -> Graph:
    builder = Builder.after(graph)
    renamed = {name: name for name in builder.shapes}
    for node in graph.nodes:
        builder.section = node.section
        if found := _attention_before(graph, node):
            queries, keys = (renamed[name] for name in found.scores.inputs)
            biases = [_transposed_copy(builder, renamed[name]) for name in found.biases]
            operands = [
                _transposed(builder, keys),
                _transposed_copy(builder, queries),
                renamed[node.inputs[1]],
            ]
            result = builder.add("Attention", *operands, *biases, name=node.name, gain=found.gain)
            renamed[node.name] = _transposed(builder, result)
        else:
            inputs = [renamed[name] for name in node.inputs]
            renamed[node.name] = builder.copy(node, inputs, graph.scales.get(node.name))
    return builder.finish_like(graph, renamed.__getitem__)


def _attention_before(graph: Graph, last: Node) -> _Pattern | None:
    """If this is `softmax(queries @ keys * gain + biases) @ values`, in float and with nothing else read."""

    def inner(name: str, *ops: str) -> Node | None:
        node = graph.producers.get(name)
        is_plain = node and node.op in ops and not node.ieee and not node.attrs.get("relu")
        return node if is_plain and name not in graph.scales and graph.only_consumer(name) else None

    softmax = inner(last.inputs[0], "Softmax")
    if last.op != "MatMul" or not softmax or last.inputs[1] == softmax.name:
        return None
    shape, gain, biases = graph.shapes[softmax.name], 1.0, []

    def is_scores(name: str) -> bool:
        return graph.shapes[name] == shape and bool(inner(name, "Add", "Div", "MatMul", "Mul"))

    name = softmax.inputs[0]
    while (add := inner(name, "Add")) and is_scores(add.inputs[0]):
        name = add.inputs[0]
        biases.append(add.inputs[1])
    while (scaling := inner(name, "Mul", "Div")) and is_scores(scaling.inputs[0]):
        factor = graph.constants.get(scaling.inputs[1])
        if factor is None or factor.size != 1 or not factor.item():
            return None
        name, gain = scaling.inputs[0], gain * factor.item() ** (1 if scaling.op == "Mul" else -1)
    scores = inner(name, "MatMul")
    if not scores or softmax.attrs["axis"] != len(shape) - 1 or graph.shapes[last.name][:-1] != shape[:-1]:
        return None
    queries, depth = graph.shapes[scores.inputs[0]][-2:]
    fits = queries >= QUERIES_AT_ONCE and depth > 1 and shape[-1] <= _MOST_KEYS
    return _Pattern(scores, gain, biases) if fits else None


def _transposed(builder: Builder, name: str) -> str:
    """With its last two axes swapped."""
    if name in builder.constants:
        return builder.constant(builder.constants[name].swapaxes(-1, -2), f"{name}/turned")
    *batch, rows, columns = range(len(builder.shapes[name]))
    return builder.add("Transpose", name, name=f"{name}/turned", perm=(*batch, columns, rows))


def _transposed_copy(builder: Builder, name: str) -> str:
    turned = _transposed(builder, name)
    return turned if name in builder.constants else builder.add("Convert", turned, name=f"{turned}/copy")
