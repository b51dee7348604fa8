"""We replace only what we wrote, also inside a bundle or a simulated data set."""

import json

import numpy as np
import pytest

from radaredge import api
from radaredge.api.simulating import simulate
from radaredge.edge import InputError
from radaredge.export.bundle import check_bundle_destination
from radaredge.export.measured_files import save_comparison, save_measurement, saved_comparison, saved_timings
from radaredge.system.machine import machine_id

TIMINGS = {"machine": {"id": "0123456789ab"}, "results": [], "failed": {}}
COMPARISON = {"results": [], "shown": [], "roc": None}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("field-trial.json", {"mine": 1}),
        ("field-trial.json", {"machine": "rig 3", "results": 1}),
        ("field-trial.jsonl", [1]),
        ("202401311200.json", [1]),
        ("last-week.json", TIMINGS),  # the output of `bench --json`
        ("comparison.json", {"results": []}),  # and of `compare --json`
    ],
)
def test_a_users_file_in_measurements_survives(tiny_run_folder, bundle_copy, name, content):
    mine = bundle_copy / "measurements" / name
    mine.parent.mkdir(exist_ok=True)
    mine.write_text(json.dumps(content))
    assert mine.stem not in saved_timings(bundle_copy) and saved_comparison(bundle_copy) is None
    save_measurement(bundle_copy, TIMINGS)
    save_comparison(bundle_copy, COMPARISON)
    with pytest.raises(InputError, match=f"holds measurements/{name}"):
        api.export(tiny_run_folder, bundle_copy)
    assert json.loads(mine.read_text()) == content


def test_our_own_measurements_and_a_damaged_model_may_be_replaced(bundle_copy):
    save_measurement(bundle_copy, TIMINGS)
    save_comparison(bundle_copy, COMPARISON)
    assert (
        TIMINGS["machine"]["id"] in saved_timings(bundle_copy) and saved_comparison(bundle_copy) == COMPARISON
    )
    for name in ("runner-default", f"{machine_id()}.json", ".comparison.json.partial", "../model-fp32.onnx"):
        (bundle_copy / "measurements" / name).write_text("")
    check_bundle_destination(bundle_copy)


def test_an_edited_example_is_not_replaced(bundle_copy):
    with (bundle_copy / "lib/example.c").open("a") as source:
        source.write("/* my program */")
    with pytest.raises(InputError, match=r"lib/example\.c has been edited"):
        check_bundle_destination(bundle_copy)


@pytest.mark.parametrize("edited", ["recording", "label"])
def test_an_edited_simulated_data_set_is_not_replaced(tmp_path, edited):
    simulate("echo", tmp_path, train=[1], test=[1])
    recording, manifest = next(tmp_path.rglob("*.npy")), tmp_path / "manifest.csv"
    if edited == "recording":
        np.save(recording, np.ones(500))
    else:
        manifest.write_text(manifest.read_text().replace(f",{recording.parent.name},", ",mine,"))
    with pytest.raises(InputError, match="has been edited"):
        simulate("echo", tmp_path, train=[1], test=[1])
