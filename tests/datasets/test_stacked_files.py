"""Arrays in the layouts that people keep them in."""

import numpy as np
import pytest

from radaredge.datasets.collection import open_dataset
from radaredge.datasets.copies import find_copies
from radaredge.datasets.splits import split_dataset
from radaredge.recordings.samples import InputSpec
from radaredge.system.errors import InputError

RNG = np.random.default_rng(0)
CHIPS = {"tank": RNG.random((90, 8, 8), np.float32), "truck": RNG.random((100, 8, 8), np.float32)}


def save(root, name, array):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    np.save(root / name, array)


def parts_of(path):
    return split_dataset(open_dataset(path), validation_share=0.1, test_share=0.2)


@pytest.mark.parametrize("name", ["{}.npy", "{}/all.npy"])
@pytest.mark.parametrize(("axis", "count"), [(0, None), (2, None), (2, 90)])
def test_one_stack_for_each_class_is_split_in_runs(tmp_path, name, axis, count):
    for label, chips in CHIPS.items():
        save(tmp_path, name.format(label), np.moveaxis(chips[:count], 0, axis))
    parts = parts_of(tmp_path)
    assert len({row.name for side in parts.sides for row in side.rows}) == 90 + (count or 100)
    assert parts.unused_rows == 0
    for side in parts.sides:
        assert side.classes == ("tank", "truck")
        assert np.array_equal(
            side.load(InputSpec((8, 8))), [CHIPS[row.label][row.index] for row in side.rows]
        )
    held = {(row.label, row.index) for row in parts.test.rows}
    assert sum((label, index + 1) in held for label, index in held) > len(held) / 2


@pytest.mark.parametrize("name", ["{split}/{label}.npy", "{label}_{split}.npy", "{split}/{label}/all.npy"])
def test_stacks_keep_their_named_split(tmp_path, name):
    for label, chips in CHIPS.items():
        save(tmp_path, name.format(label=label, split="train"), chips[10:])
        save(tmp_path, name.format(label=label, split="test"), chips[:10])
    test = parts_of(tmp_path).test
    assert test.classes == ("tank", "truck")
    assert np.array_equal(test.load(InputSpec((8, 8))), [*CHIPS["tank"][:10], *CHIPS["truck"][:10]])


@pytest.mark.parametrize(
    ("names", "shape"),
    [
        (("take1.npy", "take2.npy"), (90, 8, 8)),
        (("tank/a.npy", "truck/a.npy"), (8, 8)),
        (("tank/a.npy", "truck/a.npy"), (3, 8, 8)),
        (("tank/a.npy", "truck/a.npy"), (900, 2)),
    ],
)
def test_numbered_files_and_single_samples_are_no_stacks_of_classes(tmp_path, names, shape):
    for name in names:
        save(tmp_path, name, RNG.random(shape))
    with pytest.raises(InputError, match=r"holds no samples|has one example"):
        parts_of(tmp_path)


def test_samples_and_labels_in_a_folder_for_each_split(tmp_path):
    for split, chips in zip(("train", "test"), CHIPS.values(), strict=True):
        save(tmp_path, f"{split}/X.npy", chips)
        save(tmp_path, f"{split}/y.npy", np.arange(len(chips)) % 2)
    parts = parts_of(tmp_path)
    assert parts.test.classes == ("0", "1") and not parts.passed_over
    assert np.array_equal(parts.test.load(InputSpec((8, 8))), CHIPS["truck"])


def test_test_samples_without_labels_are_said_to_be_unused(tmp_path):
    np.savez(tmp_path / "a.npz", X_train=CHIPS["tank"], y_train=np.arange(90) % 2, X_test=CHIPS["truck"])
    (unused,) = parts_of(tmp_path / "a.npz").passed_over
    assert "without labels" in unused.reason and unused.examples == (f"{tmp_path / 'a.npz'}[X_test]",)


def test_files_with_equal_values_are_copies_however_they_are_stored(tmp_path):
    chip = CHIPS["tank"][0]
    save(tmp_path, "tank/a.npy", chip)
    save(tmp_path, "tank/b.npy", np.asfortranarray(chip, ">f8"))
    np.savetxt(tmp_path / "tank/c.csv", chip, delimiter=",")
    save(tmp_path, "tank/other.npy", np.vstack([chip[1], chip[1:]]))
    (copies,) = find_copies(open_dataset(tmp_path))
    assert [row.path.stem for row in copies] == ["a", "b", "c"]
