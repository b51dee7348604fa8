"""An origin's JSON keeps the keys that users read, whichever release wrote it."""

import json

from radaredge.system.origin import Origin, RowCounts

TRAINED = {
    "recipe": {"name": "hrrp", "data": {"label_column": "kind"}, "front_end": {"kind": "range-profile"}},
    "seed": 0,
    "train_where": ["angle=17"],
    "test_where": [],
    "rows": {"training": 8, "validation": 2, "test": 3, "unused": 0},
    "validation_groups": None,
    "passed_over": {"empty": 1},
    "assumed": ["The first axis counts the samples."],
    "history": {"loss": [0.5, 0.25], "validation": [0.5, 1.0], "chosen_epoch": 2},
    "features": ["peaks", "entropy"],
    "max_drop_points": 0,
}


def test_every_key_comes_back_even_those_that_have_no_field():
    origin = Origin.from_json(TRAINED)
    assert json.loads(json.dumps(origin.to_json())) == {**TRAINED, "labelled": True}
    assert (origin.rows.test, origin.history.chosen_epoch, origin.train_where) == (3, 2, ("angle=17",))
    assert (origin.front_end, origin.data_settings) == ("range-profile", {"label_column": "kind"})


def test_added_and_missing_fields_do_no_harm():
    assert Origin.from_json({}) == Origin()
    origin = Origin.from_json({"rows": {"test": 3, "added_later": 1}, "notes": "added later"})
    assert origin.rows == RowCounts(test=3)
    assert origin.to_json()["notes"] == "added later"


def test_what_does_not_apply_is_left_out():
    saved = Origin(imported="a.onnx", data={"label_column": None}).to_json()
    assert saved["data"] == {"label_column": None}
    assert not {"recipe", "unknown_keep", "rows", "validation_groups"} & saved.keys()
