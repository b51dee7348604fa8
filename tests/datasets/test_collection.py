import io
import zipfile
from hashlib import blake2b
from struct import pack

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from labelled_data import listed
from PIL import Image

from radaredge.datasets import manifest
from radaredge.datasets.collection import open_dataset
from radaredge.datasets.hashes import sample_hashes
from radaredge.datasets.rows import sorted_labels
from radaredge.recordings.samples import InputSpec
from radaredge.system.errors import InputError

SPEC = InputSpec((1, 4, 4), crop=True)
PLAIN = "path,label,split\na/1.png,tank,train\nb/2.png,Käfer,test\n"


def chip(path, value=0, size=6):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((np.arange(size * size).reshape(size, size) + value).astype(np.uint8)).save(path, "PNG")


def with_manifest(folder, text):
    (folder / "manifest.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return open_dataset(folder)


def test_the_three_forms_give_the_same_samples(tmp_path):
    for value, name in enumerate(["a/1.png", "a/2.png", "b/1.png"]):
        chip(tmp_path / "data" / name, value)
    x = np.arange(36).reshape(6, 6) + np.arange(3)[:, None, None]
    np.savez(tmp_path / "data.npz", x=x, y=["a", "a", "b"])
    forms = [open_dataset(tmp_path / "data"), open_dataset(tmp_path / "data.npz")]
    forms.append(with_manifest(tmp_path, "path,label\ndata/a/1.png,a\ndata/a/2.png,a\ndata/b/1.png,b\n"))
    for dataset in forms:
        assert [row.label for row in dataset.rows] == ["a", "a", "b"]
        np.testing.assert_array_equal(dataset.load(SPEC), x[:, None, 1:5, 1:5])


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("/", "\\"),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", ",,\n,,\n\n"),
        PLAIN.replace("tank", '"tank"').rstrip(),
        PLAIN.replace("path,label", "PATH,Label").replace("train", "Training"),
        PLAIN.replace("tank", "tank\xa0"),
        "\ufeff" + PLAIN,
        'Chips of May, 6" class\n\n' + PLAIN,
        PLAIN.replace("b/2", "path,label,split\nb/2"),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, text):
    assert [(row.path, row.label, row.split) for row in with_manifest(tmp_path, text).rows] == [
        (tmp_path / "a/1.png", "tank", "train"),
        (tmp_path / "b/2.png", "Käfer", "test"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no rows"),
        ("what,kind\na.png,x\n", "no header row"),
        ("path,label\n", "holds no samples"),
        ("path,label,Label\na.png,x,y\n", "two columns named 'label'"),
        ("path,label\na.png\n", "line 2 has no label"),
        ("path,label\na,b.png,x\n", "line 2 has 3 cells"),
        ('path,label\na.png,"x\nb.png,y\n', "never closed"),
        ('path,label\na.png,"x\nb.png,y', "never closed"),
        ("path,label\na.png,x\n./a.png,y\n", "lines 2 and 3"),
        (PLAIN.encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_faulty_manifest_names_its_fault(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        with_manifest(tmp_path, text)


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(',;"\n\r\t ab\\\x00'))
def test_any_text_under_a_header_is_read_or_refused_in_one_line(tmp_path, body):
    try:
        assert all(row.label for row in with_manifest(tmp_path, "path,label\n" + body).rows)
    except InputError as error:
        assert "\n" not in str(error)


def test_class_folders_ignore_strays_and_keep_numbered_files_in_order(tmp_path):
    for name in ["a/c10.PNG", "a/c2.png", "a/._c2.png", "a/.cache/c.png", "__MACOSX/a/c.png", "overview.png"]:
        chip(tmp_path / name)
    (tmp_path / "a/README.txt").write_text("notes")
    assert [row.path.name for row in open_dataset(tmp_path).rows] == ["c2.png", "c10.PNG"]


def test_train_and_test_folders_are_splits_and_not_classes(tmp_path):
    for name in ["Train/a/1.png", "val/b/1.png", "test/a/1.png"]:
        chip(tmp_path / name)
    found = {(row.split, row.label) for row in open_dataset(tmp_path).rows}
    assert found == {("train", "a"), ("validation", "b"), ("test", "a")}


def test_an_archive_gives_its_other_arrays_as_columns(tmp_path):
    arrays = {"X": np.zeros((2, 3)), "y": [[10.0], [2.0]], "group": [b"p", b"q"], "angle": [1.5, np.nan]}
    np.savez_compressed(tmp_path / "d.npz", **arrays, notes=np.array({}), rate=5)
    assert [row.columns for row in open_dataset(tmp_path / "d.npz").rows] == [
        {"label": "10", "group": "p", "angle": "1.5"},
        {"label": "2", "group": "q", "angle": ""},
    ]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"data": np.zeros((2, 4, 4))}, "cannot tell which array holds the labels.*label_column="),
        ({"x": np.zeros((2, 4, 4)), "y": np.ones((2, 2))}, r"y has shape \(2, 2\)"),
        ({"x": np.zeros((2, 4, 4)), "y": np.array(["a", "b"], object)}, "pickle"),
        ({"x": np.zeros((2, 4, 4)), "y": [1, np.nan]}, "sample 1 has no label"),
        ({"x": [np.zeros((4, 4)), np.full((4, 4), np.inf)], "y": [0, 1]}, r"d.npz\[1\].*infinity"),
    ],
)
def test_a_faulty_archive_names_its_fault(tmp_path, arrays, cause):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        open_dataset(tmp_path / "d.npz").load(SPEC)


