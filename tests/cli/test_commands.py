import json
from dataclasses import replace

import numpy as np
import pytest
from command_line import radaredge, refusal
from PIL import Image
from tiny_runs import CLASSES, chips, tiny_run

from radaredge import api
from radaredge.graph.model import Scale
from radaredge.graph.run import save_run


@pytest.fixture
def data(tmp_path):
    """Test chips, a class that the bundle lacks, and six chips that it was trained on."""
    fresh, labels = chips(30, seed=5)
    rows = [
        (chip, CLASSES[label], "test")
        for chip, label in zip([*fresh, *chips(96, 1)[0][:6]], [*labels, 0, 1, 2, 0, 1, 2], strict=True)
    ]
    rows += [(fresh[0] // 2, "boat", "test"), (fresh[1] // 2, "car", "extra")]
    for place, (chip, _, _) in enumerate(rows):
        Image.fromarray(chip[0].astype(np.uint8)).save(tmp_path / f"{place}.png")
    lines = [
        f"{place}.png,{label},{split},{15 * (1 + place % 2)}" for place, (_, label, split) in enumerate(rows)
    ]
    (tmp_path / "manifest.csv").write_text("\n".join(["path,label,split,depression", *lines]))
    return tmp_path


def test_compare(tiny_bundle, data):
    result = radaredge(
        "compare",
        tiny_bundle,
        "--data",
        data,
        "--by",
        "Depression",
        "--snr",
        "30,-30",
        "--max-drop",
        0,
        "--json",
    )
    assert result.returncode == 0
    report = json.loads(result.stdout)
    assert (report["rows"], report["rows_left_out"]) == (30, {"seen_in_training": 6, "of_other_classes": 1})
    assert [(row["accuracy"], row["labels_changed"], row["recall"]["tank"]) for row in report["results"]] == [
        (1, 0, 1)
    ] * 6
    assert all(row["file_bytes"] > 1000 for row in report["results"])
    assert [(group["value"], group["rows"]) for group in report["by"]["groups"]] == [("15", 15), ("30", 15)]
    clean, drowned = (line["accuracy"]["native-int8"] for line in report["snr"])
    assert clean == 1 and drowned < 0.7
    text = radaredge("compare", tiny_bundle, "--data", data, "--split", "extra", "--by", "label").stdout
    assert "1 samples" in text and "0.00 %" in text.splitlines()[-1]


def test_compare_fails_a_variant_that_loses_too_much(data):
    run = tiny_run()
    save_run(
        replace(run, plan=replace(run.plan, scales={**run.plan.scales, "classifier": Scale(50.0)})),
        data / "run",
    )
    api.export(data / "run", data / "bundle")
    result = radaredge("compare", data / "bundle", "--data", data, "--max-drop", 1)
    assert result.returncode == 1
    assert "native-int8 loses 66.67" in result.stderr
    assert "1.png" in result.stdout


def test_bad_input_gets_one_line_and_exit_2(tiny_bundle, tiny_run_folder, bundle_copy, data):
    (data / "cut.png").write_bytes((data / "0.png").read_bytes()[:60])
    Image.new("L", (15, 30)).save(data / "small.png")
    np.save(data / "nan.npy", np.full((16, 16), np.nan))
    np.save(data / "line.npy", np.zeros(7))
    np.savez(data / "lone.npz", x=np.zeros((5, 64, 64)), y=[0, 0, 0, 0, 1])
    (bundle_copy / "model-int8.onnx").write_bytes(b"")
    for arguments, cause in {
        ("predict", data / "nowhere", data / "0.png"): "nowhere: no such folder",
        ("predict", tiny_bundle, data / "cut.png"): "cut.png",
        ("predict", tiny_bundle, data / "small.png"): "small.png: a chip of 30x15 is too small",
        ("predict", tiny_bundle, data / "nan.npy"): "nan.npy: holds NaN",
        ("predict", tiny_bundle, data / "line.npy"): "line.npy: shape (7,)",
        ("predict", tiny_bundle, data / "nan.npy", "--variant", "tflite-int8"): "nan.npy: holds NaN",
        ("predict", bundle_copy, data / "0.png"): "model-int8.onnx: does not match its checksum",
        ("compare", tiny_bundle, "--data", data / "nowhere"): "nowhere: no such folder",
        ("compare", tiny_bundle, "--data", data, "--by", "angle"): "no column 'angle'",
        ("compare", tiny_bundle, "--data", data, "--snr", "loud"): "--snr takes decibels",
        ("build", "sar", "--data", data / "lone.npz", "--out", data / "new"): "class '1' has one example",
        ("export", tiny_run_folder, "--out", data): "choose another --out",
    }.items():
        assert cause in refusal(radaredge(*arguments))
    assert not list(data.glob("*new*"))
