import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from recordings import noise

from radaredge.edge import InputError, Reading, open_recording, read_array
from radaredge.edge.readers import remember
from radaredge.edge.readers.tables import read_table

ROWS = [[1.5, -2.0], [3.0, 4.25]]
SIGNAL = [1.5 - 2j, 3 + 4.25j]


def saved(folder, text, name="a.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.5,-2\n3,4.25", ROWS),
        ("\ufeffa,b\r\n1.5,-2\r\n\r\n,\r\n3,4.25\r\n", ROWS),
        ("sep=;\na;b\n1,5;-2\n3;4,25\n", ROWS),
        ('a,b\n"1,5",-2\n3,"4,25"\n', ROWS),
        ("Take 3, north gate\nrate,1000\n\na,b\n[V],[V]\n1.5,-2\na,b\n3,4.25\n", ROWS),
        ("  1.5   -2\n  3   4.25\n", ROWS),
        ("# a note\n1.5\t\u22122\t\n# another\n3\t4.25\t\n", ROWS),
        (",0,1\n0,1.5,-2\n1,3,4.25\n", ROWS),
        ("0,1\n1.5,-2\n3,4.25\n", ROWS),
        ("0,1\n2,3\n", [[0, 1], [2, 3]]),
        ("1.5,-2,good\n3,4.25,bad\n", ROWS),
        ("time (s),a,b,Label\n0,1.5,-2,1\n1,3,4.25,0\n", ROWS),
        ("t,Q,I\n0,-2,1.5\n1,4.25,3\n", SIGNAL),
        ("# real,imag\n1.5,-2\n3,4.25\n", SIGNAL),
        ("I0,I1,Q0,Q1\n1.5,3,-2,4.25\n", [SIGNAL]),
        ("1.5-2i,3+4.25i\n", [SIGNAL]),
        (" (1.5-2j)\n (3+4.25j)\n", SIGNAL),
        ("level in volts\n1.5\n3\n", [1.5, 3]),
        ("1,,3\nNA,5,6\n7,8,\n", [[1, np.nan, 3], [np.nan, 5, 6], [7, 8, np.nan]]),
        ("a,b,c\n,,3\n4,5,6\n", [[np.nan, np.nan, 3], [4, 5, 6]]),
        ("level\n1,5\n-0,25\n3\n4,5\n", [1.5, -0.25, 3, 4.5]),
        ("512,498\n509,530\n", [[512, 498], [509, 530]]),
        ("a,b\n-,-\n1.5,-2\n3,4.25\n", ROWS),
        ("nan\n1\n2\n", [np.nan, 1, 2]),
    ],
)
def test_tables_as_people_save_them(tmp_path, text, expected):
    found = read_array(saved(tmp_path, text))
    assert found.shape == np.shape(expected)
    assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3\n4,5,6\n7,8", "line 3 has 2 cells, not 3"),
        ("1,2\n4,5,6\n7,8,9\n", "line 1 has 2 cells, not 3"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells, not 2"),
        ("1.2x,3\n4,5\n6,7\n", "line 1, column 1: '1.2x'"),
        ("1\t1,234\n2\t5,678\n", "'1,234' is not a plain number"),
        ("1,5;1.234\n2,5;7\n", "'1.234' is not a plain number with a decimal comma"),
        ("1,2\n3,1_0\n4,5\n", "'1_0'"),
        ('1,2\n3,4\n5,"6\n7,8\n', "never closed"),
        ("a,b\n", "no rows"),
        ("1,(2)\n3,4\n", r"'\(2\)' is not a plain number"),
        ("#DIV/0!,2,3\n4,5,6\n", "line 1, column 1"),
        ("level\n1,5\n2,25\n", "one number or two"),
        ("a,A\n1,2\n", "two columns named 'a'"),
        ("1\0,\x002\0", "not UTF-8"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"a.csv: .*{cause}"):
        read_array(saved(tmp_path, text))


def test_columns_are_picked_and_remembered(tmp_path):
    path = saved(tmp_path, "a,b,c\n1,2,3\n4,5,6\n")
    assert read_array(path, Reading(columns=("C", "1-2"))).tolist() == [[3, 1, 2], [6, 4, 5]]
    reading = remember(path)
    for text in ("c,x,a,b\n3,0,1,2\n", "1,2,3\n"):
        assert read_array(saved(tmp_path, text), reading).tolist() == [[1, 2, 3]]
    with pytest.raises(InputError, match=r"no column 'c'.*--columns"):
        read_array(saved(tmp_path, "a,b,d\n1,2,3\n"), reading)


def test_a_long_table_is_read_in_pieces(tmp_path):
    values = noise(1500, 100)
    np.savetxt(tmp_path / "a.tsv", values, "%d", "\t")
    recording = open_recording(tmp_path / "a.tsv")
    for where in (slice(1400, None), slice(3, 9), slice(20, 30)):
        assert_array_equal(recording[where], values[where])


@given(
    st.integers(2, 5).flatmap(
        lambda width: st.lists(
            st.lists(st.floats(allow_nan=False, width=32), min_size=width, max_size=width),
            min_size=1,
            max_size=6,
        )
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["", "Radar log\n", "# one, two; three\n\n", "\ufeff"]),
    st.booleans(),
    st.booleans(),
)
def test_numbers_survive_every_dialect(tmp_path, rows, delimiter, newline, title, has_header, decimal_comma):
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        file.write(title)
        writer = csv.writer(file, delimiter=delimiter, lineterminator=newline)
        writer.writerows([[f"bin {place}" for place in range(len(rows[0]))]] * has_header)
        writer.writerows([f"{x:.17e}".replace(".", ".,"[decimal_comma]) for x in row] for row in rows)
    assert read_array(tmp_path / "a.csv").tolist() == rows


words = st.text('abé ,;"\t|#', min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.lists(words, min_size=2, max_size=2), max_size=5), st.sampled_from(",;\t|"))
def test_text_survives_under_a_named_header(tmp_path, rows, delimiter):
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([["My files"], ["Path", " label"], *rows])
    table = read_table(tmp_path / "a.csv", ("path", "label"))
    assert (table.header, [row.cells for row in table.rows()]) == (("path", "label"), rows)


@given(st.text('01.,;\t "#\n\r-eij(a', min_size=1, max_size=30))
def test_any_text_is_numbers_or_a_message(tmp_path, text):
    try:
        assert read_array(saved(tmp_path, text)).size
    except InputError as error:
        assert "a.csv" in str(error)
        assert "not a whole" not in str(error)  # which is how an exception of our own would show
