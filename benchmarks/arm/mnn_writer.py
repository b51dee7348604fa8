"""ONNX -> MNN's files, by its own converter and quantizer."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from radaredge.recordings.samples import Floats

INPUT = "sample"  # the quantizer takes the input's name for a file's
# The functions behind MNN's commands, which would report each use to its makers. They may crash.
_CONVERT = "import sys, _tools; _tools.mnnconvert(sys.argv)"
_QUANTIZE = "import sys, _tools; _tools.mnnquant(sys.argv)"


def convert(source: Path, out: Path) -> None:
    """Writes nothing where MNN cannot."""
    options = ("-f", "ONNX", "--modelFile", source, "--MNNModel", out, "--optimizePrefer", "2")
    subprocess.run([sys.executable, "-c", _CONVERT, *options], capture_output=True, check=False)


def quantize(source: Path, out: Path, method: str, samples: Floats, float_layers: list[str]) -> None:
    """Writes nothing where MNN cannot."""
    with tempfile.TemporaryDirectory() as scratch:
        for number, sample in enumerate(samples[:, None]):
            (folder := Path(scratch, "samples", str(number))).mkdir(parents=True)
            described = {"inputs": [{"name": INPUT, "shape": sample.shape}], "outputs": ["scores"]}
            (folder / "input.json").write_text(json.dumps(described))
            np.savetxt(folder / f"{INPUT}.txt", sample.ravel())
        settings = {
            "path": f"{scratch}/samples/",
            "input_type": "sequence",
            "used_sample_num": len(samples),
            "feature_quantize_method": method,
            "weight_quantize_method": "MAX_ABS",
            "batch_size": 1,
            "skip_quant_op_names": float_layers,
        }
        Path(scratch, "settings.json").write_text(json.dumps(settings))
        command = [sys.executable, "-c", _QUANTIZE, source.resolve(), out.resolve(), "settings.json"]
        subprocess.run(command, cwd=scratch, capture_output=True, check=False)
