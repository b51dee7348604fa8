"""The converter writes a dilated Conv1D as a plain one on interleaved pieces. Here it is whole again."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .arrays import along, padded, picked, stacked, transposed
from .flatbuffer import Operator, Subgraph
from .layers import WEIGHT_ORDERS, Window, convolved
from .operation import Operation, Rule
from .tracing import Value

_GROWS, _SHRINKS = ("EXPAND_DIMS", "RESHAPE"), ("RESHAPE", "SQUEEZE")
_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
_CHAIN = (_GROWS, _CONVOLUTIONS, _SHRINKS, ("BATCH_TO_SPACE_ND",))  # after a SPACE_TO_BATCH_ND


def with_dilated_convolutions(graph: Subgraph) -> Subgraph:
    replaced: dict[int, Operator | None] = {}
    for chain in _chains(graph):
        split, _, conv, _, weave = chain
        inputs = (*split.inputs, weave.inputs[2], *conv.inputs[1:])
        replaced |= dict.fromkeys(map(id, chain))
        replaced[id(weave)] = Operator(f"DILATED_{conv.name}", inputs, weave.outputs, conv.options)
    operators = (replaced.get(id(operator), operator) for operator in graph.operators)
    return replace(graph, operators=tuple(filter(None, operators)))


def _chains(graph: Subgraph) -> Iterator[list[Operator]]:
    consumers = defaultdict(list)
    for operator in graph.operators:
        for place in operator.inputs:
            consumers[place].append(operator)
    for first in graph.operators:
        if first.name != "SPACE_TO_BATCH_ND" or len(graph.tensors[first.inputs[0]].shape) != 3:
            continue
        chain = [first]
        for names in _CHAIN:
            (made,) = chain[-1].outputs
            if len(consumers[made]) != 1 or consumers[made][0].name not in names or made in graph.outputs:
                break
            chain += consumers[made]
        else:
            window, kernel = Window.of(chain[2].options), graph.tensors[chain[2].inputs[1]].shape[1:3]
            if not window.is_same and {*window.strides, *window.dilations, kernel[0]} == {1}:
                yield chain


def _dilated(op: Operation) -> Value:
    (dilation,), (before, after), (first, dropped) = map(op.integers, (1, 2, 3))
    weight = transposed(op.inputs[4], WEIGHT_ORDERS[op.name.removeprefix("DILATED_")])
    unused = min(after, dropped)  # padding that only filled the last piece
    x = stacked([padded(op.x, np.array([(0, 0), (before, after - unused), (0, 0)]))], 1)
    y = picked(op.activated(convolved(x, weight, op.optional(5), Window((1, 1), (1, dilation), False))), 1, 0)
    return along(y, 1, slice(first, y.shape[1] - dropped + unused))


DILATED: dict[str, Rule] = {f"DILATED_{name}": _dilated for name in _CONVOLUTIONS}
