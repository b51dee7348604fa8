import json
from dataclasses import asdict

import numpy as np
import pytest

from radaredge.datasets.collection import open_dataset
from radaredge.datasets.tabular import open_tables
from radaredge.edge import InputError, Reading, read_array
from radaredge.recordings.readers.text_frames import TextFrames
from radaredge.recordings.samples import InputSpec
from recordings import save_csv

SPEC = InputSpec((2,), allow_missing=True)


@pytest.mark.parametrize(
    ("text", "label_column"),
    [
        ("speed,rcs,label\n1.5,2,7\n3,,8\n", None),
        ("Run 4\n\nID;Class;Speed;RCS\r\n1;7,0;1,5;2\r\n\r\n2;8,0;3;NA\r\n", None),
        (",speed,rcs,site,target\n0,1.5,2,north,7\n1,3,?,south,8\n", None),
        ("speed\tkind\trcs\n1.5\t7\t2\n3\t8\t\n", "Kind"),
        ("7,1.5,2\n8,3,nan\n", "1"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text, label_column):
    (tmp_path / "t.CSV").write_text(text)
    for path in (tmp_path / "t.CSV", tmp_path):
        dataset = open_dataset(path, label_column)
        assert [row.label for row in dataset.rows] == ["7", "8"]
        np.testing.assert_array_equal(dataset.load(SPEC), [[1.5, 2], [3, np.nan]])


def test_the_one_column_of_words_holds_the_labels(tmp_path):
    (tmp_path / "t.csv").write_text("1,2,good\n3,4,bad\n")
    assert open_dataset(tmp_path / "t.csv").classes == ("bad", "good")


def test_a_model_finds_its_columns_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("speed,rcs,label,split\n1,2,x,train\n3,4,y,test\n")
    (tmp_path / "b.csv").write_text("label,rcs,extra,speed\nx,2,9,1\ny,4,9,3\n")
    first = open_dataset(tmp_path / "a.csv")
    spec = InputSpec((2,), reading=first.settled(SPEC.reading))
    np.testing.assert_array_equal(open_dataset(tmp_path / "b.csv").load(spec), first.load(spec))
    np.testing.assert_array_equal(first.select(["split=test"]).load(spec), [[3, 4]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,Car\n3,4,car\n", "classes 'Car' and 'car'"),
        ("1,2,0\n3,4,1\n", "cannot tell which column holds the labels"),
        ("a,b,label\n1,2,x\n3,4,\n", "line 3 has no label"),
        ("a,b,label\n1,2,x\n3,4o,y\n5,6,y\n", "line 3, column 2: '4o'"),
    ],
)
def test_a_faulty_table_names_its_fault(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        open_dataset(tmp_path / "t.csv").load(SPEC)


def settled(path, label_column=None, **options):
    """As a bundle keeps it."""
    reading = open_dataset(path, label_column).settled(Reading().changed(options))
    return Reading.from_json(json.loads(json.dumps(asdict(reading))))


A, B, C = np.random.default_rng(0).normal(size=(3, 90))
ROW = np.arange(90)
CODES = ROW // 30
WORDS = np.array(["car", "drone", "person"])[CODES]


@pytest.mark.parametrize("name", ["Time (sec)", "sample_id", "frame", "zeit", None])
@pytest.mark.parametrize(
    "clock", [ROW / 10, ROW % 30, [f"2024-03-01T12:{row // 60:02}:{row % 60:02}" for row in ROW]]
)
def test_a_clock_is_no_feature(tmp_path, name, clock):
    path = save_csv(tmp_path / "t.csv", [A, clock, B, WORDS], name and ["speed", name, "rcs", "kind"])
    np.testing.assert_array_equal(open_dataset(path).load(SPEC), np.float32(np.c_[A, B]))
    report = settled(path).column_report()
    assert report["used"] == (["speed", "rcs"] if name else ["1", "3"])
    assert list(report["left_out"]) == ([name.lower(), "kind"] if name else ["2", "4"])


def test_the_features_are_printed(tmp_path):
    columns = [ROW, A, A > 0, CODES, [""] * 90, WORDS]
    path = save_csv(tmp_path / "t.csv", columns, ["n", "speed", "moving", "class_no", "notes", "label"])
    assert settled(path).column_lines() == [
        "Columns used as features: speed, moving",
        "Columns left out: n (a time or counter), class_no (the labels again), notes (empty), "
        "label (the labels)",
    ]
    np.testing.assert_array_equal(open_dataset(path).load(SPEC)[:, 1], A > 0)


@pytest.mark.parametrize("doubtful", [np.cumsum(np.abs(C)), CODES + 1])
def test_a_doubtful_column_gets_a_choice(tmp_path, doubtful):
    path = save_csv(tmp_path / "t.csv", [A, doubtful, B, WORDS], ["a", "w", "b", "label"])
    with pytest.raises(InputError, match=r"column 2 \('w'\).*columns='1,3' leaves it out, and columns='1-3'"):
        settled(path)
    assert settled(path, columns="1,3").columns == ("a", "b")
    assert settled(path, columns="1 - 3").columns == ("a", "w", "b")


@pytest.mark.parametrize("columns", ["1-3", "a,Label"])
def test_the_labels_cannot_be_picked_as_a_feature(tmp_path, columns):
    path = save_csv(tmp_path / "t.csv", [A, B, CODES], ["a", "b", "label"])
    with pytest.raises(InputError, match=r"column 3 \('label'\) holds the labels"):
        settled(path, columns=columns)


LAYOUTS = {
    "index": "i a b c l",
    "no label": "a b c",
    "index in place of the label": "i a b c",
    "label first": "l a b c",
    "index and label first": "i l a b c",
    "index last": "a b c l i",
    "shuffled index": "s a b c l",
    "blank label": "a b c _",
    "clock": "t a b c l",
}


@pytest.mark.parametrize("rows", [90, 3])
@pytest.mark.parametrize("labels", [WORDS, CODES], ids=["words", "numbers"])
@pytest.mark.parametrize("trained", ["a b c l", "l a b c", "t a b c l"])
@pytest.mark.parametrize("given", LAYOUTS)
def test_a_model_without_names_finds_its_columns_or_refuses(tmp_path, trained, given, labels, rows):
    shuffled = np.random.default_rng(0).permutation(90)
    columns = {"a": A, "b": B, "c": C, "l": labels, "i": ROW, "t": ROW / 10, "s": shuffled, "_": [""] * 90}
    path = save_csv(tmp_path / "t.csv", [columns[key] for key in trained.split()])
    reading = settled(path, str(trained.split().index("l") + 1))
    save_csv(path, [columns[key][:rows] for key in LAYOUTS[given].split()])
    if rows == 3 and given == "clock" and "t" not in trained:  # too few rows to tell
        with pytest.raises(InputError, match="`columns`"):
            read_array(path, reading)
    else:
        np.testing.assert_array_equal(read_array(path, reading), np.c_[A, B, C][:rows])


@pytest.mark.parametrize(
    ("columns", "header"),
    [
        ([A, B, C, CODES], ["speed", "rcs", "range", "kind"]),
        ([CODES, A, B, C], ["label", "speed", "rcs", "range"]),
        ([ROW[::-1] * 7 % 101, A, B, C, CODES], ["", "0", "1", "2", "3"]),
        ([A, B, C, WORDS], ["0", "1", "2", "label"]),
    ],
)
def test_a_header_may_be_added_after_training(tmp_path, columns, header):
    reading = settled(save_csv(tmp_path / "t.csv", [A, B, C, CODES]), "4")
    path = save_csv(tmp_path / "p.csv", columns, header)
    np.testing.assert_array_equal(read_array(path, reading), np.c_[A, B, C])


@pytest.mark.parametrize("columns", [[A, B, C, A], [A, B], [ROW, A, B, WORDS], [C, A, B, C, CODES]])
def test_a_table_of_other_columns_is_refused_until_the_user_picks(tmp_path, columns):
    reading = settled(save_csv(tmp_path / "t.csv", [A, B, C, CODES]), "4")
    path = save_csv(tmp_path / "p.csv", columns)
    with pytest.raises(InputError, match=r"p\.csv: cannot tell which .* `columns`"):
        read_array(path, reading)
    assert read_array(path, reading.changed({"columns": "2,1,2"}))[0, 1] == columns[0][0]


@pytest.mark.parametrize("columns", [[ROW * 7 % 101, A, B, C, CODES], [ROW, A, B, C], [A, B, C, CODES]])
def test_a_stream_without_a_header_gives_the_same_columns(tmp_path, columns):
    reader = TextFrames(settled(save_csv(tmp_path / "t.csv", [A, B, C, CODES]), "4"), (3,))
    lines = save_csv(tmp_path / "p.csv", columns).read_text().splitlines()
    np.testing.assert_array_equal([reader.values(line) for line in lines], np.c_[A, B, C])


def test_picked_columns_keep_their_order_without_the_header(tmp_path):
    reading = settled(save_csv(tmp_path / "t.csv", [A, B, C, WORDS], ["a", "b", "c", "label"]), columns="c,a")
    np.testing.assert_array_equal(read_array(save_csv(tmp_path / "p.csv", [A, B, C]), reading), np.c_[C, A])


def test_a_models_categories_are_features_and_not_labels(tmp_path):
    reading = Reading(columns=("site", "a"), categories=(("site", ("roof", "door")),))
    path = save_csv(tmp_path / "t.csv", [[1.5, 2.5], ["door", "roof"], ["x", "y"]], ["a", "site", "kind"])
    tables = open_tables(path, reading=reading)
    assert [row.label for row in tables.rows] == ["x", "y"]
    assert tables.read(path, reading).tolist() == [[1, 1.5], [0, 2.5]]


def test_a_table_without_labels_serves_for_calibration(tmp_path):
    dataset = open_dataset(save_csv(tmp_path / "t.csv", [ROW, A, B]), labelled=False)
    assert dataset.classes == ("",)
    np.testing.assert_array_equal(dataset.load(SPEC), np.float32(np.c_[A, B]))


@pytest.mark.parametrize(
    ("samples", "labels", "text", "classes"),
    [
        ("X.csv", "y.csv", "7\n8\n7\n", "787"),
        ("X.csv", "Y.txt", "7.000000e+00 8.000000e+00 7.000000e+00\n", "787"),
        ("features.csv", "labels.csv", "kind\nbig car\nbus\nbig car\n", ["big car", "bus", "big car"]),
        ("radar_x.csv", "radar_y.csv", ",0\n0,1\n1,0\n2,1\n", "101"),
        ("X.csv", "y.csv", "0\n0\n1\n0\n", "010"),
        ("X.csv", "y.csv", "id;label\n30;b\n10;a\n20;a\n", "aab"),
        ("X.csv", "y.csv", "car,bus\n1,0\n0,1\n1,0\n", ["car", "bus", "car"]),
    ],
)
def test_labels_may_be_in_a_file_of_their_own(tmp_path, samples, labels, text, classes):
    (tmp_path / samples).write_text("id,a,b\n10,1.5,2\n20,3,4\n30,0,1\n")
    (tmp_path / labels).write_text(text)
    for path in (tmp_path, tmp_path / samples):
        dataset = open_dataset(path)
        assert [row.label for row in dataset.rows] == list(classes)
        assert dataset.load(SPEC).tolist() == [[1.5, 2], [3, 4], [0, 1]]


@pytest.mark.parametrize("text", ["a\nb\n", "a\nb\na\nb\n", "label\na\nb\n", "id,label\n1,a\n2,b\n3,a\n", ""])
def test_labels_that_do_not_match_the_rows_are_refused(tmp_path, text):
    (tmp_path / "X.csv").write_text("id,a,b\n10,1.5,2\n20,3,4\n30,0,1\n")
    (tmp_path / "y.csv").write_text(text)
    with pytest.raises(InputError, match=r"y\.csv: .*X\.csv"):
        open_dataset(tmp_path)


def test_a_list_of_classes_beside_a_labelled_table_is_not_its_labels(tmp_path):
    (tmp_path / "data.csv").write_text("1,2,a\n3,4,b\n5,6,a\n")
    (tmp_path / "classes.txt").write_text("a\nb\n")
    assert [row.label for row in open_dataset(tmp_path).rows] == ["a", "b", "a"]


def test_file_names_give_the_split_and_training_settles_the_columns(tmp_path):
    save_csv(tmp_path / "X_train.csv", [ROW, A, B], ["n", "a", "b"])
    save_csv(tmp_path / "X_test.csv", [[5, 6], [9, 2], [7, 8]], ["b", "n", "a"])
    save_csv(tmp_path / "y_train.csv", [WORDS])
    save_csv(tmp_path / "y_test.csv", [["car", "drone"]])
    dataset = open_dataset(tmp_path)
    assert [row.split for row in dataset.rows] == ["train"] * 90 + ["test"] * 2
    assert dataset.select(["split=test"]).load(SPEC).tolist() == [[7, 5], [8, 6]]


def test_a_rare_spelling_joins_the_common_one(tmp_path):
    path = save_csv(tmp_path / "t.csv", [A[:5], ["car", "CAR", "car", "car.", "bus"]])
    assert [row.label for row in open_dataset(path).rows] == ["car"] * 4 + ["bus"]


def saved_table(tmp_path, **columns):
    rows = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
    (tmp_path / "t.csv").write_text("\n".join([",".join(columns), *rows]))
    return open_dataset(tmp_path / "t.csv")


@pytest.mark.parametrize(("name", "is_kept"), [("peak_freq", True), ("fc (Hz)", True), ("created", False)])
def test_hertz_in_the_s_band_are_no_unix_times(tmp_path, name, is_kept):
    rcs, offsets = np.random.default_rng(0).normal(size=(2, 40))
    dataset = saved_table(tmp_path, rcs=rcs, **{name: 2.4e9 + 1e6 * offsets}, label="ab" * 20)
    assert dataset.settled(Reading()).columns == ("rcs", name.lower())[: 1 + is_kept]


def test_a_measured_y_is_a_feature_and_not_the_labels(tmp_path):
    y, z = np.random.default_rng(0).normal(size=(2, 40))
    dataset = saved_table(tmp_path, y=y, z=z, activity=["sit", "run"] * 20)
    assert dataset.classes == ("run", "sit")
    assert dataset.settled(Reading()).columns == ("y", "z")
    assert saved_table(tmp_path, y=[0.5, 1.5] * 20, z=z).classes == ("0.5", "1.5")


def test_a_column_called_set_gives_the_split_if_it_names_splits(tmp_path):
    dataset = saved_table(tmp_path, rcs=[3, 1, 2, 2], set=["train", "train", "Test", "Test"], kind="abab")
    assert [(row.label, row.split) for row in dataset.rows[1:3]] == [("b", "train"), ("a", "test")]
    assert not saved_table(tmp_path, rcs=[3, 1], set=["may", "june"], label="ab").rows[0].split
