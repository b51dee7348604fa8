"""Samples and labels as people save their arrays."""

import h5py
import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_array_equal

from radaredge.datasets.collection import open_dataset
from radaredge.edge import InputError, Reading, read_array
from recordings import noise, save_hdf5, save_matlab_73

X, Y = noise(6, 7, 5), np.array([0, 2, 1, 1, 0, 2])
NAMES = np.array(["van", "bus", "lorry"])
NUMBERS, WORDS = [str(place) for place in Y], NAMES[Y].tolist()


def save_npy_files(folder, arrays):
    folder.mkdir()
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)


SAVERS = {
    "d.npz": lambda path, arrays: np.savez(path, **arrays),
    "v5.mat": scipy.io.savemat,
    "v73.mat": save_matlab_73,
    "d.h5": save_hdf5,
    "folder": save_npy_files,
}


def opened(tmp_path, name, arrays, **options):
    SAVERS[name](tmp_path / name, arrays)
    return open_dataset(tmp_path / name, **options)


def check(dataset, labels, samples=X, **options):
    assert [row.label for row in dataset.rows] == labels
    found = np.array([recording[:] for recording in dataset.recordings(dataset.settled(Reading(**options)))])
    assert found.shape == samples.shape
    assert_array_equal(found, samples)


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize(
    "arrays",
    [
        {"data": X, "labels": Y},
        {"X": X, "Y": Y[:, None] * 1.0, "rate": np.array([5.0])},
        {"chips": X, "targets": np.eye(3)[Y]},
        {"chips": X.transpose(1, 2, 0), "y": np.eye(3)[Y].T},
    ],
)
def test_arrays_of_any_usual_name_and_orientation(tmp_path, name, arrays):
    check(opened(tmp_path, name, arrays), NUMBERS)


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("form", ["{array}_{split}", "{split}{array}"])
def test_a_pair_of_arrays_for_each_split(tmp_path, name, form):
    arrays = {
        form.format(array=array, split=split): values[rows]
        for split, rows in (("test", slice(2)), ("train", slice(2, 6)))
        for array, values in (("X", X), ("y", Y))
    }
    dataset = opened(tmp_path, name, arrays)
    check(dataset.select(["split=test"]), NUMBERS[:2], X[:2])
    check(dataset.select(["split=train"]), NUMBERS[2:], X[2:])
    assert not dataset.passed_over


def test_a_file_for_each_split(tmp_path):
    np.savez(tmp_path / "echo_train.npz", x=X[2:], y=Y[2:], angle=np.arange(4))
    np.savez(tmp_path / "test.npz", x=X[:2], y=Y[:2])
    check(open_dataset(tmp_path).select(["split=test"]), NUMBERS[:2], X[:2])
    check(open_dataset(tmp_path).select(["angle=0"]), NUMBERS[2:3], X[2:3])


@pytest.mark.parametrize(
    ("name", "arrays"),
    [
        ("d.npz", {"x": X, "y": Y, "class_names": NAMES}),
        ("d.npz", {"x": X, "y": Y + 1, "classes": NAMES}),
        ("d.npz", {"x": X, "y": np.eye(3)[Y], "labels": NAMES}),
        ("d.npz", {"arr_0": X, "arr_1": WORDS}),
        ("folder", {"x": X, "y": Y, "classes": NAMES}),
        ("v5.mat", {"x": X, "y": Y + 1, "classes": NAMES.astype(object)}),
        ("v5.mat", {"x": X, "y": NAMES[Y]}),
        ("v5.mat", {"set": {"x": X, "y": NAMES[Y].astype(object)[:, None]}}),
        ("d.h5", {"x": X, "y": NAMES[Y].astype(h5py.string_dtype())}),
    ],
)
def test_classes_keep_their_names(tmp_path, name, arrays):
    check(opened(tmp_path, name, arrays), WORDS)


@pytest.mark.parametrize("name", ["d.npz", "v5.mat", "d.h5"])
def test_an_option_settles_what_is_ambiguous(tmp_path, name):
    with pytest.raises(InputError, match="label_column="):
        opened(tmp_path, name, {"raw": X, "clean": X + 1, "vehicle": Y, "driver": Y[::-1]})
    with pytest.raises(InputError, match="no array 'vehical'"):
        open_dataset(tmp_path / name, "vehical")
    dataset = open_dataset(tmp_path / name, "vehicle")
    with pytest.raises(InputError, match="array="):
        check(dataset, NUMBERS)
    check(dataset, NUMBERS, X + 1, array="clean")
    check(dataset, NUMBERS, X + 1j * (X + 1), array="raw,clean")


