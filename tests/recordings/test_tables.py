import csv
from datetime import datetime

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from radaredge.edge import InputError, Reading, open_recording, read_array
from radaredge.recordings.readers import remember
from radaredge.recordings.readers.column_matching import category_codes
from radaredge.recordings.readers.columns import places_of
from radaredge.recordings.readers.table_layout import read_table
from recordings import noise, save_csv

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
        ("```csv\na,b\n1.5,-2\n3,4.25\nTotal,2.25\n```\n", ROWS),
        ("0.5,1.0,label\n1.5,-2,car\n3,4.25,bus\n", ROWS),
        ("1.5,-2,target\n3,4.25,target\n", ROWS),
        ("a,b\n\uff11\uff0e\uff15,-2\n3,4.25\n", ROWS),
        ('a,b\n"1,234.5","2,000"\n3,4\n', [[1234.5, 2000], [3, 4]]),
        ("a;b\n1.234,5;2.000\n3;4\n", [[1234.5, 2000], [3, 4]]),
        ("a;b\n1\xa0234,5;2\xa0000\n3;4\n", [[1234.5, 2000], [3, 4]]),
        ("host,a,b\n192.168.100.200,1.5,-2\n10.0.0.1,3,4.25\n", ROWS),
        ("1,5 200,5\n3,5 100,25\n", [[1.5, 200.5], [3.5, 100.25]]),
        ("100 200\n300 400\n", [[100, 200], [300, 400]]),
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
        ("a,b\n1,5m\n2,7m\n", "'5m' is not a plain number"),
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
    with pytest.raises(InputError, match=r"no column 'c'.*`columns`"):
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
words = words.filter(lambda word: not word.startswith("# "))  # which begins a comment


@given(st.lists(st.lists(words, min_size=2, max_size=2), max_size=5), st.sampled_from(",;\t|"))
def test_text_survives_under_a_named_header(tmp_path, rows, delimiter):
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([["My files"], ["Path", " label"], *rows])
    table = read_table(tmp_path / "a.csv", [["path"], ["label"]])
    assert (table.header, [row.cells for row in table.rows()]) == (("path", "label"), rows)


@given(st.text('01.,;\t "#\n\r-eij(a', min_size=1, max_size=30))
def test_any_text_is_numbers_or_a_message(tmp_path, text):
    try:
        assert read_array(saved(tmp_path, text)).size
    except InputError as error:
        assert "a.csv" in str(error)
        assert "not a whole" not in str(error)  # which is how an exception of our own would show


A, B = np.random.default_rng(0).normal(size=(2, 100))
SECONDS = np.arange(100) / 50


@pytest.mark.parametrize(
    "name",
    ["Time (sec)", "Time (µs)", "time_sec", "Time [min]", "time/s", "Timestamp (UTC)", "sample_id", "frame"],
)
def test_two_rising_rows_and_a_name_make_a_counter(tmp_path, name):
    assert read_array(saved(tmp_path, f"{name},a,b\n1,2,3\n4,5,6\n")).tolist() == [[2, 3], [5, 6]]


@pytest.mark.parametrize(
    "clock",
    [
        SECONDS,
        -np.arange(100),
        np.random.default_rng(0).permutation(100),
        [f"2024-03-01 12:00:{second:05.2f}" for second in SECONDS],
        [f"sweep{row}" for row in range(100)],
    ],
)
@pytest.mark.parametrize("header", [None, ["zeit", "a", "b"]])
def test_a_signal_loses_its_clock_whatever_that_is_called(tmp_path, clock, header):
    recording = open_recording(save_csv(tmp_path / "a.csv", [clock, A, B], header))
    assert_array_equal(recording[:], np.c_[A, B])
    assert recording.columns == (("a", "b") if header else ("2", "3"))


@pytest.mark.parametrize(
    "columns",
    [[SECONDS], [SECONDS**2, A], [A, np.cumsum(np.abs(B))], list(np.arange(3000).reshape(100, 30).T)],
    ids=["ramp", "curve", "running sum", "gradient"],
)
def test_a_signal_may_rise(tmp_path, columns):
    assert_array_equal(read_array(save_csv(tmp_path / "a.csv", columns)), np.squeeze(np.transpose(columns)))


def test_a_ramp_is_kept_beside_its_time_axis(tmp_path):
    assert_array_equal(read_array(save_csv(tmp_path / "a.csv", [SECONDS, 3 * SECONDS])), 3 * SECONDS)


def test_a_first_column_that_rises_erratically_gets_a_choice(tmp_path):
    path = save_csv(tmp_path / "a.csv", [np.cumsum(np.abs(B)), A], ["w", "a"])
    with pytest.raises(InputError, match="columns='2' leaves it out, and columns='1-2' keeps it"):
        read_array(path)
    assert_array_equal(read_array(path, Reading(columns=("2",))), A)


