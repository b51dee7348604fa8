"""ONNX Runtime's own int8 files, from `quantize_static`."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import onnx

from radaredge.edge.runtimes.onnx import import_onnxruntime
from radaredge.graph.model import Graph
from radaredge.graph.onnx.writer import to_onnx
from radaredge.recordings.samples import Floats

import_onnxruntime()
from onnxruntime import quantization  # noqa: E402

_TYPES = {"u8": quantization.QuantType.QUInt8, "s8": quantization.QuantType.QInt8}


class CalibrationReader(quantization.CalibrationDataReader):
    def __init__(self, name: str, samples: Floats) -> None:
        self._feeds = ({name: sample} for sample in samples[:, None])

    def get_next(self) -> dict[str, Floats] | None:
        return next(self._feeds, None)


def quantized_files(
    graph: Graph, original: Path | None, samples: Floats, folder: Path, activations: Sequence[str]
) -> dict[str, Path]:
    """Of the user's `original` if there is one, or else of our fp32 file. Only the network is quantized."""
    model = onnx.load(original) if original else to_onnx(graph)
    network = {node.name for node in graph.nodes if node.section == "network"}
    # Our writer names the main node of each layer, and its other nodes are next to that one.
    places = [place for place, node in enumerate(model.graph.node) if original or node.name in network]
    left_float = [
        node.name
        for place, node in enumerate(model.graph.node)
        if not places[0] <= place <= places[-1] or node.op_type == "Softmax"
    ]
    logging.getLogger().setLevel(logging.ERROR)
    files = {}
    with tempfile.TemporaryDirectory() as scratch:
        onnx.save(model, source := Path(scratch, "source.onnx"))
        quantization.quant_pre_process(
            source, prepared := Path(scratch, "model.onnx"), skip_symbolic_shape=True
        )
        for kind in activations:
            for per_channel in (True, False):
                name = f"quantize_static {kind} per {'channel' if per_channel else 'tensor'}"
                files[name] = folder / f"{name.replace(' ', '-')}.onnx"
                quantization.quantize_static(
                    prepared,
                    files[name],
                    CalibrationReader(model.graph.input[0].name, samples),
                    per_channel=per_channel,
                    activation_type=_TYPES[kind],
                    nodes_to_exclude=left_float,
                )
    return files
