"""The files and options with which each peer is tried."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from quantized_by_onnx_runtime import quantized_files

from radaredge.export.onnx_int8 import for_onnx_runtime
from radaredge.export.reference import references
from radaredge.export.tflite import to_tflite
from radaredge.graph.model import UnsupportedError
from radaredge.graph.onnx.writer import to_onnx
from radaredge.graph.passes.fourier import with_matrix_products
from radaredge.graph.run import Run

from . import mnn_writer
from .ncnn_writer import blob_shape, write_ncnn

_CALIBRATION_SAMPLES = 16


@dataclass(frozen=True)
class SetUp:
    precision: str
    file: Path
    options: dict[str, Any] = field(default_factory=dict)  # of the peer's function in peers_guest.py

    @property
    def needs_half(self) -> bool:
        return self.precision == "fp16" or self.options.get("half", False)

    def __str__(self) -> str:
        return " ".join([self.file.stem, *(name for name, value in self.options.items() if value is True)])


def _litert(run: Run, original: Path | None, folder: Path) -> Iterator[SetUp]:
    files = {precision: to_tflite(reference.graph) for precision, reference in references(run).items()}
    for precision, content in {**files, "fp16": _allowing_half(files["fp32"])}.items():
        (file := folder / f"{precision}.tflite").write_bytes(content)
        yield SetUp(precision, file)


def _allowing_half(content: bytes) -> bytes:
    """With this metadata, XNNPACK computes in float16 where the CPU can."""
    model, builder = schema.ModelT.InitFromPackedBuf(content), flatbuffers.Builder()
    entry = schema.MetadataT(name="reduced_precision_support", buffer=len(model.buffers))
    model.metadata = [*(model.metadata or []), entry]
    model.buffers.append(schema.BufferT(data=np.frombuffer(b"fp16accfp16", np.uint8)))
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _onnx_runtime(run: Run, original: Path | None, folder: Path) -> Iterator[SetUp]:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    for precision, reference in references(run).items():
        onnx.save(to_onnx(reference.graph), file := folder / f"{precision}.onnx")
        yield SetUp(precision, file)
    onnx.save(to_onnx(for_onnx_runtime(references(run)["int8"].graph)), file := folder / "int8-shipped.onnx")
    yield SetUp("int8", file)
    if original:
        yield SetUp("fp32", original)
    half = convert_float_to_float16(to_onnx(run.graph), keep_io_types=True)
    onnx.save(half, file := folder / "fp16.onnx")
    yield SetUp("fp16", file)
    samples = run.samples.calibration[:_CALIBRATION_SAMPLES]
    for file in quantized_files(run.graph, original, samples, folder, ["s8"]).values():
        yield SetUp("int8", file)


def _ncnn(run: Run, original: Path | None, folder: Path) -> Iterator[SetUp]:
    try:
        write_ncnn(run.graph, folder / "fp32")
    except UnsupportedError:
        return
    write_ncnn(run.graph, folder / "int8", run.samples.calibration[:_CALIBRATION_SAMPLES])
    shape = blob_shape(run.graph, run.graph.input)
    has_winograd = any(
        node.attrs["kernel"] == (3, 3) and node.attrs["strides"] == (1, 1) and node.attrs["groups"] == 1
        for node in run.graph.nodes_of("Conv")
    )
    for precision, half in (("fp32", False), ("fp16", True), ("int8", False), ("int8", True)):
        file = folder / ("int8.param" if precision == "int8" else "fp32.param")
        # Winograd's method is its default, but can lose to dot-product instructions.
        for winograd in (True, False) if has_winograd and precision == "int8" else (True,):
            yield SetUp(precision, file, {"shape": shape, "half": half, "winograd": winograd})


def _mnn(run: Run, original: Path | None, folder: Path) -> Iterator[SetUp]:
    graph, samples = with_matrix_products(run.graph), run.samples.calibration[:_CALIBRATION_SAMPLES]
    model = to_onnx(graph)
    for node in model.graph.node:
        node.input[:] = [mnn_writer.INPUT if name == graph.input else name for name in node.input]
    model.graph.input[0].name = mnn_writer.INPUT
    onnx.save(model, source := folder / "fp32.onnx")
    mnn_writer.convert(source, floats := folder / "fp32.mnn")
    float_layers = [node.name for node in graph.nodes if node.section != "network"]
    set_ups = [SetUp("fp32", floats, {"half": False}), SetUp("fp16", floats, {"half": True})]
    for method in ("EMA", "KL"):  # each fails on some networks
        mnn_writer.quantize(floats, integers := folder / f"{method}.mnn", method, samples, float_layers)
        set_ups += [SetUp("int8", integers, {"half": half}) for half in (False, True)]
    yield from (set_up for set_up in set_ups if set_up.file.exists())


# Each writes its files into a folder of its own. `original` is the ONNX file that was imported.
PEERS: dict[str, Callable[[Run, Path | None, Path], Iterator[SetUp]]] = {
    "LiteRT": _litert,
    "ONNX Runtime": _onnx_runtime,
    "ncnn": _ncnn,
    "MNN": _mnn,
}