def test_matlab_axes_of_one_length_are_not_guessed(tmp_path):
    cube = noise(6, 4, 6)
    dataset = opened(tmp_path, "v5.mat", {"x": cube, "y": Y})
    with pytest.raises(InputError, match="`stack_axis`"):
        check(dataset, NUMBERS)
    check(dataset, NUMBERS, np.moveaxis(cube, 2, 0), stack_axis=2)


def test_reading_options_reach_each_sample(tmp_path):
    signal = noise(6, 4, 5, dtype=complex)
    dataset = opened(tmp_path, "d.npz", {"x": signal, "y": Y})
    check(dataset, NUMBERS, (signal.imag + 1j * signal.real).swapaxes(1, 2), iq_order="qi", time_axis=1)


def test_y_belongs_to_x_alone(tmp_path):
    save_npy_files(tmp_path / "d", {"X": X, "y": Y, "spare": noise(3, 4, 5)})
    check(open_dataset(tmp_path / "d/X.npy"), NUMBERS)
    assert [entry.examples for entry in open_dataset(tmp_path / "d").passed_over] == [("spare.npy",)]
    check(open_dataset(tmp_path / "d/spare.npy", labelled=False), [""] * 3, noise(3, 4, 5))


def test_samples_without_labels_are_taken_only_on_request(tmp_path):
    with pytest.raises(InputError, match="labels"):
        opened(tmp_path, "d.npz", {"chips": X, "times": np.arange(6.0)})
    check(open_dataset(tmp_path / "d.npz", labelled=False), [""] * 6)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": X, "y": Y[:3]}, "a sample for each of the 3 labels"),
        ({"x": X, "y": Y * 2, "classes": NAMES}, "from 0 to 4, but classes names 3"),
        ({"x": X, "y": Y, "group": Y[:2]}, "group has shape"),
        ({"x": X, "y": Y, "train_idx": [0, 1, 2], "test_idx": [2, 3]}, "sample 2 is in test_idx"),
        ({"x": X, "y": Y, "test_idx": [2, 9]}, "test_idx holds 9"),
        ({"x": X, "y": Y, "is_train": [1, 0]}, "not a 0 or 1 for each of the 6"),
        ({"x": X, "y": ["a\0b", "c"] * 3}, "is not UTF-8 text"),
    ],
)
def test_arrays_that_do_not_go_together(tmp_path, arrays, cause):
    with pytest.raises(InputError, match=cause):
        opened(tmp_path, "d.npz", arrays)


def test_predict_finds_the_samples_that_training_found(tmp_path):
    np.savez(tmp_path / "d.npz", data=X, labels=Y)
    assert_array_equal(read_array(tmp_path / "d.npz"), X)


def test_groups_and_set_are_the_group_and_the_split(tmp_path):
    splits = ["train"] * 4 + ["test"] * 2
    dataset = opened(tmp_path, "d.npz", {"x": X, "y": Y, "groups": np.arange(6) // 2, "set": splits})
    assert [(row.group, row.split) for row in dataset.rows] == list(zip("001122", splits, strict=True))


@pytest.mark.parametrize(
    ("name", "picks"),
    [
        ("d.npz", {"train_idx": [0, 2, 3, 5], "test_idx": [4, 1]}),
        ("d.npz", {"idx_train": [1, 3, 4, 6], "idx_test": [2, 5]}),
        ("d.npz", {"test_indices": [1, 4]}),
        ("d.npz", {"is_train": [True, False, True] * 2}),
        ("d.npz", {"test_mask": [0, 1, 0] * 2}),
        ("v5.mat", {"test_idx": [2.0, 5.0]}),
        ("v5.mat", {"testIdx": [2.0, 5.0]}),
        ("folder", {"train_idx": [0, 2, 3, 5]}),
    ],
)
def test_arrays_that_pick_samples_give_the_split(tmp_path, name, picks):
    dataset = opened(tmp_path, name, {"x": X, "y": Y, **picks})
    assert [row.split for row in dataset.rows] == ["train", "test", "train"] * 2
    assert not dataset.passed_over
