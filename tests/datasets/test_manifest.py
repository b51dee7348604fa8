import openpyxl
import pytest

from radaredge.datasets.manifest import lists_files, read_manifest


def listed(path, **options):
    return [(row.path.name, row.label, row.split) for row in read_manifest(path, **options)]


@pytest.mark.parametrize(
    "text",
    [
        "File Name,Class,Set\na.png,tank,train\nb 2.png,big car,test\n",
        "file;category;split\na.png;tank;train\nb 2.png;big car;test\n",
        "file,path,class,label,split\nx,a.png,1,tank,train\ny,b 2.png,2,big car,test\n",
        "a.png,tank,train\nb 2.png,big car,test\n",
        "```csv\npath,label,split\na.png,tank,train\nb 2.png,big car,test\n```\n",
        "path,label,split,angle\n,,,deg\na.png,tank,train,15\nb 2.png,big car,test,17\nTotal,,,32\n",
    ],
)
def test_a_manifest_may_be_typed_in_many_ways(tmp_path, text):
    (path := tmp_path / "list.csv").write_text(text)
    assert lists_files(path)
    assert listed(path) == [("a.png", "tank", "train"), ("b 2.png", "big car", "test")]


def test_a_list_may_have_a_space_before_each_label(tmp_path):
    (tmp_path / "train.txt").write_text("a.png 0\nb 2.png 1\n")
    assert listed(tmp_path / "train.txt") == [("a.png", "0", ""), ("b 2.png", "1", "")]


def test_a_manifest_may_be_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["path", "label"], ["a.png", 7]):
        book.active.append(row)
    book.save(tmp_path / "manifest.xlsx")
    assert listed(tmp_path / "manifest.xlsx") == [("a.png", "7", "")]


def test_labels_may_be_absent_for_calibration(tmp_path):
    (tmp_path / "manifest.csv").write_text("path\na.png\n")
    assert listed(tmp_path / "manifest.csv", labelled=False) == [("a.png", "", "")]


def test_decimal_commas_can_be_selected_by_value(tmp_path):
    (tmp_path / "manifest.csv").write_text("path;label;angle\na.png;1,5;15,5\n")
    (row,) = read_manifest(tmp_path / "manifest.csv")
    assert (row.label, row.columns["angle"]) == ("1,5", "15.5")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("file,speed,rcs,label\na.png,1.5,2.5,tank\n", False),
        ("file,angle,label\nelsewhere.png,15,tank\n", False),
        ("file,angle,label\na.png,15,tank\n", True),
        ("0.125,tank\n0.250,car\n", False),
    ],
)
def test_features_may_name_the_file_that_they_came_from(tmp_path, text, expected):
    (tmp_path / "a.png").touch()
    (tmp_path / "t.csv").write_text(text)
    assert lists_files(tmp_path / "t.csv") == expected
