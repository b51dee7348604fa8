import numpy as np
import pytest

from radaredge.datasets.collection import open_dataset
from radaredge.edge import InputError
from radaredge.edge.samples import InputSpec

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
