"""Nothing of ours calls out, and no dependency does so on our behalf."""

import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import onnxruntime
import pytest

from radaredge.edge import load
from radaredge.edge.runtimes.onnx import import_onnxruntime

BUNDLE = Path(__file__).parent / "fixtures/format-1/bundle"
# The hook ends the process before the step that it objects to, so even a failure sends nothing.
_WATCHED = """
import os, sys

def watch(event, arguments):
    could_load_it = event == "subprocess.Popen" or (event == "import" and arguments[0] == "onnxruntime")
    telemetry = could_load_it and os.environ.get("ORT_DISABLE_TELEMETRY") != "1"
    if telemetry or event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "urllib.Request"):
        print(event, arguments[0], file=sys.stderr, flush=True)
        os._exit(1)

sys.addaudithook(watch)
from radaredge.cli import main
main()
"""


def run_python(home, *arguments, **environment):
    # ONNX Runtime also keeps quiet under CI's variables, which would hide a fault.
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), **environment}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("variant", ["onnx-fp32", "tflite-fp32"])
def test_predict_opens_no_connection_and_leaves_no_device_id(tmp_path, variant):
    home, chip = tmp_path / "home", tmp_path / "chip.npy"
    home.mkdir()
    np.save(chip, np.random.default_rng(0).random(load(BUNDLE).manifest.input.shape))
    result = run_python(home, "-c", _WATCHED, "predict", BUNDLE, chip, "--variant", variant)
    assert result.returncode == 0, result.stderr
    assert not list(home.iterdir())


def test_a_user_may_turn_telemetry_on(tmp_path):
    script = "import os, radaredge.edge; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert run_python(tmp_path, "-c", script, ORT_DISABLE_TELEMETRY="0").stdout == "0\n"


@pytest.mark.parametrize(("setting", "silenced"), [("1", True), ("0", False)])
def test_an_onnxruntime_that_was_imported_first_is_silenced(monkeypatch, setting, silenced):
    monkeypatch.setattr(onnxruntime, "disable_telemetry_events", disable := Mock())
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", setting)
    import_onnxruntime()
    assert disable.called == silenced
