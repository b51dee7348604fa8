"""Every file under a data folder is used or accounted for."""

import os
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radaredge.datasets.collection import open_dataset
from radaredge.datasets.splits import split_dataset
from radaredge.edge import InputError, Reading
from recordings import noise, save_dca1000, save_sigmf, save_wav


def fill(root, *folders, count=3):
    for folder in folders:
        (root / folder).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            path = root / folder / f"{number}.npy"
            np.save(path, noise(8, seed=list(os.fsencode(path.relative_to(root)))))
    return root


def cells(dataset):
    return Counter((row.label, row.split) for row in dataset.rows)


def account(dataset):
    return {name: entry.reason for entry in dataset.passed_over for name in entry.examples}


def split(dataset):
    return split_dataset(dataset, validation_share=0.1, test_share=0.2)


@pytest.mark.parametrize("form", ["{split}/{label}", "{label}/{split}", "{split}/{label}/may"])
@pytest.mark.parametrize("labels", [("car", "truck"), ("car", "train")])
@pytest.mark.parametrize("held_out", ["test", "Testing", "eval", "holdout"])
def test_splits_may_stand_above_or_below_the_classes(tmp_path, form, labels, held_out):
    fill(tmp_path, *(form.format(split=s, label=label) for s in ("train", held_out) for label in labels))
    parts = split(open_dataset(tmp_path))
    assert parts.training.classes == parts.test.classes == labels
    assert [held_out in row.path.parts for row in parts.test.rows] == [True] * 6
    assert len(parts.training.rows) + len(parts.validation.rows) == 6


@pytest.mark.parametrize("names", [("TRAIN_17DEG", "TEST_15DEG"), ("training set", "testset")])
def test_splits_with_longer_names_are_no_classes(tmp_path, names):
    fill(tmp_path, *(f"{name}/{label}" for name in names for label in "ab"))
    assert cells(open_dataset(tmp_path)) == {(label, s): 3 for label in "ab" for s in ("train", "test")}


def test_eval_validates_where_there_is_a_test_split(tmp_path):
    fill(tmp_path, *(f"{name}/{label}" for name in ("train", "eval", "test") for label in "ab"))
    parts = split(open_dataset(tmp_path))
    assert [{row.split for row in part.rows} for part in parts.sides] == [
        {"train"},
        {"eval"},
        {"test"},
    ]


@pytest.mark.parametrize(
    "folders", [("car", "train"), ("car/may", "train"), ("car/may", "freight_train/may")]
)
def test_a_class_may_be_a_train(tmp_path, folders):
    assert cells(open_dataset(fill(tmp_path, *folders))) == {(name.split("/")[0], ""): 3 for name in folders}


@pytest.mark.parametrize(
    ("folders", "cause"),
    [
        (("car/may", "train/may", "truck/may"), "'train' may be a class like 'car', or a split.*rename"),
        (("car", "train/may"), "'train' may be a class like 'car'"),
        (("train/a", "test/a", "day2/a"), "'day2' holds class folders.*rename it"),
        (("a/train", "a/test", "b/train", "b/extra"), "'b/extra' has recordings in none"),
        (("train", "test"), "holds no samples.*outside the class folders"),
    ],
)
def test_an_ambiguous_layout_is_refused_with_the_way_out(tmp_path, folders, cause):
    with pytest.raises(InputError, match=cause):
        open_dataset(fill(tmp_path, *folders))


def test_linked_folders_are_read_and_loops_are_not(tmp_path):
    data = fill(tmp_path / "data", "a", "b")
    (data / "a/june").symlink_to(fill(tmp_path / "nas", "a") / "a")
    (data / "c").symlink_to(fill(tmp_path / "nas", "c") / "c")
    (data / "b/up").symlink_to(tmp_path)
    dataset = open_dataset(data)
    assert cells(dataset) == {("a", ""): 6, ("b", ""): 3, ("c", ""): 3}
    assert account(dataset) == {"b/up": "a link to a folder above it"}
    (data / "d").symlink_to(tmp_path / "unmounted")
    with pytest.raises(InputError, match=r"d: is a link to .*unmounted, which is not there"):
        open_dataset(data)


NAMES = ["0.npy", "1.npy", "a.flac", "notes.txt", "info.txt", ".DS_Store", "README.md"]
FOLDERS = st.lists(st.sampled_from(["a", "b", "train", "test", "eval", "may"]), max_size=3)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(FOLDERS, st.sampled_from(NAMES)), min_size=1, max_size=12))
def test_any_tree_is_refused_or_adds_up(tmp_path_factory, files):
    root = tmp_path_factory.mktemp("tree")
    paths = {root.joinpath(*folders, name) for folders, name in files}
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("some words")
    try:
        dataset = open_dataset(root)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert len(dataset.rows) + sum(entry.number for entry in dataset.passed_over) == len(paths)
        assert all(row.path.suffix == ".npy" for row in dataset.rows)


