"""Runs a .tflite file in LiteRT. It is a program of its own, because a damaged file can crash LiteRT.

Its argument is a folder with model.tflite and inputs.npz. It adds outputs.npz. Each array has a row for each
run, and is named by its place among the model's tensors.
"""

import sys
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def run(folder: Path) -> None:
    # XNNPACK refuses some files that the converter writes.
    interpreter = Interpreter(
        model_content=(folder / "model.tflite").read_bytes(),
        num_threads=1,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    inputs = {int(place): rows for place, rows in np.load(folder / "inputs.npz").items()}
    for place, rows in inputs.items():
        interpreter.resize_tensor_input(place, rows.shape[1:])
    interpreter.allocate_tensors()
    outputs: dict[str, list[np.ndarray]] = {
        str(each["index"]): [] for each in interpreter.get_output_details()
    }
    for row in zip(*inputs.values(), strict=True):
        interpreter.reset_all_variables()  # a fused LSTM would go on from the last sample's state
        for place, values in zip(inputs, row, strict=True):
            interpreter.set_tensor(place, values)
        interpreter.invoke()
        for name, results in outputs.items():
            results.append(interpreter.get_tensor(int(name)))
    np.savez(folder / "outputs.npz", **{name: np.stack(rows) for name, rows in outputs.items()})  # type: ignore[arg-type]


if __name__ == "__main__":
    run(Path(sys.argv[1]))
