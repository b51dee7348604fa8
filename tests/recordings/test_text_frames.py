import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from radaredge.edge import InputError, Reading, read_array
from radaredge.recordings.readers import remember
from radaredge.recordings.readers.text_frames import TextFrames

NAMED = Reading(columns=("speed", "rcs"))
ROWS = [[1.5, -2.0], [3.0, 4.25]]


def frames(text, reading, shape=(2,)):
    reader = TextFrames(reading, shape)
    return [values.tolist() for line in text.splitlines() if (values := reader.values(line)) is not None]


@pytest.mark.parametrize("reading", [NAMED, Reading()])
@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2\n3,4.25",
        "  1.5   -2\n\n# a note\n3 4.25\n",
        "1,5;-2\n3;4,25\n",
        "1.5\t-2\t\n3\t4.25\t\n",
        'speed,rcs\n"1,5",-2\n3,"4,25"\n',
        "\ufeffTake 3, north gate\nspeed,rcs\n[m/s],[dB]\n1.5,-2\nspeed,rcs\n3,4.25\n",
        "t,speed,rcs\n# gain high,slow\n0,1.5,-2\n1,3,4.25\n",
        "Sensor ready\n1.5,-2\n3,4.25\n",
        "Time (s),speed,rcs,label\n0,1.5,-2,1\n1,3,4.25,0\n",
        "speed,site,rcs\n1.5,north gate,-2\n3,roof,4.25\n",
        ",0,1\n0,1.5,-2\n1,3,4.25\n",
        "1.5,-2,car\n3,4.25,bus\n",
        "12:00:01,1.5,-2\n12:00:02,3,4.25\n",
    ],
)
def test_lines_give_what_the_file_gives(tmp_path, text, reading):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    assert frames(text, reading) == read_array(tmp_path / "a.csv", reading).tolist() == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "RCS,extra,Speed\n-2,0,1.5\n4.25,0,3\n",
        "# rcs speed\n-2 1.5\n4.25 3\n",
        "rcs,speed\n-2,1.5\nspeed,rcs\n3,4.25\n",
        '{"rcs": -2, "t": 0, "speed": 1.5}\n{"speed": 3, "rcs": 4.25, "note": "a"}',
        '[1.5, -2]\n{"t": 1, "values": [3, 4.25]}',
    ],
)
def test_columns_go_by_name(text):
    assert frames(text, NAMED) == ROWS


@pytest.mark.parametrize(
    "text", ["t,Q,I\n0,-2,1.5\n1,4.25,3", "1.5-2j\n(3+4.25j)", '{"q": -2, "i": 1.5}\n{"Q": [4.25], "I": [3]}']
)
def test_i_comes_before_q(text):
    assert frames(text, Reading(), (1, 2)) == ROWS


def test_lines_without_a_header_follow_the_training_table(tmp_path):
    (tmp_path / "a.csv").write_text("time,speed,rcs\n0,1,2\n1,3,4\n")
    assert frames("0.1,1.5,-2\n3,4.25", remember(tmp_path / "a.csv")) == ROWS
    assert frames("0,-2,1.5\n1,4.25,3", Reading(columns=("3", "2"))) == ROWS


def test_a_whole_signal_may_be_one_line(tmp_path):
    (tmp_path / "a.csv").write_text("I,Q\n1,2\n3,4\n5,6\n")
    assert (
        frames("1,2,3,4,5,6\n1,2;3,4;5,6", remember(tmp_path / "a.csv"), (3, 2)) == [[1, 2, 3, 4, 5, 6]] * 2
    )


def test_missing_cells_are_nan():
    assert_array_equal(frames("1,\nNA,2\n[null, 3]", NAMED), [[1, np.nan], [np.nan, 2], [np.nan, 3]])


@pytest.mark.parametrize("text", ["speed,power\n", "range,power\n1,2\n"])
def test_a_header_without_the_models_columns_ends_the_stream(text):
    with pytest.raises(InputError, match="has no column"):
        frames(text, NAMED)


@pytest.mark.parametrize("reading", [NAMED, Reading()])
@pytest.mark.parametrize(
    "line", ["1", "1,2,3", "1,2x", "1,oops", "oops", "1_0,2", "[1", "[[1],[2,3]]", '{"a": 1}']
)
def test_a_bad_line_costs_only_itself(reading, line):
    reader = TextFrames(reading, (2,))
    reader.values("5,6")
    with pytest.raises(ValueError, match=r"\w") as caught:
        reader.values(line)
    assert not isinstance(caught.value, InputError)
    assert reader.values("7,8").tolist() == [7, 8]


@given(
    st.lists(st.text('01.,;\t "#-eij[]{}:q', max_size=12), max_size=4), st.sampled_from([NAMED, Reading()])
)
def test_any_line_is_a_frame_or_a_message(lines, reading):
    reader = TextFrames(reading, (2,))
    for line in lines:
        try:
            values = reader.values(line)
        except ValueError:
            continue
        assert values is None or values.shape == (2,)
