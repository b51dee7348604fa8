"""Our int8 beside ONNX Runtime's quantize_static and TensorFlow's converter, on the same trained networks.

python benchmarks/converters.py TENSORFLOW_PYTHON [RUN DATA]...

Each gets the network alone and the same calibration samples. The network that is built to quantize
badly is always the last case.
"""

import json
import logging
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import peers
from onnxruntime import quantization
from quantized_by_onnx_runtime import CalibrationReader
from timing import interleaved, print_table

from radaredge.api.int8_planning import plan_within
from radaredge.datasets.collection import open_dataset
from radaredge.datasets.splits import test_rows
from radaredge.export.tflite import to_tflite
from radaredge.graph.executor import evaluate
from radaredge.graph.onnx.writer import to_onnx
from radaredge.graph.passes.int8 import apply_plan
from radaredge.graph.passes.layout import channels_last
from radaredge.graph.passes.sections import split_front_end
from radaredge.graph.run import Run, load_run
from radaredge.quantize.calibration import calibrate
from radaredge.train.task import Labelled

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from hard_network import hard_run, textures


def one_case(
    name: str, run: Run, test: Labelled, python: str, folder: Path
) -> tuple[list[object], list[object]]:
    front_end, network = split_front_end(run.graph)
    calibration, features = (evaluate(front_end, x) for x in (run.samples.calibration, test.x))
    ours = split_front_end(apply_plan(run.graph, run.plan or plan_within(run, 0.3)))[1]
    graphs = {
        "fp32": network,
        "int8": ours,
        "whole-int8": apply_plan(network, calibrate(network, calibration)),
    }
    for label, graph in graphs.items():
        (folder / f"{label}.tflite").write_bytes(to_tflite(graph))
    (folder / "fp32.onnx").write_bytes(to_onnx(network).SerializeToString())
    quantization.quantize_static(
        folder / "fp32.onnx",
        folder / "static.onnx",
        CalibrationReader("samples", calibration),
        per_channel=True,
    )
    plain = channels_last(network)
    (folder / "nodes.json").write_text(json.dumps([(n.name, n.op, n.inputs, n.attrs) for n in plain.nodes]))
    np.savez(folder / "arrays.npz", calibration=calibration, **plain.constants)
    subprocess.run(
        [python, Path(__file__).with_name("tensorflow_side.py"), folder], check=True, capture_output=True
    )

    calls = {
        label: peers.litert(folder / f"{label}.tflite")["LiteRT"] for label in (*graphs, "tensorflow-fp32")
    }
    try:
        calls["tensorflow-int8"] = peers.litert(folder / "tensorflow-int8.tflite")["LiteRT"]
    except RuntimeError as error:
        print(f"{name}: TensorFlow's int8 file is run without XNNPACK ({error})")
        plain_kernels = peers.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        calls["tensorflow-int8"] = peers.litert(folder / "tensorflow-int8.tflite", plain_kernels)["LiteRT"]
    calls["static"] = peers.onnx_runtime(folder / "static.onnx", features[:1])["ONNX Runtime"]
    answers = {
        label: np.array([call(x).argmax() for x in features[:, None]]) for label, call in calls.items()
    }
    assert (answers["tensorflow-fp32"] == answers["fp32"]).mean() > 0.999
    exact = (answers["fp32"] == test.y).mean() * 100
    losses = [
        f"{(own == test.y).mean() * 100 - exact:+.2f} ({(own != answers['fp32']).sum()})"
        for own in (answers[label] for label in ("int8", "static", "tensorflow-int8"))
    ]
    timed = ("fp32", "tensorflow-fp32", "whole-int8", "tensorflow-int8")
    times = interleaved({label: calls[label] for label in timed}, list(features[:64, None]))
    return [name, f"{len(test.y):,}", f"{exact:.2f} %", *losses], [name, *times.values()]


def main(python: str, pairs: list[str]) -> None:
    logging.disable(logging.WARNING)
    cases = {}
    for folder, data in zip(map(Path, pairs[::2]), map(Path, pairs[1::2]), strict=True):
        run = load_run(folder)
        rows = test_rows(open_dataset(data), run.origin.test_where)
        cases[run.origin.recipe["name"]] = run, Labelled.of(rows, run.input, run.classes)
    cases["built to quantize badly"] = hard_run(), Labelled(*textures(6000, 3))
    results = []
    for name, (run, test) in cases.items():
        with tempfile.TemporaryDirectory() as scratch:
            results.append(one_case(name, run, test, python, Path(scratch)))
    accuracy, speed = zip(*results, strict=True)
    print_table(
        ("Network", "Test rows", "fp32", "Ours: points (labels changed)", "quantize_static", "TensorFlow"),
        accuracy,
    )
    print_table(("Network, µs in LiteRT", "Our fp32", "TensorFlow's", "Our int8", "TensorFlow's"), speed)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
