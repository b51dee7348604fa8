"""Runs under the emulator: peers_guest.py FOLDER, which has set_ups.json and sample.npy.

Each set-up is one stretch of the trace, and prints "RESULT" with its scores or its error in JSON.
"""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Prepared = tuple[Callable[[], object], Callable[[], Any]]  # what is traced, and what then reads its scores


def litert(file: str, sample: Floats) -> Prepared:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(file, num_threads=1)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample)
    output = interpreter.get_output_details()[0]["index"]
    return interpreter._interpreter.Invoke, lambda: interpreter.get_tensor(output)


def onnx_runtime(file: str, sample: Floats) -> Prepared:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    output, binding = session.get_outputs()[0], session.io_binding()
    scores = np.empty(output.shape, np.float32)
    binding.bind_input(session.get_inputs()[0].name, "cpu", 0, np.float32, sample.shape, sample.ctypes.data)
    binding.bind_output(output.name, "cpu", 0, np.float32, scores.shape, scores.ctypes.data)
    session.run_with_iobinding(binding)  # its second run still plans memory
    return lambda: session._sess.run_with_iobinding(binding._iobinding, None), lambda: scores


def ncnn(file: str, sample: Floats, shape: list[int], half: bool, winograd: bool) -> Prepared:
    import ncnn

    net, pools = ncnn.Net(), (ncnn.UnlockedPoolAllocator(), ncnn.UnlockedPoolAllocator())
    net.opt.num_threads, net.opt.use_winograd_convolution = 1, winograd
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = half
    net.opt.blob_allocator, net.opt.workspace_allocator = pools
    if net.load_param(file) or net.load_model(str(Path(file).with_suffix(".bin"))):
        raise RuntimeError("ncnn cannot load it")
    given, scores = ncnn.Mat(sample.reshape(shape)).clone(), ncnn.Mat()
    _kept.append((pools, net, scores))  # freed in the wrong order, they crash

    def run() -> None:
        extractor = net.create_extractor()
        extractor.input("in", given)
        if extractor.extract("out", scores):
            raise RuntimeError("ncnn cannot run it")

    return run, lambda: np.array(scores)


def mnn(file: str, sample: Floats, half: bool) -> Prepared:
    import MNN

    interpreter = MNN.Interpreter(file)
    session = interpreter.createSession({"numThread": 1, "precision": "low" if half else "high"})
    source, output = interpreter.getSessionInput(session), interpreter.getSessionOutput(session, "scores")
    given, scores = (
        MNN.Tensor(array.shape, MNN.Halide_Type_Float, array, MNN.Tensor_DimensionType_Caffe)
        for array in (sample, np.zeros(output.getShape(), np.float32))
    )
    _kept.append(interpreter)

    def run() -> None:
        source.copyFrom(given)
        interpreter.runSession(session)
        output.copyToHostTensor(scores)

    return run, scores.getData


_kept: list[object] = []
_PEERS: dict[str, Callable[..., Prepared]] = {
    "LiteRT": litert,
    "ONNX Runtime": onnx_runtime,
    "ncnn": ncnn,
    "MNN": mnn,
}


def main(folder: Path) -> None:
    sample = np.load(folder / "sample.npy")
    os.getsid(0)  # resolved now, or the dynamic linker's lookup would count in the first stretch
    for set_up in json.loads((folder / "set_ups.json").read_text()):
        try:
            run, read = _PEERS[set_up["peer"]](set_up["file"], sample, **set_up["options"])
            run()
        except Exception as error:  # each peer has its own kinds
            print("\nRESULT", json.dumps({"error": str(error)}), flush=True)
            continue
        os.getppid()
        run()
        os.getsid(0)
        print("\nRESULT", json.dumps({"scores": np.ravel(read()).tolist()}), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
    os._exit(0)  # without freeing what is kept