@pytest.mark.parametrize("header", [None, ["zeit", "a", "b"]])
def test_the_first_file_settles_a_signals_columns(tmp_path, header):
    reading = remember(save_csv(tmp_path / "a.csv", [SECONDS, A, B], header))
    irregular, ramp = np.cumsum(np.abs(B)), 3 * SECONDS + 7
    assert_array_equal(
        read_array(save_csv(tmp_path / "b.csv", [irregular, A, B], header), reading), np.c_[A, B]
    )
    assert_array_equal(
        read_array(save_csv(tmp_path / "c.csv", [SECONDS, A, ramp], header), reading), np.c_[A, ramp]
    )
    assert_array_equal(read_array(save_csv(tmp_path / "d.csv", [A, B]), reading), np.c_[A, B])
    assert reading.column_report()["left_out"] == {"zeit" if header else "1": "a time or counter"}


def test_i_and_q_keep_their_order_without_the_header(tmp_path):
    reading = remember(save_csv(tmp_path / "a.csv", [SECONDS, B, A], ["t", "Q", "I"]))
    for columns, header in (([SECONDS, B, A], None), ([A, B], ["real", "imag"])):
        assert_array_equal(read_array(save_csv(tmp_path / "b.csv", columns, header), reading), A + 1j * B)


def test_a_chip_of_another_size_is_read_whole(tmp_path):
    reading = remember(save_csv(tmp_path / "a.csv", noise(20, 20)))
    assert read_array(save_csv(tmp_path / "b.csv", noise(24, 24)), reading).shape == (24, 24)


def test_names_match_however_they_were_typed():
    reading = Reading(columns=("Range_m", "speed"))
    assert places_of(["Label", " SPEED ", "range m"], reading, "frame") == [2, 1]
    assert places_of([0, 1], reading, "frame") == [0, 1]
    with pytest.raises(InputError, match="frame: has no column 'speed'"):
        places_of(["range m", "rcs"], reading, "frame")
    with pytest.raises(InputError, match="`columns`"):
        places_of(["1", "2", "3"], reading, "frame")


def test_categories_become_their_codes(tmp_path):
    reading = Reading(
        columns=("a", "The_site", "unit"), categories=(("The_site", ("roof", "None")), ("unit", ("7", "3")))
    )
    path = saved(tmp_path, "unit,the site,a\n3.0,None,1.5\n7,Roof,2.5\n1,,3.5\n3,roof,4.5\n")
    assert_array_equal(
        read_array(path, reading), [[1.5, 1, 1], [2.5, np.nan, 0], [3.5, np.nan, np.nan], [4.5, 0, 1]]
    )
    assert_array_equal(category_codes("UNIT", [3, 7.0, None], reading), [1, 0, np.nan])
    assert category_codes("a", [1], reading) is None


@pytest.mark.parametrize("name", ["a.txt", "a.DAT"])
def test_text_tables_have_several_suffixes(tmp_path, name):
    assert read_array(saved(tmp_path, "% a b\n1.5 -2\n3 4.25\n", name)).tolist() == ROWS


def test_numpys_header_names_the_columns(tmp_path):
    np.savetxt(tmp_path / "a.txt", ROWS, header="b a")
    assert read_array(tmp_path / "a.txt", Reading(columns=("a", "b"))).tolist() == [[-2, 1.5], [4.25, 3]]


def test_a_workbooks_table_is_found_wherever_it_lies(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the trial"])
    sheet = book.create_sheet("Take 1")
    for row in ([None, "North gate"], [], [None, "when", "a", "b"], [None, datetime(2024, 3, 1), 1.5, -2]):
        sheet.append(row)
    sheet.append([None, datetime(2024, 3, 2), "3", 4.25])
    sheet.append([None, datetime(2024, 3, 3), 5])
    book.save(path := tmp_path / "a.xlsx")
    assert_array_equal(read_array(path), [*ROWS, [5, np.nan]])
    book.copy_worksheet(sheet)["C4"] = 9
    book.save(path)
    with pytest.raises(InputError, match="'Take 1', 'Take 1 Copy' with array='NAME'"):
        read_array(path)
    assert read_array(path, Reading(array="take 1 copy"))[0, 0] == 9
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match="not a whole Excel workbook"):
        read_array(path)


def test_categories_that_are_one_number_keep_their_own_codes():
    reading = Reading(categories=(("firmware", ("1.1", "1.10", "2")),))
    assert category_codes("firmware", ["1.10", "1.1", "2.0"], reading) == [1, 0, 2]