def test_what_is_passed_over_is_named_with_its_reason(tmp_path):
    fill(tmp_path, "a", "b")
    fill(tmp_path, ".", count=1)
    (tmp_path / "c").mkdir()
    (tmp_path / "a/take.flac").write_bytes(b"fLaC")
    (tmp_path / "a/LICENSE.txt").write_text("1. Terms\n2. More terms\n")
    (tmp_path / "a/gains.txt").write_text("1 2\n3 4\n")
    (tmp_path / "b/about.txt").write_text("Taken on 3 May 2020 by the gate.\nIt rained from 4 to 5.\n")
    dataset = open_dataset(tmp_path)
    assert len(dataset.rows) == 6
    assert account(dataset) == {
        "0.npy": "a recording outside the class folders",
        "c": "an empty folder",
        "a/take.flac": "of a type that is not read",
        "a/LICENSE.txt": "a README, a licence, notes, a log or a listing",
        "a/gains.txt": "text beside recordings of another format",
        "b/about.txt": "not a table of numbers",
    }


def test_text_files_of_numbers_are_recordings_unless_they_describe_others(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        for name in ("1.txt", "2.dat", "notes.txt"):
            np.savetxt(tmp_path / folder / name, noise(5, 2))
    for name in ("1.wav", "2.wav"):
        save_wav(tmp_path / "b" / name, noise(50))
    assert [row.columns["path"] for row in open_dataset(tmp_path).rows] == [
        "a/1.txt",
        "a/2.dat",
        "b/1.wav",
        "b/2.wav",
    ]


def test_a_recording_of_several_files_counts_once(tmp_path):
    save_sigmf(tmp_path / "pair", noise(8), "rf32_le")
    save_dca1000(tmp_path / "adc_Raw_0.bin", noise(1, 2, 2, 2, dtype=complex))
    (tmp_path / "adc_Raw_1.bin").write_bytes(b"more")
    (tmp_path / "adc_Raw_LogFile.csv").write_text("Max file size (MB) : 1024,\n")
    dataset = open_dataset(tmp_path, labelled=False)
    assert [row.path.name for row in dataset.rows] == ["adc_Raw_0.bin", "pair.sigmf-meta"]
    assert list(account(dataset)) == ["adc_Raw_LogFile.csv"]


@pytest.mark.parametrize("name", ["manifest.csv", "labels.csv"])
def test_files_that_a_manifest_does_not_list_are_counted(tmp_path, name):
    fill(tmp_path, "chips")
    (tmp_path / name).write_text("path,label\n./chips/0.npy,a\nchips/../chips/1.npy,b\n")
    for data in (tmp_path, tmp_path / name):
        dataset = open_dataset(data)
        assert (dataset.classes, account(dataset)) == (
            ("a", "b"),
            {"chips/2.npy": "not listed in the manifest"},
        )


def test_a_class_name_that_is_not_text_is_refused_but_a_file_name_is_not(tmp_path):
    tank = os.fsdecode("坦克".encode("gbk"))
    fill(tmp_path, "a", f"b/{tank}")
    assert all((row.name + row.columns["path"]).encode() for row in open_dataset(tmp_path).rows)
    with pytest.raises(InputError, match=r"is not UTF-8 text; rename it") as refusal:
        open_dataset(fill(tmp_path, tank))
    assert str(refusal.value).encode()


def test_recordings_without_labels_are_taken_only_on_request(tmp_path):
    with pytest.raises(InputError, match="outside the class folders"):
        open_dataset(fill(tmp_path, ".", count=20))
    dataset = open_dataset(tmp_path, labelled=False)
    assert not dataset.is_labelled
    assert [len(part.rows) for part in split(dataset).sides] == [14, 2, 4]
    assert open_dataset(fill(tmp_path / "other", "a", "b"), labelled=False).classes == ("a", "b")


def test_an_option_for_another_format_is_refused(tmp_path):
    dataset = open_dataset(fill(tmp_path, "a", "b"))
    with pytest.raises(InputError, match="`channel` does not apply"):
        dataset.settled(Reading(channel=0))
    assert dataset.settled(Reading(channel=0), options={"time_axis": 1}).channel == 0


def test_splits_that_were_unpacked_into_folders_of_their_own_name(tmp_path):
    fill(tmp_path, "train/train/car", "train/train/van", "test/test/car")
    assert cells(open_dataset(tmp_path)) == {("car", "train"): 3, ("van", "train"): 3, ("car", "test"): 3}
