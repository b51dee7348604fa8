"""Raw frames from files and serial ports, in Python and in the runner."""

import json
import os
import select
import subprocess
import sys
import termios
import time
from dataclasses import replace

import numpy as np
import pytest
from tiny_runs import tiny_run
from windowed_model import HOP, LENGTH, RANGES, expected_scores, windowed_bundle

from radaredge.edge.manifest import RUNNER
from radaredge.export.bundle import write_bundle
from recordings import noise

each_program = pytest.mark.parametrize("program", ["python", "runner"])


def command(program, bundle, value_type, *arguments):
    if program == "runner":
        return [bundle / RUNNER, "stream", "--type", value_type, *arguments]
    return [sys.executable, "-m", "radaredge.cli", "stream", bundle, "--encoding", value_type, *arguments]


def events(output):
    return [json.loads(line) for line in output.splitlines()]


@pytest.fixture(scope="module")
def cropping_bundle(tmp_path_factory):
    """It takes chips of 16x16, and its training chips were 24x24."""
    run, out = tiny_run(quantized=False), tmp_path_factory.mktemp("cropping") / "bundle"
    run = replace(run, input=replace(run.input, recorded_size=(24, 24)))
    write_bundle(run, out, lambda _: ({}, True), only=("native-fp32",))
    return out


def blobs(count, side):
    """A bright object on speckle."""
    rows, columns = np.indices((side, side)) - side / 2
    speckle = np.random.default_rng(0).integers(0, 40, (count, side, side))
    return (speckle + 200 * np.exp(-(rows**2 + columns**2) / 20)).astype(np.uint8)


@each_program
@pytest.mark.parametrize("count", [4, 5])
def test_chips_of_another_size_get_no_answers(cropping_bundle, tmp_path, program, count):
    """Four chips of 24x24 have the bytes of nine of 16x16."""
    blobs(count, 24).tofile(tmp_path / "raw")
    words = command(program, cropping_bundle, "uint8", tmp_path / "raw")
    result = subprocess.run(words, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "") and "24x24" in result.stderr
    assert len(events(subprocess.check_output([*words, "--frame-shape", "24x24"]))) == count


@each_program
def test_a_file_of_whole_frames_is_answered_and_no_other(cropping_bundle, tmp_path, program):
    blobs(9, 16).tofile(path := tmp_path / "raw")
    assert len(events(subprocess.check_output(command(program, cropping_bundle, "uint8", path)))) == 9
    path.write_bytes(path.read_bytes()[:-1])
    with path.open("rb") as redirected:
        result = subprocess.run(
            command(program, cropping_bundle, "uint8"), stdin=redirected, capture_output=True
        )
    assert (result.returncode, result.stdout) == (
        2,
        b"",
    ) and b"not whole frames of 256 bytes" in result.stderr


def test_the_runner_cuts_windows_around_bad_frames_as_python_does(tmp_path_factory):
    bundle, frames = windowed_bundle(tmp_path_factory), noise(90, RANGES, dtype=np.complex64)
    frames[[0, 20, 21, 47]] = np.nan
    python, runner = (
        [
            (event["event"], event["frame"], event.get("frames"), event.get("label"))
            for event in events(
                subprocess.check_output(command(program, bundle, "float32"), input=frames.tobytes() + b"x")
            )
        ]
        for program in ("python", "runner")
    )
    assert runner == python and len(runner) > 20


@each_program
def test_a_serial_port_is_set_up_and_never_echoes(tmp_path_factory, program):
    sensor, port = os.openpty()  # as after a reboot: lines are edited and echoed
    content = np.random.default_rng(0).integers(0, 256, 100 * RANGES * 4, np.uint8).tobytes()
    frames = np.frombuffer(content, "<i2").astype(np.float32).view(np.complex64).reshape(100, RANGES)
    starts = range(0, 100 - LENGTH + 1, HOP)
    words = command(program, windowed_bundle(tmp_path_factory), "int16", "--baud", "921600", os.ttyname(port))
    # A service leads its own session, so a port that it opened carelessly would become its terminal.
    with subprocess.Popen(words, stdout=subprocess.PIPE, start_new_session=True) as reader:
        try:
            deadline = time.monotonic() + 60
            while termios.tcgetattr(port)[4] != termios.B921600:
                assert reader.poll() is None and time.monotonic() < deadline
                time.sleep(0.01)
            os.write(sensor, content)
            found = [json.loads(reader.stdout.readline())["confidence"] for _ in starts]
            assert not select.select([sensor], [], [], 0)[0]
        finally:
            os.close(port)
            os.close(sensor)
    assert reader.returncode == 0
    np.testing.assert_allclose(found, expected_scores(frames, starts).max(axis=1), atol=1e-4)
