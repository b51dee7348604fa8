import subprocess
import sys
from pathlib import Path

import pytest

BUNDLE = Path(__file__).parents[1] / "fixtures/format-1/bundle"
_PROGRAM = """
import os, signal, sys, time
import numpy as np
from radaredge.edge import load

model = load(sys.argv[1], sys.argv[2], threads=2)
batch = np.random.default_rng(0).random((4, *model.manifest.input.shape))
expected = model.scores(batch)
time.sleep(0.2)  # until the runtime's threads sleep
if not (child := os.fork()):
    signal.alarm(10)
    sys.exit(not np.array_equal(model.scores(batch), expected))
sys.exit(os.waitpid(child, 0)[1] != 0)
"""


@pytest.mark.parametrize("variant", ["onnx-fp32", "tflite-fp32"])
def test_a_forked_child_of_a_threaded_model_scores_and_exits(variant):
    subprocess.run([sys.executable, "-c", _PROGRAM, BUNDLE, variant], check=True)
