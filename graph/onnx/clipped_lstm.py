"""An LSTM that clips its cell state, as TFLite's fused one does. ONNX's cannot, so there it is a Scan."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import compose, numpy_helper, parser

from ...recordings.samples import Floats
from ..model import Graph, Node, UnsupportedError
from ..recurrent import CELL_LIMIT
from .node import OnnxNode, Value

_NAME = "radaredge_clipped_lstm/step"
_STEP = """
    step (float[{batch}, {units}] h, float[{batch}, {units}] c, float[{batch}, {rows}] projected)
        => (float[{batch}, {units}] hidden, float[{batch}, {units}] cell, float[{batch}, {units}] output)
        <float low = {{-{limit}}}, float high = {{{limit}}}>
    {{
        sums = Gemm <transB = 1> (h, weight, projected)
        i, o, f, g = Split <axis = 1, num_outputs = 4> (sums)
        admit = Sigmoid (i)
        show = Sigmoid (o)
        keep = Sigmoid (f)
        candidate = Tanh (g)
        kept = Mul (keep, c)
        added = Mul (admit, candidate)
        total = Add (kept, added)
        cell = Clip (total, low, high)
        squashed = Tanh (cell)
        hidden = Mul (show, squashed)
        output = Identity (hidden)
    }}
"""


def scan_attributes(weight: Floats, batch: int, reverse: bool) -> dict[str, Any]:
    """Of a Scan from the first two states and the projected input to the last two and every output."""
    rows, units = weight.shape
    step: onnx.GraphProto = parser.parse_graph(
        _STEP.format(batch=batch, rows=rows, units=units, limit=CELL_LIMIT)
    )
    step.initializer.append(numpy_helper.from_array(weight, "weight"))
    step = compose.add_prefix_graph(step, _NAME.removesuffix("step"))  # no outer value may have these names
    step.name, directions = _NAME, [int(reverse)]
    return {
        "body": step,
        "num_scan_inputs": 1,
        "scan_input_directions": directions,
        "scan_output_directions": directions,
    }


def read_clipped_lstm(node: OnnxNode) -> list[Value | None]:
    """No other Scan is read."""
    step, (*states, projected) = node.attrs["body"], node.inputs
    if step.name != _NAME:
        raise UnsupportedError("operator Scan is not supported")
    weight = next(each for each in step if each.op_type == "Gemm").inputs[1].const_value.numpy()
    outputs = node.add(
        "Recurrent",
        projected,
        weight,
        np.zeros(len(weight)),
        np.concatenate(states, 1),
        cell="LSTM",
        activations=("Sigmoid", "Tanh", "Tanh"),
        linear_before_reset=False,
        reverse=bool(node.attrs["scan_input_directions"][0]),
        gives="hidden",
        clips_cell=True,
    )
    return [None, None, outputs]


def write_clipped_lstm(graph: Graph, node: Node, operands: list[str], emit: Callable[..., str]) -> str:
    """`operands` are the projection's three, the node's bias, and the first hidden and cell state."""
    x, weight, bias, recurrent_bias, *states = operands
    recurrent_weight = graph.constants[name := node.inputs[1]]
    if name in graph.scales:
        recurrent_weight = graph.integers(name) * graph.scales[name].steps(2)
    product = emit("MatMul", [x, emit("Transpose", [weight])])
    projected = emit("Add", [product, emit("Add", [bias, recurrent_bias])])
    attributes = scan_attributes(recurrent_weight, graph.shapes[node.name][1], node.attrs["reverse"])
    return emit("Identity", [emit("Scan", [*states, projected], place=2, **attributes)])
