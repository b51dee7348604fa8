"""A network -> ncnn's two files. Its wheel has neither converter nor quantizer.

The layers are of the kinds that pnnx and ncnn2int8 give: activations fused, int8 for convolutions and dense
layers with a symmetric scale for each input and each filter, and no floats between two convolutions.
"""

from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from radaredge.graph.executor import evaluate
from radaredge.graph.model import Graph, Node, UnsupportedError
from radaredge.recordings.samples import Floats

Params = dict[int, float | str]
_BINARY = {"Add": 0, "Sub": 1, "Mul": 2}
_FLOAT32_TAG, _ARRAY, _REQUANTIZED = bytes(4), -23300, 100


def write_ncnn(graph: Graph, stem: Path, calibration: Floats | None = None) -> None:
    """With `calibration` samples it is int8. The blobs are `in` and `out`."""
    gains = {} if calibration is None else _input_gains(graph, calibration)
    layers: list[str] = []
    weights = bytearray()
    unread: dict[str, list[str]] = {}

    def emit(kind: str, inputs: list[str], outputs: list[str], params: Params) -> None:
        fields = [kind, f"layer{len(layers)}", len(inputs), len(outputs), *inputs, *outputs]
        layers.append(" ".join(map(str, [*fields, *(f"{key}={value}" for key, value in params.items())])))

    def make(value: str, kind: str, inputs: list[str], params: Params) -> None:
        blob = "in" if value == graph.input else "out" if value == graph.scores else f"blob{len(layers)}"
        emit(kind, inputs, [blob], params)
        offer(value, blob)

    def offer(value: str, blob: str) -> None:
        """A blob has one reader."""
        readers = sum(node.inputs.count(value) for node in graph.consumers[value])
        unread[value] = [f"{blob}_{len(layers)}_{copy}" for copy in range(readers)] if readers > 1 else [blob]
        if readers > 1:
            emit("Split", [blob], unread[value], {})

    make(graph.input, "Input", [], {})
    for node in graph.nodes:
        inputs = [unread[name].pop() for name in node.inputs if name not in graph.constants]
        if node.op == "Reshape" and blob_shape(graph, node.name) == blob_shape(graph, node.inputs[0]):
            offer(node.name, inputs[0])
        elif node.op in ("Conv", "Dense"):
            kind, params, arrays = _weighted(graph, node, gains)
            weights += _FLOAT32_TAG + b"".join(np.asarray(array, np.float32).tobytes() for array in arrays)
            make(node.name, kind, inputs, params)
        elif node.attrs.get("relu"):
            kind, params = _layer(graph, node)
            emit(kind, inputs, [raw := f"blob{len(layers)}"], params)
            cap = node.attrs.get("cap")
            make(node.name, "Clip" if cap else "ReLU", [raw], {0: 0.0, 1: float(cap)} if cap else {})
        else:
            kind, params = _layer(graph, node)
            make(node.name, kind, inputs, params)
    blobs = sum(int(layer.split()[3]) for layer in layers)
    stem.with_suffix(".param").write_text("\n".join(["7767517", f"{len(layers)} {blobs}", *layers, ""]))
    stem.with_suffix(".bin").write_bytes(weights)


def blob_shape(graph: Graph, value: str) -> tuple[int, ...]:
    """(channels, rows, columns) or (values,). A sequence is an image of one row."""
    shape = graph.shapes[value][1:]
    if shape[0] == prod(shape) and all(node.op != "Conv" for node in graph.consumers[value]):
        return shape[:1]
    return (shape[0], 1, shape[1]) if len(shape) == 2 else shape


def _input_gains(graph: Graph, samples: Floats) -> dict[str, float]:
    inputs = {node.inputs[0] for node in graph.nodes if node.op in ("Conv", "Dense")}
    values = {
        name: samples if name == graph.input else evaluate(graph.ending_at(name), samples) for name in inputs
    }
    return {name: 127 / max(float(np.abs(own).max()), 1e-6) for name, own in values.items()}


def _weighted(graph: Graph, node: Node, gains: Mapping[str, float]) -> tuple[str, Params, list[Any]]:
    weights, attrs = graph.constants[node.inputs[1]], node.attrs
    arrays = [weights, graph.constants[node.inputs[2]] if node.inputs[2:] else np.zeros(len(weights))]
    params: Params = {0: len(weights), 9: 3 if "cap" in attrs else int(attrs.get("relu", False))}
    if "cap" in attrs:
        params[_ARRAY - 10] = f"2,0.0,{float(attrs['cap'])}"
    groups = attrs.get("groups", 1)
    if gains:
        # ncnn rounds float weights as it loads them.
        filters = np.abs(weights).reshape(groups if groups > 1 else len(weights), -1)
        arrays += [127 / np.maximum(filters.max(axis=1), 1e-6), gains[node.inputs[0]]]
        params[8] = 1 if groups > 1 else 2
        if node.op == "Conv" and (gain := _gain_of_next_convolutions(graph, node.name, gains)):
            arrays.append(gain)
            params[8] += _REQUANTIZED
    if node.op == "Dense":
        if len(graph.shapes[node.name]) != 2:
            raise UnsupportedError("a dense layer over several rows")
        return "InnerProduct", params | {1: 1, 2: weights.size}, arrays
    (top, left, bottom, right), (rows, columns) = attrs["pads"], attrs["dilations"]
    params |= _window(node, stride_key=3) | {2: columns, 12: rows, 5: 1, 6: weights.size}
    params |= {4: left, 14: top, 15: right, 16: bottom}
    return (
        ("ConvolutionDepthWise", params | {7: groups}, arrays)
        if groups > 1
        else ("Convolution", params, arrays)
    )


def _gain_of_next_convolutions(graph: Graph, value: str, gains: Mapping[str, float]) -> float | None:
    return gains[value] if {node.op for node in graph.consumers[value]} == {"Conv"} else None


def _window(node: Node, stride_key: int) -> Params:
    (rows, columns), (down, along) = node.attrs["kernel"], node.attrs["strides"]
    return {1: columns, 11: rows, stride_key: along, stride_key + 10: down}


def _layer(graph: Graph, node: Node) -> tuple[str, Params]:
    shape, attrs = graph.shapes[node.name], node.attrs
    constants = [graph.constants[name] for name in node.inputs[1:] if name in graph.constants]
    match node.op:
        case "Add" | "Sub" | "Mul" if not constants:
            return "BinaryOp", {0: _BINARY[node.op]}
        case "Add" | "Sub" | "Mul" if constants[0].size == 1:
            return "BinaryOp", {0: _BINARY[node.op], 1: 1, 2: f"{constants[0].item():e}"}
        case "MaxPool" | "AveragePool":
            top, left, bottom, right = attrs["pads"]
            pads: Params = {3: left, 13: top, 14: right, 15: bottom, 5: 1}
            return "Pooling", {0: int(node.op == "AveragePool"), **_window(node, stride_key=2), **pads}
        case "ReduceMean" if attrs["axes"] == tuple(range(2, len(shape))):
            return "Pooling", {0: 1, 4: 1}
        case "Pad" if len(shape) == 4 and not np.any(attrs["widths"][:2]):
            return "Padding", dict(enumerate((*attrs["widths"][2], *attrs["widths"][3])))
        case "Reshape":
            return "Reshape", dict(enumerate(reversed(blob_shape(graph, node.name))))
        case "Softmax":
            return "Softmax", {0: 0, 1: 1}
        case "Relu" | "Sigmoid":
            return node.op.replace("Relu", "ReLU"), {}
    raise UnsupportedError(f"this writer has no layer of ncnn for {node.name} ({node.op})")
