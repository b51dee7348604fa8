import json
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
from command_line import radaredge, refusal
from windowed_model import CLASSES, LENGTH, RANGES, expected_scores, windowed_bundle

from recordings import noise

FRAMES = noise(14, RANGES, dtype=np.complex64)
STARTS = [0, 3, 6]
LABELS = [CLASSES[best] for best in expected_scores(FRAMES, STARTS).argmax(axis=1)]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return windowed_bundle(tmp_path_factory)


def test_predict_keeps_each_answer_on_one_line(bundle, tmp_path):
    np.savez(tmp_path / "a\tb\nc.npz", iq=FRAMES * 0, mine=FRAMES)
    lines = radaredge("predict", bundle, tmp_path, "--array", "mine").stdout.splitlines()
    assert [line.split("\t")[:2] for line in lines] == [
        [f"{tmp_path}/a\\tb\\nc.npz[{start}]", label.replace("\t", "\\t")]
        for start, label in zip(STARTS, LABELS, strict=True)
    ]


def test_json_stays_valid_after_a_bad_file(bundle, tmp_path):
    np.save(tmp_path / "a.npy", FRAMES)
    (tmp_path / "b.wav").touch()
    result = radaredge("predict", bundle, tmp_path, "--json")
    assert refusal(result).endswith("b.wav: is empty")
    assert [row["label"] for row in json.loads(result.stdout)] == LABELS


def test_stream_from_standard_input(bundle):
    result = radaredge("stream", bundle, input=FRAMES.tobytes() + b"x", text=False)
    *answers, bad = map(json.loads, result.stdout.splitlines())
    assert [(answer["frame"], answer["label"]) for answer in answers] == list(
        zip(STARTS, LABELS, strict=True)
    )
    assert (result.returncode, bad["event"], json.loads(result.stderr)["bad_frames"]) == (0, "bad", 1)
    assert "no answer" in refusal(radaredge("stream", bundle, "--encoding", "text", input="1,2\n"))


def test_udp_answers_at_once_and_reports_when_stopped(bundle):
    command = [sys.executable, "-m", "radaredge.cli", "stream", bundle, "udp://:0", "--idle", "30"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        host, port = json.loads(process.stderr.readline())["address"].removeprefix("udp://").split(":")
        assert host == "127.0.0.1"
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
            sender.sendto(FRAMES[:LENGTH].tobytes(), (host, int(port)))
        assert json.loads(process.stdout.readline())["label"] == LABELS[0]
        process.send_signal(signal.SIGTERM)
        assert json.loads(process.stderr.read())["frames"] == LENGTH
    assert process.returncode == 0


def test_inspect_reports_a_leak_and_fails_only_if_strict(tmp_path):
    data = tmp_path / "a.npz"
    np.savez(data, x=noise(2, 40)[[0, 1, 0]], y=["[b]car", "van", "[b]car"], split=["train", "train", "test"])
    result = radaredge("inspect", data)
    assert result.returncode == 0
    assert "[b]car" in result.stdout
    assert "Leak: sets of equal samples in more than one split: 1" in result.stdout
    strict = radaredge("inspect", data, "--strict", "--json")
    assert (strict.returncode, json.loads(strict.stdout)["samples"]) == (1, 3)
