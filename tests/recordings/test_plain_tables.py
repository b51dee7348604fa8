"""NumPy's way through a plain table gives what the reader of any table gives, errors included."""

import random

import numpy as np
import pytest

from radaredge.recordings.readers import Reading, columns, open_recording
from radaredge.recordings.readers.plain_tables import plain_count
from radaredge.recordings.readers.table_layout import read_table
from radaredge.system.errors import InputError

ODD_CELLS = (
    "",
    " 2 ",
    "NA",
    "nan",
    "-inf",
    "1_0",
    '"3"',
    "1e400",
    "true",
    "1+2j",
    "1\t2",
    "\xa04",
    "0x1",
    "#5",
)
ODD_ROWS = ([], ["", "", ""], ["a", "b", "c"], ["Total", "1", "2"], ["# 1", "2", "3"], ["1", "2"], [*"1234"])


def outcome(path):
    try:
        recording = columns.read_columns(path, Reading())
        return recording[5:9], recording[:]
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("held_rows", [7, 64])
@pytest.mark.parametrize("delimiter", ",; \t")
def test_both_ways_agree(tmp_path, monkeypatch, delimiter, held_rows):
    draw, path, plain = random.Random(f"{delimiter}{held_rows}"), tmp_path / "table.csv", 0
    monkeypatch.setattr(columns, "_held_rows", lambda _: held_rows)
    for _ in range(60):
        rows = [[f"{draw.gauss(0, 9):.3g}" for _ in range(3)] for _ in range(20)]
        if draw.random() < 0.5:
            draw.choice(rows)[draw.randrange(3)] = draw.choice(ODD_CELLS)
        if draw.random() < 0.5:
            rows.insert(draw.choice((3, 12, 20)), draw.choice(ODD_ROWS))
        path.write_text("\n".join(map(delimiter.join, [[*"abc"], *rows])), encoding="utf-8")
        plain += plain_count(read_table(path)) is not None
        with monkeypatch.context() as patch:
            patch.setattr(columns, "plain_count", lambda _: None)
            expected = outcome(path)
        np.testing.assert_equal(outcome(path), expected)
    assert 10 < plain < 55


def test_a_long_plain_table_is_not_parsed_cell_by_cell(tmp_path, monkeypatch):
    values = np.random.default_rng(0).normal(size=(30_000, 3))
    np.savetxt(tmp_path / "long.csv", values, delimiter=",")
    monkeypatch.delattr("radaredge.recordings.readers.tables.Table.numbers")
    np.testing.assert_array_equal(open_recording(tmp_path / "long.csv")[:], values)
