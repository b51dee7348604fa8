import numpy as np
import pytest
from numpy.testing import assert_array_equal

from radaredge.edge import Reading, read_array
from radaredge.recordings.as_read import for_model
from radaredge.recordings.samples import InputSpec

SPEC = InputSpec((2,), reading=Reading(columns=("speed", "rcs")))


@pytest.fixture
def table(tmp_path):
    (tmp_path / "t.csv").write_text("rcs,speed\n7,1\n5,4\n9,2\n")
    return read_array(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "chosen",
    [
        lambda rows: rows[:2, :],
        lambda rows: rows[[2, 0], ...],
        lambda rows: rows[1, :][None, :],
        lambda rows: rows[1][None, ...],
        lambda rows: rows[None, 1],
        lambda rows: rows[1].reshape(1, -1),
        lambda rows: rows.reshape(-1, 2),
        lambda rows: np.expand_dims(rows[1], 0),
        lambda rows: np.atleast_2d(rows[1]),
    ],
)
def test_rows_keep_their_column_names_however_they_are_chosen(table, chosen):
    assert_array_equal(for_model(chosen(table), SPEC), chosen(np.array([[1, 7], [4, 5], [2, 9]])))


@pytest.mark.parametrize(
    "chosen",
    [
        lambda rows: rows[:, ::-1],
        lambda rows: rows[..., [1, 0]],
        lambda rows: rows[None, 0, ::-1],
        lambda rows: rows[None, 0, 1],
        lambda rows: rows[:, 0],
        lambda rows: rows.reshape(2, 3),
    ],
)
def test_columns_that_the_caller_moved_stay_where_they_are(table, chosen):
    assert_array_equal(for_model(chosen(table), SPEC), chosen(np.array([[7, 1], [5, 4], [9, 2]])))
