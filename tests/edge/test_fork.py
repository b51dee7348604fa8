import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from radaredge.edge import load
from radaredge.edge.runtimes import tflite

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


@pytest.mark.parametrize(("threads", "reopened"), [(1, 0), (2, 1)])
def test_a_child_gets_tflite_threads_of_its_own(monkeypatch, threads, reopened):
    """LiteRT survives without them, but the tflite-runtime of 32-bit boards hangs."""
    model = load(BUNDLE, "tflite-fp32", threads=threads)
    batch = np.random.default_rng(0).random((2, *model.manifest.input.shape))
    expected = model.scores(batch)
    monkeypatch.setattr(tflite, "open_interpreter", opener := Mock(wraps=tflite.open_interpreter))
    monkeypatch.setattr(tflite, "os", Mock(getpid=lambda: -1))
    for _ in range(2):
        np.testing.assert_array_equal(model.scores(batch), expected)
    assert opener.call_count == reopened