def test_an_archive_that_is_cut_off_or_claims_an_absurd_size_is_refused(tmp_path):
    path, header = tmp_path / "d.npz", io.BytesIO()
    np.savez(path, y=[0, 1])
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (2, 10**12)}
    )
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("x.npy", header.getvalue())
    with pytest.raises(InputError, match="cut off, or its header is wrong"):
        open_dataset(path).load(SPEC)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="not a whole"):
        open_dataset(path)


def test_listing_reads_no_sample_and_loading_names_the_bad_file(tmp_path):
    chip(tmp_path / "a/1.png", size=3)
    dataset = with_manifest(tmp_path, PLAIN)
    with pytest.raises(InputError, match=r"1\.png: a chip of 3x3 is too small"):
        dataset.load(SPEC)
    with pytest.raises(InputError, match=r"2\.png: no such file"):
        dataset.select(["split=test"]).load(SPEC)
    with pytest.raises(InputError, match="no such folder"):
        open_dataset(tmp_path / "missing")


def test_limits_are_refused_before_any_sample_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr("radaredge.datasets.dataset.MAX_BYTES", 100)
    with pytest.raises(InputError, match="select fewer rows"):
        with_manifest(tmp_path, PLAIN).load(SPEC)
    monkeypatch.setattr(manifest, "MAX_ROWS", 1)
    with pytest.raises(InputError, match="more than 1 samples"):
        open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("where", "places"),
    [
        (["angle=30"], [0, 1]),
        (["Angle=30", "label=b,main tank"], [1]),
        (["label=main tank, a angle=45"], [2]),
        (["split=validation"], [0]),
        ([], [0, 1, 2]),
    ],
)
def test_selection(where, places):
    dataset = listed(
        label=["a", "b", "main tank"], angle=["30", "3.0E+01", "45"], split=["val", "train", "test"]
    )
    assert [row.index for row in dataset.select(where).rows] == places


@pytest.mark.parametrize(
    ("where", "cause"),
    [("label", "COLUMN=VALUE"), ("kind=a", "no column"), ("label=a,c", "label=c"), ("label=a n=2", "all of")],
)
def test_a_selection_that_cannot_be_meant_is_refused(where, cause):
    with pytest.raises(InputError, match=cause):
        listed(label="ab", n=[1, 2]).select([where])


def test_numbers_sort_as_numbers():
    assert sorted_labels(["b", "10", "2", "-1.5", "2S1", "nan", "2"]) == (
        "-1.5",
        "2",
        "10",
        "2S1",
        "b",
        "nan",
    )


def test_hashes_follow_the_values_alone():
    x = np.array([[0.0, 1.5], [-0.0, 1.5], [1.5, 0.0], [np.nan, 1], [-np.nan, 1]], np.float32)
    hashes = sample_hashes(np.asfortranarray(x)).tolist()
    assert (
        hashes[0]
        == hashes[1]
        == int.from_bytes(blake2b(pack("<2f", 0, 1.5), digest_size=8).digest(), "little")
    )
    assert hashes[0] != hashes[2] != hashes[3] == hashes[4]
